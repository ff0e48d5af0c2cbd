import { join } from 'node:path';
import { expect } from 'chai';
import { freePort, ROOT } from '../../hack/control-plane/index.js';
import { AUDIT_FIELD_MANAGER, parseShadowWarning } from '../../src/api/shadow.js';
import { secretPath } from '../../src/common/secret-path.js';
import { systemConfigurationName } from '../../src/controllers/system/manifests.js';
import {
  configMaps,
  crds,
  mutatingConfigurations,
  namespaces,
  policyBindings,
  resource,
  secrets,
  validatingConfigurations,
} from '../../src/kube/resources.js';
import { shadowPath } from '../../src/model/modes/shadow.js';
import { Backend, balancer, decoded, foreignCertificate } from '../support/backend.js';
import { caSecret } from '../support/certificates.js';
import { NAMESPACE } from '../support/cluster.js';
import { gadgets } from '../support/crds.js';
import { callHosted } from '../support/hosted.js';
import { having, samplesOf } from '../support/metrics.js';
import { ApiProxy } from '../support/proxy.js';
import { webhookset } from '../support/replica.js';
import { entryOf } from '../support/status.js';
import { useCluster, useOperator } from '../support/suite.js';
import { constantly, eventually, eventuallyYields, rejection } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, QUICK, rule, served } from '../support/webhooks.js';
import { writerFor } from '../support/writer.js';

const rbac = (kind) => resource('rbac.authorization.k8s.io/v1', kind, `${kind.toLowerCase()}s`);

const SHADOW = { mode: 'Shadow' };
const DRY_RUN = { dryRun: 'All' };
const AUDIT = { ...DRY_RUN, fieldManager: AUDIT_FIELD_MANAGER };

// Only these objects, since the control plane writes ConfigMaps too.
const OURS = { objectSelector: { matchLabels: { probe: 'yes' } } };
const probe = (namespace, labels = {}) => ({ namespace, labels: { probe: 'yes', ...labels } });

const denying = (name, more = {}) => ({
  name,
  type: 'Validating',
  rules: ON_CONFIGMAPS,
  policy: { validations: [{ expression: 'false', message: 'denied by the policy' }] },
  ...OURS,
  ...more,
});

function useWriter(t) {
  let writer;
  before(() => void (writer = writerFor(t.cluster)));
  after(() => writer?.close());
  return (...args) => writer.create(...args);
}

