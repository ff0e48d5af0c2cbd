import { expect } from 'chai';
import fc from 'fast-check';
import { Conditions } from '../../src/admission/conditions.js';
import { criteriaOfEntry, criteriaOfPolicy, match } from '../../src/admission/match.js';
import { caSecretName, DEFAULT_INSTALLATION } from '../../src/api/names.js';
import { grantSpec } from '../../src/api/tenants/grant.js';
import { derivedSetName, isDerivedName, tenantConfigurationName } from '../../src/api/tenants/names.js';
import { tenantSpec } from '../../src/api/tenants/set.js';
import { systemClock } from '../../src/common/clock.js';
import { TenantReader } from '../../src/controllers/tenants/reader.js';
import { advance } from '../../src/model/advance.js';
import { versionsOf } from '../../src/model/record-format.js';
import { configurationManifest } from '../../src/model/registration/configuration.js';
import { VALIDATING_API } from '../../src/model/registration/policy-apis.js';
import { policyAndBinding, policyWebhooksOf } from '../../src/model/registration/policy.js';
import { confine, confineWebhook } from '../../src/model/tenants/confine.js';
import { tenancyOf } from '../../src/model/tenants/grants.js';
import { undoablePolicies, whereUndoing } from '../../src/model/tenants/precedence.js';
import { tenantStatus } from '../../src/model/tenants/status.js';
import { loadHandler } from '../../src/plugins/load.js';
import { admit } from '../../src/server/admission.js';
import { labelling, rule } from '../support/webhooks.js';

const SEED = 25;
const labelsOf = (name) => ({ 'kubernetes.io/metadata.name': name, tenant: 'yes' });
const grant = (resources, more = {}) =>
  grantSpec.parse({ namespaceSelector: {}, resources: [{ apiGroups: [''], resources }], ...more });
const blueUnder = (grants) =>
  tenancyOf({ name: 'blue', labels: labelsOf('blue') }, grants, DEFAULT_INSTALLATION);
const specOf = (webhooks, suspend = undefined) => tenantSpec.parse({ webhooks, suspend });

const ENDPOINTS = [
  ...['configmaps', 'secrets', 'events', 'pods', 'pods/exec', 'pods/eviction', 'pods/status'].map((one) => [
    '',
    one,
  ]),
  ...['deployments', 'deployments/scale', 'statefulsets', 'daemonsets', 'replicasets'].map((one) => [
    'apps',
    one,
  ]),
  ...['jobs', 'cronjobs'].map((one) => ['batch', one]),
  ...['widgets', 'widgets/status', 'gadgets'].map((one) => ['example.com', one]),
  ['events.k8s.io', 'events'],
  ['', 'namespaces', 'Cluster'],
  ['', 'nodes', 'Cluster'],
  ['example.com', 'planets', 'Cluster'],
].map(([group, entry, scope]) => {
  const [plural, subresource] = entry.split('/');
  return { group, entry, version: 'v1', plural, subresource, namespaced: !scope };
});

const USERS = [
  { username: 'dev', groups: ['developers'] },
  { username: 'root', groups: ['system:masters'] },
  { username: 'oncall', groups: ['sre'] },
  { username: 'system:node:a', groups: ['system:nodes'] },
  { username: 'system:serviceaccount:kube-system:x', groups: ['system:serviceaccounts:kube-system'] },
];

const some = (items, most = 3) =>
  fc.uniqueArray(fc.constantFrom(...items), { minLength: 1, maxLength: most });
const sometimes = (...values) =>
  fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, fc.constantFrom(...values));
const entriesIn = (group) => ENDPOINTS.filter((one) => one.group === group).map(({ entry }) => entry);
const GROUPS = [...new Set(ENDPOINTS.map(({ group }) => group))];

