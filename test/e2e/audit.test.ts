import { expect } from 'chai';
import { parseAllDocuments } from 'yaml';
import { API_VERSION, KIND } from '../../src/api/webhookset.js';
import { webhookSets } from '../../src/kube/sets.js';
import * as kinds from '../../src/kube/resources.js';
import { Backend } from '../support/backend.js';
import { Cluster, NAMESPACE } from '../support/cluster.js';
import { switchOnMutatingPolicies } from '../support/policies.js';
import { ApiProxy } from '../support/proxy.js';
import { Replica, webhookset } from '../support/replica.js';
import { eventually } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, pod, pods, rule, served } from '../support/webhooks.js';
import { apply } from '../unit/typecheck/patch-corpus.js';

const { configMaps, resource, secrets, services } = kinds;
const jobs = resource('batch/v1', 'Job', 'jobs');
const quotas = resource('v1', 'ResourceQuota', 'resourcequotas');
const rbac = (kind) => resource('rbac.authorization.k8s.io/v1', kind, `${kind.toLowerCase()}s`);

const SHADOW = { mode: 'Shadow' };
const validating = (name, expression, more = {}) => ({
  name,
  type: 'Validating',
  rules: ON_CONFIGMAPS,
  policy: { validations: [{ expression, message: `${name} says no` }] },
  ...more,
});
const noBadNames = (name, more) => validating(name, "!object.metadata.name.startsWith('bad')", more);
const native = (name, more = {}) => ({
  name,
  type: 'Mutating',
  rules: ON_CONFIGMAPS,
  policy: { mutations: [apply(`Object{metadata: Object.metadata{labels: {"${name}": "yes"}}}`)] },
  ...more,
});

const line = ({ webhook, verdict, name }) => `${webhook.split('/')[1]} ${verdict} ${name}`.trim();