describe('called shadows', () => {
  const t = useCluster();
  const create = useWriter(t);

  it('deny and change nothing, preview on a dry run, and sum their counts over replicas', async () => {
    const { cluster } = t;
    const externalPort = await freePort();
    const args = ['--plugin', join(ROOT, 'test/e2e/fixtures/plugins.mjs')];
    const replicas = await Promise.all([0, 1].map(() => t.replica({ externalPort, args })));
    let reached = replicas;
    const listen = () =>
      balancer('127.0.0.1', externalPort, () => reached.map(({ webhookPort: port }) => ({ port })));
    let unplug = await listen();
    t.defer(() => unplug());

    const backend = (await Backend.start(t)).follow();
    const impostor = await Backend.start(t);
    impostor.servers[0].serve(await foreignCertificate(['localhost']));
    const validating = { ...SHADOW, ...OURS, type: 'Validating' };
    const webhooks = [
      labelling('hosted', 'yes', { ...SHADOW, ...OURS }),
      { name: 'plugin', rules: ON_CONFIGMAPS, plugin: { name: 'unruly' }, ...validating },
      served('patch', backend, { ...SHADOW, ...OURS }),
      served('allow', backend, validating),
      served('deny', backend, { ...validating, rules: [rule(['configmaps', 'secrets'])] }),
      served('hang', backend, { ...validating, timeoutSeconds: 2 }),
      {
        name: 'untrusted',
        rules: ON_CONFIGMAPS,
        url: `https://localhost:${impostor.reference.port}/allow`,
        tls: { source: 'Bundle', caBundle: (await foreignCertificate(['localhost'])).ca },
        readiness: 'None',
        ...validating,
      },
    ];
    const ready = await cluster.live('shadows', webhooks);
    expect(entryOf(ready, 'deny').shadow).to.include({ calls: 0, denied: 0 });
    for (const kind of [mutatingConfigurations, validatingConfigurations])
      for (const { webhooks: entries } of await cluster.owned(kind, 'shadows'))
        expect(entries[0]).to.include({ failurePolicy: 'Ignore', timeoutSeconds: 2 });

    const throwing = probe('default', { act: 'throw' });
    const verdicts = async (query) =>
      Object.fromEntries(
        (await create(configMaps, throwing, query)).warnings
          .map(parseShadowWarning)
          .map((one) => [one.webhook, `${one.verdict} ${one.message}`]),
      );
    const found = {
      'shadows/hosted': 'Mutate changes /metadata/labels/hosted',
      'shadows/plugin': 'Error HTTP 500: the handler failed: out of order',
      'shadows/patch': 'Mutate changes /metadata/labels',
      'shadows/deny': 'Deny denied by the backend',
      'shadows/hang': 'Error no answer within 1.6 s',
      'shadows/untrusted':
        'Error its certificate is refused: CertificateUntrusted (UNABLE_TO_VERIFY_LEAF_SIGNATURE)',
    };
    await eventually(async () => expect(await verdicts(DRY_RUN)).to.eql(found));
    await eventually(async () =>
      expect(await verdicts(AUDIT)).to.eql({ ...found, 'shadows/allow': 'Allow ' }),
    );

    const outcomes = async (replica, webhook) =>
      having(samplesOf((await replica.get('/metrics')).text), 'webhookset_shadow_calls_total', {
        webhook,
      }).reduce((sum, { value }) => sum + value, 0);
    for (const replica of replicas) {
      reached = [replica];
      unplug();
      unplug = await listen();
      // The API server has let go of its connections to the other replica.
      await eventually(async () => expect(await verdicts(DRY_RUN)).to.eql(found));
      const { ok, body, warnings } = await create(configMaps, throwing);
      expect({ ok, labels: body.metadata.labels, warnings }).to.eql({
        ok: true,
        labels: throwing.labels,
        warnings: [],
      });
      await eventually(async () => expect(await outcomes(replica, 'hang')).to.equal(1));
    }
    expect((await create(secrets, { ...probe('default'), name: 'shadowed' })).ok).to.equal(true);
    await eventually(async () => expect(await outcomes(replicas[1], 'deny')).to.equal(2));
    expect(backend.servers[0].requests.map(({ dryRun }) => dryRun))
      .to.include(true)
      .and.not.include(false);
    expect(impostor.servers[0].calls).to.equal(0);

    // A replica writes what is left when it stops, and with none the requests still pass.
    await Promise.all(replicas.map((replica) => replica.stop()));
    expect((await create(configMaps, throwing)).ok).to.equal(true);
    const set = await cluster.getSet('shadows');
    const none = { calls: 2, denied: 0, mutated: 0, failed: 0, dropped: 0 };
    const expected = {
      hosted: { mutated: 2 },
      plugin: { failed: 2 },
      patch: { mutated: 2 },
      allow: {},
      deny: { calls: 3, denied: 3 },
      hang: { failed: 2 },
      untrusted: { failed: 2 },
    };
    for (const [name, counts] of Object.entries(expected))
      expect(entryOf(set, name).shadow, name).to.include({ ...none, ...counts });
    const { recent } = entryOf(set, 'deny').shadow;
    expect(recent.find(({ kind }) => kind === 'Secret'))
      .to.include({ name: 'shadowed', verdict: 'Deny' })
      .and.not.have.key('message');
    expect(recent.at(-1)).to.include({
      kind: 'ConfigMap',
      namespace: 'default',
      message: 'denied by the backend',
    });
    const { stdout } = await webhookset(['status', '--kubeconfig', cluster.plane.kubeconfig]);
    expect(stdout).to.include('3 calls, 3 denied').and.include('Deny Secret default/shadowed');

    await replicas[1].start();
    const edited = await cluster.live('shadows', [
      labelling('hosted', 'edited', { ...SHADOW, ...OURS }),
      webhooks[1],
      { ...webhooks[2], mode: 'Enforce' },
    ]);
    expect(entryOf(edited, 'hosted').shadow).to.include({ calls: 0, mutated: 0 });
    expect(entryOf(edited, 'plugin').shadow).to.eql(entryOf(set, 'plugin').shadow);
    expect(entryOf(edited, 'patch')).not.to.have.property('shadow');
  });

  it('leave the earlier version to a configuration that has yet to change', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    await t.replica({ kubeconfig: proxy.kubeconfig });
    await cluster.live('stale', [labelling('version', 'enforced', OURS)]);
    const version = async () => (await cluster.admittedLabels('default', probe().labels)).version;
    await eventually(async () => expect(await version()).to.equal('enforced'));

    proxy.intercept = ({ method, path }, response) =>
      method === 'PUT' && path.includes(mutatingConfigurations.plural) && response.writeHead(500).end();
    await cluster.applySet('stale', [labelling('version', 'risky', { ...OURS, ...SHADOW })]);
    const { service, caBundle } = (
      await cluster.client.get(validatingConfigurations, systemConfigurationName({ namespace: NAMESPACE }))
    ).webhooks[0].clientConfig;
    const key = decoded((await caSecret(cluster, 'stale')).data['tls.key']);
    const path = secretPath(shadowPath('stale', labelling('version')), key);
    const answer = await eventually(() => callHosted({ caBundle, service: { ...service, path } }));
    expect(answer).to.eql({ uid: 'direct', allowed: true });
    expect(await version()).to.equal('enforced');

    proxy.reset();
    await eventuallyYields(version, (found) => expect(found).to.equal(undefined));
  });
});

