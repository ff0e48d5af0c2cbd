import { expect } from 'chai';
import fc from 'fast-check';
import { denialsInWarnings } from '../../src/admission/denials.js';
import { WORKLOAD_KINDS } from '../../src/api/workloads.js';
import { admissionPolicies, configMaps, pathOf, policyBindings, resource } from '../../src/kube/resources.js';
import { webhookSets } from '../../src/kube/sets.js';
import { Cluster } from '../support/cluster.js';
import { Replica, webhookset } from '../support/replica.js';
import { eventually, steadily } from '../support/wait.js';
import { pods, rule } from '../support/webhooks.js';
import { writerFor } from '../support/writer.js';

const KINDS = Object.fromEntries(
  WORKLOAD_KINDS.map(({ group, kind, plural }) => [kind, resource(`${group}/v1`, kind, plural)]),
);
const nodes = resource('v1', 'Node', 'nodes');
const serviceAccounts = resource('v1', 'ServiceAccount', 'serviceaccounts');

function workload(kind, metadata, { metadata: meta = {}, spec }, ofSet = {}) {
  const labels = { app: metadata.name };
  const template = { metadata: { ...meta, labels: { ...meta.labels, ...labels } }, spec };
  const job = { template: { ...template, spec: { ...spec, restartPolicy: 'Never' } } };
  if (kind === 'Job') return { metadata, spec: job };
  if (kind === 'CronJob')
    return { metadata, spec: { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec: job } } };
  return {
    metadata,
    spec: { selector: { matchLabels: labels }, template, ...(kind === 'StatefulSet' && ofSet) },
  };
}
const running = (image, labels = {}) => ({
  metadata: { labels },
  spec: { containers: [{ name: 'app', image }] },
});

const PINNED = {
  variables: [
    { name: 'unpinned', expression: "object.spec.containers.filter(c, c.image.endsWith(':latest'))" },
  ],
  validations: [
    {
      expression: 'size(variables.unpinned) == 0',
      messageExpression: "'pin ' + variables.unpinned.map(c, c.name).join(', ')",
    },
  ],
};
const onPods = (policy, more = {}) => ({
  name: 'rule',
  type: 'Validating',
  rules: [rule(['pods'], ['CREATE', 'UPDATE'])],
  policy: { workloads: true, ...policy },
  ...more,
});

/** Has each field half of the time, because a Pod differs from its template where a field is absent. */
const some = (model) =>
  fc
    .tuple(fc.record(model), ...Object.keys(model).map(() => fc.boolean()))
    .map(([all, ...kept]) => Object.fromEntries(Object.entries(all).filter((_, i) => kept[i])));
const amounts = (value) => some({ cpu: fc.constant(value), memory: fc.constant(`${value}Gi`) });
const container = (name, port) =>
  some({
    image: fc.constantFrom('a:1', 'a:latest'),
    resources: some({ requests: amounts('1'), limits: amounts('2') }),
    ports: fc.constant([{ containerPort: port }]),
    securityContext: some({ runAsNonRoot: fc.boolean() }),
    volumeMounts: fc.constant([{ name: 'scratch', mountPath: '/scratch' }]),
  }).map((fields) => ({ name, image: 'b:2', ...fields }));
const NOT_READY = 'node.kubernetes.io/not-ready';
const templates = fc.record({
  metadata: some({
    labels: some({ team: fc.constantFrom('a', 'b', ''), 'example.com/skip': fc.constant('yes') }),
    annotations: some({ note: fc.constantFrom('x', 'y') }),
  }),
  spec: fc
    .tuple(
      container('app', 80),
      some({
        initContainers: fc.tuple(container('setup', 81)),
        hostNetwork: fc.boolean(),
        enableServiceLinks: fc.boolean(),
        automountServiceAccountToken: fc.boolean(),
        serviceAccountName: fc.constant('named'),
        hostname: fc.constant('own'),
        tolerations: fc.subarray([
          { operator: 'Exists' },
          { key: 'gpu', operator: 'Exists' },
          { key: NOT_READY, operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 5 },
        ]),
        volumes: fc.constant([{ name: 'data', emptyDir: {} }]),
      }),
    )
    .map(([app, spec]) => {
      const mounts = [app, ...(spec.initContainers ?? [])].some((one) => one.volumeMounts);
      const volumes = [...(spec.volumes ?? []), ...(mounts ? [{ name: 'scratch', emptyDir: {} }] : [])];
      return { ...spec, containers: [app], volumes };
    }),
});
const CLAIM = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
const setFields = some({
  serviceName: fc.constant('peers'),
  ordinals: fc.constant({ start: 3 }),
  volumeClaimTemplates: fc.constant([{ metadata: { name: 'data' }, spec: CLAIM }]),
});