// It has a cluster of its own, with mutating policies. With no controllers, a deleted namespace stays terminating.
describe('audit', () => {
  const steps = [];
  const t = { defer: (step) => steps.push(step), finally: (step) => steps.push(step) };
  let cluster, operator, backend, hasMutatingPolicies;

  const denying = (name, more) =>
    served(name, backend, { type: 'Validating', service: { ...backend.reference, path: '/deny' }, ...more });
  const run = (args, kubeconfig = cluster.plane.kubeconfig) =>
    webhookset(['audit', ...args, '--kubeconfig', kubeconfig]);

  /** A namespace with these ConfigMaps, each a name or its metadata. It is also the name of the test's set. */
  async function scene(...objects) {
    const namespace = await cluster.namespace();
    await label(namespace, { scene: namespace });
    for (const one of objects)
      await cluster.client.create(configMaps, {
        metadata: { namespace, ...(one.length ? { name: one } : one) },
      });
    return namespace;
  }
  const label = (name, labels) =>
    cluster.patch(kinds.namespaces, { metadata: { name } }, { metadata: { labels } });
  const live = (set, ...webhooks) =>
    cluster.live(
      set,
      webhooks.map((webhook) => ({ namespaceSelector: { matchLabels: { scene: set } }, ...webhook })),
    );

  /** Resolves to the report once it has exactly these findings: the API server takes a moment to act on a set. */
  const finds = (set, lines, { args = [], kubeconfig, timeout = 20_000 } = {}) =>
    eventually(async () => {
      const { status, stdout, stderr } = await run([set, '-o', 'json', ...args], kubeconfig);
      expect(stdout, stderr).not.to.be.empty;
      const report = JSON.parse(stdout);
      expect(report.findings.map(line), JSON.stringify(report.findings)).to.have.members(lines);
      expect(status).to.equal(lines.length > 0 ? 1 : 0);
      const messageOf = (wanted) => report.findings.find((one) => line(one) === wanted).message;
      return { ...report, messageOf };
    }, timeout);

  async function grant(namespace, name, rules) {
    await cluster.client.create(rbac('ClusterRole'), { metadata: { name }, rules });
    await cluster.client.create(rbac('ClusterRoleBinding'), {
      metadata: { name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', namespace, name }],
    });
    await cluster.kubectl(['create', 'serviceaccount', name, '-n', namespace]);
    return cluster.plane.kubeconfigFor(namespace, name);
  }

  before('start a cluster, an operator and a backend', async () => {
    cluster = t.cluster = await Cluster.start({ controllerManager: false });
    hasMutatingPolicies = await switchOnMutatingPolicies(cluster);
    operator = await Replica.start(cluster);
    backend = (await Backend.start(t)).follow();
  });
  afterEach('delete the sets', async () => {
    for (const set of (await cluster.client.list({ resource: webhookSets })).items)
      await cluster.delete(webhookSets, set);
    // A Secret that the garbage collector would delete stands in the way of the next set.
    const secret = await backend.secret();
    if (secret) await cluster.delete(secrets, secret);
  });
  after('stop them', async () => {
    await operator?.stop();
    for (const step of steps) await step();
    await cluster?.stop();
  });

  it('finds what enforcing validators deny, and what one denial hides', async () => {
    const set = await scene('bad', 'good', { name: 'marked', labels: { marked: 'yes' } });
    await live(
      set,
      noBadNames('names'),
      denying('marked', { objectSelector: { matchLabels: { marked: 'yes' } } }),
      denying('later', { matchConditions: [{ name: 'bad', expression: "request.name == 'bad'" }] }),
      validating('updates', "request.operation == 'UPDATE' && object.metadata.name != 'good'", {
        rules: [rule(['configmaps', 'pods/exec'], ['UPDATE', 'CONNECT'])],
      }),
      validating('deletions', 'false', { rules: [rule(['configmaps'], ['DELETE'])] }),
    );
    const report = await finds(set, [
      'names Deny bad',
      'marked Deny marked',
      'later Error bad',
      'updates Deny good',
      'deletions Error',
    ]);
    expect(report.findings).to.deep.include({
      webhook: `${set}/names`,
      verdict: 'Deny',
      kind: 'ConfigMap',
      namespace: set,
      name: 'bad',
      message: 'names says no',
    });
    expect(report.messageOf('later Error bad')).to.contain(`${set}/names denied the request`);
    const { stdout } = await run([set]);
    expect(stdout)
      .to.contain(`${set}/names (Enforce): 1 denied, 0 changed, 0 errors, 2 passed`)
      .and.contain(`  namespace ${set}\n    Deny    ConfigMap bad: names says no`)
      .and.contain('note: not judged: CONNECT, the subresource pods/exec')
      .and.contain('Error: not judged: DELETE')
      .and.contain(`The verdicts are for requests by ${report.identity.username}`);
  });

  it('judges objects that cannot be created as they are stored, under a wildcard', async () => {
    const set = await scene('counted');
    const metadata = (name) => ({ name, namespace: set });
    const { client } = cluster;
    const spec = { type: 'LoadBalancer', externalTrafficPolicy: 'Local', ports: [{ port: 80 }] };
    await client.create(services, { metadata: metadata('exposed'), spec });
    const template = { spec: { ...pod().spec, restartPolicy: 'Never' } };
    await client.create(jobs, { metadata: metadata('job'), spec: { template } });
    await client.create(pods, pod(set, 'debugged'));
    await cluster.kubectl(['debug', '-n', set, 'debugged', '--image=shell', '--profile=general']);
    const hard = { configmaps: '1' };
    const quota = await client.create(quotas, { metadata: metadata('full'), spec: { hard } });
    await client.patch(
      quotas,
      quota,
      [{ op: 'add', path: '/status', value: { hard, used: hard } }],
      'status',
    );
    const leaving = await scene('leaving');
    await label(leaving, { scene: set });
    await cluster.delete(kinds.namespaces, { metadata: { name: leaving } });

    const everything = { ...rule(['*'], ['CREATE'], '*'), scope: 'Namespaced' };
    const objectSelector = { matchExpressions: [{ key: 'no', operator: 'DoesNotExist' }] };
    await live(
      set,
      validating('all', 'true', { rules: [everything], objectSelector }),
      served('idle', backend, {
        service: { ...backend.reference, path: '/allow' },
        rules: [rule(['services', 'pods']), rule(['jobs'], ['CREATE'], 'batch')],
      }),
    );
    const report = await finds(set, ['all Error leaving'], { args: ['--trust-copies'] });
    expect(report.messageOf('all Error leaving')).to.contain('being terminated');
    expect(report.webhooks.map(({ passed }) => passed)).to.eql([5, 3]);
    expect(report.webhooks[0].notes.join()).to.contain('node ports');
  });

  it("attributes an enforcing mutator's changes only where nothing else can have made them", async () => {
    const labels = { own: 'yes', hosted: 'yes' };
    const set = await scene('bare', { name: 'done', labels }, { generateName: 'made-', labels });
    await live(set, served('own', backend));
    const { messageOf } = await finds(set, ['own Mutate bare', 'own Error done']);
    expect(messageOf('own Mutate bare')).to.equal('changes /metadata/labels');
    expect(messageOf('own Error done')).to.contain('--trust-copies');

    const rules = [rule(['configmaps'], ['CREATE', 'UPDATE'])];
    await live(set, served('own', backend, { rules }), labelling('hosted'), labelling('other'));
    const { items } = await cluster.client.list({ resource: configMaps, namespace: set });
    const names = items.map(({ metadata }) => metadata.name);
    const report = await finds(set, [
      'hosted Mutate bare',
      ...names.flatMap((name) => [`other Mutate ${name}`, `own Error ${name}`]),
    ]);
    expect(report.messageOf('own Error done')).to.contain(`from those of ${set}/other;`);

    const objectSelector = { matchLabels: { other: 'yes' } };
    const matchConditions = [{ name: 'short', expression: '!has(object.metadata.generateName)' }];
    await live(
      set,
      labelling('other', 'yes', { matchConditions }),
      served('own', backend, { objectSelector }),
    );
    await finds(set, ['other Mutate bare', 'other Mutate done', 'own Error bare', 'own Error done']);
  });

  it('tells mutating policies apart, in Shadow and enforced', async function () {
    if (!hasMutatingPolicies) return this.skip();
    const having = (name) => ({ name: `has-${name}`, labels: { [name]: 'yes' } });
    const set = await scene(having('a'), having('b'), having('c'));
    await live(set, native('a', SHADOW), native('b', SHADOW), native('c'));
    const { messageOf } = await finds(
      set,
      [...'abc'].flatMap((hook) => [...'abc'.replace(hook, '')].map((name) => `${hook} Mutate has-${name}`)),
    );
    expect(messageOf('a Mutate has-b')).to.equal('changes /metadata/labels/a');
  });

  it('hears every shadow, in a canary too, and takes no silence for consent', async () => {
    const set = await scene('bad', { name: 'good', labels: { hosted: 'yes' } }, 'bad-excepted');
    const canary = await scene('bad-canary');
    await label(canary, { scene: set, enforce: 'yes' });
    const exceptions = [{ names: ['bad-excepted'], reason: 'old' }];
    const onBad = [{ name: 'bad', expression: "object.metadata.name == 'bad'" }];
    const params = { paramKind: { apiVersion: 'v1', kind: 'ConfigMap' }, paramRef: { name: 'good' } };
    await live(
      set,
      noBadNames('names', { ...SHADOW, exceptions, enforceIn: { key: 'enforce', values: ['yes'] } }),
      labelling('hosted', 'yes', { ...SHADOW, exceptions }),
      denying('own', { ...SHADOW, matchConditions: onBad }),
      validating('params', 'true', {
        ...SHADOW,
        policy: { validations: [{ expression: 'true' }], ...params },
      }),
      validating('broken', "object.metadata.name != 'good' || object.data.absent == ''", SHADOW),
    );
    const always = [
      'names Deny bad',
      'names Deny bad-canary',
      'params Error bad-canary',
      'broken Error good',
    ];
    await finds(set, [...always, 'hosted Mutate bad', 'hosted Mutate bad-canary', 'own Deny bad']);

    await operator.stop();
    try {
      const all = ['bad', 'good', 'bad-canary'];
      const { messageOf } = await finds(set, [
        ...always,
        ...all.map((name) => `hosted Error ${name}`),
        'own Error bad',
      ]);
      expect(messageOf('hosted Error good')).to.contain('the shadow did not answer');
    } finally {
      await operator.start();
    }
  });

  it('sees a failure that failurePolicy Ignore hides', async () => {
    const set = await scene('one');
    const lenient = (path) =>
      denying('lenient', {
        service: { ...backend.reference, path },
        failurePolicy: 'Ignore',
        timeoutSeconds: 1,
      });
    await live(set, lenient('/allow'));
    await finds(set, []);
    await live(
      set,
      lenient('/hang'),
      validating('broken', "object.data.absent == ''", { failurePolicy: 'Ignore' }),
    );
    const { messageOf } = await finds(set, ['lenient Error one', 'broken Error one']);
    expect(messageOf('lenient Error one')).to.contain('ignored failure');
  });

  it("prints nothing of a Secret's content, and says what it may not list or create", async () => {
    const set = await scene('one');
    await cluster.client.create(secrets, {
      metadata: { name: 'login', namespace: set },
      stringData: { password: 'hunter2' },
    });
    const validations = [
      { expression: "object.kind != 'Secret'", messageExpression: 'string(object.data.password)' },
    ];
    await live(
      set,
      validating('quoting', '', { rules: [rule(['secrets', 'configmaps'])], policy: { validations } }),
    );
    await finds(set, ['quoting Deny login']);
    for (const args of [[], ['-o', 'json'], ['--exceptions']]) {
      const { stdout, stderr } = await run([set, ...args]);
      expect(stdout + stderr)
        .to.contain('login')
        .and.not.to.contain(btoa('hunter2'));
    }

    const kubeconfig = await grant(set, 'reader', [
      { apiGroups: ['webhookset.dev', 'admissionregistration.k8s.io'], resources: ['*'], verbs: ['list'] },
      { apiGroups: [''], resources: ['configmaps', 'namespaces'], verbs: ['get', 'list'] },
    ]);
    const report = await finds(set, ['quoting Error', 'quoting Error one'], { kubeconfig });
    expect(report.identity.username).to.equal(`system:serviceaccount:${set}:reader`);
    expect(report.messageOf('quoting Error')).to.contain('cannot list secrets');
    expect(report.messageOf('quoting Error one')).to.contain('cannot create resource');
  });

  it('goes on after an expired token and a 429, within its rate, and sends only dry runs', async () => {
    const names = Array.from({ length: 120 }, (_, index) => `bad-${index}`);
    const set = await scene(...names);
    await live(set, noBadNames('names', { lockoutGuard: { mode: 'Disabled' } }));
    await cluster.kubectl([
      'create',
      'rolebinding',
      'edit',
      '-n',
      set,
      '--clusterrole=cluster-admin',
      `--serviceaccount=${NAMESPACE}:webhookset`,
    ]);
    await finds(
      set,
      names.map((name) => `names Deny ${name}`),
    );

    const proxy = await ApiProxy.start(t);
    const refused = new Set();
    const refuseOnce = (response, code, metadata) =>
      !refused.has(code) &&
      refused.add(code) &&
      response
        .writeHead(code, { 'content-type': 'application/json', 'retry-after': '0' })
        .end(JSON.stringify({ kind: 'Status', code, message: 'not now', metadata }));
    proxy.intercept = ({ method, path, query }, response) => {
      if (!path.endsWith('/configmaps')) return false;
      if (method === 'POST') return refuseOnce(response, 429);
      return query.has('continue') && refuseOnce(response, 410, { continue: query.get('continue') });
    };
    await grant(set, 'lister', [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }]);
    await cluster.kubectl([
      'create',
      'clusterrolebinding',
      'operator-lister',
      '--clusterrole=lister',
      `--serviceaccount=${NAMESPACE}:webhookset`,
    ]);
    const started = performance.now();
    await finds(
      set,
      names.map((name) => `names Deny ${name}`),
      { kubeconfig: proxy.kubeconfig, args: ['--qps=50'], timeout: 0 },
    );
    expect(performance.now() - started).to.be.above((names.length / 50) * 1000);
    expect([...refused]).to.have.members([410, 429]);
    const writes = proxy.requests.filter(({ method }) => method !== 'GET');
    expect(writes.map(({ query }) => query.get('dryRun')))
      .to.have.length.above(120)
      .and.eql(writes.map(() => 'All'));
  });

  it("prints exceptions that let today's findings pass, and no new object", async () => {
    const set = await scene('bad-1', 'bad-2', 'good');
    const exceptions = [{ users: ['someone'], reason: 'stays' }];
    const onlyBad = [{ name: 'bad', expression: "request.name.startsWith('bad')" }];
    await live(set, noBadNames('names', { exceptions }), denying('later', { matchConditions: onlyBad }));
    const hidden = ['later Error bad-1', 'later Error bad-2'];
    await finds(set, ['names Deny bad-1', 'names Deny bad-2', ...hidden]);
    const { status, stdout } = await run([set, '--exceptions']);
    expect(status).to.equal(1);
    expect(stdout).to.contain(`#   namespace ${set}: ConfigMap/bad-1, ConfigMap/bad-2\n`);
    expect(parseAllDocuments(stdout)[0].toJS().spec.webhooks[0].exceptions[0]).to.eql(exceptions[0]);

    const flags = ['--server-side', '--field-manager=audit', '--force-conflicts'];
    const applyAll = (input) => cluster.kubectl(['apply', ...flags, '-f', '-'], { input });
    await applyAll(stdout);
    // The first denial hid the second, whose exceptions must not take the place of the first's.
    await finds(set, ['later Deny bad-1', 'later Deny bad-2']);
    await applyAll((await run([set, '--exceptions'])).stdout);
    await finds(set, []);
    const refusal = await cluster
      .admit(configMaps, { metadata: { name: 'bad-3', namespace: set } })
      .catch(String);
    expect(refusal).to.contain('names says no');
  });

  it('prints no manifest whose apply would delete what a client-side apply wrote', async () => {
    const set = await scene('bad-1');
    const namespaceSelector = { matchLabels: { scene: set } };
    const applyAs = async (flags, ...webhooks) => {
      const spec = { webhooks: webhooks.map((one) => ({ namespaceSelector, ...one })) };
      const object = { apiVersion: API_VERSION, kind: KIND, metadata: { name: set }, spec };
      await cluster.kubectl(['apply', ...flags, '-f', '-'], { input: JSON.stringify(object) });
      await cluster.ready(set);
    };
    const except = async () => {
      await finds(set, ['names Deny bad-1']);
      const { stdout: input, stderr } = await run([set, '--exceptions']);
      const flags = ['--server-side', '--field-manager=audit', '--force-conflicts', '-f', '-'];
      await cluster.kubectl(['apply', ...flags], { input }).catch(String);
      const { spec } = await cluster.ready(set);
      return { stderr, counts: spec.webhooks.map(({ exceptions = [] }) => exceptions.length) };
    };
    const both = [noBadNames('names', SHADOW), validating('added', 'true')];
    await applyAs(['--server-side'], both[0]);
    await applyAs([], ...both);
    const refused = await except();
    expect(refused.counts).to.eql([0, 0]);
    expect(refused.stderr).to.contain(`${set} was applied without --server-side`);

    await applyAs(['--server-side'], ...both);
    expect((await except()).counts).to.eql([1, 0]);
  });
});
