import { join } from 'node:path';
import { expect } from 'chai';
import { binaries, ROOT, run } from '../../hack/control-plane/index.js';
import { recordName } from '../../src/api/names.js';
import { decodeRecord } from '../../src/controllers/state/record.js';
import { auditFieldManagerFor } from '../../src/api/shadow.js';
import { configMaps, crds, mutatingConfigurations, resource } from '../../src/kube/resources.js';
import { Cluster, NAMESPACE } from '../support/cluster.js';
import { objectsIn } from '../support/docs.js';
import {
  importLive,
  mutatingBindings,
  mutatingPolicies,
  switchOnMutatingPolicies,
} from '../support/policies.js';
import { widgetCrd } from '../support/kept-data.js';
import { ApiProxy } from '../support/proxy.js';
import { Replica, webhookset } from '../support/replica.js';
import { entryOf } from '../support/status.js';
import { eventually, rejection, steadily } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, pod, pods, rule } from '../support/webhooks.js';
import { writerFor } from '../support/writer.js';
import { integer, object } from '../unit/conversion/widgets.js';
import { apply, expressionOf, FAILING, jsonPatch, WORKING } from '../unit/typecheck/patch-corpus.js';

const clusterRoles = resource('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles');

const setLabel = (name, value = '"yes"') =>
  apply(`Object{metadata: Object.metadata{labels: {"${name}": ${value}}}}`);
const native = (name, policy = {}, more = {}) => ({
  name,
  type: 'Mutating',
  rules: ON_CONFIGMAPS,
  policy: { mutations: [setLabel(name)], ...policy },
  ...more,
});