const grants = fc.array(
  fc
    .record({
      namespaceSelector: sometimes({ matchLabels: { tenant: 'yes' } }, { matchLabels: { tenant: 'no' } }),
      lists: fc.tuple(
        ...GROUPS.map((group) =>
          fc.subarray([...entriesIn(group), ...(group === 'example.com' ? ['*', '*/status'] : [])]),
        ),
      ),
      whole: fc.subarray(GROUPS),
      types: sometimes(['Mutating'], ['Validating']),
      maxTimeoutSeconds: sometimes(1, 20),
      exemptGroups: sometimes([], ['sre']),
    })
    .map(({ namespaceSelector = {}, lists, whole, ...rest }) => ({
      ...rest,
      namespaceSelector,
      resources: GROUPS.map((group, index) => ({
        apiGroups: [group],
        resources: whole.includes(group) ? entriesIn(group) : lists[index],
      })).filter(({ resources }) => resources.length > 0),
    }))
    .filter(({ resources }) => resources.length > 0)
    .map((one) => grantSpec.parse(one)),
  { minLength: 1, maxLength: 3 },
);

const rules = fc.constantFrom(...GROUPS).chain((group) =>
  fc
    .record({
      otherGroup: sometimes('*', ...GROUPS),
      wildcard: sometimes('*', '*/*', 'pods/*', '*/status'),
      resources: some(entriesIn(group), 2),
      apiVersions: fc.constantFrom(['*'], ['v1']),
      operations: fc.oneof(fc.constant(['*']), some(['CREATE', 'UPDATE', 'DELETE'])),
      scope: sometimes('*', 'Cluster', 'Namespaced'),
    })
    .map(({ otherGroup, wildcard, resources, ...rest }) => ({
      ...rest,
      apiGroups: otherGroup === undefined ? [group] : [group, otherGroup],
      resources: wildcard ? [wildcard] : resources,
    })),
);

const validations = [{ expression: 'false' }];
const webhooks = fc
  .tuple(
    fc.constantFrom(
      { type: 'Mutating', defaults: [{ path: '/metadata/labels/a', value: 'b' }] },
      { type: 'Validating', service: { namespace: 'blue', name: 'own' } },
      { type: 'Validating', policy: { validations } },
      { type: 'Validating', policy: { validations, workloads: true }, rules: [rule(['pods'])] },
    ),
    fc.record({
      rules: fc.array(rules, { minLength: 1, maxLength: 2 }),
      matchPolicy: sometimes('Exact', 'Equivalent'),
      timeoutSeconds: sometimes(1, 5, 30),
      namespaceSelector: sometimes(
        { matchLabels: { tenant: 'yes' } },
        {
          matchExpressions: [
            { key: 'kubernetes.io/metadata.name', operator: 'In', values: ['blue', 'green'] },
          ],
        },
      ),
      matchConditions: sometimes(
        ...['true', 'true) || (true', 'false || true', 'true // '].map((expression) => [
          { name: 'a', expression },
        ]),
      ),
      stage: sometimes({ mode: 'Shadow' }, { mode: 'Shadow', enforceIn: { key: 'tenant', values: ['yes'] } }),
    }),
  )
  .map(([backend, { stage, ...rest }]) =>
    JSON.parse(JSON.stringify({ name: 'w', ...rest, ...stage, ...backend })),
  );

/** Each entry or policy that the operator registers for a webhook. */
async function registeredFor(set, webhook) {
  const target = { set, uid: 'u' };
  if (!webhook.policy) {
    const { object } = configurationManifest(target, { webhook, clientConfig: {} }, DEFAULT_INSTALLATION, {});
    return object.webhooks.map((entry) => ({
      criteria: criteriaOfEntry(entry),
      timeout: entry.timeoutSeconds,
    }));
  }
  return (await policyWebhooksOf(set, webhook, 'sure')).map((one) => {
    const pair = policyAndBinding(VALIDATING_API, target, one, DEFAULT_INSTALLATION);
    return { criteria: criteriaOfPolicy(...pair.map(({ object }) => object)), timeout: 0 };
  });
}

