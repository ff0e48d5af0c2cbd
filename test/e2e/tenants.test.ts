import { expect } from 'chai';
import { derivedSetName, servicePolicyName } from '../../src/api/tenants/names.js';
import * as kinds from '../../src/kube/resources.js';
import { webhookSets } from '../../src/kube/sets.js';
import { tenantSets, webhookGrants } from '../../src/kube/tenants.js';
import { Cluster, NAMESPACE } from '../support/cluster.js';
import { objectsIn } from '../support/docs.js';
import { drain, podsIn, WITH_WORKLOADS } from '../support/drain.js';
import { switchOnMutatingPolicies } from '../support/policies.js';
import { Replica } from '../support/replica.js';
import { conditionOf, entryOf } from '../support/status.js';
import { AGGREGATION, roleBindings, sliceOf, Tenant } from '../support/tenants.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, pod, pods, QUICK, rule, served } from '../support/webhooks.js';
import { apply } from '../unit/typecheck/patch-corpus.js';

const {
  configMaps,
  endpointSlices,
  namespaces,
  resource,
  secrets,
  serviceEndpoints: endpoints,
  services,
} = kinds;
const deployments = resource('apps/v1', 'Deployment', 'deployments');
const roles = resource('rbac.authorization.k8s.io/v1', 'Role', 'roles');
const WORKLOADS = [
  { apiGroups: ['apps'], resources: ['deployments', 'statefulsets', 'daemonsets', 'replicasets'] },
  { apiGroups: ['batch'], resources: ['jobs', 'cronjobs'] },
];

const denying = (name, rules = ON_CONFIGMAPS, more = {}) => ({
  name,
  type: 'Validating',
  rules,
  policy: { validations: [{ expression: 'false', message: `denied by ${name}` }] },
  ...more,
});

const deployment = (namespace, spec = {}) => ({
  metadata: { name: 'web', namespace },
  spec: {
    selector: { matchLabels: { app: 'web' } },
    template: { metadata: { labels: { app: 'web' } }, spec: pod(namespace, 'web', spec).spec },
  },
});

