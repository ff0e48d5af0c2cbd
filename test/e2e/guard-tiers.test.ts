import { expect } from 'chai';
import fc from 'fast-check';
import { freePort } from '../../hack/control-plane/index.js';
import { configurationManifest } from '../../src/model/registration/configuration.js';
import { foreignCertificate, Server } from '../support/backend.js';
import { Cluster, NAMESPACE } from '../support/cluster.js';
import { BACKEND_NAMESPACE, callOf, NAMESPACES, populate, requests, webhooks } from '../support/requests.js';
import { eventually } from '../support/wait.js';
import { rule } from '../support/webhooks.js';
import { writerFor } from '../support/writer.js';

const SEED = 1;
const installation = { namespace: NAMESPACE, serviceAccount: 'webhookset' };

// docs/security.md, for the generated kinds and requesters. It shares no code with the guard.

const isPlatform = (namespace) => ['calico-system', 'openshift-dns'].includes(namespace);
const WORKLOADS = ['pods', 'deployments', 'persistentvolumeclaims'];

function tierOf({ rules, lockoutGuard }, { kind, subresource, operation, namespace, user, groups }) {
  if (lockoutGuard.mode === 'Disabled') return 'enforced';
  const extra = (lockoutGuard.extraNamespaces ?? []).map((one) => one.replace('infra-*', 'infra-dns'));
  const home = /^system:serviceaccount:([^:]+):/.exec(user)?.[1];
  const controlPlane =
    user.startsWith('system:kube-') || groups.includes('system:nodes') || home === 'kube-system';
  const takes = (list, value) => list.includes('*') || list.includes(value);
  const named = rules.some(
    ({ apiGroups, operations, resources: [entry] }) =>
      takes(apiGroups, kind.group) &&
      takes(operations, operation) &&
      [`${kind.plural}/*`, kind.plural + (subresource && `/${subresource}`)].includes(entry),
  );
  const workload = WORKLOADS.includes(kind.plural);

  if (['kube-system', NAMESPACE, ...extra].includes(namespace)) return 'skipped';
  if (user === `system:serviceaccount:${NAMESPACE}:webhookset`) return 'skipped';
  if (!named && (kind.plural === 'nodes' || user === 'system:apiserver')) return 'skipped';
  // Without accounts of their own, all controllers are this user: the ones for aggregation and namespaces too.
  const manager = user === 'system:kube-controller-manager';
  if (!named && manager && kind.plural === 'clusterroles') return 'skipped';
  if (namespace === BACKEND_NAMESPACE && lockoutGuard.backendNamespace !== false) {
    if (kind.plural === 'pods' && (subresource || operation === 'DELETE')) return 'skipped';
    if (manager && operation === 'DELETE') return 'skipped';
    if (controlPlane && kind.plural === 'serviceaccounts') return 'skipped';
    if (controlPlane && workload)
      return operation === 'DELETE' || subresource === 'status' ? 'skipped' : 'fail-open';
  }
  if (
    isPlatform(namespace) &&
    (isPlatform(home) || (controlPlane && (workload || kind.plural === 'serviceaccounts')))
  )
    return 'fail-open';
  if (kind.custom && !named && (isPlatform(home) || ['kube-system', ...extra].includes(home)))
    return 'fail-open';
  return 'enforced';
}

/** The entry that a request reaches, given that the webhook's rules match it. */
function entryFor(webhook, request) {
  const { namespace, name, user, groups } = request;
  const actual = { namespaces: [namespace], names: [name], users: [user], groups };
  const excepted = webhook.exceptions.some((exception) =>
    Object.entries(actual).every(
      ([key, values]) => exception[key]?.some((one) => values.includes(one)) ?? true,
    ),
  );
  const tier = tierOf(webhook, request);
  if (excepted || tier === 'skipped') return 'none';
  if (webhook.mode === 'Shadow' && !(webhook.enforceIn && NAMESPACES[namespace]?.stage)) return 'shadow';
  return webhook.failurePolicy === 'Ignore' ? 'enforced' : tier;
}

