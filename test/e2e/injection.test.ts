import { expect } from 'chai';
import { toBase64 } from '../../src/common/base64.js';
import { webhookSets } from '../../src/kube/sets.js';
import { apiServices, crds, secrets } from '../../src/kube/resources.js';
import { issueCa } from '../../src/pki/issue.js';
import { AggregatedApi } from '../support/aggregated.js';
import { decoded, foreignCertificate } from '../support/backend.js';
import { caSecret, fingerprints, startRotation, trusted } from '../support/certificates.js';
import { Chart, KEYS } from '../support/chart.js';
import { gadgets } from '../support/crds.js';
import { guardedLoad } from '../support/load.js';
import { webhookset } from '../support/replica.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { eventually, steadily } from '../support/wait.js';
import { labelling, QUICK, rule, served } from '../support/webhooks.js';

describe('injection', () => {
  const t = useOperator();
  const setCas = async (set) => fingerprints((await caSecret(t.cluster, set)).data['ca.crt']);
  const trustsOnly = (chart, set) =>
    eventually(async () => expect(await chart.trusted()).to.eql(await setCas(set)));
  const gone = (set) => eventually(async () => expect(await t.cluster.everythingOf(set)).to.have.length(1));

  it("takes over a chart's webhook, rotates it, gives it back and takes it up again, and no write fails", async () => {
    const { cluster } = t;
    const chart = await Chart.install(t, { endpoints: 2 });
    const [prompt, slow] = chart.backend.servers;
    const elsewhere = chart.entry('other', { rules: [] });
    elsewhere.clientConfig.service.port++;
    const original = await chart.upgrade([chart.entry('main'), elsewhere, chart.entry('second')]);
    const load = await chart.load();

    const webhooks = [chart.webhook(), labelling('sibling')];
    const set = await cluster.live('take', webhooks, QUICK);
    expect(set.metadata.finalizers).to.equal(undefined);
    expect(entryOf(set, 'chart').injected).to.eql([`ValidatingWebhookConfiguration ${chart.name}`]);
    const { type, data, metadata } = await chart.backend.secret();
    expect([type, metadata.ownerReferences]).to.eql(['Opaque', undefined]);
    expect([data.cert, data.key, data.ca]).to.eql([data['tls.crt'], data['tls.key'], data['ca.crt']]);

    await chart.reload([prompt]);
    await eventually(async () => {
      const { message } = await cluster.reason('take', 'chart', 'CertificateReady', 'ReloadPending');
      expect(message).to.include(slow.host);
    });
    expect(await chart.trusted()).to.eql([chart.ca, ...(await setCas('take'))]);
    expect(await trusted(cluster, 'take', 'sibling'), 'the CA must not spread').to.eql(await setCas('take'));
    chart.follow();
    await trustsOnly(chart, 'take');

    await (
      await startRotation(cluster, 'take')
    )();
    await trustsOnly(chart, 'take');
    const injected = await chart.configuration();
    const { caBundle } = injected.webhooks[0].clientConfig;
    for (const index of [0, 2]) original.webhooks[index].clientConfig.caBundle = caBundle;
    expect(injected.webhooks).to.eql(original.webhooks);
    expect(injected.metadata).to.not.have.any.keys('labels', 'annotations', 'ownerReferences');

    const kept = await chart.backend.secret();
    await cluster.delete(webhookSets, set, { propagationPolicy: 'Foreground' });
    await eventually(async () => expect(await cluster.getSet('take')).to.equal(undefined));
    await gone('take');
    await load.pass();
    expect(await chart.backend.secret()).to.eql(kept);
    expect(await chart.configuration()).to.eql(injected);

    await cluster.live('take', [chart.webhook({ adopt: false }), labelling('sibling')], QUICK);
    expect(await trusted(cluster, 'take', 'sibling')).to.eql(await setCas('take'));
    await trustsOnly(chart, 'take');

    await cluster.applySet('take', [labelling('sibling')], QUICK);
    await cluster.until('take', (found) => expect(entryOf(found, 'chart')).to.equal(undefined));
    expect(await chart.backend.secret()).to.exist;
    await load.finish();
  });

  it('issues the Secret of a first install, waits for the target, and repairs a re-apply', async () => {
    const { cluster } = t;
    const chart = await Chart.start(t);
    await cluster.applySet('first', [chart.webhook({ adopt: undefined })], QUICK);
    expect((await cluster.reason('first', 'chart', 'Registered', 'TargetMissing')).message).to.include(
      chart.name,
    );
    await eventually(() => chart.reload());

    const wide = { rules: [rule(['secrets'], ['UPDATE'])] };
    await chart.upgrade([chart.entry('main', wide)]);
    const { message } = await cluster.reason('first', 'chart', 'Registered', 'BlocksOperator');
    expect(message)
      .to.include(chart.name)
      .and.include(`secrets in namespace ${chart.backend.reference.namespace}`);

    chart.caBundle = undefined;
    await chart.upgrade();
    await trustsOnly(chart, 'first');
    await cluster.reason('first', 'chart', 'Registered', 'Registered');
    await (await chart.load()).finish();

    const { stdout } = await webhookset(['status', 'first', '--kubeconfig', cluster.plane.kubeconfig]);
    expect(stdout)
      .to.include(`ValidatingWebhookConfiguration ${chart.name}`)
      .and.include('keys cert, key, ca');

    // A tenant can write the Secret, so its CA is never trusted.
    const forged = await foreignCertificate([chart.backend.serverName]);
    await chart.runJob(forged);
    await eventually(async () =>
      expect(decoded((await chart.backend.secret()).data.cert)).to.not.equal(forged.cert),
    );
    expect(await chart.trusted()).to.eql(await setCas('first'));

    chart.caBundle = toBase64(forged.ca);
    const fight = steadily(() => chart.upgrade());
    t.defer(fight.stop);
    await eventually(async () =>
      expect((await cluster.reason('first', 'chart', 'Registered', 'Contested')).message).to.include(
        '"helm"',
      ),
    );
  });

  it("leaves alone bad targets, another injector's, another set's, and a Secret that it may not adopt", async () => {
    const { cluster } = t;
    const chart = await Chart.install(t);
    const load = await chart.load();
    const secret = await chart.backend.secret();
    const refused = async (webhook, type, reason, text) => {
      const before = await chart.configuration();
      await cluster.applySet('bad', [webhook], QUICK);
      expect((await cluster.reason('bad', 'chart', type, reason)).message).to.include(text);
      if (type === 'Registered')
        await cluster.until('bad', (set) =>
          expect(conditionOf(entryOf(set, 'chart'), 'CertificateReady').message).to.include(text),
        );
      expect(await chart.configuration()).to.eql(before);
      expect(await chart.backend.secret()).to.eql(secret);
    };
    await refused(chart.webhook({ adopt: undefined }), 'CertificateReady', 'NameConflict', 'tls.adopt');
    await (
      await startRotation(cluster, 'bad')
    )();
    const wrongKind = { into: [{ kind: 'MutatingWebhookConfiguration', name: chart.name }] };
    await refused(
      chart.webhook({}, wrongKind),
      'Registered',
      'TargetMissing',
      'but ValidatingWebhookConfiguration',
    );
    const wrongPort = { service: { ...chart.backend.reference, port: 1 } };
    await refused(chart.webhook({}, wrongPort), 'Registered', 'TargetInvalid', 'no entry that calls');
    await chart.upgrade(undefined, { annotations: { 'cert-manager.io/inject-ca-from': 'a/b' } });
    await refused(chart.webhook(), 'Registered', 'Contested', 'cert-manager');

    await chart.upgrade();
    chart.follow();
    await cluster.ready('bad');
    await trustsOnly(chart, 'bad');
    await cluster.applySet('rival', [chart.webhook()], QUICK);
    expect((await cluster.reason('rival', 'chart', 'Registered', 'TargetClaimed')).message).to.include(
      'set bad',
    );
    expect((await cluster.reason('rival', 'chart', 'CertificateReady', 'NameConflict')).message).to.include(
      'set bad',
    );
    await cluster.delete(webhookSets, { metadata: { name: 'bad' } });
    await cluster.ready('rival');
    await trustsOnly(chart, 'rival');
    await load.finish();
  });

  it('keeps the caBundle of an APIService and of a CRD', async () => {
    const { cluster } = t;
    const api = await AggregatedApi.start(t);
    const registered = { metadata: { name: `v1.${api.group}` } };
    const chart = await Chart.install(t);
    chart.follow();
    const clientConfig = {
      service: { ...chart.backend.reference, path: '/convert' },
      caBundle: chart.caBundle,
    };
    const crd = await gadgets(t, {
      conversion: { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } },
    });
    const aggregated = {
      name: 'api',
      type: 'Injection',
      service: { namespace: 'default', name: api.name, port: api.server.address().port },
      tls: { secretName: api.name },
      into: [{ kind: 'APIService', name: registered.metadata.name }],
    };
    const into = [chart.target, { kind: crds.kind, name: crd.name }];
    await cluster.applySet('kinds', [aggregated, chart.webhook({}, { into })], QUICK);
    expect((await cluster.reason('kinds', 'api', 'Registered', 'TargetInvalid')).message).to.include(
      'insecureSkipTLSVerify',
    );

    const reload = async () => {
      const { data } = await cluster.client.get(secrets, api.name, 'default');
      api.server.setSecureContext({ cert: decoded(data['tls.crt']), key: decoded(data['tls.key']) });
      api.server.closeIdleConnections();
    };
    await eventually(reload);
    await cluster.patch(apiServices, registered, { spec: { insecureSkipTLSVerify: false } });
    await cluster.ready('kinds');
    const discover = async () =>
      expect(await cluster.client.send({ path: `/apis/${api.group}/v1` })).to.have.nested.property(
        'resources[0].name',
        'kites',
      );
    await eventually(discover);

    const rotated = await startRotation(cluster, 'kinds');
    await cluster.reason('kinds', 'api', 'CertificateReady', 'ReloadPending');
    await reload();
    await discover();
    await rotated();
    await eventually(async () => {
      const { spec } = await cluster.client.get(apiServices, registered.metadata.name);
      expect(fingerprints(spec.caBundle)).to.eql(await setCas('kinds'));
      expect((await crd.stanza()).webhook.clientConfig).to.eql({ ...clientConfig, caBundle: spec.caBundle });
    });
    await discover();
    await cluster.apply(crd.at('v2'), { metadata: { name: 'one' } });
    expect(await cluster.client.get(crd.at('v1'), 'one')).to.have.property('kind', 'Gadget');
  });

  it("does not adopt a Secret in which its server keeps a CA's key", async () => {
    const { cluster } = t;
    const chart = await Chart.install(t);
    const configuration = await chart.configuration();
    const { certificate, key: pem } = await issueCa('theirs', { now: Date.now(), lifetime: 86_400_000 });
    const [ca, key] = [certificate.pem, pem].map(toBase64);
    const { namespace } = chart.backend.reference;
    for (const [name, data, keys] of [
      ['standard', { 'ca.crt': ca, 'tls.crt': ca, 'tls.key': key }],
      ['named', { cert: ca, key }, KEYS],
      ['apart', { 'ca.crt': ca, 'ca.key': key }],
      ['beside-a-leaf', { ...(await chart.backend.secret()).data, 'tls.crt': ca, 'tls.key': key }, KEYS],
    ]) {
      await cluster.client.create(secrets, { metadata: { name, namespace }, data });
      const before = await cluster.client.get(secrets, name, namespace);
      await cluster.applySet('signer', [chart.webhook({ secretName: name, keys })], QUICK);
      const { message } = await cluster.reason('signer', 'chart', 'CertificateReady', 'NameConflict');
      expect(message).to.include(`${name} holds a CA and its private key`);
      expect(await cluster.client.get(secrets, name, namespace)).to.eql(before);
      expect(await chart.configuration()).to.eql(configuration);
    }
  });

  it('adopts the Secret of a conversion, whose CRD holds the only copy of the old CA', async () => {
    const { cluster } = t;
    const chart = await Chart.start(t);
    await chart.runJob({ ...chart.made, ca: '' });
    await chart.reload();
    const service = { ...chart.backend.reference, path: '/convert' };
    const webhook = { clientConfig: { service, caBundle: chart.caBundle }, conversionReviewVersions: ['v1'] };
    const crd = await gadgets(t, { conversion: { strategy: 'Webhook', webhook } });
    const bundle = async () => fingerprints((await crd.stanza()).webhook.clientConfig.caBundle);
    await eventually(() => cluster.apply(crd.at('v2'), { metadata: { name: 'one' } }));
    const load = steadily(() => cluster.client.get(crd.at('v1'), 'one'));
    t.defer(load.stop);

    const { tls } = chart.webhook();
    await cluster.live('convert', [{ name: 'own', type: 'Conversion', crd: crd.name, service, tls }], QUICK);
    expect(await bundle()).to.eql([chart.ca, ...(await setCas('convert'))]);
    await chart.reload();
    await eventually(async () => expect(await bundle()).to.eql(await setCas('convert')));
    await load.pass();
    expect((await load.stop()).failures).to.eql([]);
    await cluster.deleteSets();
    await gone('convert');
    expect(await chart.backend.secret()).to.exist;
  });

  it('follows a Secret by its keys, and adopts it, for a webhook of another type', async () => {
    const { cluster } = t;
    const chart = await Chart.start(t);
    await chart.runJob();
    await chart.reload();
    chart.follow();
    const own = (tls) =>
      served('own', chart.backend, { tls: { secretName: chart.backend.secretName, keys: KEYS, ...tls } });
    await cluster.live('keys', [own({ source: 'Secret' })], QUICK);
    expect(await trusted(cluster, 'keys', 'own')).to.eql([chart.ca]);
    const load = await guardedLoad(t, 'own');

    await cluster.live('keys', [own({ adopt: true })], QUICK);
    await eventually(async () => expect(await trusted(cluster, 'keys', 'own')).to.eql(await setCas('keys')));
    const { data } = await chart.backend.secret();
    await cluster.live('keys', [own({ keys: { cert: 'server.pem' } })], QUICK);
    await eventually(async () =>
      expect((await chart.backend.secret()).data).to.eql({ ...data, 'server.pem': data.cert }),
    );
    await load.finish();
    await cluster.deleteSets();
    await gone('keys');
    expect(await chart.backend.secret()).to.exist;
  });
});