/** The contract, written without the confinement's code. */
function isGranted(all, type, timeout, { endpoint, namespace, operation, userInfo }) {
  const selecting = all.filter(({ namespaceSelector }) => namespaceSelector.matchLabels?.tenant !== 'no');
  const { group, entry, subresource, namespaced } = endpoint;
  const wildcard = subresource ? `*/${subresource}` : '*';
  const byCluster = userInfo.username.startsWith('system:');
  const byController = userInfo.username.includes('kube-system') && operation === 'CREATE' && !subresource;
  return (
    namespaced &&
    namespace === 'blue' &&
    !selecting.some(({ exemptGroups }) => exemptGroups.includes(userInfo.groups[0])) &&
    (!byCluster || byController) &&
    entry !== 'pods/eviction' &&
    !(entry === 'pods' && operation === 'DELETE') &&
    selecting.some(
      (one) =>
        one.types.includes(type) &&
        timeout <= one.maxTimeoutSeconds &&
        one.resources.some(
          ({ apiGroups, resources }) =>
            apiGroups[0] === group && (resources.includes(entry) || resources.includes(wildcard)),
        ),
    )
  );
}

const REQUESTS = ENDPOINTS.flatMap((endpoint) =>
  ['blue', 'green'].flatMap((namespace) =>
    ['CREATE', 'UPDATE', 'DELETE'].flatMap((operation) =>
      USERS.map((userInfo) => ({
        endpoint,
        equivalents:
          endpoint.plural === 'events'
            ? ['', 'events.k8s.io'].map((group) => ({ group, version: 'v1' }))
            : [],
        operation,
        userInfo,
        ...((endpoint.namespaced || endpoint.plural === 'namespaces') && {
          namespace,
          namespaceLabels: labelsOf(namespace),
        }),
      })),
    ),
  ),
);