// It has a cluster of its own, whose API server it restarts.
describe('mutating policies', () => {
  const lastSteps = [];
  let cluster, proxy, operator, switchedOn;
  const switchOn = () => (switchedOn ??= switchOnMutatingPolicies(cluster));
  const labelsBecome = (labels) =>
    eventually(async () => expect(await cluster.admittedLabels()).to.eql(labels));
  const registered = async (set) =>
    (await Promise.all([mutatingPolicies, mutatingBindings].map((one) => cluster.owned(one, set)))).flat();

  before('start a cluster and an operator', async () => {
    cluster = await Cluster.start({ controllerManager: false });
    proxy = await ApiProxy.start({ cluster, defer: () => {}, finally: (step) => lastSteps.push(step) });
    operator = await Replica.start(cluster, { kubeconfig: proxy.kubeconfig });
  });
  after('stop them', async () => {
    await operator?.stop();
    for (const step of lastSteps) await step();
    await cluster?.stop();
  });

  it('fails alone while the API is off, and acts once it is switched on (from Kubernetes 1.34)', async () => {
    await cluster.live('main', [labelling('hosted')]);
    await cluster.applySet('main', [labelling('hosted', 'edited'), native('native')]);
    await cluster.reason('main', 'native', 'Ready', 'APIUnavailable');
    await cluster.reason('main', 'hosted', 'Ready', 'Ready');
    await labelsBecome({ hosted: 'edited' });
    expect(proxy.requests.filter(({ path }) => path.includes('mutatingadmissionpolic'))).to.eql([]);
    expect(operator.log).not.to.match(/mutatingadmissionpolic/);

    if (!(await switchOn())) return;
    await cluster.ready('main');
    await labelsBecome({ hosted: 'edited', native: 'yes' });
  });

  describe('with the API on (skipped before Kubernetes 1.34, which has no v1beta1)', () => {
    before(async function () {
      if (!(await switchOn())) this.skip();
    });

    it('guards, repairs, refuses a misspelt path, and prunes', async () => {
      const good = native('native', {}, { reinvocationPolicy: 'IfNeeded', failurePolicy: 'Ignore' });
      const set = await cluster.live('main', [good]);
      await labelsBecome({ native: 'yes' });
      expect(await cluster.admittedLabels('kube-system')).to.eql({});
      const [policy, binding] = await registered('main');
      expect(policy.spec.reinvocationPolicy).to.equal('IfNeeded');
      expect(entryOf(set, 'native').configurationName).to.equal(policy.metadata.name);
      for (const { metadata } of [policy, binding])
        expect(metadata.ownerReferences[0].uid).to.equal(set.metadata.uid);
      const { stdout } = await webhookset(['status', 'main', '--kubeconfig', cluster.plane.kubeconfig]);
      expect(stdout).to.match(new RegExp(`policy.*${policy.metadata.name}`));

      await cluster.patch(mutatingPolicies, policy, { spec: { mutations: [setLabel('drift')] } });
      await cluster.delete(mutatingBindings, binding);
      await eventually(async () =>
        expect((await registered('main')).map(({ spec }) => spec)).to.eql([policy.spec, binding.spec]),
      );
      await cluster.ready('main');

      const mutations = [jsonPatch('[JSONPatch{op: "add", path: "/dta", value: {"a": "b"}}]')];
      await cluster.applySet('main', [{ ...good, policy: { mutations } }]);
      const { message } = await cluster.reason('main', 'native', 'Accepted', 'InvalidSpec');
      expect(message).to.include(
        "policy.mutations[0].jsonPatch.expression (v1 ConfigMap): undefined field 'dta'",
      );
      await labelsBecome({ native: 'yes' });

      await cluster.applySet('main', [labelling('other')]);
      await eventually(async () => expect(await registered('main')).to.eql([]));
    });

    it("sets a field that the request's version lacks, if it may run again after the protection of kept data", async () => {
      const schemas = {
        v1: object({ spec: object({ size: integer }) }),
        v2: object({ spec: object({ size: integer, surge: integer }) }),
      };
      const crd = await widgetCrd({ cluster, finally: (step) => lastSteps.push(step) }, schemas, 'v2');
      const mutations = [apply('Object{spec: Object.spec{surge: object.spec.size}}')];
      const rules = [
        {
          apiGroups: [crd.at('v2').apiVersion.split('/')[0]],
          apiVersions: ['v2'],
          operations: ['CREATE', 'UPDATE'],
          resources: ['widgets'],
        },
      ];
      await cluster.live('main', [
        crd.webhook({ conversion: { hub: 'v2', versions: [{ name: 'v1' }] } }),
        native('surge', { mutations }, { rules, reinvocationPolicy: 'IfNeeded' }),
      ]);
      await eventually(() => crd.create('v1', { spec: { size: 1 } }));
      await eventually(async () => {
        await crd.replace('v1', { spec: { size: 2 } });
        expect((await crd.get('v2')).spec).to.eql({ size: 2, surge: 2 });
      });
      await cluster.patch(crd.at('v1'), { metadata: { name: 'w' } }, { spec: { size: 3 } });
      expect((await crd.get('v2')).spec).to.eql({ size: 3, surge: 3 });
      await cluster.delete(crds, { metadata: { name: crd.name } });
    });

    it('lets past what an exception names, until it has expired', async () => {
      const excepted = await cluster.namespace();
      const exceptions = [
        { namespaces: [excepted], reason: 'old' },
        { namespaces: ['default'], reason: 'over', expires: '2020-01-01T00:00:00Z' },
      ];
      await cluster.live('main', [native('excepting', {}, { exceptions })]);
      await eventually(async () => expect(await cluster.admittedLabels()).to.have.property('excepting'));
      expect(await cluster.admittedLabels(excepted)).not.to.have.property('excepting');
    });

    it("acts in the shadow on audit's dry runs alone, and in a canary's namespaces on all", async () => {
      const canary = await cluster.namespace(undefined, { stage: 'canary' });
      const stage = { mode: 'Shadow', enforceIn: { key: 'stage', values: ['canary'] } };
      const broken = {
        name: 'broken',
        expression: 'request.?name.orValue("") != "broken" || object.data.absent == ""',
      };
      await cluster.live('main', [native('native', {}, { ...stage, matchConditions: [broken] })]);
      const { create, close } = writerFor(cluster);
      const fieldManager = auditFieldManagerFor('main/native');
      const audit = { dryRun: 'All', fieldManager };
      const labels = async (namespace, query, name = undefined) => {
        const { ok, body } = await create(configMaps, { namespace, name }, query);
        return ok ? (body.metadata.labels ?? {}) : 'refused';
      };
      try {
        await eventually(async () => expect(await labels('default', audit)).to.eql({ native: 'yes' }));
        await eventually(async () => expect(await labels(canary)).to.eql({ native: 'yes' }));
        expect(await labels('default', { dryRun: 'All' })).to.eql({});
        expect(await labels('default', { fieldManager })).to.eql({});
        expect(await labels('default', audit, 'broken')).to.equal('refused');
        expect(await labels('default', {}, 'broken')).to.eql({});
      } finally {
        close();
      }
    });

    it('moves to a hosted webhook and back, and misses no request', async () => {
      await cluster.live('main', [native('moving')]);
      await labelsBecome({ moving: 'yes' });
      const load = steadily(async () => expect(await cluster.admittedLabels()).to.eql({ moving: 'yes' }));
      try {
        await cluster.live('main', [labelling('moving')]);
        expect(await registered('main')).to.eql([]);
        await load.pass();
        await cluster.live('main', [native('moving')]);
        expect(await cluster.owned(mutatingConfigurations, 'main')).to.eql([]);
        await load.pass();
      } finally {
        await load.stop();
      }
      expect(load.failures).to.eql([]);
    });

    it('follows its params, also after it was disabled', async () => {
      const setParams = (team) =>
        cluster.apply(configMaps, { metadata: { name: 'params', namespace: 'kube-system' }, data: { team } });
      const team = native('team', {
        paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
        paramRef: { name: 'params', namespace: 'kube-system' },
        variables: [{ name: 'team', expression: 'params.data.team' }],
        mutations: [setLabel('team', 'variables.team')],
      });
      await cluster.applySet('main', [team]);
      await cluster.reason('main', 'team', 'BackendReady', 'ParamsMissing');
      await setParams('a');
      await labelsBecome({ team: 'a' });

      await cluster.applySet('main', [{ ...team, disabled: true }]);
      await labelsBecome({});
      await eventually(async () => expect(await registered('main')).to.eql([]));
      await cluster.live('main', [team]);
      await setParams('b');
      await labelsBecome({ team: 'b' });
    });

    it('acts as the sample and the manual say', async () => {
      const sets = ['config/samples/mutating-policy.yaml', 'docs/policy.md'].flatMap(objectsIn);
      const webhooks = sets.flatMap(({ spec }) => spec.webhooks).filter(({ policy }) => policy.mutations);
      const { status } = await cluster.live('main', webhooks);
      expect(status.webhooks.flatMap(({ typeWarnings = [] }) => typeWarnings)).to.eql([]);
      const namespace = await cluster.namespace(undefined, { 'webhookset.dev/demo': 'true' });
      const REGION = { name: 'REGION', value: 'eu' };
      const plain = { name: 'plain', image: 'app' };
      const repeating = { name: 'app', image: 'app', env: ['1', '2'].map((value) => ({ name: 'A', value })) };
      await eventually(async () => {
        const { metadata, spec } = await cluster.admit(
          pods,
          pod(namespace, 'probe', { containers: [repeating, plain] }),
        );
        expect(metadata.labels).to.eql({ team: 'unowned' });
        expect(spec.containers.map(({ env }) => env)).to.eql([[REGION, ...repeating.env], [REGION]]);
        expect(spec.tolerations.map(({ key }) => key)).to.include('dedicated');
      });
      await cluster.live('main', [labelling('other')]);
      await eventually(async () => expect(await registered('main')).to.eql([]));
    });

    it('agrees with the type checker on which patches fail', async () => {
      const cases = [...WORKING.map((one) => [one, true]), ...FAILING.map(([one]) => [one, false])];
      const register = async (name, mutation) => {
        const matchConstraints = {
          resourceRules: [rule(['pods'])],
          objectSelector: { matchLabels: { case: name } },
        };
        const spec = { matchConstraints, mutations: [mutation].flat(), reinvocationPolicy: 'Never' };
        await cluster.apply(mutatingPolicies, { metadata: { name }, spec });
        await cluster.apply(mutatingBindings, { metadata: { name }, spec: { policyName: name } });
      };
      const admit = (name) =>
        cluster.admit(pods, {
          ...pod('default'),
          metadata: { name: 'probe', namespace: 'default', labels: { case: name } },
        });
      const refusals = await Promise.all(
        cases.map(([mutation], i) => register(`case-${i}`, mutation).catch(({ message }) => message)),
      );
      await register('last', setLabel('last'));
      await eventually(async () => expect((await admit('last')).metadata.labels).to.include({ last: 'yes' }));

      const disagreements = [];
      for (const [i, [mutation, works]] of cases.entries()) {
        const failure =
          refusals[i] ??
          (await admit(`case-${i}`).then(
            () => undefined,
            ({ message }) => message,
          ));
        if (works === Boolean(failure))
          disagreements.push(`${expressionOf(mutation)}: ${failure ?? 'passed'}`);
      }
      expect(disagreements).to.eql([]);
    });

    it('is pruned when the API returns, if it was removed or replaced while the API was off', async () => {
      await cluster.live('main', [native('removed'), native('replaced')]);
      await cluster.plane.stopApiServer();
      await cluster.plane.startApiServer();
      await cluster.reason('main', 'replaced', 'Ready', 'APIUnavailable');
      await cluster.live('main', [labelling('replaced', 'hosted')]);
      const record = async () =>
        decodeRecord(await cluster.client.get(configMaps, recordName('main'), NAMESPACE));
      await eventually(async () =>
        expect((await record()).entries.flatMap(({ retiring }) => retiring)).to.eql([]),
      );

      await switchOnMutatingPolicies(cluster);
      await eventually(async () => expect(await registered('main')).to.eql([]), 90_000);
      await labelsBecome({ replaced: 'hosted' });
      await eventually(async () => expect(await record()).not.to.have.property('prunePending'));
    });

    it('is not asked for by other sets, and fails alone under a role that lacks the resource', async () => {
      await cluster.live('main', [labelling('hosted')]);
      await cluster.until('main', ({ status }) => expect(status.webhooks).to.have.length(1));
      await operator.stop();
      const role = await cluster.client.get(clusterRoles, 'webhookset');
      const rules = role.rules.map((one) => ({
        ...one,
        resources: one.resources?.filter((name) => !name.startsWith('mutatingadmissionpolic')),
      }));
      await cluster.patch(clusterRoles, role, { rules });
      const from = proxy.requests.length;
      await operator.start();
      await cluster.live('main', [labelling('hosted', 'edited')]);
      expect(proxy.requests.slice(from).filter(({ path }) => path.includes('mutatingadmissionpolic'))).to.eql(
        [],
      );

      await cluster.applySet('main', [labelling('hosted'), native('native')]);
      await cluster.reason('main', 'native', 'Ready', 'Forbidden');
      await cluster.reason('main', 'hosted', 'Ready', 'Ready');
      await cluster.patch(clusterRoles, role, { rules: role.rules });
      await cluster.ready('main');
      await labelsBecome({ hosted: 'yes', native: 'yes' });
    });

    it('is imported with its binding, and makes the same changes', async () => {
      await cluster.live('main', [labelling('other', 'yes', { disabled: true })]);
      const metadata = { name: 'original' };
      const spec = {
        matchConstraints: { resourceRules: ON_CONFIGMAPS },
        mutations: [setLabel('original')],
        reinvocationPolicy: 'Never',
      };
      const matchResources = { objectSelector: { matchLabels: { on: 'yes' } } };
      await cluster.apply(mutatingPolicies, { metadata, spec });
      await cluster.apply(mutatingBindings, { metadata, spec: { policyName: 'original', matchResources } });
      const results = () =>
        Promise.all([{}, { on: 'yes' }].map((labels) => cluster.admittedLabels('default', labels)));
      const expected = [{}, { on: 'yes', original: 'yes' }];
      await eventually(async () => expect(await results()).to.eql(expected));

      const { set, deletion } = await importLive(
        cluster,
        [mutatingPolicies, mutatingBindings].map(({ plural }) => `${plural}/original`),
      );
      await cluster.kubectl(deletion);
      await eventually(async () => expect(await results()).to.eql([{}, { on: 'yes' }]));
      await cluster.kubectl(['apply', '-f', '-'], { input: set });
      await eventually(async () => expect(await results()).to.eql(expected));
    });

    it('is among what make undeploy waits for', async () => {
      await cluster.live('main', [native('native')]);
      // This cluster has no garbage collector.
      const kubectl = `${join(await binaries(), 'kubectl')} --kubeconfig=${cluster.plane.kubeconfig}`;
      const undeploy = run('make', ['-C', ROOT, 'undeploy', 'UNDEPLOY_SECONDS=1', `KUBECTL=${kubectl}`]);
      expect((await rejection(undeploy)).message).to.match(/remain:[^]*mutatingadmissionpolicybinding/);
    });
  });
});
