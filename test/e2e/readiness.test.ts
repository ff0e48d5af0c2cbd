import { once } from 'node:events';
import net from 'node:net';
import { expect } from 'chai';
import { systemClock } from '../../src/common/clock.js';
import { probe } from '../../src/kube/backend/probe.js';
import { decodeCaBundle } from '../../src/pki/certificate.js';
import { webhookSets } from '../../src/kube/sets.js';
import {
  configMaps,
  endpointSlices,
  mutatingConfigurations,
  secrets,
  services,
} from '../../src/kube/resources.js';
import { Backend, foreignCertificate } from '../support/backend.js';
import { trusted } from '../support/certificates.js';
import { guardedLoad } from '../support/load.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection, steadily } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, QUICK, served } from '../support/webhooks.js';

describe('registration', () => {
  const t = useOperator();

  it('tells apart every way in which a backend fails, and registers only once it answers', async () => {
    const { cluster } = t;
    const DAY = 86_400_000;
    const start = (options) => Backend.start(t, { namespace: 'default', ...options });
    const bundled = async (name, names, term) => {
      const backend = await start();
      const foreign = await foreignCertificate(names ?? [backend.serverName], term);
      backend.servers[0].serve(foreign);
      return served(name, backend, { tls: { source: 'Bundle', caBundle: foreign.ca } });
    };
    const [idle, refusing, silent, untrusted, plain] = [
      await start({ endpoints: 1 }),
      await start(),
      await start(),
      await start(),
      await start(),
    ];
    await idle.setReady([]);
    await refusing.servers[0].close();
    await silent.servers[0].close();
    const mute = net.createServer((socket) => socket.on('error', () => {}).resume());
    await once(mute.listen(silent.reference.port, '127.0.0.1'), 'listening');
    t.defer(() => void mute.close());
    untrusted.servers[0].serve(await foreignCertificate([untrusted.serverName]));

    const cases = {
      ServiceMissing: served('no-service', { reference: { namespace: 'default', name: 'absent' } }),
      PortMissing: served('no-port', { reference: { ...idle.reference, port: 1 } }),
      NoEndpoints: served('no-endpoints', idle),
      ConnectionRefused: served('refused', refusing),
      TimedOut: served('silent', silent),
      HandshakeFailed: served('no-certificate', plain),
      CertificateUntrusted: served('untrusted', untrusted),
      CertificateWrongName: await bundled('misnamed', ['other.example']),
      CertificateExpired: await bundled('expired', undefined, { now: Date.now() - 2 * DAY, lifetime: DAY }),
    };
    await cluster.applySet('failing', Object.values(cases));
    for (const [reason, { name }] of Object.entries(cases))
      await cluster.reason('failing', name, 'BackendReady', reason);
    expect(await cluster.owned(mutatingConfigurations, 'failing')).to.be.empty;
    await eventually(async () => {
      const warnings = (await cluster.events('failing')).filter(({ type }) => type === 'Warning');
      expect(warnings.map(({ reason }) => reason)).to.include.members(Object.keys(cases));
    });

    await untrusted.reload();
    await cluster.reason('failing', 'untrusted', 'Ready', 'Ready');
    await eventually(async () => expect(await cluster.admittedLabels()).to.eql({ untrusted: 'yes' }));
  });

  it('waits for every ready endpoint, and afterwards reports a failing one without unregistering', async () => {
    const { cluster } = t;
    const backend = await Backend.start(t, { endpoints: 2 });
    const [first, second] = backend.servers;
    await cluster.applySet('pair', [served('own', backend)]);
    await backend.reload([first]);
    await eventually(async () =>
      expect((await cluster.reason('pair', 'own', 'BackendReady', 'HandshakeFailed')).message).to.include(
        second.host,
      ),
    );
    expect(await cluster.owned(mutatingConfigurations, 'pair')).to.be.empty;
    await backend.setReady([first]);
    await cluster.ready('pair');

    await first.close();
    await cluster.reason('pair', 'own', 'BackendReady', 'ConnectionRefused');
    await cluster.delete(services, { metadata: backend.reference });
    await cluster.reason('pair', 'own', 'BackendReady', 'ServiceMissing');
    await cluster.reason('pair', 'own', 'Registered', 'Registered');

    // Not even a deleted configuration switches the control off.
    await cluster.delete(mutatingConfigurations, (await cluster.owned(mutatingConfigurations, 'pair'))[0]);
    await eventually(async () =>
      expect(await cluster.owned(mutatingConfigurations, 'pair')).to.have.length(1),
    );
    await eventually(async () =>
      expect((await rejection(cluster.admittedLabels())).message).to.include('failed calling webhook'),
    );
  });

  it('fails no request and leaves no gap while a webhook is edited, reordered, moved and renamed', async () => {
    const { cluster } = t;
    const backend = await Backend.start(t);
    const edit = (...webhooks) => cluster.live('edits', webhooks, QUICK);
    await edit(labelling('main'));
    const load = await guardedLoad(t, 'main', 'renamed');

    await edit(labelling('main', 'edited'), labelling('added'));
    await edit(labelling('main', 'edited', { order: 1 }), labelling('added'));
    await edit(
      labelling('main', 'edited', {
        configurationName: 'a-place-of-its-own',
        tls: { secretName: 'moved-tls' },
      }),
    );

    // The hosted handler answers until the new backend does.
    await cluster.applySet('edits', [served('main', backend)], QUICK);
    await cluster.reason('edits', 'main', 'BackendReady', 'HandshakeFailed');
    expect((await cluster.reason('edits', 'main', 'Registered', 'WaitingForBackend')).message).to.include(
      'earlier backend stays',
    );
    await load.pass();
    backend.follow();
    await cluster.ready('edits');
    await eventually(() => expect(backend.servers[0].calls).to.be.above(0));

    await edit(labelling('renamed'));
    await load.finish();
    expect(await cluster.owned(mutatingConfigurations, 'edits')).to.have.length(1);
  });

  it('trusts both certificates while one server moves to another source', async () => {
    const { cluster } = t;
    const backend = await Backend.start(t);
    const foreign = await foreignCertificate([backend.serverName]);
    backend.servers[0].serve(foreign);
    await cluster.live(
      'source',
      [served('own', backend, { tls: { source: 'Bundle', caBundle: foreign.ca } })],
      QUICK,
    );
    const load = await guardedLoad(t, 'own');
    await cluster.applySet('source', [served('own', backend)], QUICK);
    await eventually(async () => expect(await trusted(cluster, 'source', 'own')).to.have.length(2));
    await load.pass();
    await backend.reload();
    await cluster.ready('source');
    expect(await trusted(cluster, 'source', 'own')).to.have.length(1);
    await load.finish();
  });

  it('keeps the earlier trust where no probe can show that a server has moved', async () => {
    const backend = await Backend.start(t);
    const foreign = await foreignCertificate([backend.serverName]);
    backend.servers[0].serve(foreign);
    await t.cluster.live(
      'blind',
      [
        served('own', backend, { readiness: 'Endpoints', tls: { source: 'Bundle', caBundle: foreign.ca } }),
        labelling('other'),
      ],
      QUICK,
    );
    const load = await guardedLoad(t, 'own');
    // Ready comes after the sibling's grace, which an unused earlier version would not outlast.
    await t.cluster.live('blind', [served('own', backend, { readiness: 'Endpoints' })], QUICK);
    await load.pass();
    expect(await trusted(t.cluster, 'blind', 'own')).to.have.length(2);
    await backend.reload();
    await load.finish();
  });

  it('leaves no gap in a rename that is invalid at first and keeps its configurationName', async () => {
    const { cluster } = t;
    const place = { configurationName: 'same-place' };
    await cluster.live('rename', [labelling('before', 'yes', place)], QUICK);
    const load = await guardedLoad(t, 'before', 'after');
    await cluster.applySet(
      'rename',
      [labelling('after', 'yes', { ...place, matchConditions: [{ name: 'typo', expression: '(' }] })],
      QUICK,
    );
    await cluster.reason('rename', 'after', 'Accepted', 'InvalidSpec');
    expect((await cluster.reason('rename', 'before', 'Accepted', 'Deleting')).message).to.include(
      'webhook after',
    );
    await load.pass();
    await cluster.live('rename', [labelling('after', 'yes', place)], QUICK);
    await load.finish();
    expect(await cluster.admittedLabels()).to.eql({ after: 'yes' });
  });

  it('keeps a renamed webhook until its replacement is registered', async () => {
    const { cluster } = t;
    const backend = await Backend.start(t);
    // One takes over its predecessor's configuration, and one has its own.
    const place = { configurationName: 'handed-over' };
    const apart = { rules: [{ ...ON_CONFIGMAPS[0], scope: 'Namespaced' }] };
    await cluster.live('slow', [labelling('one', 'yes', place), labelling('two', 'yes', apart)], QUICK);
    const loads = [await guardedLoad(t, 'one', 'uno'), await guardedLoad(t, 'two', 'dos')];
    const renamed = [served('uno', backend, place), served('dos', backend, apart)];
    await cluster.applySet('slow', renamed, QUICK);
    await cluster.reason('slow', 'dos', 'Registered', 'WaitingForBackend');
    for (const spec of [{ suspend: true }, {}]) {
      await cluster.applySet('slow', renamed, { ...QUICK, ...spec });
      expect((await cluster.reason('slow', 'two', 'Accepted', 'Deleting')).message).to.include('webhook dos');
    }
    backend.follow();
    await cluster.ready('slow');
    for (const load of loads) await load.finish();
    await eventually(async () => expect(await cluster.admittedLabels()).to.eql({ uno: 'yes', dos: 'yes' }));
    expect((await cluster.events('slow')).map(({ reason }) => reason)).not.to.include('NameConflict');
  });

  it('reports an endpoint with an impossible port, and goes on running', async () => {
    const backend = await Backend.start(t, { endpoints: 1 });
    await t.cluster.patch(
      endpointSlices,
      { metadata: backend.reference },
      { ports: [{ name: '', port: 70_000 }] },
    );
    await t.cluster.applySet('port', [served('own', backend)]);
    await t.cluster.reason('port', 'own', 'BackendReady', 'Unreachable');
  });

  it('leaves no gap when a validating webhook becomes a policy', async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    const common = { type: 'Validating', objectSelector: { matchLabels: { bad: 'yes' } } };
    await cluster.live('kind', [served('deny', backend, common)], QUICK);
    const denied = async () =>
      expect((await rejection(cluster.admittedLabels('default', { bad: 'yes' }))).message).to.include(
        'denied',
      );
    await eventually(denied);
    const load = steadily(denied);
    t.defer(load.stop);
    await cluster.live(
      'kind',
      [{ name: 'deny', rules: ON_CONFIGMAPS, ...common, policy: { validations: [{ expression: 'false' }] } }],
      QUICK,
    );
    await load.pass();
    expect((await load.stop()).failures).to.eql([]);
  });

  it('goes on answering for a deleted set for as long as its configuration exists', async () => {
    const { cluster } = t;
    const set = await cluster.live('doomed', [labelling('held')]);
    const ownersOf = async (resource) =>
      (await cluster.owned(resource, 'doomed'))[0].metadata.ownerReferences.map(({ kind }) => kind);
    await eventually(async () => expect(await ownersOf(configMaps)).to.have.length(2));
    const [configuration] = await cluster.owned(mutatingConfigurations, 'doomed');
    const hold = (finalizers) =>
      cluster.patch(mutatingConfigurations, configuration, { metadata: { finalizers } });
    await hold(['example.com/hold']);
    t.defer(() => hold(null).catch(() => {}));
    const load = await guardedLoad(t, 'held');

    await cluster.delete(webhookSets, set);
    await eventually(async () => expect(await ownersOf(configMaps)).to.eql([mutatingConfigurations.kind]));
    await eventually(async () => expect(await ownersOf(services)).to.eql([configMaps.kind]));
    await eventually(async () => expect(await cluster.owned(secrets, 'doomed')).to.be.empty);
    // A new connection, which needs the certificate.
    const { service, caBundle } = configuration.webhooks[0].clientConfig;
    const serverName = `${service.name}.${service.namespace}.svc`;
    const endpoint = { host: 'localhost', port: service.port, serverName, trust: decodeCaBundle(caBundle) };
    expect(await probe(endpoint, systemClock)).to.include({ reason: 'Answering' });
    await load.finish();
    await hold(null);
    await eventually(async () => expect(await cluster.everythingOf('doomed')).to.be.empty);
  });

  for (const propagationPolicy of ['Background', 'Foreground']) {
    it(`fails no request while a set is created, disabled and deleted (${propagationPolicy})`, async () => {
      const { cluster } = t;
      const load = steadily(() => cluster.admittedLabels());
      t.defer(load.stop);
      const webhooks = (fields) => ['a', 'b', 'c'].map((name) => labelling(name, 'yes', fields));
      const set = await cluster.live('brief', webhooks());
      await load.pass();
      await cluster.applySet('brief', webhooks({ disabled: true }));
      await eventually(async () => expect(await cluster.admittedLabels()).to.be.empty);
      await load.pass();
      await cluster.delete(webhookSets, set, { propagationPolicy });
      await eventually(async () => expect(await cluster.everythingOf('brief')).to.be.empty);
      await load.pass();
      expect((await load.stop()).failures).to.eql([]);
    });
  }
});
