import { expect } from 'chai';
import { crds, pathOf, resource } from '../../src/kube/resources.js';
import { objectsIn } from '../support/docs.js';
import { MUTATION_SAMPLES, sampleSteps } from '../support/mutations.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { pod, pods, rule } from '../support/webhooks.js';

const cronJobs = resource('batch/v1', 'CronJob', 'cronjobs');
const gizmos = resource('example.com/v1', 'Gizmo', 'gizmos');

const DEMO = { 'webhookset.dev/demo': 'true' };
const HUB = 'mirror.example.com/hub';
const REGION = { name: 'REGION', value: 'eu' };
const TRUST = { name: 'trust-bundle', mountPath: '/etc/trust', readOnly: true };

const mutating = (rules, mutations, name = 'steps') => ({
  name,
  type: 'Mutating',
  namespaceSelector: { matchLabels: DEMO },
  rules,
  mutations,
});

describe('mutations', () => {
  const t = useOperator();
  const optedIn = (namespace) => ({
    metadata: { name: 'cache', namespace, annotations: { 'example.com/proxy': 'true' } },
    spec: {
      initContainers: [{ name: 'setup', image: 'quay.io/team/setup' }],
      containers: [
        { name: 'cache', image: 'redis:7', ports: [{ containerPort: 6379, hostPort: 6379 }] },
        { name: 'web', image: 'team/web', env: [{ name: 'REGION', value: 'us' }] },
      ],
    },
  });

  function expectSampled({ metadata, spec }) {
    const [[proxy, setup], [cache, web]] = [spec.initContainers, spec.containers];
    expect(spec.tolerations).to.deep.include({ key: 'dedicated', operator: 'Exists', effect: 'NoSchedule' });
    expect([setup.env, cache.env, web.env]).to.eql([[REGION], [REGION], [{ name: 'REGION', value: 'us' }]]);
    expect(spec.volumes.map(({ name }) => name)).to.eql(['trust-bundle']);
    for (const { volumeMounts } of [setup, cache, web]) expect(volumeMounts).to.eql([TRUST]);
    expect(proxy).to.include({ name: 'proxy', restartPolicy: 'Always' });
    expect(spec.imagePullSecrets).to.eql([{ name: 'mirror-credentials' }]);
    expect([setup.image, cache.image, web.image]).to.eql([
      'quay.io/team/setup',
      `${HUB}/library/redis:7`,
      `${HUB}/team/web`,
    ]);
    expect(metadata.labels).to.eql({ team: 'sales' });
    expect([cache.resources, web.resources]).to.eql([{ requests: { memory: '256Mi' } }, {}]);
    expect(cache.ports).to.eql([{ containerPort: 6379, protocol: 'TCP' }]);
  }

  it('do what each sample says, also to an ephemeral container', async () => {
    const { cluster } = t;
    const namespace = await cluster.namespace(undefined, { ...DEMO, team: 'sales' });
    const sets = MUTATION_SAMPLES.flatMap(objectsIn);
    expect(sets).to.have.length(9);
    await cluster.kubectl(['apply', '-f', '-'], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: sets }),
    });
    for (const { metadata } of sets) {
      await cluster.ready(metadata.name);
      await cluster.reason(metadata.name, 'pods', 'TypeChecked', 'TypeChecked');
      expect(entryOf(await cluster.getSet(metadata.name), 'pods').typeWarnings).to.equal(undefined);
    }
    await eventually(async () => expectSampled(await cluster.admit(pods, optedIn(namespace))));
    expect((await cluster.admit(pods, pod(namespace))).spec.initContainers).to.equal(undefined);

    const created = await cluster.client.create(pods, optedIn(namespace));
    const { spec } = await cluster.client.send({
      method: 'PATCH',
      path: `${pathOf(pods, namespace, 'cache')}/ephemeralcontainers`,
      contentType: 'application/strategic-merge-patch+json',
      body: { spec: { ephemeralContainers: [{ name: 'debug', image: 'busybox' }] } },
    });
    expect(spec.ephemeralContainers[0].image).to.equal(`${HUB}/library/busybox`);
    expect(spec.containers).to.eql(created.spec.containers);
  });

  it('settle in one webhook, read new namespaces, and outlast a refused edit', async () => {
    const { cluster } = t;
    const rules = [rule(['pods'], ['CREATE', 'UPDATE'])];
    const namespace = await cluster.namespace(undefined, { ...DEMO, team: 'sales' });
    const older = await cluster.client.create(
      pods,
      pod(namespace, 'older', { containers: [{ name: 'a', image: 'x.io/a' }] }),
    );
    await cluster.live('all', [mutating(rules, sampleSteps())]);
    const admitted = await eventually(async () => {
      const result = await cluster.admit(pods, optedIn(namespace));
      expectSampled(result);
      return result;
    });
    expect(admitted.spec.initContainers[0]).to.deep.include({
      image: `${HUB}/envoyproxy/envoy:v1.31.0`,
      env: [REGION],
      volumeMounts: [TRUST],
    });
    const again = await cluster.admit(pods, { ...optedIn(namespace), spec: admitted.spec });
    expect(again.spec).to.eql(admitted.spec);

    const edited = await cluster.patch(pods, older, { metadata: { annotations: { edited: 'yes' } } });
    expect(edited.metadata.labels).to.eql({ team: 'sales' });
    expect(edited.spec.containers).to.eql(older.spec.containers);

    for (const team of ['a', 'b', 'c']) {
      const fresh = await cluster.namespace(undefined, { ...DEMO, team });
      expect((await cluster.admit(pods, pod(fresh))).metadata.labels).to.eql({ team });
    }

    for (const [step, message] of [
      [
        { path: '/spec/containers/*/image', registry: { from: 'a.io', to: 'a.io/b' } },
        'mutations[0]: never settles',
      ],
      [{ path: '/spec/nodeSelector', item: 'x' }, 'mutations[0].item (v1 Pod): item needs a list'],
    ]) {
      await cluster.applySet('all', [mutating(rules, [step])]);
      await cluster.until('all', (set) =>
        expect(conditionOf(entryOf(set, 'steps'), 'Accepted').message).to.include(message),
      );
      expectSampled(await cluster.admit(pods, optedIn(namespace)));
    }
  });

  it("take a custom resource's keys from its CRD, and find a CronJob's pod", async () => {
    const { cluster } = t;
    const namespace = await cluster.namespace(undefined, DEMO);
    const parts = {
      type: 'array',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['id'],
      items: {
        type: 'object',
        required: ['id'],
        properties: { id: { type: 'string' }, size: { type: 'integer' } },
      },
    };
    const schema = {
      openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties: { parts } } } },
    };
    const crd = await cluster.apply(crds, {
      metadata: { name: 'gizmos.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Namespaced',
        names: { kind: 'Gizmo', plural: 'gizmos' },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    });
    t.finally(() => cluster.delete(crds, crd));
    const [kept, added] = [
      { id: 'a', size: 1 },
      { id: 'b', size: 2n ** 63n - 1n },
    ];
    await cluster.live('kinds', [
      mutating(
        [rule(['gizmos'], ['CREATE'], 'example.com')],
        [{ id: 'a', size: 2 }, added].map((item) => ({ path: '/spec/parts', item })),
      ),
      mutating(
        [rule(['cronjobs'], ['CREATE'], 'batch')],
        [{ path: '/$pod/spec/containers/*/env', item: REGION }],
        'workloads',
      ),
    ]);
    const metadata = { name: 'probe', namespace };
    const template = { spec: pod('', '', { restartPolicy: 'Never' }).spec };
    await eventually(async () => {
      expect((await cluster.admit(gizmos, { metadata, spec: { parts: [kept] } })).spec.parts).to.eql([
        kept,
        added,
      ]);
      const { spec } = await cluster.admit(cronJobs, {
        metadata,
        spec: { schedule: '@daily', jobTemplate: { spec: { template } } },
      });
      expect(spec.jobTemplate.spec.template.spec.containers[0].env).to.eql([REGION]);
    });
  });
});
