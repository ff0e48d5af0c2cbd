import { expect } from 'chai';
import { stringify } from 'yaml';
import { webhookSets } from '../../src/kube/sets.js';
import {
  configMaps,
  mutatingConfigurations,
  secrets,
  validatingConfigurations,
} from '../../src/kube/resources.js';
import { Backend, decoded, foreignCertificate } from '../support/backend.js';
import { gadgets } from '../support/crds.js';
import { importAndApply, registered } from '../support/imports.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection, steadily } from '../support/wait.js';
import { ON_CONFIGMAPS, QUICK } from '../support/webhooks.js';

describe('migrating running webhooks', () => {
  const t = useOperator();
  const KINDS = [mutatingConfigurations, validatingConfigurations];

  /** A backend that labels ConfigMaps, denies some, and converts a CRD, registered by someone else. */
  async function legacy(annotationsFor) {
    const { cluster } = t;
    const backend = await Backend.start(t);
    const foreign = await foreignCertificate([backend.serverName]);
    backend.servers[0].serve(foreign);
    const clientConfig = (path) => ({
      service: { ...backend.reference, path },
      caBundle: foreign.data['ca.crt'],
    });
    const hook = (name, more) => ({
      name: `${name}.example.com`,
      clientConfig: clientConfig(`/${name}`),
      rules: ON_CONFIGMAPS,
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      ...more,
    });
    const metadata = { name: 'legacy', annotations: annotationsFor(backend) };
    await cluster.client.create(mutatingConfigurations, { metadata, webhooks: [hook('seen')] });
    await cluster.client.create(validatingConfigurations, {
      metadata,
      webhooks: [hook('deny', { objectSelector: { matchLabels: { bad: 'yes' } } })],
    });
    const deleteOriginals = () => Promise.all(KINDS.map((kind) => cluster.client.delete(kind, { metadata })));
    t.defer(deleteOriginals);
    const crd = await gadgets(t, {
      conversion: {
        strategy: 'Webhook',
        webhook: { conversionReviewVersions: ['v1'], clientConfig: clientConfig('/convert') },
      },
    });

    const guarded = async () => {
      expect(await cluster.admittedLabels()).to.deep.equal({ seen: 'yes' });
      const bad = { metadata: { name: 'bad', namespace: 'default', labels: { bad: 'yes' } } };
      expect((await rejection(cluster.admit(configMaps, bad))).message).to.include(
        '"deny.example.com" denied the request',
      );
      const calls = backend.servers[0].calls;
      await cluster.client.get(crd.at('v1'), 'one');
      expect(backend.servers[0].calls, 'calls to convert').to.be.above(calls);
    };
    await eventually(() => cluster.apply(crd.at('v2'), { metadata: { name: 'one' } }));
    await eventually(guarded);
    const load = steadily(guarded);
    t.defer(load.stop);
    const live = await cluster.kubectl([
      'get',
      '-o',
      'yaml',
      ...KINDS.map(({ plural }) => `${plural}/legacy`),
      `crd/${crd.name}`,
    ]);
    return { backend, foreign, crd, load, live, deleteOriginals };
  }

  /** Deletes the originals, and then moves from the old certificate to one of the set's CA. */
  async function handOver({ backend, foreign, crd, load, deleteOriginals }) {
    const { cluster } = t;
    await load.pass();
    await deleteOriginals();
    await load.pass();

    const old = await backend.secret();
    const { webhooks } = (await cluster.getSet('moved')).spec;
    backend.secretName = `${backend.reference.name}-issued`;
    const issued = webhooks.map((webhook) => ({ ...webhook, tls: { secretName: backend.secretName } }));
    await cluster.patch(
      webhookSets,
      { metadata: { name: 'moved' } },
      { spec: { ...QUICK, webhooks: issued } },
    );
    const bundles = async () =>
      [...(await registered(cluster, 'webhookset.dev/set=moved')).flat(), (await crd.stanza()).webhook].map(
        ({ clientConfig }) => decoded(clientConfig.caBundle),
      );
    const ca = await eventually(async () => {
      const pem = decoded((await backend.secret()).data['ca.crt']);
      for (const bundle of await bundles()) expect(bundle).to.include(pem).and.include(foreign.ca);
      return pem;
    });
    await load.pass();

    await backend.reload();
    await cluster.ready('moved');
    await eventually(async () => expect(await bundles()).to.deep.equal([ca, ca, ca]));
    await cluster.delete(secrets, old);
    await load.pass();
    expect((await load.stop()).failures).to.deep.equal([]);
  }

  it('leaves cert-manager with no failed and no unguarded request', async () => {
    const old = await legacy(({ reference }) => ({
      'cert-manager.io/inject-ca-from': `${reference.namespace}/serving`,
    }));
    const { reference, secretName } = old.backend;
    await old.backend.writeSecret(old.foreign.data);
    const certificate = {
      apiVersion: 'cert-manager.io/v1',
      kind: 'Certificate',
      metadata: { name: 'serving', namespace: reference.namespace },
      spec: { secretName },
    };
    const set = await importAndApply(t.cluster, 'moved', `${old.live}\n---\n${stringify(certificate)}`);
    expect(set.spec.webhooks.map(({ tls }) => tls)).to.deep.equal(
      Array(3).fill({ source: 'Secret', secretName }),
    );
    await handOver(old);
  });

  it('leaves a certificate job with no failed and no unguarded request', async () => {
    const old = await legacy(() => ({}));
    const { data } = old.foreign;
    await t.cluster.client.create(secrets, {
      metadata: { name: old.backend.secretName, namespace: old.backend.reference.namespace },
      data: { ca: data['ca.crt'], cert: data['tls.crt'], key: data['tls.key'] },
    });
    const set = await importAndApply(t.cluster, 'moved', old.live);
    expect(set.spec.webhooks.map(({ tls }) => tls)).to.deep.equal(
      Array(3).fill({ source: 'Bundle', caBundle: old.foreign.ca }),
    );
    await handOver(old);
  });
});
