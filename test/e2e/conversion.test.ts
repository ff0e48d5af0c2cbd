import { expect } from 'chai';
import { webhookSets } from '../../src/kube/sets.js';
import { crds, leases, mutatingConfigurations } from '../../src/kube/resources.js';
import { Backend, foreignCertificate } from '../support/backend.js';
import { fingerprints, startRotation, trusted } from '../support/certificates.js';
import { gadgets } from '../support/crds.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { constantly, eventually, steadily } from '../support/wait.js';
import { labelling, QUICK } from '../support/webhooks.js';

describe('conversion webhooks', () => {
  const t = useOperator();
  const behind = (crd, backend, more = {}) => ({
    name: 'gadgets',
    type: 'Conversion',
    crd: crd.name,
    service: { ...backend.reference, path: '/convert' },
    tls: { secretName: backend.secretName },
    ...more,
  });
  const readsUnderLoad = (crd) => {
    const load = steadily(() => t.cluster.client.get(crd.at('v1'), 'one'));
    t.defer(load.stop);
    return async () => {
      await load.pass();
      expect((await load.stop()).failures).to.eql([]);
    };
  };

  it("changes nothing but the CRD's conversion, and puts a finalizer only on a set that converts", async () => {
    const crd = await gadgets(t);
    const before = await t.cluster.client.get(crds, crd.name);
    expect((await t.cluster.live('plain', [labelling('plain')])).metadata).not.to.have.property('finalizers');
    const set = await t.cluster.live('converts', [crd.webhook()]);
    await crd.converts();
    expect(set.metadata.finalizers).to.eql(['webhookset.dev/conversion']);
    expect(await t.cluster.owned(leases, 'converts', 'gadgets')).to.have.length(1);
    const rest = ({ metadata: { labels, annotations, ownerReferences }, spec }) => [
      labels,
      annotations,
      ownerReferences,
      { ...spec, conversion: null },
    ];
    expect(rest(await t.cluster.client.get(crds, crd.name))).to.eql(rest(before));
  });

  it('points a CRD on None at its backend before that answers, since None would prune', async () => {
    const [crd, backend] = [await gadgets(t), await Backend.start(t)];
    await t.cluster.applySet('eager', [behind(crd, backend)]);
    await t.cluster.reason('eager', 'gadgets', 'Registered', 'Registered');
    await t.cluster.reason('eager', 'gadgets', 'BackendReady', 'HandshakeFailed');
    expect((await crd.stanza()).webhook.clientConfig.caBundle).to.equal(
      (await backend.secret()).data['ca.crt'],
    );
  });

  it('replaces a placeholder caBundle, and the CRD becomes Established', async () => {
    const clientConfig = { caBundle: 'Cg==', service: { namespace: 'system', name: 'webhook-service' } };
    const crd = await gadgets(t, {
      conversion: { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } },
    });
    await t.cluster.live('placeholder', [crd.webhook()]);
    expect(fingerprints((await crd.stanza()).webhook.clientConfig.caBundle)).to.have.length(1);
    await eventually(async () =>
      expect(conditionOf((await t.cluster.client.get(crds, crd.name)).status, 'Established').status).to.equal(
        'True',
      ),
    );
    await crd.converts();
  });

  it('issues the certificate before the CRD exists, and registers once it does', async () => {
    const [crd, backend] = [await gadgets(t), (await Backend.start(t)).follow()];
    await t.cluster.kubectl(['delete', 'crd', crd.name]);
    await t.cluster.applySet('early', [behind(crd, backend)]);
    await t.cluster.reason('early', 'gadgets', 'Registered', 'CRDMissing');
    await t.cluster.reason('early', 'gadgets', 'CertificateReady', 'Issued');
    await t.cluster.apply(crds, crd.manifest);
    await t.cluster.ready('early');
  });

  it('keeps working while the CRD is applied again from Git, and names a manager that keeps overwriting it', async () => {
    const { cluster } = t;
    const crd = await gadgets(t);
    await cluster.live('git', [crd.webhook()]);
    await crd.converts();
    const stanza = await crd.stanza();
    const finish = readsUnderLoad(crd);
    for (let round = 0; round < 10; round++) {
      const flags = round % 2 ? ['--server-side', '--force-conflicts', '--field-manager=flux'] : [];
      await cluster.kubectl(['apply', '-f', '-', ...flags], { input: JSON.stringify(crd.manifest) });
      expect(await crd.stanza()).to.eql(stanza);
    }
    await finish();

    const rival = constantly(
      () =>
        cluster.patch(
          crds,
          crd.manifest,
          { spec: { conversion: { webhook: { conversionReviewVersions: ['v1beta1'] } } } },
          'argocd',
        ),
      1,
    );
    t.defer(rival.stop);
    expect((await cluster.reason('git', 'gadgets', 'Registered', 'Contested')).message).to.include(
      '"argocd"',
    );
    await rival.stop();
    await eventually(async () => expect(await crd.stanza()).to.eql(stanza));
  });

  it('reports a second claim, and hands over when the first lets go', async () => {
    const { cluster } = t;
    const crd = await gadgets(t);
    const first = await cluster.live('z-first', [crd.webhook()]);
    await crd.converts();
    const finish = readsUnderLoad(crd);
    await cluster.applySet('a-second', [crd.webhook()]);
    expect((await cluster.reason('a-second', 'gadgets', 'Registered', 'CRDClaimed')).message).to.include(
      'set z-first',
    );
    await cluster.delete(webhookSets, first);
    await cluster.ready('a-second');
    await eventually(async () => expect(await cluster.getSet('z-first')).to.equal(undefined));
    await finish();
    await eventually(async () => expect(await cluster.everythingOf('z-first')).to.be.empty);
  });

  it('gives a CRD to a valid conversion, not to an older invalid one', async () => {
    const crd = await gadgets(t);
    const invalid = {
      ...crd.webhook(),
      conversion: {
        hub: 'v2',
        versions: [{ name: 'v1', fields: [{ from: '/spec/nope', to: '/spec/replicas' }] }],
      },
    };
    await t.cluster.applySet('a-invalid', [invalid]);
    await t.cluster.reason('a-invalid', 'gadgets', 'Accepted', 'InvalidConversion');
    await t.cluster.live('b-valid', [crd.webhook()]);
    await crd.converts();
  });

  it("leaves a CRD that calls the same server under someone else's CA until ours verifies it, and never trusts theirs", async () => {
    const backend = await Backend.start(t);
    const foreign = await foreignCertificate([backend.serverName]);
    backend.servers[0].serve(foreign);
    const clientConfig = {
      caBundle: foreign.data['ca.crt'],
      service: { ...backend.reference, path: '/convert' },
    };
    const crd = await gadgets(t, {
      conversion: { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } },
    });
    await t.cluster.applySet('takeover', [behind(crd, backend), labelling('sibling')]);
    await t.cluster.reason('takeover', 'gadgets', 'BackendReady', 'CertificateUntrusted');
    await t.cluster.reason('takeover', 'sibling', 'Ready', 'Ready');
    expect((await crd.stanza()).webhook.clientConfig).to.eql(clientConfig);
    expect(await trusted(t.cluster, 'takeover', 'sibling')).to.have.length(1);
    await backend.reload();
    await t.cluster.ready('takeover');
  });

  it('moves a CRD to a new backend only once that answers', async () => {
    const [crd, backend] = [await gadgets(t), await Backend.start(t)];
    await t.cluster.live('move', [crd.webhook()], QUICK);
    await crd.converts();
    const stanza = await crd.stanza();
    const finish = readsUnderLoad(crd);
    await t.cluster.applySet('move', [behind(crd, backend)], QUICK);
    await t.cluster.reason('move', 'gadgets', 'BackendReady', 'HandshakeFailed');
    expect(await crd.stanza()).to.eql(stanza);
    backend.follow();
    await t.cluster.ready('move');
    await eventually(() => expect(backend.servers[0].calls).to.be.above(0));
    await finish();
  });

  it('keeps serving a removed conversion, through a restart and a rotation, until the CRD has one version', async () => {
    const { cluster } = t;
    const crd = await gadgets(t);
    await cluster.live('held', [crd.webhook(), labelling('other')], QUICK);
    await cluster.applySet('held', [labelling('other')], QUICK);
    expect((await cluster.reason('held', 'gadgets', 'Released', 'ConversionStillNeeded')).message).to.include(
      'webhookset.dev/force-delete',
    );
    await t.operator.stop();
    await t.operator.start();
    await (
      await startRotation(cluster, 'held')
    )();
    await crd.converts();

    await cluster.patch(crds, crd.manifest, [
      { op: 'replace', path: '/spec/versions/0/served', value: false },
    ]);
    const set = await cluster.ready('held');
    expect(await crd.stanza()).to.eql({ strategy: 'None' });
    expect(entryOf(set, 'gadgets')).to.equal(undefined);
    await eventually(async () =>
      expect((await cluster.getSet('held')).metadata).not.to.have.property('finalizers'),
    );
    await cluster.delete(webhookSets, set);
    await eventually(async () => expect(await cluster.everythingOf('held')).to.be.empty);
  });

  for (const propagationPolicy of ['Background', 'Foreground']) {
    it(`holds a deleted set (${propagationPolicy}) while its CRD needs it, until it is forced`, async () => {
      const { cluster } = t;
      const crd = await gadgets(t);
      const set = await cluster.live('deleted', [crd.webhook(), labelling('other')], QUICK);
      await crd.converts();
      const finish = readsUnderLoad(crd);
      await cluster.delete(webhookSets, set, { propagationPolicy });
      await cluster.reason('deleted', 'gadgets', 'Released', 'ConversionStillNeeded');
      await eventually(
        async () => expect(await cluster.owned(mutatingConfigurations, 'deleted', 'other')).to.be.empty,
      );
      await eventually(async () => expect(await cluster.everythingOf('deleted', 'other')).to.be.empty);
      await finish();
      await t.operator.stop();
      await t.operator.start();
      await crd.converts();

      await cluster.annotate('deleted', { 'webhookset.dev/force-delete': 'true' });
      await eventually(async () => expect(await cluster.getSet('deleted')).to.equal(undefined));
      expect(await crd.stanza()).to.eql({ strategy: 'None' });
      await eventually(async () => expect(await cluster.everythingOf('deleted')).to.be.empty);
    });
  }
});
