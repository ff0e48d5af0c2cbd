import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { configMaps, crds, resource } from '../../src/kube/resources.js';
import { webhookset } from '../support/replica.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { constantly, eventually, rejection } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, pod, pods, rule } from '../support/webhooks.js';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const MODULE = path('fixtures/plugins.mjs');

const deployments = resource('apps/v1', 'Deployment', 'deployments');
const ingresses = resource('networking.k8s.io/v1', 'Ingress', 'ingresses');

const defaulting = (rules, defaults, name = 'fill') => ({ name, type: 'Mutating', rules, defaults });
const plugged = (name, type, rules, config, more) => ({
  name,
  type,
  rules,
  plugin: { name, config },
  ...more,
});

describe('hosted handlers', () => {
  const t = useOperator({
    args: [`--plugin=${MODULE}`, '--greet-whom=world', '--default-unreachable-toleration-seconds=45'],
  });

  /** Installs a CRD with these versions of one spec, in a group of its own. */
  async function install(spec, versions = ['v1']) {
    const group = `${t.cluster.unique('plugins')}.example.com`;
    const schema = { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', ...spec } } } };
    const crd = await t.cluster.apply(crds, {
      metadata: { name: `gadgets.${group}` },
      spec: {
        group,
        scope: 'Cluster',
        names: { kind: 'Gadget', plural: 'gadgets' },
        versions: versions.map((name) => ({ name, served: true, storage: name === 'v1', schema })),
      },
    });
    t.defer(() => t.cluster.delete(crds, crd));
    const gadgets = (version = 'v1') => resource(`${group}/${version}`, 'Gadget', 'gadgets');
    await eventually(() => t.cluster.client.list({ resource: gadgets() }));
    return { crd, gadgets, rules: [rule(['gadgets'], ['CREATE'], group)] };
  }
  const FREE_FORM = { 'x-kubernetes-preserve-unknown-fields': true };

  /** The API server takes a moment to hear of a configuration. */
  const admitted = (kind, object, check) =>
    eventually(async () => check(await t.cluster.admit(kind, object)));

  describe('defaults', () => {
    it('land under keys with / and ~, and under absent, null and empty parents', async () => {
      const { gadgets, rules } = await install(FREE_FORM);
      await t.cluster.live('defaults', [
        defaulting(rules, [
          { path: '/spec/map/a~1b', value: 1 },
          { path: '/spec/map/~01', value: 2 },
          { path: '/spec/items/*/by', valueFrom: '/operation' },
        ]),
      ]);
      const map = { 'a/b': 1, '~1': 2 };
      for (const [before, after] of [
        [undefined, { map }],
        [{ map: null }, { map }],
        [{ map: {} }, { map }],
        [{ map }, { map }],
        [
          { map: { a: 0 }, items: [{}, { by: 'me' }] },
          { map: { a: 0, ...map }, items: [{ by: 'CREATE' }, { by: 'me' }] },
        ],
      ])
        await admitted(gadgets(), { metadata: { name: 'one' }, spec: before }, ({ spec }) =>
          expect(spec).to.eql(after),
        );
    });

    it('allow a deletion, and stay out of a scale subresource that the rules name too', async () => {
      const { cluster } = t;
      const namespace = await cluster.namespace();
      const labels = { app: 'one' };
      const deployment = {
        metadata: { name: 'one', namespace },
        spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod().spec } },
      };
      await cluster.live('scale', [
        defaulting(
          [rule(['deployments', 'deployments/scale'], ['*'], 'apps')],
          [{ path: '/spec/replicas', value: 2, overwrite: true }],
        ),
      ]);
      await admitted(deployments, deployment, ({ spec }) => expect(spec.replicas).to.equal(2));
      await cluster.client.create(deployments, deployment);
      await cluster.kubectl(['scale', 'deployment/one', '--replicas=5', '--namespace', namespace]);
      expect((await cluster.client.get(deployments, 'one', namespace)).spec.replicas).to.equal(5);
      await cluster.delete(deployments, deployment);
      expect(await cluster.client.get(deployments, 'one', namespace)).to.equal(undefined);
    });
  });

  it('pass 64-bit integers through defaults, a plugin and a conversion digit for digit', async () => {
    const { cluster } = t;
    const { crd, gadgets, rules } = await install(FREE_FORM, ['v1', 'v2']);
    const [odd, largest] = [9007199254740993n, 2n ** 63n - 1n];
    await cluster.live('numbers', [
      defaulting(rules, [
        { path: '/spec/given', value: odd },
        { path: '/spec/copied', valueFrom: '/object/spec/largest' },
      ]),
      plugged('copy-numbers', 'Mutating', rules),
      { name: 'convert', type: 'Conversion', crd: crd.metadata.name, plugin: { name: 'copy-numbers' } },
    ]);
    const gadget = { metadata: { name: 'one' }, spec: { odd, largest } };
    const expected = { odd, largest, given: odd, copied: largest, byPlugin: [odd, largest] };
    await admitted(gadgets('v2'), gadget, ({ spec }) => expect(spec).to.eql(expected));
    await cluster.client.create(gadgets('v2'), gadget);
    expect((await cluster.client.get(gadgets('v2'), 'one')).spec).to.eql(expected);
  });

  describe('default-toleration-seconds', () => {
    it("replaces the API server's 300 s from its config or its flag, and no other value", async () => {
      await t.cluster.live('tolerations', [
        plugged('default-toleration-seconds', 'Mutating', [rule(['pods'])], { notReadySeconds: 60 }),
      ]);
      const secondsAre =
        (expected) =>
        ({ spec }) =>
          expect(spec.tolerations.map(({ tolerationSeconds }) => tolerationSeconds)).to.eql(expected);
      await admitted(pods, pod('default'), secondsAre([60, 45]));
      const own = {
        key: 'node.kubernetes.io/not-ready',
        operator: 'Exists',
        effect: 'NoExecute',
        tolerationSeconds: 900,
      };
      await admitted(pods, pod('default', 'own', { tolerations: [own] }), secondsAre([900, 45]));
    });
  });

  describe('unique-ingress-host', () => {
    it('waits for its RBAC, then denies a host for as long as another namespace holds it', async () => {
      const { cluster } = t;
      const rules = [rule(['ingresses'], ['CREATE', 'UPDATE'], 'networking.k8s.io')];
      await cluster.applySet('hosts', [plugged('unique-ingress-host', 'Validating', rules)]);
      const { message } = await cluster.reason('hosts', 'unique-ingress-host', 'Ready', 'Forbidden');
      expect(message).to.include(
        '{apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}',
      );

      const rbac = ['--filename', path('../../config/components/unique-ingress-host/rbac.yaml')];
      await cluster.kubectl(['apply', ...rbac]);
      t.defer(() => cluster.kubectl(['delete', ...rbac]));
      await cluster.ready('hosts');

      const [first, second] = [await cluster.namespace(), await cluster.namespace()];
      const ingress = (namespace, name = 'shop') => ({
        metadata: { name, namespace },
        spec: { rules: [{ host: 'shop.example.com' }] },
      });
      const holder = await cluster.client.create(ingresses, ingress(first));
      const denial = await eventually(() => rejection(cluster.admit(ingresses, ingress(second))));
      expect(denial.message).to.include(`host shop.example.com is held by an Ingress in namespace ${first}`);
      await cluster.admit(ingresses, ingress(first, 'again'));
      await cluster.delete(ingresses, holder);
      await eventually(() => cluster.admit(ingresses, ingress(second)));
    });
  });

  describe("a user's plugin", () => {
    it('gets its config and flag, and its warning reaches kubectl', async () => {
      const { cluster } = t;
      await cluster.live('greet', [plugged('greet', 'Mutating', ON_CONFIGMAPS, { greeting: 'hello' })]);
      await eventually(async () => expect(await cluster.admittedLabels()).to.eql({ hello: 'world' }));
      const create = ['create', 'configmap', 'probe', '--dry-run=server', '--warnings-as-errors'];
      expect((await rejection(cluster.kubectl(create))).message).to.include('Warning: greeted twice');
    });

    it('gets the kind, schema and defaulter of a CRD installed after its webhook', async () => {
      const everyGadget = [rule(['gadgets'], ['CREATE'], '*')];
      await t.cluster.live('late', [plugged('add-part', 'Mutating', everyGadget)]);
      for (const color of ['red', 'blue']) {
        const part = { type: 'object', properties: { color: { type: 'string', default: color } } };
        const { gadgets } = await install({ properties: { part } });
        await admitted(gadgets(), { metadata: { name: 'one' }, spec: {} }, ({ metadata }) =>
          expect(metadata.annotations).to.eql({ seen: `Gadget part ${color}` }),
        );
      }
    });

    it('stalls alone, and says why, when it is unknown, misconfigured or of the wrong type', async () => {
      const { cluster } = t;
      await cluster.applySet('broken', [
        labelling('sibling'),
        plugged('absent', 'Mutating', ON_CONFIGMAPS),
        plugged('greet', 'Mutating', ON_CONFIGMAPS, { greeting: 1 }),
        plugged('unruly', 'Mutating', ON_CONFIGMAPS),
      ]);
      for (const [name, reason, message] of [
        ['absent', 'UnknownPlugin', '--plugin'],
        ['greet', 'InvalidPluginConfig', 'greeting: '],
        ['unruly', 'PluginMethodMissing', 'no mutate method'],
      ])
        expect((await cluster.reason('broken', name, 'Ready', reason)).message).to.include(message);
      await cluster.until('broken', (set) => {
        expect(conditionOf(set.status, 'Stalled')).to.exist;
        expect(conditionOf(entryOf(set, 'sibling'), 'Ready').status).to.equal('True');
      });
      await eventually(async () => expect(await cluster.admittedLabels()).to.eql({ sibling: 'yes' }));
    });

    it('fails only its own call when it throws or hangs, and failurePolicy decides', async () => {
      const { cluster } = t;
      const unruly = (failurePolicy) => [
        // The server gives up a tenth earlier than the API server, and a busy machine needs that second.
        plugged('unruly', 'Validating', ON_CONFIGMAPS, {}, { failurePolicy, timeoutSeconds: 10 }),
      ];
      const act = (act) =>
        cluster.admit(configMaps, { metadata: { name: 'probe', namespace: 'default', labels: { act } } });
      await cluster.live('unruly', unruly('Fail'));
      expect((await eventually(() => rejection(act('throw')))).message).to.match(
        /failed calling webhook.*out of order/,
      );
      const beside = constantly(() => act('behave'), 1, 100);
      const hung = await rejection(act('hang')).finally(beside.stop);
      expect(hung.message).to.include('did not answer within 9000 ms');
      const { calls, failures } = await beside.stop();
      expect(failures).to.eql([]);
      expect(calls, 'calls answered beside the hung one').to.be.above(3);

      await cluster.live('unruly', unruly('Ignore'));
      await eventually(() => act('throw'));
    });
  });
});

describe("plugins' flags", () => {
  it('appear on the run command alone', async () => {
    const { stdout } = await webhookset(['run', `--plugin=${MODULE}`, '--help']);
    expect(stdout).to.include('--greet-whom').and.include('--default-not-ready-toleration-seconds');
    expect((await webhookset(['--help'])).stdout)
      .to.include('run')
      .and.not.include('toleration');
    const { status, stderr } = await webhookset(['status', '--default-not-ready-toleration-seconds=1']);
    expect(status).to.equal(2);
    expect(stderr).to.include("unknown option '--default-not-ready-toleration-seconds");
  });

  it('are checked at start-up', async () => {
    const { status, stderr } = await webhookset(['run', '--default-not-ready-toleration-seconds=soon']);
    expect(status).to.equal(2);
    expect(stderr).to.include('must be whole seconds');
  });
});
