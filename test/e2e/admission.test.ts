import { expect } from 'chai';
import { webhookSets } from '../../src/kube/sets.js';
import * as kinds from '../../src/kube/resources.js';
import { parseBundle } from '../../src/pki/certificate.js';
import { Backend, decoded, foreignCertificate } from '../support/backend.js';
import { NAMESPACE } from '../support/cluster.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { eventually, eventuallyYields, rejection } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, served } from '../support/webhooks.js';

const { mutatingConfigurations, validatingConfigurations, secrets, services, leases } = kinds;

describe('admission webhooks', () => {
  const t = useOperator();
  const labelsAre = (expected) =>
    eventuallyYields(
      () => t.cluster.admittedLabels(),
      (labels) => expect(labels).to.eql(expected),
    );

  it('gives each webhook its own configuration, certificate and Lease, under one CA', async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    const denying = served('deny', backend, {
      type: 'Validating',
      objectSelector: { matchLabels: { bad: 'yes' } },
    });
    const set = await cluster.live('shop', [labelling('team'), labelling('tier'), denying]);

    await labelsAre({ team: 'yes', tier: 'yes' });
    const denial = await eventually(() => rejection(cluster.admittedLabels('default', { bad: 'yes' })));
    expect(denial.message).to.include('"deny.shop.webhookset.dev" denied the request: denied by the backend');

    const cas = new Set();
    const leaves = new Set();
    for (const entry of set.status.webhooks) {
      const kind = entry.name === 'deny' ? validatingConfigurations : mutatingConfigurations;
      const [configuration] = await cluster.owned(kind, 'shop', entry.name);
      const [secret] = await cluster.owned(secrets, 'shop', entry.name);
      const [lease] = await cluster.owned(leases, 'shop', entry.name);
      expect(entry).to.include({
        configurationName: configuration.metadata.name,
        secretName: secret.metadata.name,
        leaseName: lease.metadata.name,
        holder: t.operator.identity,
      });
      expect(lease.spec.holderIdentity).to.equal(t.operator.identity);
      expect(secret.type).to.equal('kubernetes.io/tls');
      expect(secret.data).to.have.all.keys('tls.crt', 'tls.key', 'ca.crt');
      expect(Date.parse(entry.certificateExpiry)).to.equal(
        parseBundle(decoded(secret.data['tls.crt']))[0].notAfter,
      );
      cas.add(configuration.webhooks[0].clientConfig.caBundle).add(secret.data['ca.crt']);
      leaves.add(secret.data['tls.crt']);
    }
    expect([cas.size, leaves.size]).to.eql([1, 3]);
    expect(await cluster.owned(services, 'shop')).to.have.length(2);
    expect(await cluster.owned(leases, 'shop')).to.have.length(4);
    expect(await cluster.kubectl(['get', 'whs'])).to.match(
      /READY +WEBHOOKS +REASON +AGE\nshop +True +3\/3 +Ready/,
    );

    await eventually(async () => {
      const events = (await cluster.events('shop')).map(
        ({ source, reason }) => `${source.component} ${reason}`,
      );
      expect(events).to.include.members([
        'certificate-controller Issued',
        'mutating-webhook-controller Registered',
        'validating-webhook-controller Registered',
      ]);
    });
    const logged = t.operator
      .entries()
      .find(({ reason, webhook }) => reason === 'Registered' && webhook === 'tier');
    expect(logged).to.include({ controller: 'mutating-webhook-controller', set: 'shop' });
  });

  it('runs mutating webhooks by order, then by set and name', async () => {
    const last = (name, more) => ({
      ...labelling(name),
      defaults: [{ path: '/metadata/labels/last', value: name, overwrite: true }],
      ...more,
    });
    await t.cluster.live('a', [last('z'), last('early', { order: 99 })]);
    await labelsAre({ last: 'z' });
    await t.cluster.live('a-b', [last('c')]);
    await labelsAre({ last: 'c' });
    await t.cluster.live('a', [last('z'), last('early', { order: 501 })]);
    await labelsAre({ last: 'early' });
    expect(await t.cluster.owned(mutatingConfigurations, 'a')).to.have.length(2);
  });

  it('shares one certificate and Service between webhooks that name the same Secret', async () => {
    const tls = { secretName: 'shared-tls' };
    await t.cluster.live('shared', [labelling('one', 'yes', { tls }), labelling('two', 'yes', { tls })]);
    await labelsAre({ one: 'yes', two: 'yes' });
    expect(await t.cluster.owned(services, 'shared')).to.have.length(1);
    expect(await t.cluster.owned(secrets, 'shared')).to.have.length(2);
  });

  describe('tls.source', () => {
    const atUrl = (backend, more) => ({
      name: 'outside',
      type: 'Mutating',
      rules: ON_CONFIGMAPS,
      url: `https://127.0.0.1:${backend.reference.port}/outside`,
      ...more,
    });

    it('Issued, for a url, puts a certificate for its host into the operator namespace', async () => {
      const backend = await Backend.start(t, { namespace: NAMESPACE });
      backend.follow();
      await t.cluster.live('url', [
        atUrl(backend, { tls: { source: 'Issued', secretName: backend.secretName } }),
      ]);
      await labelsAre({ outside: 'yes' });
    });

    it('Bundle trusts the given PEM', async () => {
      const backend = await Backend.start(t);
      const foreign = await foreignCertificate(['127.0.0.1']);
      backend.servers[0].serve(foreign);
      await t.cluster.live('bundle', [
        atUrl(backend, {
          tls: { source: 'Bundle', caBundle: `# ours\r\n${foreign.ca.replaceAll('\n', '\r\n')}` },
        }),
      ]);
      await labelsAre({ outside: 'yes' });
    });

    it('System, the default for a url, registers no caBundle and does not trust a private CA', async () => {
      const backend = await Backend.start(t);
      backend.servers[0].serve(await foreignCertificate(['127.0.0.1']));
      await t.cluster.applySet('system', [atUrl(backend)]);
      await t.cluster.reason('system', 'outside', 'BackendReady', 'CertificateUntrusted');
      await t.cluster.live('system', [atUrl(backend, { readiness: 'None', failurePolicy: 'Ignore' })]);
      const [{ webhooks }] = await t.cluster.owned(mutatingConfigurations, 'system');
      expect(webhooks[0].clientConfig).to.have.all.keys('url');
    });

    it('Secret waits for the Secret, follows its ca.crt and never writes it', async () => {
      const backend = (await Backend.start(t)).follow();
      await t.cluster.applySet('kept', [
        served('kept', backend, { tls: { source: 'Secret', secretName: backend.secretName } }),
      ]);
      expect(
        (await t.cluster.reason('kept', 'kept', 'CertificateReady', 'SecretMissing')).message,
      ).to.include(backend.secretName);
      const { data } = await foreignCertificate([backend.serverName]);
      await backend.writeSecret({ ...data, 'ca.crt': '' });
      await t.cluster.reason('kept', 'kept', 'CertificateReady', 'SecretInvalid');
      const written = await backend.writeSecret(data);
      await t.cluster.ready('kept');
      await labelsAre({ kept: 'yes' });
      await t.cluster.deleteSets();
      expect((await backend.secret()).metadata.resourceVersion).to.equal(written.metadata.resourceVersion);
    });
  });

  it('reports a missing namespace, and recovers once it exists', async () => {
    const reference = { namespace: t.cluster.unique('late'), name: 'backend' };
    await t.cluster.applySet('late', [
      served('late', { reference }, { readiness: 'None', failurePolicy: 'Ignore' }),
      labelling('sibling'),
    ]);
    expect(
      (await t.cluster.reason('late', 'late', 'CertificateReady', 'NamespaceMissing')).message,
    ).to.include(reference.namespace);
    await t.cluster.reason('late', 'sibling', 'Ready', 'Ready');
    await t.cluster.namespace(reference.namespace);
    await t.cluster.ready('late');
  });

  it('unregisters a disabled webhook, keeps its certificate, and does not count it', async () => {
    const { cluster } = t;
    await cluster.live('switch', [labelling('on'), labelling('off')]);
    const [before] = await cluster.owned(secrets, 'switch', 'off');
    const set = await cluster.live('switch', [labelling('on'), labelling('off', 'yes', { disabled: true })]);
    expect(set.status.webhooksReady).to.equal('1/1');
    await labelsAre({ on: 'yes' });
    await cluster.live('switch', [labelling('on'), labelling('off')]);
    await labelsAre({ on: 'yes', off: 'yes' });
    expect((await cluster.owned(secrets, 'switch', 'off'))[0].data).to.eql(before.data);
  });

  it('applies no edit and repairs no drift while suspended, but obeys disabled and rotates', async () => {
    const { cluster } = t;
    const certificates = { settleTime: '100ms' };
    await cluster.live('paused', [labelling('a'), labelling('b'), labelling('c')], { certificates });
    await cluster.applySet(
      'paused',
      [labelling('a', 'edited'), labelling('b', 'yes', { disabled: true }), labelling('new')],
      { certificates, suspend: true },
    );
    await cluster.reason('paused', 'a', 'Accepted', 'Suspended');
    await cluster.reason('paused', 'b', 'Registered', 'Disabled');

    const [drifted] = await cluster.owned(mutatingConfigurations, 'paused', 'c');
    await cluster.patch(mutatingConfigurations, drifted, [
      { op: 'replace', path: '/webhooks/0/timeoutSeconds', value: 3 },
    ]);
    await cluster.reason('paused', 'c', 'Registered', 'Suspended');
    await cluster.annotate('paused', { 'webhookset.dev/rotate-ca': 'now' });
    await cluster.until('paused', ({ status }) => expect(status.lastHandledRotateCA).to.equal('now'));
    await labelsAre({ a: 'yes', c: 'yes' });
    expect(
      (await cluster.owned(mutatingConfigurations, 'paused', 'c'))[0].webhooks[0].timeoutSeconds,
    ).to.equal(3);

    await cluster.patch(webhookSets, { metadata: { name: 'paused' } }, { spec: { suspend: false } });
    await labelsAre({ a: 'edited', new: 'yes' });
  });

  it('stalls an invalid webhook alone, and keeps the last good version across a restart', async () => {
    const { cluster } = t;
    await cluster.live('edits', [labelling('good'), labelling('broken', 'before')]);
    const broken = labelling('broken', 'after', {
      matchConditions: [{ name: 'typo', expression: 'object.(' }],
    });
    const unknown = { name: 'unknown', type: 'Mutating', rules: ON_CONFIGMAPS, plugin: { name: 'nope' } };
    await cluster.applySet('edits', [labelling('good', 'edited'), broken, unknown]);

    expect((await cluster.reason('edits', 'broken', 'Accepted', 'InvalidSpec')).message).to.match(
      /matchConditions\[0\].*Syntax error/s,
    );
    await cluster.reason('edits', 'unknown', 'Accepted', 'UnknownPlugin');
    await cluster.reason('edits', 'good', 'Ready', 'Ready');
    expect(conditionOf((await cluster.getSet('edits')).status, 'Stalled').message).to.include(
      'Webhook broken',
    );
    await labelsAre({ good: 'edited', broken: 'before' });

    await t.operator.stop('SIGKILL');
    await cluster.delete(
      mutatingConfigurations,
      (await cluster.owned(mutatingConfigurations, 'edits', 'broken'))[0],
    );
    await t.operator.start();
    await labelsAre({ good: 'edited', broken: 'before' });

    await cluster.applySet('edits', [labelling('good', 'edited'), { ...broken, disabled: true }]);
    await cluster.ready('edits');
    await labelsAre({ good: 'edited' });
  });

  it('prunes everything of a removed webhook, and nothing of its sibling', async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    await cluster.live('pruned', [labelling('stays'), labelling('hosted'), served('own', backend)], {
      certificates: { settleTime: '0s' },
    });
    const kept = await cluster.everythingOf('pruned', 'stays');
    const set = await cluster.live('pruned', [labelling('stays')], { certificates: { settleTime: '0s' } });
    expect(set.status.webhooks.map(({ name }) => name)).to.eql(['stays']);
    for (const name of ['hosted', 'own'])
      await eventually(async () => expect(await cluster.everythingOf('pruned', name)).to.be.empty);
    expect(await cluster.everythingOf('pruned', 'stays')).to.eql(kept);
  });

  describe('names', () => {
    it('keeps apart the longest names that differ in their last character', async () => {
      const long = (letter, last) => letter.repeat(62) + last;
      const sets = [long('s', '1'), long('s', '2'), `9.${long('t', '3').slice(2)}`];
      for (const set of sets)
        await t.cluster.live(
          set,
          ['1', '2'].map((last) => labelling(long('w', last), set)),
        );
      for (const kind of [mutatingConfigurations, services]) {
        expect((await Promise.all(sets.map((set) => t.cluster.owned(kind, set)))).flat()).to.have.length(6);
      }
      await labelsAre({ [long('w', '1')]: sets[2], [long('w', '2')]: sets[2] });
    });

    it('keeps set a-b with webhook c apart from set a with webhook b-c', async () => {
      const first = entryOf(await t.cluster.live('a-b', [labelling('c')]), 'c');
      const second = entryOf(await t.cluster.live('a', [labelling('b-c')]), 'b-c');
      for (const field of ['configurationName', 'secretName', 'serviceName', 'leaseName']) {
        expect(first[field], field).to.be.a('string').and.not.equal(second[field]);
      }
    });

    for (const [kind, field, type, body] of [
      [mutatingConfigurations, 'configurationName', 'Accepted', {}],
      [secrets, 'secretName', 'CertificateReady', {}],
      [services, 'serviceName', 'Accepted', { spec: { ports: [{ port: 80 }] } }],
      [leases, 'leaseName', 'Registered', {}],
    ]) {
      it(`reports someone else's ${kind.kind} of the same name, leaves it alone, and goes on once it is gone`, async () => {
        const { cluster } = t;
        const name = entryOf(await cluster.live('taken', [labelling('taken')]), 'taken')[field];
        await cluster.deleteSets();
        await eventually(async () => expect(await cluster.everythingOf('taken')).to.be.empty);
        // Even our labels do not make it ours.
        const labels = { 'webhookset.dev/set': 'taken', 'webhookset.dev/webhook': 'taken' };
        const namespace = kind === mutatingConfigurations ? undefined : NAMESPACE;
        const theirs = await cluster.client.create(kind, { metadata: { name, namespace, labels }, ...body });

        await cluster.applySet('taken', [labelling('taken'), labelling('free')]);
        expect((await cluster.reason('taken', 'taken', type, 'NameConflict')).message).to.include(name);
        await cluster.reason('taken', 'free', 'Ready', 'Ready');
        await cluster.client.delete(kind, theirs); // on condition that it is unchanged
        await cluster.ready('taken');
      });
    }
  });
});
