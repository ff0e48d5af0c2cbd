import { expect } from 'chai';
import fc from 'fast-check';
import { freePort } from '../../hack/control-plane/index.js';
import { Conditions } from '../../src/admission/conditions.js';
import { denialsInWarnings } from '../../src/admission/denials.js';
import { criteriaOfEntry, criteriaOfPolicy, match } from '../../src/admission/match.js';
import { matchWebhook } from '../../src/admission/webhook.js';
import { VALIDATING_API } from '../../src/model/registration/policy-apis.js';
import { policyAndBinding } from '../../src/model/registration/policy.js';
import { configurationManifest } from '../../src/model/registration/configuration.js';
import { foreignCertificate, Server } from '../support/backend.js';
import { Cluster, NAMESPACE } from '../support/cluster.js';
import {
  exceptionLists,
  isExcepted,
  ownedCallOf,
  ownedRequests,
  populateOwned,
} from '../support/owned-requests.js';
import {
  attributesFor,
  BACKEND_NAMESPACE,
  callOf,
  NAMESPACES,
  narrowings,
  policyRules,
  populate,
  requests,
  specialRequests,
  webhooks,
} from '../support/requests.js';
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

describe('which requests reach a webhook', () => {
  let cluster, server, api, ca;
  before(async () => {
    cluster = await Cluster.start({ controllerManager: false });
    ({ api } = writerFor(cluster));
    const certificate = await foreignCertificate(['localhost']);
    ca = certificate.data['ca.crt'];
    server = new Server('127.0.0.1', await freePort());
    server.connection = 'keep-alive';
    server.server.keepAliveTimeout = 0;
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
        { webhook: { ...one, matchConditions: [...DRY_RUNS, ...(one.matchConditions ?? [])] } },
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
        clientConfig: at(`${name}/allow/${shadow ? 'shadow' : failsOpen ? 'fail-open' : 'enforced'}`),
      };
    });
    return cluster.client.create(resource, {
      metadata: { name, labels: { generated: 'yes' } },
      webhooks: [{ ...bare, clientConfig: at(`${name}/allow/rules`) }, ...entries],
    });
  }

  /** Resolves to the paths that were called, and the policies that warned. */
  async function send(request, call = callOf(request)) {
    const paths = [];
    const record = ({ url }) => paths.push(url.split('?')[0]);
    server.server.on('request', record);
    const answer = await api.send(call);
    server.server.off('request', record);
    return { ...answer, paths, warned: denialsInWarnings(answer.warnings).map(({ name }) => name) };
  }
  const entriesOf = (name, paths) =>
    paths.filter((path) => path.startsWith(`/${name}/`)).map((path) => path.split('/')[3]);

  /** The API server takes up each kind of configuration in order. */
  async function untilActing() {
    const [request] = fc.sample(requests, { seed: SEED, numRuns: 1 });
    for (const type of ['Mutating', 'Validating']) {
      const name = type.toLowerCase();
      await register({ name, type, rules: [rule(['*/*'], ['*'], '*')], lockoutGuard: { mode: 'Disabled' } });
      await eventually(async () => expect((await send(request)).paths).to.include(`/${name}/allow/rules`));
      await cluster.kubectl(['delete', `${name}webhookconfiguration`, name]);
    }
  }
  afterEach(() =>
    cluster.kubectl([
      'delete',
      'mutatingwebhookconfiguration,validatingwebhookconfiguration',
      '-l',
      'generated',
    ]),
  );

  it('is exactly one entry for each generated request, or none where the manual says so', async () => {
    const generated = fc
      .sample(webhooks, { seed: SEED, numRuns: 20 })
      .map((one, index) => ({ ...one, name: `w${index}` }));
    for (const webhook of generated) await register(webhook);
    await untilActing();

    const sample = fc.sample(requests, { seed: SEED, numRuns: 300 });
    const counts = { none: 0, enforced: 0, 'fail-open': 0, shadow: 0 };
    for (const request of sample) {
      const { paths } = await send(request);
      for (const webhook of generated) {
        const own = entriesOf(webhook.name, paths);
        const entry = own.includes('rules') ? entryFor(webhook, request) : undefined;
        const expected = entry ? [entry, 'rules'].filter((one) => one !== 'none') : [];
        const { plural } = request.kind;
        expect(own, JSON.stringify({ ...request, kind: plural, webhook })).to.have.members(expected);
        if (entry) counts[entry]++;
      }
    }
    for (const [entry, count] of Object.entries(counts)) expect(count, entry).to.be.above(20);
  });

  it('is what the manual and the matcher say of exceptions for workloads, resources and operations', async () => {
    await populateOwned(cluster);
    const rules = [rule(['*/*'], ['*'], '*')];
    const specs = fc.sample(exceptionLists, { seed: SEED, numRuns: 12 }).map((exceptions, index) => ({
      name: `e${index}`,
      type: index % 3 ? 'Validating' : 'Mutating',
      url: 'https://replaced.example/',
      rules,
      exceptions,
    }));
    const registered = [];
    for (const spec of specs) registered.push((await register(spec)).webhooks[1]);
    await untilActing();

    const conditions = new Conditions();
    const counts = { excepted: 0, called: 0 };
    for (const request of fc.sample(ownedRequests, { seed: SEED, numRuns: 300 })) {
      const { call, attributes } = ownedCallOf(request);
      const { paths, text } = await send(request, call);
      for (const [index, spec] of specs.entries()) {
        const excepted = isExcepted(spec.exceptions, request);
        const told = JSON.stringify({ call, exceptions: spec.exceptions, text });
        expect(entriesOf(spec.name, paths), told).to.have.members(
          excepted ? ['rules'] : ['rules', 'enforced'],
        );
        const answers = [
          matchWebhook(spec, installation, attributes, conditions),
          match(criteriaOfEntry(registered[index]), attributes, conditions),
        ].map(({ answer }) => answer);
        expect(answers, told).to.eql(excepted ? ['no', 'no'] : ['yes', 'yes']);
        counts[excepted ? 'excepted' : 'called']++;
      }
    }
    for (const [outcome, count] of Object.entries(counts)) expect(count, outcome).to.be.above(400);
  });

  it('is what the matcher says, of a spec and of what is registered for it', async () => {
    const sampled = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: SEED, numRuns });
    const specs = sampled(fc.tuple(webhooks, narrowings, policyRules, policyRules), 45).map(
      ([webhook, narrowing, rules, [excluded]], index) => {
        // A condition that fails must not end the request, which would hide it from the others.
        const mayFail = narrowing.matchConditions.some(({ expression }) =>
          /request\.namespace/.test(expression),
        );
        const spec = {
          ...webhook,
          ...narrowing,
          name: `m${index}`,
          ...(mayFail && { failurePolicy: 'Ignore' }),
        };
        if (index % 3 > 0) return spec;
        const { service, mode, enforceIn, ...rest } = spec;
        const policy = {
          validations: [{ expression: 'false', message: 'seen' }],
          validationActions: ['Warn'],
          excludeRules: index % 2 ? [] : [excluded],
        };
        return { ...rest, type: 'Validating', rules: [...rest.rules, ...rules], policy };
      },
    );
    async function registerPolicy(webhook, matchResources = undefined) {
      const [policy, binding] = policyAndBinding(
        VALIDATING_API,
        { set: 'tiers', uid: 'uid' },
        webhook,
        installation,
      );
      const create = ({ resource }, spec) =>
        cluster.client.create(resource, { metadata: { name: webhook.name }, spec });
      const spec = { ...binding.object.spec, policyName: webhook.name, matchResources };
      return criteriaOfPolicy(await create(policy, policy.object.spec), await create(binding, spec));
    }

    /** Each gives what the matcher predicts of a request, and what the API server did. */
    const comparisons = [];
    const conditions = new Conditions();
    const ofRegistered = (criteria, seen) =>
      comparisons.push({
        form: 'registered',
        about: criteria,
        seen,
        predict: (one) => match(criteria, one, conditions),
      });
    const ofSpec = (spec, seen) =>
      comparisons.push({
        form: 'spec',
        about: spec,
        seen,
        predict: (one) => matchWebhook(spec, installation, one, conditions),
      });
    for (const spec of specs.filter(({ policy }) => !policy)) {
      const called = ({ paths }) => entriesOf(spec.name, paths).filter((one) => one !== 'rules');
      ofSpec(spec, called);
      for (const entry of (await register(spec)).webhooks.slice(1)) {
        const path = new URL(entry.clientConfig.url).pathname;
        // A canary's two shadows share a path, and differ in scope.
        const isOwn = (attributes) =>
          entry.rules.some(
            ({ scope }) => scope !== (attributes.endpoint.namespaced ? 'Cluster' : 'Namespaced'),
          );
        ofRegistered(criteriaOfEntry(entry), ({ paths }, one) =>
          isOwn(one) ? paths.filter((called) => called === path) : [],
        );
      }
    }
    const warnedBy =
      (name) =>
      ({ warned }) =>
        warned.includes(name) ? ['enforced'] : [];
    for (const [index, spec] of specs.filter(({ policy }) => policy).entries()) {
      ofSpec(spec, warnedBy(spec.name));
      ofRegistered(await registerPolicy(spec), warnedBy(spec.name));
      // Somebody else's, whose binding narrows it further.
      const { rules: resourceRules, matchPolicy, objectSelector } = specs[index];
      const other = { ...spec, name: `bound-${spec.name}`, lockoutGuard: { mode: 'Disabled' } };
      ofRegistered(
        await registerPolicy(other, { resourceRules, matchPolicy, objectSelector }),
        warnedBy(other.name),
      );
    }
    const sample = [...sampled(requests, 180), ...sampled(specialRequests, 120)];
    const last = {
      ...specs[0],
      name: 'last',
      rules: [rule(['*/*'], ['*'], '*')],
      lockoutGuard: { mode: 'Disabled' },
    };
    await registerPolicy({
      name: last.name,
      type: last.type,
      rules: last.rules,
      lockoutGuard: last.lockoutGuard,
      policy: { ...last.policy, excludeRules: [] },
    });
    await eventually(async () => expect((await send(sample[0])).warned).to.include('last'));
    await untilActing();

    const counts = {};
    const count = (key) => (counts[key] = (counts[key] ?? 0) + 1);
    for (const request of sample) {
      const sent = await send(request);
      const attributes = attributesFor(request);
      const told = JSON.stringify({
        ...request,
        kind: `${request.kind.apiVersion} ${request.kind.plural}`,
        code: sent.code,
      });
      for (const { form, about, seen, predict } of comparisons) {
        const actual = seen(sent, attributes);
        // Knowing less may only turn an answer into unknown.
        const { operation, endpoint, namespace } = attributes;
        for (const known of [attributes, { operation, endpoint, namespace }]) {
          const { answer, causes, entry } = predict(known);
          const wrong =
            answer === (actual.length > 0 ? 'no' : 'yes') || (entry && actual.some((one) => one !== entry));
          if (wrong) expect.fail(`${JSON.stringify({ answer, causes, entry, actual, about })} for ${told}`);
          if (known !== attributes) continue;
          if (causes[0]?.by !== 'rules') count(`${form} ${answer}`);
          if (answer === 'no') for (const { by } of causes) count(by);
          if (answer === 'yes' && entry) count(entry);
        }
      }
    }
    const causes =
      'rules resourceNames excludeRules version objectSelector namespaceSelector apiServer condition exception guard';
    for (const key of [...causes.split(' '), 'enforced', 'fail-open', 'shadow'])
      expect(counts[key], key).to.be.above(10);
    // Among the requests that the rules are about.
    for (const form of ['spec', 'registered']) {
      const [yes, no, unknown = 0] = ['yes', 'no', 'unknown'].map((answer) => counts[`${form} ${answer}`]);
      expect(yes, form).to.be.above(1000);
      expect(unknown / (yes + no + unknown), form).to.be.below(0.03);
    }
  });
});
