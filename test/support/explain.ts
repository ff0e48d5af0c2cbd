import { once } from 'node:events';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { binaries } from '../../hack/control-plane/index.js';
import { PlaneApi } from '../../src/control-plane/api.js';
import { Pickup } from '../../src/control-plane/pickup.js';
import { Store } from '../../src/control-plane/store.js';
import { foreignCertificate } from './backend.js';
import { base64, entry } from './doctor.js';
import { webhookset } from './replica.js';
import { rule } from './webhooks.js';

export const patching = (operations) =>
  operations.length > 0 ? { patchType: 'JSONPatch', patch: base64(JSON.stringify(operations)) } : {};
export const denying = (message) => ({ allowed: false, status: { message } });

/** Sets one member of a map that may be absent. */
export const setting =
  (key, value = 'yes', map = 'labels') =>
  ({ metadata }) =>
    patching([{ op: 'add', path: `/metadata/${map}`, value: { ...metadata[map], [key]: value } }]);

/** Other people's webhooks on one loopback server. Each is a function from the object to the fields of the response. */
export class Vendor {
  /** Every review's request, with the `path` and the user `agent` that it came by. */
  requests = [];
  private readonly handlers = new Map();

  static async start(names = ['127.0.0.1'], options = {}) {
    const { ca, cert, key } = await foreignCertificate(names);
    const vendor = new Vendor(
      https.createServer({ cert, key, keepAliveTimeout: 120_000, ...options }),
      base64(ca),
    );
    await once(vendor.server.listen(0, '127.0.0.1'), 'listening');
    return vendor;
  }

  constructor(server, caBundle) {
    Object.assign(this, { server, caBundle });
    server.on('request', async (incoming, response) => {
      const { request, ...head } = await json(incoming).catch(() => ({}));
      if (!request) return;
      const [path] = incoming.url.split('?');
      this.requests.push({ ...request, path, agent: incoming.headers['user-agent'] });
      const fields = await this.handlers.get(path)(request.object, request);
      if (typeof fields === 'number') return void response.writeHead(fields).end('no');
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ ...head, response: { uid: request.uid, allowed: true, ...fields } }));
    });
  }

  get port() {
    return this.server.address().port;
  }

  /** A number from `handler` is an HTTP status. */
  address(handler) {
    const path = `/${this.handlers.size}`;
    this.handlers.set(path, handler);
    return { url: `https://127.0.0.1:${this.port}${path}`, caBundle: this.caBundle };
  }

  /** An entry that takes the Pods of one namespace. */
  entry(name, namespace, handler = () => ({}), more = {}) {
    const fields = { clientConfig: this.address(handler), namespaceSelector: only(namespace), ...more };
    return entry({ name: `${name}.example.com`, ...fields });
  }

  close() {
    this.server.close().closeAllConnections();
  }
}

export const only = (namespace) => ({ matchLabels: { 'kubernetes.io/metadata.name': namespace } });

/** A policy on the Pods of one namespace, and its binding. With `mutations` it is a mutating one. */
export function policy(name, namespace, spec, binding = {}) {
  const mutating = 'mutations' in spec;
  const head = {
    apiVersion: `admissionregistration.k8s.io/${mutating ? 'v1beta1' : 'v1'}`,
    metadata: { name },
  };
  const kind = `${mutating ? 'Mutating' : 'Validating'}AdmissionPolicy`;
  const matchConstraints = { resourceRules: [rule(['pods'])], namespaceSelector: only(namespace) };
  return [
    {
      ...head,
      kind,
      spec: {
        matchConstraints,
        ...(mutating && { reinvocationPolicy: 'Never', failurePolicy: 'Fail' }),
        ...spec,
      },
    },
    {
      ...head,
      kind: `${kind}Binding`,
      spec: { policyName: name, ...(!mutating && { validationActions: ['Deny'] }), ...binding },
    },
  ];
}

export const documents = (objects) => objects.map((object) => JSON.stringify(object)).join('\n---\n');

/** Stores objects in order, and resolves once the registrations among them act. */
export async function install({ plane }, objects) {
  const store = new Store(new PlaneApi(plane.admin, { user: 'admin', groups: ['system:masters'] }), plane);
  try {
    for (const object of objects) await store.apply(object);
    const pickup = new Pickup(store);
    await pickup.mark();
    await pickup.untilActing();
  } finally {
    store.api.close();
  }
}

export const explainCommand = async (args, { env = {}, ...options } = {}) =>
  webhookset(['explain', ...args], { ...options, env: { KUBEBUILDER_ASSETS: await binaries(), ...env } });
