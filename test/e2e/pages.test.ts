import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../../hack/control-plane/index.js';
import { helm } from '../../hack/tools.js';
import { crds, resource, validatingConfigurations } from '../../src/kube/resources.js';
import { Chart } from '../support/chart.js';
import { Cluster } from '../support/cluster.js';
import { PAGES, stepsIn } from '../support/docs.js';
import { Reader } from '../support/reader.js';
import { useOperator } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { QUICK, rule } from '../support/webhooks.js';

/** Followed on clusters of their own: below, and in rollout.test.ts. */
const APART = ['docs/install.md', 'docs/rollout.md'];

/** A set `shop` whose shadow denies two ConfigMaps of the namespace `shop`. */
async function shop({ cluster }, reader) {
  await cluster.namespace('shop').catch(() => {});
  for (const name of ['bad-1', 'bad-2']) await reader.shell(`kubectl create configmap ${name} -n shop`);
  const names = {
    name: 'names',
    type: 'Validating',
    mode: 'Shadow',
    rules: [rule(['configmaps'])],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'shop' } },
    policy: {
      validations: [{ expression: "!object.metadata.name.startsWith('bad')", message: 'no bad names' }],
    },
  };
  await cluster.live('shop', [names]);
}

/**
 * What a page takes for granted. `given` sets that up, and may return an edit of each step. `failing` matches the
 * commands that the page shows failing.
 */
const SCENES = {
  'docs/getting-started.md': { failing: /--replicas=11/ },
  'docs/check.md': { failing: /^sed / },
  'docs/testing.md': { failing: /^webhookset test/ },
  'docs/audit.md': { given: shop, failing: /^webhookset audit/ },
  'docs/troubleshooting.md': {
    async given(t, reader) {
      await shop(t, reader);
      return async (step) => {
        await t.cluster.ready('shop');
        return step;
      };
    },
  },
  'docs/doctor.md': {
    failing: /^webhookset doctor/,
    async given({ cluster, defer }) {
      const webhook = {
        name: 'orders.example.com',
        clientConfig: { service: { namespace: 'default', name: 'orders' } },
        rules: [rule(['orders'], ['CREATE'], 'example.com')],
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      };
      const made = await cluster.apply(validatingConfigurations, {
        metadata: { name: 'shop' },
        webhooks: [webhook],
      });
      defer(() => cluster.delete(validatingConfigurations, made));
    },
  },
  'docs/migration.md': {
    async given(t) {
      const chart = await Chart.install(t);
      chart.follow();
      const { reference, secretName } = chart.backend;
      const quick = `kubectl patch --local -f - -o yaml --type=merge -p '${JSON.stringify({ spec: QUICK })}'`;
      return (step) => ({
        ...step,
        script: step.script
          .replaceAll('-n shop', `-n ${reference.namespace}`)
          .replaceAll('configuration/shop', `configuration/${chart.name}`)
          .replaceAll('secret/shop-tls', `secret/${secretName}`)
          .replaceAll('| kubectl apply', `| ${quick} | kubectl apply`),
      });
    },
  },
  'docs/crd-versions.md': {
    async given(t, reader) {
      for (const step of stepsIn('docs/conversion.md')) if (step.file) await reader.take(step);
      t.finally(() => t.cluster.delete(crds, { metadata: { name: 'gateways.docs.example.com' } }));
      return async (step) => {
        if (step.script.includes('--dry-run')) await t.cluster.apply(gateways('v1'), gateway({ size: '3' }));
        // No step may leave the set stalled.
        if (await t.cluster.getSet('gateways')) await t.cluster.ready('gateways');
        return step;
      };
    },
    async finally({ cluster }) {
      expect((await cluster.client.get(gateways('v2'), 'web', 'default')).spec).to.eql({ replicas: 3 });
      await cluster.apply(gateways('v2'), gateway({ replicas: 4 }));
    },
  },
};
const gateways = (version) => resource(`docs.example.com/${version}`, 'Gateway', 'gateways');
const gateway = (spec) => ({ metadata: { name: 'web', namespace: 'default' }, spec });

describe('a reader of the manual', () => {
  const t = useOperator({ args: ['--allow-plugin-code'] });

  for (const page of PAGES.filter((page) => !APART.includes(page))) {
    const steps = stepsIn(page);
    if (!steps.some(({ script }) => script)) continue;

    it(`follows ${page}`, async () => {
      const scene = SCENES[page] ?? {};
      const reader = await Reader.start(t.cluster);
      const edit = (await scene.given?.(t, reader)) ?? ((step) => step);
      for (const step of steps) await reader.take(await edit(step), scene.failing?.test(step.script) ? 1 : 0);
      await scene.finally?.(t);
    });
  }
});

describe('a reader of docs/install.md', () => {
  let cluster;
  before('start a cluster', async () => void (cluster = await Cluster.start()));
  after('stop it', () => cluster?.stop());

  it('installs and uninstalls with kustomize, and then with Helm', async () => {
    const reader = await Reader.start(cluster, { helm: await helm() });
    await cp(join(ROOT, 'config'), join(reader.dir, 'config'), { recursive: true });
    for (const name of ['Makefile', 'crds'])
      await cp(join(ROOT, name), join(reader.dir, name), { recursive: true });
    for (const step of stepsIn('docs/install.md')) {
      // As the page says, the chart refuses an uninstall for a while after the install.
      await (step.script?.includes('helm uninstall')
        ? eventually(() => reader.take(step))
        : reader.take(step));
    }
    await reader.take({ script: 'kubectl kustomize config/platform', shown: ['kind: NetworkPolicy'] });
    await eventually(async () => expect(await cluster.kubectl(['get', 'crds'])).not.to.include('webhookset'));
  });
});
