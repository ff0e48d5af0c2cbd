import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { parseAllDocuments, stringify } from 'yaml';
import { ROOT } from '../../hack/control-plane/index.js';
import { configurationName } from '../../src/api/names.js';
import { controllers } from '../../src/controllers/registry.js';
import { leases, services } from '../../src/kube/resources.js';
import { Backend, foreignCertificate } from '../support/backend.js';
import { NAMESPACE } from '../support/cluster.js';
import { having, samplesOf } from '../support/metrics.js';
import { alerts, COMPONENT, dashboard, panelQueries } from '../support/monitoring.js';
import { ApiProxy } from '../support/proxy.js';
import { entryOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, served } from '../support/webhooks.js';

// What Prometheus adds to each sample of a ServiceMonitor's target.
const TARGET_LABELS = ['job', 'pod'];

const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, capture]) => capture);
const words = (text) => text.match(/\w+/g) ?? [];

/** The metrics that a query reads, and the labels that it matches on or groups by. */
function namesIn(query) {
  const grouped = captures(query, /\bby \((.*?)\)/g).flatMap(words);
  const bare = query.replace(/\bby \(.*?\)|\{.*?\}|\[.*?\]|\b(and|unless|bool)\b/g, '');
  return {
    metrics: captures(bare, /\b([a-z_]\w*)\b(?!\s*\()/g),
    labels: [...grouped, ...captures(query, /(\w+)[=!]~?=?"/g)],
    grouped,
  };
}

describe('metrics', () => {
  const t = useCluster();
  const scrape = async (replica) => samplesOf((await replica.get('/metrics')).text);
  const values = async (replica, name, labels) =>
    having(await scrape(replica), `webhookset_${name}`, labels).map(({ value }) => value);
  const becomes = (replica, name, labels, expected) =>
    eventually(async () => expect(await values(replica, name, labels), name).to.eql(expected));
  const called = (label) =>
    eventually(async () => expect(await t.cluster.admittedLabels()).to.have.property(label));

  it('exports every metric and label that the alerts, the dashboard and the manual name', async () => {
    const replica = await t.replica();
    const backend = await Backend.start(t);
    const foreign = await foreignCertificate([backend.serverName]);
    backend.servers[0].serve(foreign);
    const exceptions = [{ users: ['alice'], reason: 'a test', expires: '2999-01-01T00:00:00Z' }];
    const bundled = served('allow', backend, { tls: { source: 'Bundle', caBundle: foreign.ca } });
    await t.cluster.live('shop', [labelling('team', 'yes', { exceptions }), bundled]);
    await called('team');
    await becomes(replica, 'set_ready', { set: 'shop' }, [1]);
    await eventually(async () =>
      expect(await values(replica, 'served_certificate_expiry_timestamp_seconds')).to.have.length(2),
    );
    await eventually(async () => expect(await values(replica, 'apiserver_calls_total')).not.to.be.empty);
    const { text } = await replica.get('/metrics');
    const samples = [...samplesOf(text), { name: 'up', labels: {} }];

    const queries = [
      ...alerts.map(({ expr, annotations }) => [expr, captures(annotations.description, /\$labels\.(\w+)/g)]),
      ...panelQueries.map(({ expr, legendFormat }) => [expr, captures(legendFormat, /\{\{(\w+)\}\}/g)]),
      ...dashboard.templating.list
        .filter(({ type }) => type === 'query')
        .map(({ query }) => [query.replace(/^label_values\((\w+), (\w+)\)$/, 'max by ($2) ($1)'), []]),
    ];
    for (const [query, shown] of queries) {
      const { metrics, labels, grouped } = namesIn(query);
      expect(metrics, query).not.to.be.empty;
      expect(grouped, query).to.include.members(shown);
      for (const metric of metrics) {
        const [sample] = having(samples, metric);
        expect(sample, `${metric} in ${query}`).to.exist;
        expect([...Object.keys(sample.labels), ...TARGET_LABELS], query).to.include.members(labels);
      }
    }
    const manual = await readFile(join(ROOT, 'docs/metrics.md'), 'utf8');
    expect(captures(manual, /^\| `(webhookset_\w+)`/gm)).to.have.members(
      captures(text, /^# TYPE (webhookset_\w+)/gm),
    );
    expect(captures(manual, /^\| `(WebhookSet\w+)`/gm)).to.have.members(alerts.map(({ alert }) => alert));
  });

  it('counts and times calls by webhook and outcome, across an edit', async () => {
    const plugin = join(t.cluster.plane.dir, 'moody.mjs');
    await writeFile(
      plugin,
      `import { z } from '${pathToFileURL(join(ROOT, 'node_modules/zod/index.js'))}';
      const moods = { denied: () => ({ deny: 'no' }), error: () => JSON.parse(''), timeout: () => new Promise(() => {}) };
      const validate = ({ metadata }) => moods[metadata.labels.mood]();
      export default { name: 'moody', config: z.object({}), init: () => ({ validate }) };`,
    );
    const replica = await t.replica({ args: [`--plugin=${plugin}`] });
    const moody = {
      name: 'moody',
      type: 'Validating',
      rules: ON_CONFIGMAPS,
      objectSelector: { matchExpressions: [{ key: 'mood', operator: 'Exists' }] },
      timeoutSeconds: 3,
      plugin: { name: 'moody' },
    };
    await t.cluster.live('shop', [labelling('team'), moody]);
    await called('team');
    await t.cluster.admittedLabels();
    await t.cluster.admittedLabels('default', { team: 'mine' });
    const team = { set: 'shop', webhook: 'team' };
    for (const name of ['calls_total', 'call_duration_seconds_count']) {
      expect(await values(replica, name, { ...team, outcome: 'patched' })).to.eql([2]);
      expect(await values(replica, name, { ...team, outcome: 'allowed' })).to.eql([1]);
    }

    const started = performance.now();
    for (const outcome of ['denied', 'error', 'timeout']) {
      await eventually(() => rejection(t.cluster.admittedLabels('default', { team: 'mine', mood: outcome })));
      await becomes(replica, 'calls_total', { webhook: 'moody', outcome }, [1]);
    }
    const [seconds] = await values(replica, 'call_duration_seconds_sum', { outcome: 'timeout' });
    const elapsed = (performance.now() - started) / 1000;
    expect(seconds, 'the deadline, nine tenths of timeoutSeconds').to.be.within(2.69, elapsed);

    await t.cluster.live('shop', [labelling('team', 'edited')]);
    expect(await t.cluster.admittedLabels()).to.eql({ team: 'edited' });
    expect(await values(replica, 'calls_total', { ...team, outcome: 'patched' })).to.eql([3]);

    await becomes(replica, 'webhook_disabled', team, [0]);
    await t.cluster.applySet('shop', [labelling('team', 'edited', { disabled: true })]);
    await becomes(replica, 'webhook_disabled', team, [1]);
  });

  it("shows one reconciler's waiting run, retries and run time", async () => {
    const proxy = await ApiProxy.start(t);
    const replica = await t.replica({ kubeconfig: proxy.kubeconfig });
    const apply = (timeoutSeconds) =>
      t.cluster.applySet('shop', [labelling('team', 'yes', { timeoutSeconds })]);
    await apply(1);
    await t.cluster.ready('shop');
    const team = { controller: 'mutating-webhook-controller', set: 'shop', webhook: 'team' };
    await becomes(replica, 'queue_depth', team, [0]);

    const held = [];
    proxy.intercept = ({ method, path }, response) =>
      method !== 'GET' && path.endsWith(configurationName('shop', labelling('team'))) && held.push(response);
    await apply(2);
    await eventually(() => expect(held).to.have.length(1));
    const [retries] = await values(replica, 'reconcile_retries_total', team);
    const [runs] = await values(replica, 'reconcile_duration_seconds_count', team);
    await apply(3);
    await becomes(replica, 'queue_depth', team, [1]);

    held[0].writeHead(500).end();
    await eventually(() => expect(held).to.have.length(2));
    // A run that finds its cache behind is retried too.
    expect((await values(replica, 'reconcile_retries_total', team))[0]).to.be.above(retries);
    expect((await values(replica, 'reconcile_duration_seconds_count', team))[0]).to.be.above(runs);
    proxy.reset();
    held[1].writeHead(500).end();
    await t.cluster.ready('shop');
    await becomes(replica, 'queue_depth', team, [0]);
  });

  it("names each replica's controllers canonically, and counts the Leases that it holds", async () => {
    const all = await t.replica();
    const some = await t.replica({ args: ['--controllers=defaulting,validation'] });
    const running = async (replica) =>
      having(await scrape(replica), 'webhookset_running_controllers').map(({ labels }) => labels.controller);
    expect(await running(all)).to.have.members(controllers.map(({ name }) => name));
    expect(await running(some)).to.have.members([
      'mutating-webhook-controller',
      'validating-webhook-controller',
    ]);

    await t.cluster.live(
      'shop',
      ['a', 'b', 'c', 'd'].map((name) => labelling(name)),
    );
    await eventually(async () => {
      const holders = (await t.cluster.owned(leases, 'shop')).map(({ spec }) => spec.holderIdentity);
      expect(holders).to.have.length(5);
      for (const replica of [all, some]) {
        const held = holders.filter((holder) => holder === replica.identity);
        expect(await values(replica, 'leases_held')).to.eql([held.length]);
      }
    });
    await some.stop();
    await becomes(all, 'leases_held', {}, [5]);
  });

  it('follows expiry, readiness, rotation and type warnings in status', async () => {
    const replica = await t.replica();
    const backend = await Backend.start(t);
    const doubtful = {
      name: 'doubtful',
      type: 'Validating',
      rules: ON_CONFIGMAPS,
      objectSelector: { matchLabels: { never: 'set' } },
      policy: { validations: [{ expression: 'object.metadata.name.orValue("") != ""' }] },
    };
    const [shop, own] = [{ set: 'shop' }, { set: 'shop', webhook: 'own' }];
    await t.cluster.applySet('shop', [served('own', backend), doubtful]);
    await becomes(replica, 'backend_ready', own, [0]);
    await becomes(replica, 'set_ready', shop, [0]);

    backend.follow();
    const set = await t.cluster.ready('shop');
    const seconds = (time) => [Date.parse(time) / 1000];
    await becomes(replica, 'set_ready', shop, [1]);
    await becomes(replica, 'backend_ready', own, [1]);
    await becomes(replica, 'ca_expiry_timestamp_seconds', shop, seconds(set.status.caExpiry));
    const { certificateExpiry } = entryOf(set, 'own');
    await becomes(replica, 'certificate_expiry_timestamp_seconds', shop, seconds(certificateExpiry));
    await becomes(replica, 'ca_rotating', shop, [0]);
    await t.cluster.annotate('shop', { 'webhookset.dev/rotate-ca': 'now' });
    await becomes(replica, 'ca_rotating', shop, [1]);
    await becomes(replica, 'type_warnings', own, [0]);
    await becomes(replica, 'type_warnings', { webhook: 'doubtful' }, [1]);
  });

  it('drops the series of a removed webhook, and of a deleted set', async () => {
    const replica = await t.replica();
    const namesWith = async (label, value) =>
      (await scrape(replica)).filter(({ labels }) => labels[label] === value).map(({ name }) => name);
    await t.cluster.live('shop', [labelling('team'), labelling('tier')]);
    await called('team');
    await called('tier');
    const some = ['calls_total', 'queue_depth', 'backend_ready'].map((name) => `webhookset_${name}`);
    expect(await namesWith('webhook', 'tier')).to.include.members(some);

    await t.cluster.live('shop', [labelling('team')]);
    await eventually(async () => expect(await namesWith('webhook', 'tier')).to.eql([]));
    expect(await namesWith('webhook', 'team')).to.include.members(some);
    await t.cluster.deleteSets();
    await eventually(async () => expect(await namesWith('set', 'shop')).to.eql([]));
  });

  it("leads Prometheus to the pods' health port, through a Service that the operator leaves alone", async () => {
    const dir = await mkdtemp(join(t.cluster.plane.dir, 'overlay-'));
    const overlay = {
      resources: [relative(dir, join(ROOT, 'config/default'))],
      components: [relative(dir, COMPONENT)],
    };
    await writeFile(join(dir, 'kustomization.yaml'), stringify(overlay));
    const objects = parseAllDocuments(await t.cluster.kubectl(['kustomize', dir])).map((one) => one.toJS());
    const { Service, ServiceMonitor, Deployment, ConfigMap } = Object.fromEntries(
      objects.map((object) => [object.kind, object]),
    );
    const { template } = Deployment.spec;
    const [port] = Service.spec.ports;
    expect(Service.metadata.labels).to.include(ServiceMonitor.spec.selector.matchLabels);
    expect(Service.metadata.labels[ServiceMonitor.spec.jobLabel]).to.equal('webhookset');
    expect(ServiceMonitor.spec.endpoints[0].port).to.equal(port.name);
    expect(template.metadata.labels).to.include(Service.spec.selector);
    expect(template.spec.containers[0].ports).to.deep.include({ name: port.targetPort, containerPort: 8081 });
    expect(JSON.parse(ConfigMap.data['webhookset.json'])).to.eql(dashboard);

    const created = await t.cluster.client.create(services, Service);
    t.defer(() => t.cluster.delete(services, created));
    await t.replica();
    await t.cluster.live('webhookset', [labelling('metrics')]);
    const labelSelector = Object.entries(ServiceMonitor.spec.selector.matchLabels)
      .map((pair) => pair.join('='))
      .join();
    const { items } = await t.cluster.client.list({
      resource: services,
      namespace: NAMESPACE,
      labelSelector,
    });
    expect(items.map(({ metadata }) => metadata)).to.eql([created.metadata]);
  });
});
