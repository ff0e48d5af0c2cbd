import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'chai';
import { toBase64 } from '../../src/common/base64.js';
import { timestamp } from '../../src/common/clock.js';
import { webhookSets } from '../../src/kube/sets.js';
import { crds, secrets } from '../../src/kube/resources.js';
import { Backend } from '../support/backend.js';
import { caSecret, startRotation } from '../support/certificates.js';
import { certify, forHosts, isCa, pemOf } from '../support/chains.js';
import { NAMESPACE } from '../support/cluster.js';
import { having, samplesOf } from '../support/metrics.js';
import { ApiProxy } from '../support/proxy.js';
import { webhookset } from '../support/replica.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling, QUICK, served } from '../support/webhooks.js';

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;

const dataOf = (ca, ...chain) => ({
  'ca.crt': toBase64(ca.pem),
  'tls.crt': toBase64(pemOf(chain)),
  'tls.key': toBase64(chain[0].key),
});
const following = (secretName) => ({ tls: { source: 'Secret', secretName } });
const expiryOf = ({ certificate }) => timestamp(certificate.notAfter);

describe('certificates as they are served', () => {
  const t = useCluster();
  const gauge = async (replica, name, webhook) =>
    having(samplesOf((await replica.get('/metrics')).text), `webhookset_${name}`, { webhook })[0]?.value;
  const warnings = async (set) => (await t.cluster.events(set)).filter(({ type }) => type === 'Warning');

  /** Each reason that a webhook's CertificateReady takes from here on, by webhook. */
  async function watchReasons(set) {
    const [reasons, watching] = [{}, new AbortController()];
    const collection = { resource: webhookSets, fieldSelector: `metadata.name=${set}` };
    const note = ({ status }) => {
      for (const entry of status?.webhooks ?? []) {
        const [seen, { reason }] = [(reasons[entry.name] ??= []), conditionOf(entry, 'CertificateReady')];
        if (seen.at(-1) !== reason) seen.push(reason);
      }
    };
    const { items, resourceVersion } = await t.cluster.client.list(collection);
    items.forEach(note);
    t.cluster.client
      .watch(collection, { resourceVersion, seconds: 300, signal: watching.signal }, ({ object }) =>
        note(object),
      )
      .catch(() => {});
    t.defer(() => watching.abort());
    return reasons;
  }

  it('reports an endpoint that never loads its renewed certificate, across a restart', async () => {
    const { cluster } = t;
    const replica = await t.replica();
    const backend = await Backend.start(t, { endpoints: 2 });
    const [prompt, stuck] = backend.servers;
    await cluster.applySet('lag', [served('own', backend)], { certificates: { duration: '40s' } });
    await backend.reload();
    backend.follow([prompt]);
    const expiry = entryOf(await cluster.ready('lag'), 'own').certificateExpiry;
    await cluster.live('lag', [served('own', backend)]);
    const reasons = await watchReasons('lag');

    // Deleting the Secret renews it at once, for the default duration, while most of the 40 s are left.
    await cluster.delete(secrets, await backend.secret());
    const pending = await cluster.reason('lag', 'own', 'CertificateReady', 'ReloadPending');
    expect(pending.status).to.equal('True');
    expect(pending.message)
      .to.include(`${stuck.host}:${stuck.port}`)
      .and.include(expiry)
      .and.include('restart');
    await replica.stop();
    await replica.start();

    const stale = await cluster.reason('lag', 'own', 'CertificateReady', 'StaleCertificate');
    expect(stale).to.include({ status: 'False', message: pending.message });
    const set = await cluster.getSet('lag');
    expect(entryOf(set, 'own').servedCertificateExpiry).to.equal(expiry);
    expect(conditionOf(set.status, 'Ready')).to.include({ status: 'False', reason: 'StaleCertificate' });
    await eventually(async () => expect(await gauge(replica, 'certificate_stale', 'own')).to.equal(1));

    backend.follow([stuck]);
    await cluster.reason('lag', 'own', 'CertificateReady', 'Issued');
    await eventually(() =>
      expect(reasons.own).to.eql(['Issued', 'ReloadPending', 'StaleCertificate', 'Issued']),
    );
  });

  it("times the lag behind someone else's Secret from its write, and passes over a prompt reload", async () => {
    const { cluster } = t;
    const replica = await t.replica();
    const ca = certify('ca', undefined, [isCa()], { until: Date.now() + 9 * DAY });
    const backends = {
      prompt: await Backend.start(t, { endpoints: 1 }),
      late: await Backend.start(t),
      stuck: await Backend.start(t),
    };
    const leafFor = ({ serverName }, left) =>
      certify('leaf', ca, [forHosts(serverName)], { from: Date.now() - 30 * DAY, until: Date.now() + left });
    for (const backend of Object.values(backends)) {
      await backend.writeSecret(dataOf(ca, leafFor(backend, 10 * MINUTE)));
      await backend.reload();
    }
    backends.prompt.follow();
    const webhooks = Object.entries(backends).map(([name, one]) =>
      served(name, one, following(one.secretName)),
    );
    await cluster.live('theirs', webhooks);
    const reasons = await watchReasons('theirs');

    /** Renews a Secret, with the API server's record of that write moved into the past. */
    const renew = async (backend, ago) => {
      const leaf = leafFor(backend, DAY);
      const secret = await backend.writeSecret(dataOf(ca, leaf));
      const value = timestamp(Date.now() - ago);
      // The API server ignores a patch that changes nothing but that time.
      if (ago)
        await cluster.patch(secrets, secret, [
          { op: 'add', path: '/metadata/labels', value: { renewed: 'earlier' } },
          { op: 'replace', path: '/metadata/managedFields/0/time', value },
        ]);
      return expiryOf(leaf);
    };
    const renewed = await renew(backends.prompt, 0);
    await cluster.until('theirs', (set) =>
      expect(entryOf(set, 'prompt').servedCertificateExpiry).to.equal(renewed),
    );
    await replica.stop();
    await renew(backends.late, 11 * MINUTE);
    await renew(backends.stuck, 30 * MINUTE);
    await replica.start();

    await cluster.reason('theirs', 'late', 'CertificateReady', 'ReloadPending');
    await cluster.reason('theirs', 'stuck', 'CertificateReady', 'StaleCertificate');
    await eventually(async () => {
      const told = (await warnings('theirs')).map(
        ({ reason, message }) => `${reason} ${message.split(':')[0]}`,
      );
      expect(told).to.include.members(['ReloadPending Webhook late', 'StaleCertificate Webhook stuck']);
      expect(await gauge(replica, 'certificate_reload_pending', 'late')).to.equal(1);
    });
    const { status, stdout } = await webhookset([
      'status',
      'theirs',
      '--kubeconfig',
      cluster.plane.kubeconfig,
    ]);
    expect(status).to.equal(1);
    expect(stdout)
      .to.match(/served certificate: expires in \dm/)
      .and.include('caBundle: expires in 8d');
    expect(reasons.prompt).to.eql(['Provided']);
  });

  it('shows when a CA ends before its leaf, and blames the CA once it has', async () => {
    const { cluster } = t;
    const replica = await t.replica();
    const [bundled, followed] = [await Backend.start(t), await Backend.start(t)];
    const ca = certify('ca', undefined, [isCa()], { until: Date.now() + 12_000 });
    const gone = certify('gone', undefined, [isCa()], { until: Date.now() - MINUTE });
    for (const backend of [bundled, followed]) {
      await backend.writeSecret(dataOf(ca, certify('leaf', ca, [forHosts(backend.serverName)])));
      await backend.reload();
    }
    await cluster.applySet('short', [
      served('bundled', bundled, { tls: { source: 'Bundle', caBundle: pemOf([gone, ca]) } }),
      served('followed', followed, following(followed.secretName)),
    ]);
    for (const name of ['bundled', 'followed']) {
      const { message } = await cluster.reason('short', name, 'CertificateReady', 'CABundleExpired');
      expect(message).to.include(expiryOf(ca));
      expect(entryOf(await cluster.getSet('short'), name).caBundleExpiry).to.equal(expiryOf(ca));
      const probed = await cluster.reason('short', name, 'BackendReady', 'CertificateExpired');
      expect(probed.message).to.include('whose CA').and.include(expiryOf(ca));
      expect(await gauge(replica, 'ca_bundle_expiry_timestamp_seconds', name)).to.equal(
        ca.certificate.notAfter / 1000,
      );
    }
  });

  it('shows the end of the chain that is served, for every source of trust', async () => {
    const { cluster } = t;
    const lasting = (days) => ({ until: Date.now() + days * DAY + 60 * MINUTE });
    const old = certify('old', undefined, [isCa()], lasting(3));
    const newer = certify('newer', undefined, [isCa()], lasting(900));
    const caBundle = pemOf([old, newer]);
    const env = { NODE_EXTRA_CA_CERTS: join(cluster.plane.dir, cluster.unique('roots')) };
    await writeFile(env.NODE_EXTRA_CA_CERTS, caBundle);
    const replica = await t.replica({ env });
    const backend = await Backend.start(t);
    const leaf = certify('leaf', old, [forHosts(backend.serverName, 'localhost')], lasting(89));
    await backend.writeSecret(dataOf({ pem: caBundle }, leaf));
    await backend.reload();
    const idle = { objectSelector: { matchLabels: { matches: 'nothing' } } };
    const url = `https://localhost:${backend.reference.port}/`;
    await cluster.live('ending', [
      served('followed', backend, { ...following(backend.secretName), ...idle }),
      served('unprobed', backend, { ...following(backend.secretName), readiness: 'Endpoints', ...idle }),
      served('bundled', backend, { tls: { source: 'Bundle', caBundle }, ...idle }),
      served('system', backend, { service: undefined, url, tls: undefined, ...idle }),
    ]);

    const end = expiryOf(old);
    await cluster.until('ending', (set) => {
      const ends = (name) =>
        ['certificateExpiry', 'servedCertificateExpiry', 'caBundleExpiry'].map(
          (key) => entryOf(set, name)[key],
        );
      expect(['followed', 'unprobed', 'bundled', 'system'].map(ends)).to.eql([
        [end, end, end],
        [end, undefined, end],
        [undefined, end, end],
        [undefined, end, undefined],
      ]);
    });
    await eventually(async () =>
      expect(await gauge(replica, 'served_certificate_expiry_timestamp_seconds', 'bundled')).to.equal(
        old.certificate.notAfter / 1000,
      ),
    );
    const run = async (...args) =>
      (await webhookset(args, { env: { ...env, KUBECONFIG: cluster.plane.kubeconfig } })).stdout;
    expect(await run('status', 'ending'))
      .to.include('expires in 3d')
      .and.not.match(/expires in (89|900)d/);
    const { findings } = JSON.parse(await run('doctor', '--probe=direct', '--output=json'));
    const expiring = findings.filter(({ check }) => check === 'CertificateExpiring');
    expect(expiring).to.have.length(4);
    for (const { message } of expiring) expect(message).to.include(`has a CA that expires at ${end}`);
  });

  it('serves an intermediate that is added to a followed Secret, and one that is renewed', async () => {
    const { cluster } = t;
    await t.replica();
    const metadata = { name: cluster.unique('chain'), namespace: NAMESPACE };
    await cluster.applySet('chain', [labelling('hosted', 'yes', following(metadata.name))], QUICK);
    await cluster.reason('chain', 'hosted', 'CertificateReady', 'SecretMissing');
    const { serviceName } = entryOf(await cluster.getSet('chain'), 'hosted');
    const root = certify('root', undefined, [isCa()]);
    const middle = certify('middle', root, [isCa()], { until: Date.now() + 60 * MINUTE });
    const leaf = certify('leaf', middle, [forHosts(`${serviceName}.${NAMESPACE}.svc`)]);
    const write = (...chain) => cluster.apply(secrets, { metadata, data: dataOf(root, leaf, ...chain) });

    await write();
    await cluster.reason('chain', 'hosted', 'BackendReady', 'CertificateUntrusted');
    for (const link of [
      middle,
      certify('middle', root, [isCa()], { keys: middle.keys, until: Date.now() + 120 * MINUTE }),
    ]) {
      await write(link);
      await cluster.until('chain', (set) =>
        expect(entryOf(set, 'hosted').servedCertificateExpiry).to.equal(expiryOf(link)),
      );
      await eventually(async () => expect(await cluster.admittedLabels()).to.eql({ hosted: 'yes' }));
    }
  });

  it('replaces Secrets of its own that were marked immutable, unless a finalizer holds one', async () => {
    const { cluster } = t;
    await t.replica();
    const backend = (await Backend.start(t)).follow();
    await cluster.live('frozen', [served('own', backend)], QUICK);
    await cluster.patch(secrets, await caSecret(cluster, 'frozen'), { immutable: true });
    const before = await cluster.patch(secrets, await backend.secret(), {
      metadata: { labels: { team: 'shop' }, finalizers: ['example.com/hold'] },
      data: { extra: toBase64('kept') },
      immutable: true,
    });

    const rotated = await startRotation(cluster, 'frozen');
    const { message } = await cluster.reason('frozen', 'own', 'CertificateReady', 'SecretImmutable');
    expect(message).to.include('example.com/hold');
    await cluster.patch(secrets, before, { metadata: { finalizers: null } });
    await rotated();
    await cluster.ready('frozen');
    const { metadata, data } = await backend.secret();
    expect(metadata.labels).to.eql(before.metadata.labels);
    expect(data.extra).to.equal(before.data.extra);
    expect(data['tls.crt']).not.to.equal(before.data['tls.crt']);
  });

  it('rests under a CRD that lacks the fields, and writes them once it has them', async () => {
    const { cluster } = t;
    const crd = await cluster.client.get(crds, 'webhooksets.webhookset.dev');
    const restore = () => cluster.patch(crds, crd, [{ op: 'replace', path: '/spec', value: crd.spec }]);
    t.defer(restore);
    const entry = '/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/webhooks/items';
    await cluster.patch(crds, crd, [{ op: 'remove', path: `${entry}/properties/servedCertificateExpiry` }]);
    const proxy = await ApiProxy.start(t);
    await t.replica({ kubeconfig: proxy.kubeconfig });
    await cluster.live('older', [labelling('hosted')]);
    await eventually(async () => {
      const from = proxy.requests.length;
      await proxy.heartbeats();
      expect(proxy.writes(from)).to.be.empty;
    });
    expect(entryOf(await cluster.getSet('older'), 'hosted')).not.to.have.property('servedCertificateExpiry');
    await restore();
    await cluster.until('older', (set) =>
      expect(entryOf(set, 'hosted').servedCertificateExpiry).to.be.a('string'),
    );
  });
});
