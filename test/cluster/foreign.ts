import { mutatingConfigurations, secrets, services } from '../../src/kube/resources.js';
import { foreignCertificate } from '../support/backend.js';
import { base64, entry } from '../support/doctor.js';
import { deployments } from './chart.js';
import { TENANT } from './installation.js';
import { inNamespaces } from './load.js';

/** It labels an object with the path that it is called on, and logs each review. Port 8444 wants a client certificate. */
const SERVER = `
  const read = (key) => require('node:fs').readFileSync('/tls/' + key);
  async function answer(request, response) {
    const { apiVersion, kind, request: { uid, dryRun } } = await require('node:stream/consumers').json(request);
    const label = new URL(request.url, 'https://server').pathname.slice(1);
    console.log(JSON.stringify({ label, dryRun }));
    const patch = btoa(JSON.stringify([{ op: 'add', path: '/metadata/labels/' + label, value: 'yes' }]));
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion, kind, response: { uid, allowed: true, patchType: 'JSONPatch', patch } }));
  }
  const tls = { cert: read('tls.crt'), key: read('tls.key') };
  require('node:https').createServer({ ...tls, ca: read('ca.crt'), requestCert: true }, answer).listen(8444);
  require('node:https').createServer(tls, answer).listen(8443);
  process.on('SIGTERM', () => process.exit());
`;

const NAME = 'webhookset-test-foreign';
export const REPLICAS = 3;
/** The ports of its Service. Nothing listens behind `closed`. */
export const PORTS = { open: 443, mutual: 444, closed: 445 };

/** Someone else's server, which the operator knows nothing of, behind a ClusterIP with named target ports. */
export async function installForeignServer(cluster) {
  const metadata = { name: NAME, namespace: TENANT };
  const labels = { app: NAME };
  const { ca, data } = await foreignCertificate([`${NAME}.${TENANT}.svc`]);
  const container = {
    name: 'server',
    image: cluster.settings.image,
    imagePullPolicy: 'IfNotPresent',
    command: ['node', '--eval', SERVER],
    ports: Object.entries(PORTS).map(([name, port]) => ({ name: `to-${name}`, containerPort: 8000 + port })),
    readinessProbe: { tcpSocket: { port: 'to-open' }, periodSeconds: 1 },
    volumeMounts: [{ name: 'tls', mountPath: '/tls' }],
  };
  const pod = { containers: [container], volumes: [{ name: 'tls', secret: { secretName: NAME } }] };
  const template = { metadata: { labels }, spec: pod };
  const ports = Object.entries(PORTS).map(([name, port]) => ({ name, port, targetPort: `to-${name}` }));
  await cluster.apply(secrets, { metadata, data });
  await cluster.apply(services, { metadata, spec: { selector: labels, ports } });
  await cluster.apply(deployments, {
    metadata,
    spec: { replicas: REPLICAS, selector: { matchLabels: labels }, template },
  });
  const inTenant = (...args) => cluster.kubectl([`--namespace=${TENANT}`, ...args]);
  await inTenant('rollout', 'status', `deployment/${NAME}`, '--timeout=3m');

  return {
    /** Replaces its configuration by one with a webhook for each label, on the Pods that are labelled `foreign`. */
    register: (webhooks) =>
      cluster.apply(mutatingConfigurations, {
        metadata: { name: NAME },
        webhooks: Object.entries(webhooks).map(([label, { port = PORTS.open, trust = ca, ...more }]) =>
          entry({
            name: `${label}.example.com`,
            clientConfig: { service: { ...metadata, port, path: `/${label}` }, caBundle: base64(trust) },
            namespaceSelector: inNamespaces(TENANT),
            objectSelector: { matchLabels: { foreign: 'yes' } },
            ...more,
          }),
        ),
      }),
    unregister: () =>
      cluster.kubectl(['delete', `mutatingwebhookconfiguration/${NAME}`, '--ignore-not-found']),
    scale: (replicas) => inTenant('scale', `deployment/${NAME}`, `--replicas=${replicas}`),
    /** What its replicas have been asked. */
    async reviews() {
      const log = await inTenant('logs', `--selector=app=${NAME}`, '--tail=-1');
      return log
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    },
  };
}