describe("a tenant's confinement", () => {
  it('registers only what was granted, for any spec and any grants', async function () {
    this.timeout(120_000);
    const conditions = new Conditions();
    const seen = { accepted: 0, refused: 0, reached: 0 };
    const property = fc.asyncProperty(grants, webhooks, async (all, own) => {
      const [{ derivedName, spec }] = confine(blueUnder(all), [{ name: 'own', spec: specOf([own]) }]);
      seen[spec.webhooks.length > 0 ? 'accepted' : 'refused']++;
      for (const { criteria, timeout } of spec.webhooks[0]
        ? await registeredFor(derivedName, spec.webhooks[0])
        : []) {
        const reached = REQUESTS.filter((request) => match(criteria, request, conditions).answer !== 'no');
        seen.reached += reached.length;
        expect(reached.filter((request) => !isGranted(all, own.type, timeout, request)).slice(0, 1)).to.eql(
          [],
        );
      }
    });
    await fc.assert(property, { seed: SEED, numRuns: 400 });
    expect(Math.min(...Object.values(seen)), JSON.stringify(seen)).to.be.above(80);
  });

  it('leaves nothing enabled beyond the grant or maxWebhooks, after any edits', () => {
    const resources = ['configmaps', 'secrets', 'pods'];
    const edits = fc.record({
      set: fc.constantFrom('a', 'b'),
      webhooks: fc.uniqueArray(
        fc.tuple(fc.constantFrom(...'wxyz'), fc.constantFrom(...resources), fc.boolean()),
        {
          minLength: 1,
          selector: ([name]) => name,
        },
      ),
      suspend: sometimes(true),
      granted: some(resources),
      maxWebhooks: fc.integer({ min: 0, max: 5 }),
    });
    const property = fc.property(fc.array(edits, { minLength: 1, maxLength: 8 }), (history) => {
      const sets = new Map();
      for (const { set, webhooks, suspend, granted, maxWebhooks } of history) {
        const specified = webhooks.map(([name, resource, valid]) =>
          labelling(name, valid ? 'valid' : 'invalid', { rules: [rule([resource])] }),
        );
        sets.set(set, {
          entries: [],
          unaccepted: [],
          ...sets.get(set),
          name: set,
          spec: specOf(specified, suspend),
        });
        const tenancy = blueUnder([grant(granted, { maxWebhooks })]);
        // The worst case: no successor ever registers, and no version retires that is not disabled.
        let plans = [];
        for (let generation = 1; generation <= 6; generation++) {
          const before = plans;
          plans = confine(tenancy, [...sets.values()]);
          if (generation === 6) expect(plans, 'it settles').to.eql(before);
          for (const { name, spec } of plans) {
            const valid = spec.webhooks.filter(({ defaults }) => defaults[0].value === 'valid');
            const edit = {
              ...spec,
              generation,
              accepted: new Set(valid.map((one) => one.name)),
              suspended: Boolean(spec.suspend),
            };
            const record = advance(
              spec.webhooks.length > 0 ? sets.get(name) : { entries: [], unaccepted: [] },
              edit,
            );
            const isOff = (entry) =>
              !entry.current &&
              (versionsOf(entry).at(-1).disabled ||
                spec.webhooks.some((one) => one.name === entry.name && one.disabled));
            Object.assign(sets.get(name), record, {
              entries: record.entries.filter((entry) => !isOff(entry)),
            });
          }
        }
        const enabled = [...sets.values()]
          .flatMap(({ entries }) => entries.map((entry) => versionsOf(entry).at(-1)))
          .filter(({ disabled }) => !disabled);
        expect(enabled.length).to.be.at.most(maxWebhooks);
        for (const { rules } of enabled) expect(granted).to.include(rules[0].resources[0]);
      }
    });
    fc.assert(property, { seed: SEED, numRuns: 150 });
  });

  const many = (count, item) => Array.from({ length: count }, (_, index) => item(index));
  for (const [words, more] of [
    ['21 defaults', { defaults: many(21, (index) => ({ path: `/data/k${index}`, value: 'v' })) }],
    ['9 conditions', { matchConditions: many(9, (index) => ({ name: `c${index}`, expression: 'true' })) }],
    ['4097 characters', { matchConditions: [{ name: 'c', expression: 'true'.padEnd(4097) }] }],
    ['11 exceptions', { exceptions: many(11, (index) => ({ names: [`n${index}`], reason: 'why' })) }],
    [
      '33 expressions',
      { defaults: undefined, type: 'Validating', policy: { validations: many(33, () => validations[0]) } },
    ],
    ["the operator's prefix", { matchConditions: [{ name: 'webhookset.dev/tenant', expression: 'true' }] }],
  ])
    it(`refuses ${words}`, () => {
      const refusal = confineWebhook(blueUnder([grant(['configmaps'])]), 'own', labelling('w', 'yes', more));
      expect(refusal.reason).to.equal('NotGranted');
      expect(refusal.message).to.include(words);
    });

  it('judges what runs, and only a hundred other webhooks', () => {
    const tenancy = blueUnder([grant(['configmaps'])]);
    const many = Array.from({ length: 100 }, (_, index) => labelling(`w${index}`, 'yes', { order: 1 }));
    const spec = specOf([labelling('runs'), labelling('late')]);
    const entries = [{ name: 'runs', current: confineWebhook(tenancy, 'b', spec.webhooks[0]), retiring: [] }];
    const [, { refusals }] = confine(tenancy, [
      { name: 'a', spec: specOf(many) },
      { name: 'b', spec, entries },
    ]);
    expect([...refusals.keys()]).to.eql(['late']);
    expect(refusals.get('late').message).to.include('100 webhooks that do not run');
  });

  it('derives names that stay apart, and fit', () => {
    const long = 'x'.repeat(62);
    const pairs = [
      ['a-b', 'c'],
      ['a', 'b-c'],
      ['a', 'b.c'],
      [`${long}a`, `${long}a`],
      [`${long}a`, `${long}b`],
    ];
    const names = pairs.map((pair) => derivedSetName(...pair));
    expect(new Set(names).size).to.equal(pairs.length);
    for (const name of names) {
      expect(isDerivedName(name), name).to.equal(true);
      expect(caSecretName(name)).to.include(name);
    }
    expect(tenantConfigurationName({ namespace: 'blue', name: 'own' }, 'w')).to.equal(
      '0---whs-ns-blue-own-104881516cb2ecc8--w',
    );
  });
});