describe("the lockout guard's tiers", () => {
  let cluster, server, api, ca;
  before(async () => {
    cluster = await Cluster.start();
    ({ api } = writerFor(cluster));
    const certificate = await foreignCertificate(['localhost']);
    ca = certificate.data['ca.crt'];
    server = new Server('127.0.0.1', await freePort());
    server.serve(certificate);
    await Promise.all([server.listen(), populate(cluster)]);
  });
  after(async () => {
    api?.close();
    await server?.close();
    await cluster?.stop();
  });

  const at = (path) => ({ url: `https://localhost:${server.port}/${path}`, caBundle: ca });
  const DRY_RUNS = [{ name: 'dry-run', expression: 'has(request.dryRun) && request.dryRun' }];

  /** As the operator would, but with each entry at a path of its own. An entry with no guard shows what the rules match. */
  async function register(webhook) {
    const manifestOf = (one) =>
      configurationManifest(
        { set: 'tiers', uid: 'uid' },
        { webhook: { ...one, matchConditions: DRY_RUNS } },
        installation,
      );
    const { resource, object } = manifestOf(webhook);
    const { name, type, rules } = webhook;
    const [bare] = manifestOf({ name: `bare-${name}`, type, rules, lockoutGuard: { mode: 'Disabled' } })
      .object.webhooks;
    const entries = object.webhooks.map((entry) => {
      const shadow = entry.timeoutSeconds === 2;
      const failsOpen = entry.failurePolicy === 'Ignore' && entry.timeoutSeconds === 3;
      // A busy machine must not end a call before it is counted.
      return {
        ...entry,
        timeoutSeconds: 30,
        clientConfig: at(`${name}/${shadow ? 'shadow' : failsOpen ? 'fail-open' : 'enforced'}`),
      };
    });
    await cluster.client.create(resource, {
      metadata: { name },
      webhooks: [{ ...bare, clientConfig: at(`${name}/rules`) }, ...entries],
    });
  }

  it('send each generated request to exactly one entry, or to none where the manual says so', async () => {
    let paths = [];
    server.server.on('request', ({ url }) => paths.push(url.split('?')[0]));
    const send = async (request) => {
      paths = [];
      await api.send(callOf(request));
      return paths;
    };

    const generated = fc
      .sample(webhooks, { seed: SEED, numRuns: 20 })
      .map((one, index) => ({ ...one, name: `w${index}` }));
    for (const webhook of generated) await register(webhook);
    // The API server takes up each kind of configuration in order.
    const sample = fc.sample(requests, { seed: SEED, numRuns: 300 });
    for (const type of ['Mutating', 'Validating']) {
      const name = type.toLowerCase();
      await register({ name, type, rules: [rule(['*/*'], ['*'], '*')], lockoutGuard: { mode: 'Disabled' } });
      await eventually(async () => expect(await send(sample[0])).to.include(`/${name}/rules`));
      await cluster.kubectl(['delete', `${name}webhookconfiguration`, name]);
    }

    const counts = { none: 0, enforced: 0, 'fail-open': 0, shadow: 0 };
    for (const request of sample) {
      const called = await send(request);
      for (const webhook of generated) {
        const own = called
          .filter((path) => path.startsWith(`/${webhook.name}/`))
          .map((path) => path.split('/')[2]);
        const entry = own.includes('rules') ? entryFor(webhook, request) : undefined;
        const expected = entry ? [entry, 'rules'].filter((one) => one !== 'none') : [];
        const { plural } = request.kind;
        expect(own, JSON.stringify({ ...request, kind: plural, webhook })).to.have.members(expected);
        if (entry) counts[entry]++;
      }
    }
    for (const [entry, count] of Object.entries(counts)) expect(count, entry).to.be.above(20);
  });
});