/** Each is the message of a validation that always fails, so the values are compared and not only a verdict. */
const FACTS = [
  'object.apiVersion + object.kind + object.status.phase + object.metadata.namespace + request.namespace',
  "object.metadata.labels.app + object.metadata.?annotations.note.orValue('-')",
  'string(size(object.metadata.name) - size(object.metadata.generateName)) + string(request.name == object.metadata.name)',
  'object.metadata.ownerReferences.map(o, o.apiVersion + o.kind + string(o.controller)).join()',
  'request.operation + request.kind.kind + (request).resource.resource + request.?requestKind.group.orValue("?")',
  'string(oldObject == null) + string(has(request.name))',
  'object.spec.serviceAccountName + string(object.spec.enableServiceLinks) + object.spec.restartPolicy',
  "object.spec.?hostname.orValue('-') + object.spec.?subdomain.orValue('-')",
  "variables.all.map(c, ['cpu', 'memory'].map(r, c.resources.?requests[?r].orValue('-')).join()).join(' ')",
  "variables.all.map(c, c.?ports.orValue([]).map(p, string(p.?hostPort.orValue(0)) + p.protocol).join()).join(' ') + '.'",
  'variables.all.map(object, string(has(object.volumeMounts)) + object.imagePullPolicy).join() + string(has(object.spec.volumes))',
  "object.spec.?volumes.orValue([]).filter(v, !has(v.projected)).map(v, v.name + v.?persistentVolumeClaim.claimName.orValue('')).join() + '.'",
  "['gpu', '', 'ready', 'able', 'pressure'].map(k, string(size(object.spec.tolerations.filter(t, t.?key.orValue('').endsWith(k))))).join()",
  'object.spec.tolerations.filter(t, has(t.tolerationSeconds)).map(t, string(t.tolerationSeconds)).join() + "."',
];
const RULES = [
  { expression: "variables.all.all(c, !c.image.endsWith(':latest'))" },
  {
    expression: 'variables.all.all(c, // object\n c.?securityContext.runAsNonRoot.orValue(false))',
    message: 'root',
  },
  { expression: 'oldObject != null && has(oldObject.spec.hostNetwork) || !has(object.spec.hostNetwork)' },
  { expression: 'authorizer.requestResource.check("create").allowed() && has(object.spec.initContainers)' },
  { expression: "object.metadata.?labels.team.orValue('') in params.data", message: 'unknown team' },
];