describe("a tenant's mutation beside an administrator's policy", () => {
  const again = { reinvocationPolicy: 'IfNeeded' };
  const when = (expression, name = 'a') => ({ matchConditions: [{ name, expression }] });
  const some = { matchLabels: { some: 'yes' } };
  const on = (...args) => ({ constraints: { resourceRules: [rule(...args)] } });
  for (const [what, refused, { spec, constraints, bound, set, own, policyName = 'p' }] of [
    ['that runs once', true, {}],
    ['that runs again', false, { spec: again }],
    [
      'with a condition on the user',
      false,
      { spec: { ...again, ...when('request.userInfo.username != ""') } },
    ],
    ['with a condition on the object', true, { spec: { ...again, ...when('has(object.data)') } }],
    ['with an objectSelector', true, { spec: again, constraints: { objectSelector: some } }],
    ['whose binding has one', true, { spec: again, bound: { objectSelector: some } }],
    ['for other namespaces', false, { constraints: { namespaceSelector: some } }],
    ['bound to other namespaces', false, { bound: { namespaceSelector: some } }],
    ['with no binding', false, { policyName: 'other' }],
    ['on a wildcard', true, on(['*/*'], ['*'], '*')],
    ['on another resource', false, on(['pods'])],
    ['on a subresource', false, on(['configmaps/status'])],
    ['on another operation', false, on(['configmaps'], ['UPDATE'])],
    ['that is a shadow', false, { spec: when('true', 'webhookset.dev/shadow') }],
    ["that is a tenant's too", false, { set: derivedSetName('blue', 'other') }],
    ['as a shadow', false, { own: { mode: 'Shadow' } }],
    ['as a canary', true, { own: { mode: 'Shadow', enforceIn: { key: 'a', values: ['b'] } } }],
  ])
    it(`is ${refused ? 'refused' : 'allowed'}: ${what}`, () => {
      const rules = [rule(['configmaps'], ['CREATE'])];
      const policy = {
        metadata: { name: 'p', labels: set && { 'webhookset.dev/set': set } },
        spec: { matchConstraints: { resourceRules: rules, ...constraints }, ...spec },
      };
      const policies = undoablePolicies([policy], [{ spec: { policyName, matchResources: bound } }]);
      const remark = whereUndoing(labelling('w', 'yes', { rules, ...own }), policies, labelsOf('blue'));
      expect(remark?.path).to.eql(refused ? ['rules', 0] : undefined);
    });
});

describe("a tenant's status", () => {
  it("places a type warning in the tenant's own list of webhooks", () => {
    const spec = specOf([labelling('refused', 'yes', { order: 1 }), labelling('runs')]);
    const [plan] = confine(blueUnder([grant(['configmaps'])]), [{ name: 'own', spec }]);
    const metadata = { name: 'own', generation: 1 };
    const typeWarnings = [{ fieldRef: 'spec.webhooks[0].defaults[0]', warning: 'a doubt' }];
    const derived = { metadata, spec: plan.spec, status: { webhooks: [{ name: 'runs', typeWarnings }] } };
    const { webhooks } = tenantStatus({ ...plan, own: { metadata, spec }, derived, exemptGroups: [] }, 'now');
    expect(webhooks[1].typeWarnings[0].fieldRef).to.equal('spec.webhooks[1].defaults[0]');
  });
});

