import { expect } from 'chai';
import { crds, resource } from '../../src/kube/resources.js';
import { Backend } from '../support/backend.js';
import { objectsIn, PAGES, SAMPLES, stepsIn } from '../support/docs.js';
import { conditionOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { pod, pods, rule } from '../support/webhooks.js';

describe('the manual and the samples', () => {
  const t = useOperator();
  const applied = async (objects) => {
    await t.cluster.kubectl(['apply', '-f', '-'], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }),
    });
    for (const crd of objects.filter(({ kind }) => kind === crds.kind))
      t.finally(() => t.cluster.delete(crds, crd));
  };

  for (const file of [...PAGES, ...SAMPLES]) {
    const objects = objectsIn(file).filter(({ kind }) => ['WebhookSet', crds.kind].includes(kind));
    const sets = objects.filter(({ kind }) => kind === 'WebhookSet');
    // Such a set needs its code first. pages.test.ts builds that, and waits for Ready.
    const needsCode = stepsIn(file).some(({ script }) => script?.includes('--into'));
    if (sets.length === 0 || needsCode) continue;

    it(`${file} is accepted, and live where it needs no server`, async () => {
      const webhooks = sets.flatMap(({ metadata, spec }) =>
        spec.webhooks.map((webhook) => [metadata.name, webhook]),
      );
      // A probe would leave this machine.
      for (const [, webhook] of webhooks)
        if (webhook.url) webhook.url = webhook.url.replace(/\/\/[^/]+/, '//127.0.0.1:1');
      await applied(objects);
      for (const [set, { name, service, url, policy }] of webhooks) {
        // This cluster has that API off. mutating-policy.test.ts applies the same webhooks with it on.
        const reason = policy?.mutations ? 'APIUnavailable' : 'Ready';
        await (service || url
          ? t.cluster.reason(set, name, 'Accepted', 'Accepted')
          : t.cluster.reason(set, name, 'Ready', reason));
      }
    });
  }

  it('a set with every kind of webhook becomes Ready, and each acts', async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    const version = (name, storage, size, number, modes) => {
      const ports = {
        type: 'array',
        items: { type: 'object', properties: { [number]: { type: 'integer' } } },
      };
      const spec = {
        type: 'object',
        properties: { [size]: { type: 'integer' }, ports, mode: { type: 'string', enum: modes } },
      };
      return {
        name,
        served: true,
        storage,
        schema: { openAPIV3Schema: { type: 'object', properties: { spec } } },
      };
    };
    const versions = [
      version('v1', false, 'size', 'num', ['fast', 'slow']),
      version('v2', true, 'replicas', 'number', ['Turbo', 'Eco']),
    ];
    const group = 'every.example.com';
    await applied([
      {
        apiVersion: crds.apiVersion,
        kind: crds.kind,
        metadata: { name: `widgets.${group}` },
        spec: { group, scope: 'Cluster', names: { kind: 'Widget', plural: 'widgets' }, versions },
      },
    ]);

    const fields = [
      { from: '/spec/size', to: '/spec/replicas' },
      { from: '/spec/ports/*/num', to: '/spec/ports/*/number' },
      { from: '/spec/mode', to: '/spec/mode', values: { fast: 'Turbo', slow: 'Eco' } },
    ];
    const defaults = [
      { path: '/metadata/labels/team', value: 'unowned' },
      { path: '/spec/containers/*/resources/requests/cpu', value: '100m' },
      {
        path: '/metadata/annotations/example.com~1created-by',
        valueFrom: '/userInfo/username',
        overwrite: true,
      },
    ];
    await cluster.live('every', [
      { name: 'team-label', type: 'Mutating', rules: [rule(['pods'])], defaults },
      {
        name: 'fast-eviction',
        type: 'Mutating',
        rules: [rule(['pods'])],
        plugin: {
          name: 'default-toleration-seconds',
          config: { notReadySeconds: 60, unreachableSeconds: 60 },
        },
      },
      {
        name: 'orders',
        type: 'Validating',
        rules: [rule(['orders'], ['CREATE'], group)],
        service: { ...backend.reference, path: '/validate' },
        tls: { secretName: backend.secretName },
      },
      {
        name: 'replica-limit',
        type: 'Validating',
        rules: [rule(['deployments'], ['CREATE', 'UPDATE'], 'apps')],
        policy: { validations: [{ expression: 'object.spec.replicas <= 10', message: 'too many replicas' }] },
      },
      {
        name: 'widgets',
        type: 'Conversion',
        crd: `widgets.${group}`,
        conversion: { hub: 'v2', versions: [{ name: 'v1', fields }] },
      },
    ]);
    await cluster.until('every', ({ status }) =>
      expect(
        status.webhooks.filter((entry) => conditionOf(entry, 'TypeChecked')?.status === 'True'),
      ).to.have.length(2),
    );

    await eventually(async () => {
      const { metadata, spec } = await cluster.admit(pods, pod('default'));
      expect([
        metadata.labels.team,
        spec.containers[0].resources.requests.cpu,
        spec.tolerations.map(({ tolerationSeconds }) => tolerationSeconds),
      ]).to.eql(['unowned', '100m', [60, 60]]);
      const tooMany = cluster.kubectl([
        'create',
        'deployment',
        'big',
        '--image=app',
        '--replicas=11',
        '--dry-run=server',
      ]);
      expect((await rejection(tooMany)).message).to.include('too many replicas');
      await cluster.apply(resource(`${group}/v1`, 'Widget', 'widgets'), {
        metadata: { name: 'one' },
        spec: { size: 2, mode: 'fast', ports: [{ num: 80 }] },
      });
      expect((await cluster.client.get(resource(`${group}/v2`, 'Widget', 'widgets'), 'one')).spec).to.eql({
        replicas: 2,
        mode: 'Turbo',
        ports: [{ number: 80 }],
      });
    });
  });
});
