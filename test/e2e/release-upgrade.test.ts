import { join } from 'node:path';
import { expect } from 'chai';
import { freePort } from '../../hack/control-plane/index.js';
import { release } from '../../hack/release.js';
import { KEPT_ANNOTATION } from '../../src/conversion/kept.js';
import { Random } from '../../src/conversion/proof/objects/random.js';
import { webhookSets } from '../../src/kube/sets.js';
import { configMaps, leases, secrets } from '../../src/kube/resources.js';
import { Backend, balancer } from '../support/backend.js';
import { Cluster, NAMESPACE } from '../support/cluster.js';
import { gadgets } from '../support/crds.js';
import { BACKENDS, SCHEMAS, specIn, VERSIONS } from '../support/generated-widgets.js';
import { protectionsOf, widgetCrd } from '../support/kept-data.js';
import { hostedCalls, replacedAndClosed } from '../support/hosted.js';
import { Replica } from '../support/replica.js';
import { constantly, eventually } from '../support/wait.js';
import { labelling, QUICK, served } from '../support/webhooks.js';
import { writerFor } from '../support/writer.js';

const STORED = 9;

describe('a rolling upgrade from a build of the latest release', () => {
  const steps = [];
  const defer = (step) => void steps.push(step);
  let folder;
  before(async () => (folder = await release()));
  after(async () => {
    for (const step of steps.reverse()) await step();
  });

  it('fails no request, replaces no certificate, closes the plain paths, and can be rolled back', async () => {
    const cluster = await Cluster.start({}, join(folder, 'config/default'));
    defer(() => cluster.stop());
    const t = { cluster, defer, finally: defer };
    const externalPort = await freePort();
    const inService = new Set();
    defer(
      await balancer('127.0.0.1', externalPort, () =>
        [...inService].map(({ webhookPort: port }) => ({ port })),
      ),
    );
    // The names decide which replica gets which Lease.
    const start = async (identity, options = {}) => {
      const replica = await Replica.start(cluster, {
        identity,
        externalPort,
        drainTime: '2s',
        args: ['--allow-plugin-code'],
        ...options,
      });
      defer(() => replica.stop('SIGKILL'));
      return replica;
    };
    const released = { bin: join(folder, 'dist/webhookset.js') };
    const old = await Promise.all([start('old-0', released), start('old-1', released)]);
    for (const replica of old) inService.add(replica);

    const [backend, crd, kept] = [(await Backend.start(t)).follow(), await gadgets(t), await gadgets(t)];
    const sets = {
      running: [
        labelling('hosted'),
        labelling('unprobed', 'yes', { readiness: 'None' }),
        served('service', backend),
        served('deny', backend, { type: 'Validating', mode: 'Shadow' }),
        crd.webhook(),
      ],
      suspended: [labelling('suspended')],
      deleted: [kept.webhook()],
    };
    const names = Object.keys(sets);
    await Promise.all(names.map((name) => cluster.live(name, sets[name], QUICK)));
    await Promise.all([crd.converts(), kept.converts()]);
    await cluster.live('suspended', sets.suspended, { ...QUICK, suspend: true });
    await cluster.delete(webhookSets, { metadata: { name: 'deleted' } });
    await cluster.reason('deleted', 'gadgets', 'Released', 'ConversionStillNeeded');

    const keeping = [];
    for (const [backend, storage] of [
      ['rules', 'v1'],
      ['code', 'v2'],
    ]) {
      const widgets = await widgetCrd(t, SCHEMAS, storage);
      await cluster.live(backend, [widgets.webhook(BACKENDS[backend])], QUICK);
      await widgets.converts('v3', { novel: [1] });
      const random = new Random(1);
      for (let index = 0; index < STORED; index++) {
        const version = VERSIONS[index % VERSIONS.length];
        await widgets.create(version, { spec: specIn(version, random) }, `w${index}`);
      }
      keeping.push(widgets);
    }
    // Not by a list, which the API server's cache would answer with what the release converted.
    const stored = async () => {
      const objects = [];
      for (const widgets of keeping)
        for (const version of VERSIONS)
          for (let index = 0; index < STORED; index++) objects.push(await widgets.get(version, `w${index}`));
      return objects;
    };
    const asReleased = await stored();
    const annotated = asReleased.filter(({ metadata }) => metadata.annotations?.[KEPT_ANNOTATION]);
    expect(annotated.length).to.be.above(STORED * 2);
    const protections = (count) =>
      eventually(async () => {
        for (const set of ['rules', 'code', 'deleted'])
          expect(await protectionsOf(cluster, set), set).to.have.length(count);
      }, 90_000);

    const writer = writerFor(cluster);
    defer(writer.close);
    const request = async () => {
      const { body, warnings } = await writer.create(configMaps, { namespace: 'default' }, { dryRun: 'All' });
      expect(body.metadata?.labels ?? {}, body.message).to.include.keys(
        'hosted',
        'unprobed',
        'service',
        'suspended',
      );
      // A shadow fails open, so only its warning shows that the call got through.
      expect(warnings.join()).to.include('denied by the backend');
      for (const { at } of [crd, kept])
        expect((await cluster.client.get(at('v1'), 'one')).spec).to.eql({ size: 3 });
      await cluster.admit(keeping[0].at('v2'), { metadata: { name: 'new' }, spec: { scale: { surge: 1 } } });
    };
    await eventually(request);
    const load = constantly(request, 3, 20);
    defer(load.stop);
    const certificates = async () =>
      (await cluster.client.list({ resource: secrets })).items.map(({ metadata, data }) => [
        metadata.uid,
        data,
      ]);
    const before = await certificates();
    const plain = await Promise.all(names.map((name) => hostedCalls(cluster, name)));
    expect(plain.map(({ length }) => length)).to.eql([4, 1, 1]);
    const heldBy = (replicas) =>
      eventually(async () => {
        const { items } = await cluster.client.list({
          resource: leases,
          namespace: NAMESPACE,
          labelSelector: 'webhookset.dev/set',
        });
        const holders = new Set(items.map(({ spec }) => spec.holderIdentity));
        expect([...holders]).to.have.members(replicas.map(({ identity }) => identity));
      });
    const retire = async (replica) => {
      await load.pass();
      const exited = replica.stop();
      inService.delete(replica);
      expect(await exited).to.equal(0);
    };

    await cluster.plane.install();
    for (const [index, leaving] of old.entries()) {
      inService.add(await start(`new-${index}`));
      await heldBy([...inService]);
      if (index === 0) await cluster.live('during', [labelling('during')]);
      await protections(0);
      await retire(leaving);
    }
    names.push('during');
    plain.push(await hostedCalls(cluster, 'during'));
    await Promise.all(names.map((name, index) => replacedAndClosed(cluster, name, plain[index], inService)));
    await cluster.ready('running');
    await cluster.ready('suspended');
    await protections(2);
    expect(await stored()).to.eql(asReleased);
    expect(await certificates()).to.include.deep.members(before);
    await load.pass();
    expect(load.failures).to.eql([]);

    const upgraded = [...inService];
    const returned = await start('old-0', released);
    const pathsOf = (calls) => calls.flat().map(({ service }) => service.path);
    await eventually(async () => {
      const calls = await Promise.all(names.map((name) => hostedCalls(cluster, name)));
      expect(pathsOf(calls)).to.eql(pathsOf(plain));
    });
    await protections(0);
    await heldBy(upgraded);
    inService.add(returned);
    for (const leaving of upgraded) await retire(leaving);
    await heldBy([returned]);
    await load.pass();
    expect((await load.stop()).failures).to.eql([]);
  });
});