describe("a tenant's steps", () => {
  const quiet = { debug() {}, info() {}, warn() {}, error() {}, child: () => quiet };
  async function call(mutations, object, namespace = 'blue') {
    const own = labelling('w', 'yes', {
      defaults: undefined,
      mutations,
      rules: [rule(['widgets'], ['CREATE'], 'example.com')],
    });
    const resources = [{ apiGroups: ['example.com'], resources: ['*'] }];
    const webhook = confineWebhook(blueUnder([grant([], { resources })]), 'own', own);
    const { handler } = await loadHandler(webhook, { logger: quiet, flags: {}, plugins: new Map() });
    const type = { group: 'example.com', version: 'v1' };
    const request = {
      uid: '1',
      operation: 'CREATE',
      namespace,
      object,
      kind: { ...type, kind: 'Widget' },
      resource: { ...type, resource: 'widgets' },
    };
    const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
    return (async () => (await admit(review, { type: 'Mutating', handler })).outcome)().catch(
      ({ message }) => message,
    );
  }
  const widget = (count, more) => ({ spec: { items: Array.from({ length: count }, () => ({})), ...more } });
  const marking = { path: '/spec/items/*/mark', value: 'yes' };

  it('act on a large object, and only in its namespace', async () => {
    expect(await call([marking], widget(5000))).to.equal('patched');
    expect(await call([marking], widget(1), 'green')).to.equal('allowed');
  });

  const text = 'x'.repeat(200_000);
  for (const [what, steps, object, words = 'more work'] of [
    ['a long value', [{ ...marking, value: 'x'.repeat(15_000) }], widget(5000)],
    ['a copy', [{ path: marking.path, valueFrom: '/object/spec/text' }], widget(5000, { text })],
    ['a template', [{ path: marking.path, template: '${/object/spec/text}' }], widget(5000, { text })],
    [
      'many patterns on a long text',
      [
        {
          path: '/spec/mark',
          value: 1,
          where: [{ path: '/spec/text', operator: 'Matches', values: Array(100).fill('*y*') }],
        },
      ],
      widget(0, { text }),
    ],
    [
      'a long path',
      [{ path: '/spec/*/*/mark', value: 1 }],
      { spec: { [text]: widget(5000).spec.items } },
      '20000 fields',
    ],
    ['too many fields', [marking], widget(30_000), '20000 fields'],
  ])
    it(`stop at ${what}`, async () => expect(await call(steps, object)).to.include(words));
});

describe("reading a namespace's sets", () => {
  it('takes a burst of edits, then waits for a pause, and keeps little of a large set', async () => {
    let [now, version, reads, due] = [0, 0, 0, undefined];
    const stub = () => ({ metadata: { name: 'own', namespace: 'blue', resourceVersion: String(version) } });
    const spec = { webhooks: [labelling('w', 'x'.repeat(200_000))] };
    const client = { get: async () => (reads++, { ...stub(), spec }) };
    const reader = new TenantReader(client, { ...systemClock, monotonic: () => now });
    const refresh = () =>
      reader.refresh({ again: (ms) => (due = ms) }, [stub()], { missed: () => true, urgent: () => true });
    for (; version < 100; version++) await refresh();
    await refresh();
    expect([reads, due]).to.eql([3, 1000]);
    now += 1000;
    await refresh();
    await refresh();
    expect([reads, reader.isCurrent(stub())]).to.eql([4, true]);
    for (const end = now + 30_000; now < end; now += 250, version++) await refresh();
    expect(reads, 'in 30 s without a pause').to.be.equal(6);
    await refresh();
    now += 1000;
    await refresh();
    expect(reader.isCurrent(stub())).to.equal(true);
    expect(JSON.stringify(reader.copy('own')).length).to.be.below(500);

    [now, reads] = [now + 60_000, 0];
    const others = Array.from({ length: 50 }, (_, index) => ({ metadata: { name: `set-${index}` } }));
    await reader.refresh({ again() {} }, others, { missed: () => true, urgent: () => false });
    expect(reads).to.equal(20);
  });
});
