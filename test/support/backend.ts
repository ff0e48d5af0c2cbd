import { once } from 'node:events';
import https from 'node:https';
import net from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { freePort } from '../../hack/control-plane/index.js';
import { endpointSlices, secrets, services } from '../../src/kube/resources.js';
import { issueCa, issueLeaf } from '../../src/pki/issue.js';
import { eventually } from './wait.js';

export const decoded = (data) => Buffer.from(data ?? '', 'base64').toString();
const encoded = (text) => Buffer.from(text).toString('base64');

const DAY = 86_400_000;

/** A CA that is not the operator's, and a certificate from it. */
export async function foreignCertificate(names, term = { now: Date.now(), lifetime: DAY }) {
  const ca = await issueCa('foreign', { now: term.now, lifetime: 10 * DAY });
  const { certificate, key } = await issueLeaf(ca, names, term);
  const pems = { ca: ca.certificate.pem, cert: certificate.pem, key };
  return {
    ...pems,
    data: { 'ca.crt': encoded(pems.ca), 'tls.crt': encoded(pems.cert), 'tls.key': encoded(key) },
  };
}

/** Adds a label named after the path's last segment; under /deny it denies, under /slow it waits, and under /hang it never answers. */
async function answer(path, { request }) {
  if (path.includes('slow')) await sleep(600);
  if (path.includes('hang')) return new Promise(() => {});
  const { uid, desiredAPIVersion: apiVersion, objects } = request;
  if (objects)
    return {
      uid,
      result: { status: 'Success' },
      convertedObjects: objects.map((object) => ({ ...object, apiVersion })),
    };
  if (path.includes('deny')) return { uid, allowed: false, status: { message: 'denied by the backend' } };
  if (path.includes('allow') || !request.object) return { uid, allowed: true };
  const labels = { ...request.object.metadata.labels, [path.split('/').at(-1)]: 'yes' };
  const patch = encoded(JSON.stringify([{ op: 'add', path: '/metadata/labels', value: labels }]));
  return { uid, allowed: true, patchType: 'JSONPatch', patch };
}

/** A user's own webhook server, on loopback. It serves a certificate only once told to. */
export class Server {
  calls = 0;
  status = 200;
  /** By default a handshake for every call, so that a certificate that is not trusted shows at once. */
  connection = 'close';
  /** The latest requests. */
  requests = [];
  private readonly sockets = new Set();

  constructor(host, port) {
    Object.assign(this, { host, port });
    this.server = https.createServer(async (request, response) => {
      const review = await json(request).catch(() => undefined);
      if (!review) return;
      this.calls++;
      this.requests = [...this.requests.slice(-200), review.request];
      const body = {
        apiVersion: review.apiVersion,
        kind: review.kind,
        response: await answer(request.url.split('?')[0], review),
      };
      response
        .writeHead(this.status, { 'content-type': 'application/json', connection: this.connection })
        .end(JSON.stringify(body));
    });
    this.server.on('connection', (socket) =>
      this.sockets.add(socket.on('close', () => this.sockets.delete(socket))),
    );
  }

  async listen() {
    await once(this.server.listen(this.port, this.host), 'listening');
    return this;
  }

  serve({ cert, key }) {
    if (cert !== this.cert) this.server.setSecureContext({ cert, key });
    this.cert = cert;
  }

  async close() {
    const closed = new Promise((resolve) => this.server.close(resolve));
    for (const socket of this.sockets) socket.destroy();
    await closed;
  }
}

/** Passes each connection to the next of `targets()` that takes it, as kube-proxy would. */
export async function balancer(host, port, targets) {
  const sockets = new Set();
  let turn = 0;
  const server = net.createServer({ pauseOnConnect: true, noDelay: true }, async (client) => {
    sockets.add(client.on('error', () => {}).on('close', () => sockets.delete(client)));
    const [candidates, first] = [targets(), turn++];
    for (const index of candidates.keys()) {
      const { host: to = '127.0.0.1', port: at } = candidates[(first + index) % candidates.length];
      const upstream = net.connect({ host: to, port: at, noDelay: true });
      if (
        await once(upstream, 'connect').then(
          () => false,
          () => true,
        )
      )
        continue;
      upstream.on('error', () => client.destroy());
      client.on('close', () => upstream.destroy());
      return void client.pipe(upstream).pipe(client);
    }
    client.destroy();
  });
  await once(server.listen(port, host), 'listening');
  return () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
}

/** Servers behind a Service, in a namespace of their own. */
export class Backend {
  /** With `endpoints`, that many servers behind a ClusterIP and an EndpointSlice; else one behind an ExternalName. */
  static async start(t, { endpoints = 0, namespace = undefined } = {}) {
    const { cluster } = t;
    const port = await freePort();
    const reference = {
      namespace: namespace ?? (await cluster.namespace()),
      name: cluster.unique('backend'),
      port,
    };
    const hosts = endpoints
      ? Array.from({ length: endpoints }, (_, index) => `127.0.1.${index + 1}`)
      : ['127.0.0.1'];
    const backend = new Backend(
      t,
      reference,
      await Promise.all(hosts.map((host) => new Server(host, port).listen())),
    );
    t.defer(() => Promise.all(backend.servers.map((server) => server.close())));

    const metadata = { name: reference.name, namespace: reference.namespace };
    const spec = endpoints ? { ports: [{ port }] } : { type: 'ExternalName', externalName: 'localhost' };
    const service = await cluster.client.create(services, { metadata, spec });
    if (endpoints) {
      t.defer(await balancer(service.spec.clusterIP, port, () => backend.ready));
      await backend.setReady(backend.servers);
    }
    return backend;
  }

  constructor(t, reference, servers) {
    Object.assign(this, { t, reference, servers, ready: servers });
    this.secretName = `${reference.name}-tls`;
    this.serverName = `${reference.name}.${reference.namespace}.svc`;
  }

  /** A slice of type IPv4 refuses loopback addresses, and one of type FQDN does not. */
  async setReady(ready) {
    const { name, namespace, port } = this.reference;
    this.ready = ready;
    await this.t.cluster.apply(endpointSlices, {
      metadata: { name, namespace, labels: { 'kubernetes.io/service-name': name } },
      addressType: 'FQDN',
      ports: [{ name: '', port }],
      endpoints: this.servers.map((server) => ({
        addresses: [server.host],
        conditions: { ready: ready.includes(server) },
      })),
    });
  }

  secret() {
    return this.t.cluster.client.get(secrets, this.secretName, this.reference.namespace);
  }

  writeSecret(data) {
    const metadata = { name: this.secretName, namespace: this.reference.namespace };
    return this.t.cluster.apply(secrets, { metadata, type: 'kubernetes.io/tls', data });
  }

  /** Loads the Secret as it is, once it exists. */
  async reload(servers = this.servers) {
    const { data } = await eventually(async () => {
      const secret = await this.secret();
      expect(secret, 'the Secret').to.exist;
      return secret;
    });
    for (const server of servers)
      server.serve({ cert: decoded(data['tls.crt']), key: decoded(data['tls.key']) });
  }

  /** Reloads every `interval` milliseconds, as a server that watches its volume would. */
  follow(servers = this.servers, interval = 50) {
    const timer = setInterval(async () => {
      const data = (await this.secret().catch(() => undefined))?.data;
      try {
        for (const server of data?.['tls.crt'] ? servers : [])
          server.serve({ cert: decoded(data['tls.crt']), key: decoded(data['tls.key']) });
      } catch {
        // A damaged Secret leaves the server with what it has.
      }
    }, interval);
    this.t.defer(() => clearInterval(timer));
    return this;
  }
}
