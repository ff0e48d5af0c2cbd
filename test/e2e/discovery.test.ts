import { expect } from 'chai';
import { Limiter } from '../../src/common/limiter.js';
import { connect, requireKubeConfig } from '../../src/kube/kubeconfig/connect.js';
import { systemClock } from '../../src/common/clock.js';
import { Caches } from '../../src/kube/caches.js';
import { Discovery } from '../../src/kube/discovery.js';
import { crds, pathOf } from '../../src/kube/resources.js';
import { AggregatedApi } from '../support/aggregated.js';
import { Cluster } from '../support/cluster.js';
import { ApiProxy } from '../support/proxy.js';
import { Replica } from '../support/replica.js';
import { conditionOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { crd, integers, on, policy } from '../unit/typecheck/support.js';

const POD = { group: '', version: 'v1', kind: 'Pod' };
const fieldsOf = (schema) => Object.keys(schema?.properties.spec.properties ?? {});

describe('discovery', () => {
  const t = useCluster();

  /** Under the operator's RBAC, behind a proxy that counts. */
  async function start(deadlines = systemClock) {
    const proxy = await ApiProxy.start(t);
    const client = connect(requireKubeConfig(proxy.kubeconfig, {}), deadlines);
    const options = { client, clock: systemClock, logger: { debug() {}, warn() {} } };
    const discovery = new Discovery({ ...options, caches: new Caches(options) });
    t.defer(() => {
      discovery.stop();
      client.transport.close();
    });
    return { proxy, discovery };
  }

  function install(definition) {
    t.finally(() => t.cluster.delete(crds, definition));
    return t.cluster.apply(crds, definition);
  }

  it('asks for nothing until it is used, and then once for all callers', async () => {
    const { proxy, discovery } = await start();
    discovery.subscribe('*', () => {});
    expect(proxy.requests).to.eql([]);
    const schemas = await Promise.all(Array.from({ length: 50 }, () => discovery.schemaOf(POD)));
    expect(new Set(schemas).size).to.equal(1);
    expect(fieldsOf(schemas[0])).to.include('containers');
    expect(JSON.stringify(schemas[0])).not.to.include('"description"');
    expect(await discovery.schemaOf({ group: 'policy', version: 'v1', kind: 'Eviction' })).to.exist;
    const fetched = proxy.requests.map(({ path }) => path).filter((path) => path.startsWith('/openapi/v3/'));
    expect(fetched).to.eql(['/openapi/v3/api/v1']);
    expect(await discovery.resourceOf('v1', 'Node')).to.eql({
      resource: { apiVersion: 'v1', kind: 'Node', plural: 'nodes' },
      namespaced: false,
    });
    expect(await discovery.resourceOf('apps/v1', 'Scale')).to.equal(undefined);
  });

  it('knows every version of a CRD before the watch does, and keeps it through an outage', async () => {
    const { proxy, discovery } = await start();
    const group = 'early.example.com';
    const goose = (version) => discovery.schemaOf({ group, version, kind: 'Goose' });
    expect(await goose('v1')).to.equal(undefined);
    await eventually(() => expect(proxy.watches.size).to.equal(2));
    for (const watch of proxy.watches) watch.swallowed = true;

    const definition = crd('Goose', group, { v1: integers('a') }, 'geese');
    await install(definition);
    expect(fieldsOf(await goose('v1'))).to.eql(['a']);
    definition.spec.versions = crd('Goose', group, { v1: integers('a'), v2: integers('b') }).spec.versions;
    definition.spec.versions[1].served = false;
    await t.cluster.kubectl(['wait', '--for=condition=Established', `crd/geese.${group}`]);
    await t.cluster.apply(crds, definition);
    const second = await goose('v2');
    expect(fieldsOf(second)).to.eql(['b']);

    proxy.cutOff();
    expect(await goose('v2')).to.equal(second);
  });

  it('keeps one schema object until the CRD changes, and tells only that group', async () => {
    const { discovery } = await start();
    const group = 'stable.example.com';
    const yak = () => discovery.schemaOf({ group, version: 'v1', kind: 'Yak' });
    const definition = await install(crd('Yak', group, { v1: integers('a') }));
    await eventually(async () =>
      expect(await discovery.resourceOf(`${group}/v1`, 'Yak')).to.include({ namespaced: true }),
    );
    const first = await yak();
    const told = [];
    for (const name of [group, 'apps']) discovery.subscribe(name, (change) => told.push(change));

    await t.cluster.patch(crds, definition, { metadata: { labels: { no: 'matter' } } });
    expect(await yak()).to.equal(first);
    await t.cluster.apply(crds, crd('Yak', group, { v1: integers('b') }));
    await eventually(async () => expect(fieldsOf(await yak())).to.eql(['b']));
    expect(told).to.eql([{ group, plural: 'yaks' }]);
  });

  it('answers for other kinds while an aggregated API hangs', async () => {
    const api = await AggregatedApi.start(t);
    // No request times out until the other kind has been answered, however slow the machine is.
    let allowTimeouts;
    const allowed = new Promise((resolve) => (allowTimeouts = resolve));
    const after = (ms, expire) => {
      let cancelled = false;
      const cancel = systemClock.after(ms, () => allowed.then(() => cancelled || expire()));
      return () => {
        cancelled = true;
        cancel();
      };
    };
    const { discovery } = await start({ ...systemClock, after });
    await eventually(async () => expect(await discovery.resourceOf(`${api.group}/v1`, 'Kite')).to.exist);
    api.hanging = true;
    let settled = false;
    const stuck = eventually(() => rejection(discovery.schemaOf(api.kind))).finally(() => (settled = true));
    await eventually(() => expect(api.hung).to.be.above(0));
    // A custom kind: the API server locks all its OpenAPI documents while it passes on a request for one.
    const duck = { group: 'pond.example.com', version: 'v1', kind: 'Duck' };
    await install(crd(duck.kind, duck.group, { v1: integers('a') }));
    expect(fieldsOf(await discovery.schemaOf(duck))).to.eql(['a']);
    expect(settled).to.equal(false);
    allowTimeouts();
    expect((await stuck).message).to.include('got no answer');
    expect(fieldsOf(await discovery.schemaOf(POD))).to.include('containers');

    api.hanging = false;
    await eventually(async () => expect(fieldsOf(await discovery.schemaOf(api.kind))).to.eql(['height']));
  });
});

describe('type checking of 200 policies on 200 CRDs', () => {
  // A cluster of its own: ending it is much quicker than deleting 200 CRDs.
  const steps = [];
  const t = { cluster: undefined, defer: (step) => steps.push(step), finally: (step) => steps.push(step) };
  before('start a cluster', async () => {
    t.cluster = await Cluster.start({ controllerManager: false });
    t.defer(() => t.cluster.stop());
  });
  after(async () => {
    for (const step of steps.reverse()) await step();
  });
  const definition = (i, field = 'size') =>
    crd(`Thing${i}`, `group${i % 20}.example.com`, { v1: integers(field) });

  it('reads each CRD once, discovery once, and one CRD again when it changes', async () => {
    const { cluster } = t;
    const definitions = Array.from({ length: 200 }, (_, i) => definition(i));
    await new Limiter(4).map(definitions, (one) => cluster.client.create(crds, one));
    await eventually(async () => {
      const { items } = await cluster.client.list({ resource: crds });
      for (const { status } of items) expect(conditionOf(status, 'Established')?.status).to.equal('True');
    });
    const proxy = await ApiProxy.start(t);
    const replica = await Replica.start(cluster, { kubeconfig: proxy.kubeconfig });
    t.defer(() => replica.stop());
    const webhooks = definitions.map(({ metadata }, i) => ({
      ...policy(on(metadata.name), 'object.spec.size > 0'),
      name: `p${i}`,
    }));
    const reasons = ({ status }) => status.webhooks.map((entry) => conditionOf(entry, 'TypeChecked')?.reason);
    const sets = { low: webhooks.slice(0, 100), high: webhooks.slice(100) };
    for (const [name, half] of Object.entries(sets)) await cluster.applySet(name, half);
    for (const name of Object.keys(sets))
      await cluster.until(
        name,
        (set) => expect(reasons(set)).to.eql(Array(100).fill('TypeChecked')),
        150_000,
      );

    const reads = (pattern) =>
      proxy.requests.filter(({ path, watch }) => !watch && pattern.test(path)).map(({ path }) => path);
    const schemaReads = () => reads(/\/customresourcedefinitions\/|^\/openapi\/v3\//);
    expect(schemaReads()).to.have.members(
      definitions.map(({ metadata }) => pathOf(crds, undefined, metadata.name)),
    );
    expect(reads(/^\/apis$/)).to.have.length(1);
    expect(proxy.requests.filter(({ path }) => /^\/apis\/group\d+\./.test(path))).to.eql([]);

    await cluster.apply(crds, definition(7, 'sizes'));
    const set = await cluster.until('low', (found) => expect(reasons(found)[7]).to.equal('TypeMismatch'));
    expect(reasons(set).filter((reason) => reason === 'TypeChecked')).to.have.length(99);
    expect(schemaReads().slice(200)).to.eql([pathOf(crds, undefined, definitions[7].metadata.name)]);
    expect(reads(/^\/apis$/)).to.have.length(1);
  });
});