describe('tenants', () => {
  const steps = [];
  const t = { defer: (step) => void steps.push(step) };
  before(async () => {
    const extraControllers = [...WITH_WORKLOADS.extraControllers, AGGREGATION];
    t.cluster = await Cluster.start({ ...WITH_WORKLOADS, extraControllers });
    t.operator = await Replica.start(t.cluster);
  });
  afterEach(async function () {
    if (this.currentTest.state === 'failed') console.log(t.operator.log.split('\n').slice(-15).join('\n'));
    for (const step of steps.splice(0).reverse()) await step();
    if (!t.operator.running) await t.operator.start();
  });
  after(async () => {
    await t.operator?.stop();
    await t.cluster?.stop();
  });

  const granted = async (resources, more, options) => {
    const tenant = await Tenant.start(t, options);
    await tenant.grant(resources, more);
    return tenant;
  };
  const unregistered = (tenant, set = 'own') =>
    eventually(async () => expect(await tenant.registered(set)).to.eql([]));
  const notGranted = async (tenant, webhook, set = 'own') =>
    (await tenant.reason(set, webhook, 'Accepted', 'NotGranted')).message;

  it('runs the grant and the set of the manual', async () => {
    const [grant, set] = objectsIn('docs/tenants.md');
    const blue = await Tenant.start(t, { name: set.metadata.namespace });
    await t.cluster.kubectl(['label', 'namespace', blue.name, 'tenant=yes', '--overwrite']);
    await t.cluster.apply(webhookGrants, grant);
    t.defer(() => t.cluster.delete(webhookGrants, grant));
    await blue.apply(tenantSets, set);
    await blue.ready(set.metadata.name);
    await eventually(async () =>
      expect((await blue.admit(pods, pod(blue.name, 'web'))).metadata.labels).to.eql({ team: 'blue' }),
    );
  });

  it('registers nothing without a grant, and with one acts in that namespace alone', async () => {
    const { cluster } = t;
    const [blue, green] = [await Tenant.start(t), await Tenant.start(t)];
    await blue.applySet('own', [labelling('blue')]);
    expect(await notGranted(blue, 'blue')).to.include(`No WebhookGrant selects namespace ${blue.name}`);
    expect(await cluster.getSet(derivedSetName(blue.name, 'own'))).to.equal(undefined);

    const namespaceSelector = {
      matchExpressions: [{ key: 'tenant', operator: 'In', values: [blue.name, green.name] }],
    };
    await blue.grant(['configmaps'], { namespaceSelector });
    const set = await blue.ready('own');
    await blue.gets({ blue: 'yes' });
    expect(await green.admittedLabels()).to.eql({});
    expect(await cluster.admittedLabels(blue.name), 'for an exempt group').to.eql({});
    expect(entryOf(set, 'blue').exemptions).to.include('skipped: requests by members of system:masters');

    await eventually(async () => {
      const own = (await blue.events()).filter(
        ({ involvedObject }) => involvedObject.uid === set.metadata.uid,
      );
      expect(own.map(({ reason }) => reason)).to.include.members(['NotGranted', 'Issued', 'Registered']);
    });
    expect(await cluster.events(derivedSetName(blue.name, 'own')), 'Events elsewhere').to.eql([]);

    await blue.applySet('own', [labelling('blue', 'yes', { disabled: true })]);
    await blue.reason('own', 'blue', 'Registered', 'Disabled');
    await blue.gets({});
  });

  it('lets admin write sets and view read them, and takes nothing from forged metadata or status', async () => {
    const { cluster } = t;
    const blue = await granted();
    const viewer = await Tenant.start(t, { name: blue.name, role: 'view', exists: true });
    const forged = {
      'webhookset.dev/tenant': 'default',
      'webhookset.dev/set': 'x',
      'webhookset.dev/tenant-set': 'x',
    };
    const metadata = { ...blue.ref('own').metadata, labels: forged, annotations: forged };
    await blue.apply(tenantSets, { metadata, spec: { webhooks: [labelling('blue')] } });
    const set = await viewer.ready('own');
    const derived = await cluster.getSet(derivedSetName(blue.name, 'own'));
    expect(derived.metadata.labels).to.eql({ 'webhookset.dev/tenant': blue.name });
    expect(Object.values(derived.metadata.annotations)).to.have.members(['own', set.metadata.uid]);

    const forge = [{ op: 'add', path: '/status', value: { observedGeneration: 1, webhooksReady: '9/9' } }];
    for (const attempt of [
      () => viewer.applySet('other', [labelling('x')]),
      () => blue.client.patch(tenantSets, set, forge, 'status'),
      () => blue.client.list({ resource: webhookSets }),
      () => blue.client.list({ resource: tenantSets }),
      () => blue.client.delete(webhookGrants, { metadata: { name: blue.name } }),
    ])
      expect((await rejection(attempt())).code).to.equal(403);
    await eventually(async () => cluster.client.patch(tenantSets, await blue.getSet('own'), forge, 'status'));
    await eventually(async () => expect((await blue.getSet('own')).status.webhooksReady).to.equal('1/1'));
  });

  it('refuses each webhook that is beyond the fence, and runs its sibling', async () => {
    const blue = await granted(['configmaps', 'pods', 'pods/eviction']);
    const on = (...args) => ({ rules: [rule(...args)] });
    const called = (more) => ({ defaults: undefined, ...more });
    const service = { namespace: blue.name, name: 'x' };
    const policy = (more) =>
      called({ type: 'Validating', policy: { validations: [{ expression: 'true' }], ...more } });
    const asks = 'authorizer.group("").resource("secrets").check("get").allowed()';
    const cases = {
      ungranted: [on(['secrets']), 'see "secrets"'],
      wildcard: [on(['*']), 'see "*"'],
      'any-group': [on(['pods'], ['CREATE'], '*'), 'API group "*"'],
      subresource: [on(['pods/exec'], ['CONNECT']), 'see "pods/exec"'],
      subresources: [on(['pods/*']), 'see "pods/*"'],
      eviction: [on(['pods/eviction']), 'could hold up a drain'],
      namespaces: [on(['namespaces']), 'see "namespaces"'],
      elsewhere: [
        { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'default' } } },
        'leaves out',
      ],
      workloads: [{ ...policy({ workloads: true }), ...on(['pods']) }, 'see "deployments"'],
      slow: [{ timeoutSeconds: 6 }, 'at most 5'],
      url: [called({ url: 'https://localhost:1/' }), 'url: only a WebhookSet'],
      plugin: [called({ plugin: { name: 'unique-ingress-host' } }), 'plugin: only'],
      service: [called({ service: { ...service, namespace: NAMESPACE } }), `must be ${blue.name}`],
      adopt: [called({ service, tls: { secretName: 'x', adopt: true } }), 'tls.adopt'],
      secret: [{ tls: { secretName: 'whs-system' } }, "operator's namespace"],
      params: [policy({ paramKind: { apiVersion: 'v1', kind: 'Secret' } }), 'policy.paramKind'],
      condition: [{ matchConditions: [{ name: 'a', expression: asks }] }, 'authorizer'],
      message: [
        policy({ validations: [{ expression: 'false', messageExpression: `string(${asks})` }] }),
        'authorizer',
      ],
      audit: [policy({ auditAnnotations: [{ key: 'a', valueExpression: `string(${asks})` }] }), 'authorizer'],
      order: [{ order: 999 }, 'order: only'],
      again: [{ reinvocationPolicy: 'IfNeeded' }, "undo an administrator's"],
      name: [{ configurationName: 'zzz' }, 'configurationName: only'],
      guard: [{ lockoutGuard: { mode: 'Disabled' } }, 'lockoutGuard: only'],
      large: [{ defaults: [{ path: '/data/a', value: 'x'.repeat(20_000) }] }, 'bytes of JSON'],
    };
    const refused = Object.entries(cases).map(([name, [more]]) => labelling(name, 'yes', more));
    await blue.applySet('own', [...refused, labelling('fine')]);
    await blue.reason('own', 'fine', 'Ready', 'Ready');
    for (const [name, [, words]] of Object.entries(cases))
      expect(await notGranted(blue, name), name).to.include(words);
    expect(await blue.registered('own')).to.have.length(1);

    await blue.applySet('own', [labelling('fine', 'yes', on(['secrets']))]);
    await notGranted(blue, 'fine');
    expect(await blue.admittedLabels(), 'the last good version').to.eql({ fine: 'yes' });
  });

  it('refuses a grant with a wildcard outside a custom group', async () => {
    for (const [apiGroups, resources] of [
      [['*'], ['pods']],
      [[''], ['*']],
      [['networking.k8s.io'], ['*']],
      [['example.com'], ['widgets/*']],
      [['webhookset.dev'], ['namespacedwebhooksets']],
    ]) {
      const spec = { namespaceSelector: {}, resources: [{ apiGroups, resources }] };
      const { code } = await rejection(t.cluster.admit(webhookGrants, { metadata: { name: 'wide' }, spec }));
      expect(code, `${apiGroups} ${resources}`).to.equal(422);
    }
  });

  it('keeps a webhook from the Namespace, from other scopes and from an equivalent group', async () => {
    const { cluster } = t;
    const blue = await granted(['events', 'namespaces', 'nodes'], { exemptGroups: [] });
    await blue.applySet('own', [
      denying('all', [rule(['events', 'namespaces', 'nodes'], ['CREATE', 'UPDATE'])]),
    ]);
    const event = { ...blue.ref('e'), involvedObject: { namespace: blue.name } };
    await eventually(async () =>
      expect((await rejection(cluster.admit(kinds.events, event))).message).to.include('denied by all'),
    );
    await cluster.admit(resource('events.k8s.io/v1', 'Event', 'events'), {
      ...blue.ref('e'),
      ...{ eventTime: '2030-01-01T00:00:00.000000Z', action: 'A', reason: 'R', type: 'Normal' },
      ...{
        reportingController: 'example.com/c',
        reportingInstance: 'i',
        regarding: { namespace: blue.name },
      },
    });
    await cluster.patch(
      namespaces,
      { metadata: { name: blue.name } },
      { metadata: { annotations: { a: 'b' } } },
    );
    await cluster.admit(resource('v1', 'Node', 'nodes'), { metadata: { name: 'node' } });
  });

  it('lets no match condition fail or cost an exempt request', async () => {
    const blue = await granted();
    const digits = '[0,1,2,3,4,5,6,7,8,9]';
    const costly = [...'abcdef'].reduce(
      (inner, name) => `${digits}.all(${name}, ${inner})`,
      'request.name != ""',
    );
    const matchConditions = [0, 1, 2, 3].map((index) => ({
      name: `c${index}`,
      expression: `${costly} || true`,
    }));
    await blue.live('own', [labelling('costly', 'yes', { matchConditions })]);
    await eventually(async () => expect((await rejection(blue.admittedLabels())).message).to.include('cost'));
    expect(await t.cluster.admittedLabels(blue.name)).to.eql({});
  });

  it("quotes only the tenant's own text of a match condition that the API server refuses", async () => {
    const blue = await granted();
    const matchConditions = [{ name: 'a', expression: 'Unknown{} == .nothing' }];
    await blue.applySet('own', [labelling('own', 'yes', { matchConditions })]);
    const { message } = await blue.reason('own', 'own', 'Accepted', 'InvalidSpec');
    expect(message).to.include('The API server refuses it').and.include('undeclared reference');
    expect(message).not.to.include('system:masters');
  });

  it('passes to another replica, which keeps the derived set', async () => {
    const { cluster } = t;
    const blue = await granted();
    await blue.live('own', [denying('first')]);
    const { uid } = (await cluster.getSet(derivedSetName(blue.name, 'own'))).metadata;
    const other = await Replica.start(cluster);
    t.defer(() => other.stop());
    await t.operator.stop();
    await blue.live('own', [denying('second')]);
    expect((await cluster.getSet(derivedSetName(blue.name, 'own'))).metadata.uid).to.equal(uid);
    expect((await cluster.client.get(kinds.leases, 'whs-tenants', NAMESPACE)).spec.holderIdentity).to.equal(
      other.identity,
    );
  });

  it('judges workloads under their grant, behind its own match conditions', async () => {
    const resources = [{ apiGroups: [''], resources: ['pods'] }, ...WORKLOADS];
    const blue = await granted([], { resources });
    const policy = {
      workloads: true,
      validations: [{ expression: '!has(object.spec.hostPID)', message: 'no hostPID' }],
    };
    const matchConditions = [{ name: 'app', expression: 'object.spec.containers[0].name == "app"' }];
    await blue.live('own', [denying('pid', [rule(['pods'])], { policy, matchConditions })]);
    const bad = deployment(blue.name, { hostPID: true });
    await eventually(async () =>
      expect((await rejection(blue.admit(deployments, bad))).message).to.include('no hostPID'),
    );
    await blue.admit(deployments, deployment(blue.name));
    await t.cluster.admit(deployments, bad);
  });

  it("issues and rotates its server's certificate, and runs a shadow and an exception", async () => {
    const blue = await granted();
    const backend = (await blue.backend()).follow();
    const exceptions = [{ names: ['spared'], reason: 'a test' }];
    const shadow = served('deny', backend, { type: 'Validating', mode: 'Shadow' });
    const { status } = await blue.live('own', [served('mine', backend, { exceptions }), shadow], QUICK);
    await blue.gets({ mine: 'yes' });
    expect((await blue.admit(configMaps, blue.ref('spared'))).metadata.labels).to.equal(undefined);
    await blue.client.create(configMaps, blue.ref('counted'));

    const before = (await blue.client.get(secrets, backend.secretName, blue.name)).data['ca.crt'];
    await blue.annotate('own', { 'webhookset.dev/rotate-ca': 'once' });
    await blue.until('own', (set) => {
      expect(set.status.lastHandledRotateCA).to.equal('once');
      expect(entryOf(set, 'deny').shadow.denied).to.be.at.least(1);
    });
    expect((await backend.secret()).data['ca.crt']).not.to.equal(before);
    expect(await blue.admittedLabels()).to.eql({ mine: 'yes' });
    expect(entryOf({ status }, 'mine')).to.include({
      secretName: backend.secretName,
      secretNamespace: blue.name,
    });
  });

  it('connects only to its own pods, and overwrites no Secret', async () => {
    const { cluster } = t;
    const blue = await granted();
    // Clusters from before Kubernetes 1.22 give this right to admin.
    const rules = [
      { apiGroups: ['', 'discovery.k8s.io'], resources: ['endpoints', 'endpointslices'], verbs: ['*'] },
    ];
    await cluster.client.create(roles, { ...blue.ref('endpoints'), rules });
    await cluster.client.create(roleBindings, {
      ...blue.ref('endpoints'),
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'endpoints' },
      subjects: [{ kind: 'ServiceAccount', ...blue.ref('admin').metadata }],
    });
    const [good, bare, sliced, taken] = await Promise.all([0, 1, 2, 3].map(() => blue.backend()));
    const away = {
      spec: {
        type: 'ExternalName',
        externalName: 'localhost',
        clusterIP: null,
        clusterIPs: null,
        ipFamilies: null,
        ipFamilyPolicy: null,
      },
    };
    const serviceOf = ({ reference }) => ({ metadata: reference });
    await blue.patch(services, serviceOf(bare), { spec: { selector: null } });
    await eventually(() =>
      blue.client.create(endpointSlices, sliceOf(sliced.reference, 'own-words', '127.0.1.1')),
    );
    const data = { password: 'c2VjcmV0' };
    await blue.client.create(secrets, { ...blue.ref(taken.secretName), data });
    good.follow();
    await blue.applySet(
      'own',
      Object.entries({ good, bare, sliced, taken }).map(([name, one]) => served(name, one)),
    );
    await blue.reason('own', 'good', 'Ready', 'Ready');
    expect(await notGranted(blue, 'bare')).to.include('has no selector');
    expect(await notGranted(blue, 'sliced')).to.include('EndpointSlice own-words');
    await blue.reason('own', 'taken', 'CertificateReady', 'NameConflict');
    expect((await taken.secret()).data).to.eql(data);

    await t.operator.stop();
    for (const change of [
      () => blue.patch(services, serviceOf(good), away),
      () => blue.patch(services, serviceOf(good), { spec: { selector: null } }),
      () => blue.client.create(endpointSlices, sliceOf(good.reference, 'more', '127.0.1.1')),
      () => blue.client.create(endpoints, blue.ref(good.reference.name)),
    ])
      expect((await rejection(change())).message).to.include(
        'a webhook of a NamespacedWebhookSet calls this Service',
      );
    await blue.patch(services, serviceOf(good), { spec: { selector: { app: 'other' } } });
    await blue.patch(services, serviceOf(bare), away);
    await t.operator.start();

    await cluster.patch(services, serviceOf(good), away);
    expect(await notGranted(blue, 'good')).to.include('is an ExternalName');
    await unregistered(blue);
    await blue.delete(tenantSets, blue.ref('own'));
    await eventually(async () =>
      expect(await cluster.client.get(kinds.admissionPolicies, servicePolicyName(blue.name))).to.equal(
        undefined,
      ),
    );
  });

  it('calls no Service whose endpoints were written before the policy, and leaves no policy', async () => {
    const { cluster } = t;
    const blue = await granted();
    const [early, held] = [(await blue.backend()).follow(), await blue.backend()];
    const missing = { ...early.reference, name: 'missing' };
    const written = await cluster.client.create(endpoints, {
      ...blue.ref(early.reference.name),
      subsets: [{ addresses: [{ ip: '192.0.2.1' }], ports: [{ port: early.reference.port }] }],
    });
    const slice = { metadata: held.reference };
    await cluster.patch(endpointSlices, slice, { metadata: { finalizers: ['example.com/hold'] } });
    await cluster.client.create(endpointSlices, sliceOf(missing, 'ahead', '127.0.1.1'));
    const later = served('later', held, { service: missing, readiness: 'None' });
    await blue.applySet('own', [served('early', early), served('held', held), later]);
    expect(await notGranted(blue, 'early')).to.include(`Endpoints ${early.reference.name} has 192.0.2.1`);
    expect(await notGranted(blue, 'held')).to.include(`EndpointSlice ${held.reference.name}`);
    expect(await notGranted(blue, 'later')).to.include('EndpointSlice ahead');
    const policy = () => cluster.client.get(kinds.admissionPolicies, servicePolicyName(blue.name));
    expect((await policy()).metadata.ownerReferences[0].name).to.equal('webhooksets.webhookset.dev');

    await cluster.delete(endpoints, written);
    await blue.reason('own', 'early', 'Ready', 'Ready');
    // As in an uninstall.
    await t.operator.stop();
    await cluster.delete(webhookGrants, { metadata: { name: blue.name } });
    await cluster.delete(webhookSets, { metadata: { name: derivedSetName(blue.name, 'own') } });
    await eventually(async () => {
      expect(await policy()).to.equal(undefined);
      expect(await cluster.client.get(kinds.policyBindings, servicePolicyName(blue.name))).to.equal(
        undefined,
      );
    });
  });

  it('holds only so much of what a tenant writes, and revokes all the same', async () => {
    const blue = await granted(['configmaps', 'secrets'], { maxWebhooks: 2 });
    const backend = (await blue.backend()).follow();
    const both = { rules: [rule(['configmaps', 'secrets'])] };
    const annotations = { text: 'x'.repeat(200_000) };
    for (const name of ['other-1', 'other-2'])
      await blue.client.create(services, {
        metadata: { name, namespace: blue.name, annotations },
        spec: { ports: [{ port: 1 }] },
      });
    await blue.live('own', [served('mine', backend, both)]);
    const calling = (name) => served(name, backend, { service: { ...backend.reference, name } });
    await blue.applySet('more', ['other-1', 'other-2', 'other-3'].map(calling));
    expect(await notGranted(blue, 'other-2', 'more')).to.include('has no selector');
    expect(await notGranted(blue, 'other-3', 'more')).to.include('may wait for 2 Services');

    const fill = async () => {
      for (const name of ['a', 'b', 'c'])
        await blue.client.create(secrets, {
          metadata: { name, namespace: blue.name, labels: { 'webhookset.dev/set': 'any' } },
          stringData: { text: 'x'.repeat(400_000) },
        });
      const { message } = await blue.reason('own', 'mine', 'CertificateReady', 'RequestFailed');
      expect(message).to.include(
        `the secrets with webhookset.dev/set in namespace ${blue.name} exceed 1024 KiB`,
      );
    };
    await fill();
    await blue.gets({ mine: 'yes' });
    for (const name of ['a', 'b', 'c']) await blue.delete(secrets, blue.ref(name));
    await blue.ready('own');
    await fill();
    await blue.grant(['configmaps']);
    await unregistered(blue);
  });

  it("keeps names apart, leaves an administrator's set alone, and mutates before it", async () => {
    const { cluster } = t;
    const [first, second] = [
      await granted(undefined, {}, { name: 'a-b' }),
      await granted(undefined, {}, { name: 'a' }),
    ];
    const overwriting = (value, more) =>
      labelling('last', value, {
        defaults: [{ path: '/metadata/labels/last', value, overwrite: true }],
        ...more,
      });
    const squatter = derivedSetName('a', 'taken');
    const namespaceSelector = { matchLabels: { tenant: 'a-b' } };
    await cluster.applySet(squatter, [
      overwriting('administrator', { namespaceSelector, configurationName: '0-a' }),
    ]);
    await first.applySet('c', [overwriting('tenant'), labelling('first')]);
    await second.applySet('b-c', [labelling('second')]);
    await second.applySet('x'.repeat(63), [labelling('y'.repeat(63))]);
    await second.applySet('taken', [labelling('third')]);
    await first.gets({ last: 'administrator', first: 'yes' });
    await second.gets({ second: 'yes', ['y'.repeat(63)]: 'yes' });
    await first.ready('c');
    expect((await first.admittedLabels()).last).to.equal('administrator');
    expect((await second.reason('taken', 'third', 'Accepted', 'NameConflict')).message).not.to.include(
      squatter,
    );
    await second.delete(tenantSets, second.ref('taken'));
    expect((await cluster.ready(squatter)).metadata.generation).to.equal(1);
  });

  it("counts maxWebhooks over a namespace's sets, and adds up grants", async () => {
    const blue = await granted(['configmaps'], { maxWebhooks: 1 });
    await blue.grant(['secrets'], { maxWebhooks: 2, types: ['Mutating'] }, `${blue.name}-more`);
    const both = { rules: [rule(['configmaps', 'secrets'])] };
    await blue.live('a', [labelling('one', 'yes', both)]);
    await blue.live('b', [labelling('two')]);
    await blue.applySet('a', [
      labelling('three'),
      labelling('one', 'yes', both),
      denying('four', both.rules),
    ]);
    expect(await notGranted(blue, 'three', 'a')).to.include('may have 2 webhooks in all its sets');
    expect(await notGranted(blue, 'four', 'a')).to.include('Validating webhook');
    expect(await blue.admittedLabels()).to.eql({ one: 'yes', two: 'yes' });
    await blue.delete(tenantSets, blue.ref('b'));
    await blue.gets({ one: 'yes', three: 'yes' });
  });

  it('applies a narrowed grant to a suspended set and to a last good version', async () => {
    const blue = await granted(['configmaps', 'secrets']);
    const both = { rules: [rule(['configmaps', 'secrets'])] };
    const sets = {
      paused: [labelling('paused', 'yes', both), labelling('stays')],
      broken: [labelling('broken', 'yes', both)],
    };
    await Promise.all(Object.entries(sets).map(([name, webhooks]) => blue.live(name, webhooks)));
    // Neither spec shows what still runs.
    await blue.applySet('paused', [labelling('stays')], { suspend: true });
    await blue.applySet('broken', [
      labelling('broken', 'yes', { matchConditions: [{ name: 'a', expression: '1 +' }] }),
    ]);
    await blue.reason('broken', 'broken', 'Accepted', 'InvalidSpec');
    expect(await blue.admittedLabels()).to.eql({ paused: 'yes', stays: 'yes', broken: 'yes' });

    await blue.grant(['configmaps']);
    await blue.gets({ stays: 'yes' });
    expect(await notGranted(blue, 'broken', 'broken')).to.include('last accepted version is unregistered');
    await blue.applySet('broken', [labelling('broken')]);
    await blue.gets({ stays: 'yes', broken: 'yes' });

    await blue.grant(['configmaps'], { exemptGroups: ['system:serviceaccounts'] });
    await blue.gets({});
    expect(await notGranted(blue, 'stays', 'paused')).to.include('now exempts');
    await blue.ready('broken');
    await t.cluster.delete(webhookGrants, { metadata: { name: blue.name } });
    await unregistered(blue, 'broken');
  });

  it('holds up no drain, and with no operator neither a changed label nor the deletion of its namespace', async () => {
    const { cluster } = t;
    const everything = ['configmaps', 'pods', 'pods/eviction', 'pods/binding', 'pods/status', 'pods/exec'];
    // The administrator, who drains, is not exempt here.
    const blue = await granted(everything, { exemptGroups: [] });
    await blue.client.create(deployments, deployment(blue.name));
    const held = { metadata: { ...blue.ref('held').metadata, finalizers: ['example.com/hold'] } };
    await blue.client.create(configMaps, held);
    await podsIn(cluster, blue.name, 1);
    const rules = [rule(everything.slice(2), ['*']), rule(['configmaps', 'pods'], ['UPDATE', 'DELETE'])];
    await blue.live('own', [denying('all', rules), labelling('mark', 'yes', { rules: [rule(['pods'])] })]);
    await eventually(async () =>
      expect((await rejection(blue.delete(configMaps, held, { dryRun: ['All'] }))).message).to.include(
        'denied by all',
      ),
    );
    await drain(cluster, blue.name, 1);
    const [replacement] = await podsIn(cluster, blue.name, 1);
    expect(replacement.metadata.labels, "a controller's Pod").to.include({ mark: 'yes' });
    await cluster.client.send({
      method: 'PATCH',
      path: `${kinds.pathOf(pods, blue.name, replacement.metadata.name)}/status`,
      contentType: 'application/merge-patch+json',
      body: { status: { message: 'from the kubelet' } },
      as: { user: 'system:node:one', groups: ['system:nodes', 'system:masters'] },
    });

    const [green, gone, revoked] = await Promise.all([granted(), granted(), granted()]);
    await Promise.all([green, gone, revoked].map((one) => one.live('own', [labelling('own')])));
    await t.operator.stop();
    await cluster.patch(
      namespaces,
      { metadata: { name: green.name } },
      { metadata: { labels: { tenant: null } } },
    );
    await green.gets({});
    await gone.delete(tenantSets, gone.ref('own'));
    await cluster.delete(webhookGrants, { metadata: { name: revoked.name } });

    await cluster.delete(namespaces, { metadata: { name: blue.name } });
    await eventually(
      async () =>
        expect((await cluster.client.get(configMaps, 'held', blue.name)).metadata.deletionTimestamp).to.exist,
    );
    await cluster.patch(configMaps, held, { metadata: { finalizers: null } });
    await eventually(async () => {
      expect(await cluster.client.get(namespaces, blue.name)).to.equal(undefined);
      expect(await cluster.everythingOf(derivedSetName(blue.name, 'own'))).to.eql([]);
    });

    await t.operator.start();
    for (const one of [green, gone, revoked]) await unregistered(one);
  });

  it("never runs in the operator's namespace", async () => {
    const { cluster } = t;
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': NAMESPACE } };
    const inside = await granted(undefined, { namespaceSelector }, { name: NAMESPACE, exists: true });
    await inside.applySet('own', [labelling('own')]);
    expect(await notGranted(inside, 'own')).to.include('cannot have a NamespacedWebhookSet');
    expect(conditionOf((await inside.getSet('own')).status, 'Ready').reason).to.equal('NotGranted');
    expect(await cluster.getSet(derivedSetName(NAMESPACE, 'own'))).to.equal(undefined);
  });

  it('runs WebhookSets while its CRDs are not installed, and takes them up with no restart', async () => {
    const { cluster } = t;
    await cluster.kubectl([
      'delete',
      'crd',
      'namespacedwebhooksets.webhookset.dev',
      'webhookgrants.webhookset.dev',
    ]);
    await eventually(async () =>
      expect(
        (await cluster.client.list({ resource: webhookSets, labelSelector: 'webhookset.dev/tenant' })).items,
      ).to.eql([]),
    );
    await t.operator.stop();
    t.operator.log = '';
    await t.operator.start();
    await cluster.live('plain', [labelling('plain', 'yes', { objectSelector: { matchLabels: { a: 'b' } } })]);
    expect(t.operator.log).not.to.match(/namespacedwebhooksets|webhookgrants|"level":"(warn|error)"/);
    await cluster.plane.install('crds');
    await (await granted()).live('own', [labelling('own')]);
  });

  // It restarts the API server.
  it("runs a mutating policy, and no mutation that would have the last word over an administrator's", async function () {
    const { cluster } = t;
    if (!(await switchOnMutatingPolicies(cluster))) this.skip();
    const [blue, green] = [await granted(['configmaps', 'secrets']), await granted()];
    const setting = (name, more) => ({
      name,
      type: 'Mutating',
      rules: ON_CONFIGMAPS,
      policy: {
        mutations: [
          apply(`Object{metadata: Object.metadata{labels: {"${name}": "yes", "last": "${name}"}}}`),
        ],
      },
      ...more,
    });
    const defaults = [{ path: '/metadata/labels/last', value: 'hook', overwrite: true }];
    const unrelated = labelling('unrelated', 'yes', { rules: [rule(['secrets'])] });
    await green.live('own', [setting('green')]);
    await blue.live('own', [setting('policy'), labelling('hook', 'yes', { defaults }), unrelated]);
    await blue.gets({ policy: 'yes', last: 'hook' });
    expect(await cluster.admittedLabels(blue.name), 'for an exempt group').to.eql({});

    const namespaceSelector = { matchLabels: { tenant: blue.name } };
    await cluster.live('platform', [setting('platform', { namespaceSelector })]);
    for (const name of ['policy', 'hook']) expect(await notGranted(blue, name)).to.include('could undo');
    await blue.gets({ platform: 'yes', last: 'platform' });
    await blue.reason('own', 'unrelated', 'Ready', 'Ready');
    await green.gets({ green: 'yes', last: 'green' });

    await cluster.live('platform', [
      setting('platform', { namespaceSelector, reinvocationPolicy: 'IfNeeded' }),
    ]);
    await blue.ready('own');
    await blue.gets({ policy: 'yes', platform: 'yes', last: 'platform' });
  });
});