describe('a rollout', () => {
  const t = useOperator();
  const create = useWriter(t);
  const enforceIn = { key: 'stage', values: ['canary'] };
  const CANARY = { ...SHADOW, enforceIn };

  it('goes from Shadow to canary to Enforce and back, and fails and misses no request', async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    const places = {
      canary: await cluster.namespace(undefined, { stage: 'canary' }),
      other: await cluster.namespace(),
    };
    const webhooks = (stage) => [
      served('service', backend, { ...OURS, ...stage }),
      {
        name: 'steps',
        type: 'Mutating',
        rules: ON_CONFIGMAPS,
        mutations: [{ path: '/metadata/labels/steps', value: 'yes' }],
        ...OURS,
        ...stage,
      },
      denying('policy', { objectSelector: { matchLabels: { bad: 'yes' } }, ...stage }),
    ];
    const acting = async (namespace) => {
      const [good, bad] = await Promise.all(
        [probe(namespace), { namespace, labels: { bad: 'yes' } }].map((one) =>
          create(configMaps, one, DRY_RUN),
        ),
      );
      if (!good.ok) throw new Error(good.text);
      if (!bad.ok && !bad.text.includes('denied by the policy')) throw new Error(bad.text);
      return ['service' in good.body.metadata.labels, 'steps' in good.body.metadata.labels, !bad.ok];
    };
    const stages = [
      [SHADOW, { canary: false, other: false }],
      [CANARY, { canary: true, other: false }],
      [{}, { canary: true, other: true }],
      [CANARY, { canary: true, other: false }],
      [SHADOW, { canary: false, other: false }],
    ];
    let before = stages[0][1];
    for (const [stage, after] of stages) {
      const holds = async (place) =>
        expect(await acting(places[place]), place).to.eql(Array(3).fill(after[place]));
      const loads = Object.keys(places).map((place) =>
        constantly(() => (before[place] === after[place] ? holds(place) : acting(places[place])), 1),
      );
      for (const load of loads) t.defer(load.stop);
      await cluster.live('rollout', webhooks(stage), QUICK);
      for (const place of Object.keys(places)) await eventually(() => holds(place));
      for (const load of loads) expect((await load.stop()).failures).to.eql([]);
      before = after;
    }
  });

  it('leaves cluster-scoped objects in the shadow, and steps back from a dead backend', async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    const rules = [rule(['configmaps', 'namespaces'])];
    const called = (stage) => served('deny', backend, { type: 'Validating', rules, ...OURS, ...stage });
    const canary = await cluster.namespace(undefined, { stage: 'canary' });
    await cluster.live('scopes', [called(CANARY), denying('policy', { rules, ...CANARY })]);
    for (const labels of [{ stage: 'canary' }, {}]) {
      await eventually(async () => {
        const { ok, warnings } = await create(namespaces, probe(undefined, labels), DRY_RUN);
        expect([ok, ...warnings.map((one) => one.split(': ').at(-1)).sort()]).to.eql([
          true,
          'denied by the backend',
          'denied by the policy',
        ]);
      });
    }

    await backend.servers[0].close();
    await cluster.applySet('scopes', [called(CANARY)]);
    await eventually(async () =>
      expect((await create(configMaps, probe(canary))).text).to.include('failed calling webhook'),
    );
    await cluster.applySet('scopes', [called(SHADOW)]);
    await eventually(async () => expect((await create(configMaps, probe(canary))).ok).to.equal(true));
    await cluster.reason('scopes', 'deny', 'BackendReady', 'ConnectionRefused');
    await cluster.applySet('scopes', [called({})]);
    await cluster.reason('scopes', 'deny', 'Registered', 'WaitingForBackend');
    expect((await create(configMaps, probe(canary))).ok).to.equal(true);
  });

  it('does not enforce on the word of an earlier probe', async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    await cluster.live('dying', [served('patch', backend, { ...OURS, ...SHADOW })]);
    await backend.servers[0].close();
    await cluster.applySet('dying', [served('patch', backend, OURS)]);
    await cluster.reason('dying', 'patch', 'BackendReady', 'ConnectionRefused');
    expect((await create(configMaps, probe('default'))).ok).to.equal(true);
  });

  it("steps back when the backend's namespace is gone, and its certificate with it", async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    await cluster.live('homeless', [served('deny', backend, OURS)]);
    await cluster.delete(namespaces, { metadata: { name: backend.reference.namespace } });
    await eventually(async () => expect(await backend.secret()).to.equal(undefined));
    expect((await create(configMaps, probe('default'))).ok).to.equal(false);
    await cluster.applySet('homeless', [served('deny', backend, { ...OURS, ...SHADOW })]);
    await eventually(async () => expect((await create(configMaps, probe('default'))).ok).to.equal(true));
  });

  it("keeps a shadow's verdicts through a rotation of the CA", async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    await cluster.live('rotating', [served('deny', backend, { ...OURS, ...SHADOW })], QUICK);
    // Only a refused certificate counts: on a busy machine a dry run may run out of time.
    const verdict = async () => (await create(configMaps, probe('default'), DRY_RUN)).warnings.join();
    const load = constantly(async () => expect(await verdict()).not.to.match(/certificate|caBundle/), 1, 50);
    t.defer(load.stop);
    await cluster.annotate('rotating', { 'webhookset.dev/rotate-ca': 'once' });
    await cluster.until('rotating', ({ status }) => expect(status.lastHandledRotateCA).to.equal('once'));
    await eventually(async () => expect(await verdict()).to.include('denied by the backend'));
    expect((await load.stop()).failures).to.eql([]);
  });

  it('has shadow policies deny nothing for missing params or an annotation, and show errors', async () => {
    const { cluster } = t;
    const [rich, bare] = [await cluster.namespace(), await cluster.namespace()];
    await create(configMaps, { namespace: rich, name: 'limits' });
    const policy = {
      paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
      paramRef: { name: 'limits' },
      validations: [{ expression: 'object.metadata.labels.absent // why\n  == "x"' }],
      auditAnnotations: [
        { key: 'broken', valueExpression: 'string(object.metadata.labels.unset) // why' },
        { key: 'fine', valueExpression: 'null' },
      ],
    };
    const rules = [rule(['configmaps', 'namespaces'])];
    const set = await cluster.live('harmless', [
      denying('policy', { policy, rules, failurePolicy: 'Ignore', ...SHADOW }),
    ]);
    const binding = await cluster.client.get(policyBindings, entryOf(set, 'policy').configurationName);
    expect(binding.spec.validationActions).to.eql(['Warn', 'Audit']);
    await eventually(async () => {
      const { ok, warnings } = await create(configMaps, probe(rich));
      expect([ok, ...warnings.map((one) => one.split(': ').at(-1))]).to.eql([true, 'absent', 'unset']);
    });
    expect(await create(configMaps, probe(bare))).to.deep.include({ ok: true, warnings: [] });
    expect(await create(namespaces, probe(), DRY_RUN)).to.include({ ok: true });
  });

  it('has a shadow policy deny nothing while the API server lacks the kind of its params', async () => {
    const { cluster } = t;
    const crd = await gadgets(t);
    const { apiVersion, kind, plural } = crd.at('v2');
    const metadata = { name: cluster.unique('params') };
    const grant = { apiGroups: [crd.manifest.spec.group], resources: [plural], verbs: ['get', 'list'] };
    await cluster.apply(rbac('ClusterRole'), { metadata, rules: [grant] });
    await cluster.apply(rbac('ClusterRoleBinding'), {
      metadata,
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: metadata.name },
      subjects: [{ kind: 'ServiceAccount', name: 'webhookset', namespace: NAMESPACE }],
    });
    const load = constantly(() => cluster.admittedLabels('default', probe().labels), 1, 50);
    t.defer(load.stop);
    const paramRef = { name: 'absent', parameterNotFoundAction: 'Allow' };
    const policy = { paramKind: { apiVersion, kind }, paramRef, validations: [{ expression: 'false' }] };
    await cluster.live('young', [denying('policy', { policy, ...SHADOW })]);
    await load.pass();
    await cluster.delete(crds, crd.manifest);
    await cluster.reason('young', 'policy', 'Accepted', 'ParamsMissing');
    await load.pass();
    expect((await load.stop()).failures).to.eql([]);
  });

  it('is refused for what is no admission webhook, and enforceIn without Shadow', async () => {
    const conversion = {
      name: 'convert',
      type: 'Conversion',
      crd: 'as.example.com',
      url: 'https://example.com',
    };
    for (const [webhook, message] of [
      [{ ...conversion, ...SHADOW }, 'mode needs type Mutating or Validating'],
      [labelling('label', 'yes', { enforceIn }), 'enforceIn needs mode Shadow'],
      [labelling('label', 'yes', { ...SHADOW, enforceIn: { key: 'a b', values: ['c'] } }), 'enforceIn.key'],
    ])
      expect((await rejection(t.cluster.applySet('refused', [webhook]))).message).to.include(message);
  });
});