// It has a cluster of its own, whose controllers make the Pods.
describe('a policy on Pods with workloads', () => {
  let cluster, operator, writer;
  const send = (method, kind, body, query = { dryRun: 'All' }) =>
    writer.api.send({
      method,
      path: pathOf(kind, body.metadata.namespace, method === 'PATCH' ? body.metadata.name : undefined),
      patchType: 'strategic-merge-patch+json',
      query,
      body,
    });
  const verdictOf = ({ ok, body, warnings }) =>
    ok
      ? denialsInWarnings(warnings)
          .map(({ detail }) => `warns: ${detail}`)
          .join() || 'allowed'
      : body.message.split('denied request: ').at(-1);
  const creating = async (kind, namespace, template, metadata = {}) =>
    verdictOf(
      await send('POST', KINDS[kind], workload(kind, { name: 'web', namespace, ...metadata }, template)),
    );
  const becomes = (ask, verdict) => eventually(async () => expect(await ask()).to.equal(verdict));
  const podOf = (namespace, name) =>
    eventually(async () => {
      const query = { labelSelector: `app=${name}` };
      const { items } = await cluster.client.send({ path: pathOf(pods, namespace), query });
      expect(items, name).not.to.be.empty;
      return items[0];
    });

  before('start a cluster and an operator', async () => {
    const extraControllers = ['deployment', 'replicaset', 'statefulset', 'daemonset', 'job'];
    cluster = await Cluster.start({
      serviceAccountAdmission: true,
      extraControllers: extraControllers.map((name) => `${name}-controller`),
    });
    operator = await Replica.start(cluster);
    writer = writerFor(cluster);
  });
  after('stop them', async () => {
    writer?.close();
    await operator?.stop();
    await cluster?.stop();
  });

  it('gives each workload the verdict and the words that its Pod gets', async () => {
    const namespace = await cluster.namespace();
    const node = await cluster.client.create(nodes, { metadata: { name: 'only' } });
    await cluster.patch(nodes, node, { spec: { taints: null } });
    await cluster.client.create(serviceAccounts, { metadata: { name: 'named', namespace } });
    await cluster.client.create(configMaps, { metadata: { name: 'teams', namespace }, data: { a: '' } });
    const warning = (name, policy, more) =>
      onPods({ validationActions: ['Warn'], ...policy }, { name, configurationName: name, ...more });
    const selecting = (name, more) =>
      warning(name, { validations: [{ expression: 'false', message: name }] }, more);
    const byLabel = (name, key, operator, values) =>
      selecting(name, { objectSelector: { matchExpressions: [{ key, operator, values }] } });
    await cluster.live('main', [
      warning('all', {
        paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
        paramRef: { name: 'teams', parameterNotFoundAction: 'Allow' },
        variables: [
          { name: 'all', expression: 'object.spec.containers + object.spec.?initContainers.orValue([])' },
        ],
        validations: [
          ...FACTS.map((fact, i) => ({ expression: 'false', messageExpression: `"${i} " + ${fact}` })),
          ...RULES,
        ],
        auditAnnotations: [{ key: 'image', valueExpression: 'string(object.spec.containers[0].image)' }],
      }),
      byLabel('in', 'team', 'In', ['a', '']),
      byLabel('out', 'team', 'NotIn', ['a']),
      byLabel('has', 'example.com/skip', 'Exists'),
      byLabel('no-job', 'job-name', 'DoesNotExist'),
      selecting('if', {
        matchConditions: [
          { name: 'new', expression: 'request.operation == "CREATE" && request.name.startsWith("w")' },
          { name: 'sized', expression: 'object.spec.containers.exists(c, has(c.resources.requests))' },
          { name: 'no-job', expression: '!("batch.kubernetes.io/job-name" in object.metadata.labels)' },
        ],
      }),
    ]);
    const words = ({ warnings }) =>
      denialsInWarnings(warnings)
        .map(({ detail }) => detail)
        .sort();

    const numRuns = Number(process.env.WORKLOAD_RUNS ?? 48);
    const cases = fc
      .sample(fc.tuple(templates, setFields), { seed: 22, numRuns })
      .map(([template, ofSet], i) => {
        const { kind } = WORKLOAD_KINDS[i % WORKLOAD_KINDS.length];
        return { kind, object: workload(kind, { name: `w${i}`, namespace }, template, ofSet) };
      });
    await eventually(async () =>
      expect(words(await send('POST', KINDS.Deployment, cases[0].object)).length).to.be.above(FACTS.length),
    );
    const answers = [];
    for (const { kind, object } of cases) {
      const answer = await send('POST', KINDS[kind], object, {});
      expect(answer.ok, answer.text).to.equal(true);
      answers.push(answer);
      // As the controller would, at the start of a minute.
      const metadata = { name: `${object.metadata.name}-29000000`, namespace };
      if (kind === 'CronJob')
        await cluster.client.create(KINDS.Job, { ...object.spec.jobTemplate, metadata });
    }
    const seen = new Map();
    for (const [i, { kind, object }] of cases.entries()) {
      const { metadata, spec } = await podOf(namespace, object.metadata.name);
      // Admission comes before the conflict of names.
      const again = await send('POST', pods, { metadata: { ...metadata, resourceVersion: undefined }, spec });
      expect(again.code, again.text).to.equal(409);
      expect(words(answers[i]), `${kind} ${JSON.stringify(object)}`).to.eql(words(again));
      for (const one of words(again)) seen.set(one, (seen.get(one) ?? 0) + 1);
    }
    for (const one of ['in', 'out', 'has', 'no-job', 'if', 'root', 'unknown team'])
      expect(seen.get(one), one).to.be.within(1, numRuns - 1);
    expect([...seen.keys()].filter((one) => /^failed expression: false|resulted in error/.test(one))).to.eql(
      [],
    );
  }).timeout(600_000);

  it('denies a new template, and nothing else of an older workload', async () => {
    const namespace = await cluster.namespace();
    const metadata = { name: 'old', namespace };
    const bad = running('a:latest');
    await cluster.live('main', [onPods({ ...PINNED, workloads: false })]);
    await eventually(async () => expect(await cluster.owned(admissionPolicies, 'main')).to.have.length(1));
    for (const kind of ['Deployment', 'CronJob'])
      await cluster.client.create(KINDS[kind], workload(kind, metadata, bad));

    await cluster.live('main', [onPods(PINNED)]);
    for (const kind of Object.keys(KINDS)) {
      await becomes(() => creating(kind, namespace, bad), 'pin app');
      expect(await creating(kind, namespace, running('a:1')), kind).to.equal('allowed');
      expect(await creating(kind, 'kube-system', bad), kind).to.equal('allowed');
    }
    const editing = async (kind, spec) => verdictOf(await send('PATCH', KINDS[kind], { metadata, spec }));
    const restart = { template: { metadata: { annotations: { restarted: 'now' } } } };
    expect(await editing('Deployment', { replicas: 3 })).to.equal('allowed');
    expect(await editing('Deployment', restart)).to.equal('pin app');
    expect(await editing('Deployment', { template: running('a:1') })).to.equal('allowed');
    expect(await editing('CronJob', { schedule: '0 1 1 1 *' })).to.equal('allowed');
    expect(await editing('CronJob', { jobTemplate: { spec: restart } })).to.equal('pin app');

    // Whoever names a controller gets the workload past, and none of its Pods.
    const { metadata: parent } = await cluster.client.create(configMaps, { metadata });
    const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: parent.name, uid: parent.uid };
    expect(await creating('Job', namespace, bad, { ownerReferences: [owner] })).to.equal('pin app');
    const owned = { name: 'owned', namespace, ownerReferences: [{ ...owner, controller: true }] };
    await cluster.client.create(KINDS.ReplicaSet, workload('ReplicaSet', owned, bad));
    await eventually(async () => {
      const { status } = await cluster.client.get(KINDS.ReplicaSet, 'owned', namespace);
      expect(status.conditions[0].message).to.include('pin app');
    });

    await cluster.applySet('main', [onPods(PINNED, { rules: [rule(['pods/exec'], ['CONNECT'])] })]);
    const { message } = await cluster.reason('main', 'rule', 'Accepted', 'InvalidSpec');
    expect(message).to.match(/policy\.workloads: .*creation of Pods/);
    expect(await creating('Job', namespace, bad)).to.equal('pin app');
  });

  it('follows selectors, exceptions and exclusions, and leaves to the Pods what no template tells', async () => {
    const [judged, other, legacy] = await Promise.all(
      ['yes', 'no', 'yes'].map((value) => cluster.namespace(undefined, { judged: value })),
    );
    const policy = {
      ...PINNED,
      validations: [{ expression: 'object.spec.priority < 1000' }, ...PINNED.validations],
      excludeRules: [rule(['daemonsets'], ['*'], 'apps')],
    };
    const exceptions = [
      { namespaces: [legacy], resources: [{ apiGroup: '', resource: 'pods' }], reason: 'old' },
      { namespaces: [judged], workloads: [{ kind: 'Job', name: 'web' }], reason: 'old' },
    ];
    const namespaceSelector = { matchLabels: { judged: 'yes' } };
    await cluster.live('main', [onPods(policy, { namespaceSelector, exceptions })]);
    const bad = running('a:latest');
    await becomes(() => creating('Deployment', other, bad), 'allowed');
    expect(await creating('Deployment', judged, bad)).to.equal('pin app');
    expect(await creating('Deployment', judged, running('a:1'))).to.equal('allowed');
    expect(await creating('Deployment', legacy, bad)).to.equal('allowed');
    expect(await creating('Job', judged, bad)).to.equal('allowed');
    expect(await creating('DaemonSet', judged, bad)).to.equal('allowed');
  });

  it('warns of a rule that needs what a sibling gives only to Pods, until templates get it too', async () => {
    const namespace = await cluster.namespace();
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
    const validations = [{ expression: "'team' in object.metadata.labels", message: 'no team' }];
    const ON_PODS = rule(['pods']);
    const warningsWith = async (...rules) => {
      const mutations = [{ path: '/$pod/metadata/labels/team', value: 'unowned' }];
      const { status } = await cluster.live(
        'sibling',
        [
          { name: 'need', type: 'Validating', rules: [ON_PODS], policy: { workloads: true, validations } },
          { name: 'give', type: 'Mutating', rules, mutations },
        ].map((one) => ({ namespaceSelector, ...one })),
      );
      return JSON.stringify(status.webhooks.find(({ name }) => name === 'need').typeWarnings ?? []);
    };
    const deploying = () => creating('Deployment', namespace, running('app:1'));
    await eventually(async () => expect(await warningsWith(ON_PODS)).to.contain('of webhook give'));
    await eventually(async () => expect(await deploying()).to.contain('no team'));

    const onWorkloads = WORKLOAD_KINDS.map(({ group, plural }) =>
      rule([plural], ['CREATE', 'UPDATE'], group),
    );
    await eventually(async () => expect(await warningsWith(ON_PODS, ...onWorkloads)).to.equal('[]'));
    await eventually(async () => expect(await deploying()).not.to.contain('no team'));
  });

  it('warns of what another set gives only to Pods, in the status and in check, until that set goes', async () => {
    const namespace = await cluster.namespace();
    const common = {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      rules: [rule(['pods'])],
    };
    const validations = [{ expression: "'zone' in object.metadata.labels" }];
    const need = { name: 'need', type: 'Validating', ...common, policy: { workloads: true, validations } };
    const defaults = [{ path: '/metadata/labels/zone', value: 'a' }];
    const give = { name: 'give', type: 'Mutating', ...common, defaults };
    const warned = (times) =>
      cluster.until('needing', ({ status }) =>
        expect(JSON.stringify(status.webhooks).split('of webhook giving/give')).to.have.length(times + 1),
      );
    await cluster.live('needing', [need]);
    const giving = await cluster.live('giving', [give]);
    await warned(1);
    await cluster.delete(webhookSets, giving);
    await warned(0);

    const { apiVersion, kind } = webhookSets;
    const input = Object.entries({ needing: need, giving: give })
      .map(([name, one]) =>
        JSON.stringify({ apiVersion, kind, metadata: { name }, spec: { webhooks: [one] } }),
      )
      .join('\n---\n');
    expect((await webhookset(['check', '-f', '-'], { input })).stdout).to.contain('of webhook giving/give');
  });

  it('goes from shadow to canary to enforced, and misjudges no workload in an edit of both halves', async () => {
    const [canary, rest] = [await cluster.namespace(undefined, { ring: '0' }), await cluster.namespace()];
    const asking =
      (namespace, image = 'a:latest') =>
      () =>
        creating('Deployment', namespace, running(image));
    await cluster.live('main', [onPods(PINNED, { mode: 'Shadow' })]);
    await becomes(asking(canary), 'warns: pin app');
    await cluster.live('main', [
      onPods(PINNED, { mode: 'Shadow', enforceIn: { key: 'ring', values: ['0'] } }),
    ]);
    await becomes(asking(canary), 'pin app');
    expect(await asking(rest)()).to.equal('warns: pin app');
    await cluster.live('main', [onPods(PINNED)]);
    await becomes(asking(rest), 'pin app');

    await cluster.client.create(configMaps, {
      metadata: { name: 'tags', namespace: rest },
      data: { bad: ':latest' },
    });
    const load = steadily(async () =>
      expect([await asking(rest)(), await asking(rest, 'a:1')()]).to.eql(['pin app', 'allowed']),
    );
    try {
      await cluster.live('main', [
        onPods({
          paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
          paramRef: { name: 'tags' },
          validations: [
            { expression: '!object.spec.containers[0].image.endsWith(params.data.bad)', message: 'pin app' },
          ],
        }),
      ]);
      await eventually(async () => {
        const names = (await cluster.owned(policyBindings, 'main')).map(({ metadata }) => metadata.name);
        expect(names.sort()).to.eql([names[0], `${names[0]}-workloads`]);
      });
      await load.pass();
    } finally {
      await load.stop();
    }
    expect(load.failures.slice(0, 1)).to.eql([]);
    // Without params there is no verdict, and the Pods are denied.
    await becomes(asking(canary), 'allowed');
  });
});
