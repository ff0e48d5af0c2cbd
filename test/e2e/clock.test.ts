import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../../hack/control-plane/index.js';
import { toBase64 } from '../../src/common/base64.js';
import { timestamp } from '../../src/common/clock.js';
import { leases, secrets } from '../../src/kube/resources.js';
import { parseBundle } from '../../src/pki/certificate.js';
import { issueCa, issueLeaf } from '../../src/pki/issue.js';
import { Backend, decoded } from '../support/backend.js';
import { caSecret, startRotation } from '../support/certificates.js';
import { certify, isCa } from '../support/chains.js';
import { NAMESPACE } from '../support/cluster.js';
import { guardedLoad } from '../support/load.js';
import { entryOf } from '../support/status.js';
import { useCluster, useOperator } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling, QUICK, served } from '../support/webhooks.js';

const HOUR = 3_600_000;
const YEAR = 365 * 24 * HOUR;

const certificateIn = ({ data }) => parseBundle(decoded(data['tls.crt']))[0];

describe('a replica whose clock is wrong', () => {
  const t = useCluster();

  async function steppedReplica(start) {
    const file = join(t.cluster.plane.dir, t.cluster.unique('clock'));
    const step = async (ms) => {
      await writeFile(`${file}.new`, String(ms));
      await rename(`${file}.new`, file);
    };
    await step(start);
    const preload = JSON.stringify(join(ROOT, 'test/e2e/fixtures/stepped-clock.cjs'));
    const replica = await t.replica({ env: { NODE_OPTIONS: `--require ${preload}`, CLOCK_STEP: file } });
    return { replica, step };
  }

  it('issues, verifies and rotates by the time of the API server, and keeps its Leases', async () => {
    const { cluster } = t;
    const { replica, step } = await steppedReplica(17 * HOUR);
    const backend = (await Backend.start(t)).follow();
    await cluster.live('stepped', [labelling('hosted'), served('own', backend)], QUICK);
    const load = await guardedLoad(t, 'hosted');
    const system = () => cluster.client.get(secrets, 'whs-system', NAMESPACE);
    const stored = async () =>
      [...(await cluster.owned(secrets, 'stepped')), await system()].map(certificateIn);
    const heartbeat = async () =>
      (await cluster.client.list({ resource: leases, namespace: NAMESPACE })).items.find(
        ({ metadata, spec }) =>
          metadata.name.startsWith('replica-') && spec.holderIdentity === replica.identity,
      );
    const [before, { metadata }] = [await stored(), await heartbeat()];
    for (const { notBefore } of before) expect(notBefore).to.be.below(Date.now());

    for (const [ms, words] of [
      [20 * YEAR, '175200h ahead'],
      [-17 * HOUR, '17h behind'],
    ]) {
      await step(ms);
      await eventually(async () =>
        expect((await cluster.reason('stepped', 'own', 'CertificateReady', 'ClockSkew')).message).to.include(
          words,
        ),
      );
      await cluster.ready('stepped');
      expect((await stored()).map(({ pem }) => pem)).to.eql(before.map(({ pem }) => pem));
    }
    const rotated = await startRotation(cluster, 'stepped');
    await rotated();
    const after = await heartbeat();
    expect(after.metadata.uid).to.equal(metadata.uid);
    expect(Date.parse(after.spec.renewTime)).to.be.closeTo(Date.now(), HOUR);

    await step(0);
    await cluster.reason('stepped', 'own', 'CertificateReady', 'Issued');
    await load.finish();
  });

  it('ends an exception neither early nor late', async () => {
    const { cluster } = t;
    const { step } = await steppedReplica(0);
    const [past, future] = [await cluster.namespace(), await cluster.namespace()];
    const exceptions = [
      { namespaces: [past], reason: 'over', expires: timestamp(Date.now() - HOUR) },
      { namespaces: [future], reason: 'open', expires: timestamp(Date.now() + HOUR) },
    ];
    for (const ms of [17 * HOUR, -17 * HOUR]) {
      await step(ms);
      const hosted = `step${ms}`;
      const set = await cluster.live('excepted', [labelling('hosted', hosted, { exceptions })]);
      expect(entryOf(set, 'hosted').exceptions.map(({ expired }) => expired)).to.eql([true, undefined]);
      await eventually(async () => expect(await cluster.admittedLabels(past)).to.eql({ hosted }));
      expect(await cluster.admittedLabels(future)).to.eql({});
    }
  });

  it("accepts a shadow's certificate on the thread that answers calls", async () => {
    const { cluster } = t;
    await steppedReplica(YEAR);
    const backend = (await Backend.start(t)).follow();
    await cluster.live('relayed', [served('own', backend, { mode: 'Shadow' })]);
    await eventually(async () => {
      await cluster.admittedLabels();
      expect(backend.servers[0].calls).to.be.above(0);
    });
  });
});

describe('a stored certificate that is not valid yet', () => {
  const t = useOperator();
  const early = () => ({ now: Date.now() + 17 * HOUR, lifetime: YEAR });
  const store = (secret, { certificate, key }, ca = certificate) =>
    t.cluster.patch(secrets, secret, {
      data: { 'tls.crt': toBase64(certificate.pem), 'tls.key': toBase64(key), 'ca.crt': toBase64(ca.pem) },
    });
  const replaced = ({ metadata }) =>
    eventually(async () => {
      const secret = await t.cluster.client.get(secrets, metadata.name, metadata.namespace);
      expect(certificateIn(secret).notBefore).to.be.below(Date.now());
    });

  it('is replaced, and no replica serves it meanwhile', async () => {
    const { cluster } = t;
    const set = await cluster.live('early-leaf', [labelling('hosted')]);
    const { secretName, serviceName } = entryOf(set, 'hosted');
    const authority = await caSecret(cluster, 'early-leaf');
    const ca = { certificate: certificateIn(authority), key: decoded(authority.data['tls.key']) };
    const secret = { metadata: { name: secretName, namespace: NAMESPACE } };
    const load = await guardedLoad(t, 'hosted');
    await store(secret, await issueLeaf(ca, [`${serviceName}.${NAMESPACE}.svc`], early()), ca.certificate);
    await replaced(secret);
    await load.finish();
  });

  it('is replaced if it is the CA', async () => {
    const { cluster } = t;
    await cluster.live('early-ca', [labelling('hosted')], QUICK);
    const secret = await caSecret(cluster, 'early-ca');
    await store(secret, await issueCa('early-ca', early()));
    await replaced(secret);
    await cluster.ready('early-ca');
    await eventually(async () => expect(await cluster.admittedLabels()).to.eql({ hosted: 'yes' }));
  });

  it("is reported until it starts, if it is someone else's CA", async () => {
    const { cluster } = t;
    const backend = await Backend.start(t);
    const { pem, certificate } = certify('ca', undefined, [isCa()], { from: Date.now() + 10_000 });
    const unprobed = { readiness: 'None', objectSelector: { matchLabels: { matches: 'nothing' } } };
    await cluster.applySet('early-bundle', [
      served('own', backend, { tls: { source: 'Bundle', caBundle: pem }, ...unprobed }),
    ]);
    const { message } = await cluster.reason('early-bundle', 'own', 'CertificateReady', 'CABundleExpired');
    expect(message).to.include(timestamp(certificate.notBefore));
    await cluster.reason('early-bundle', 'own', 'CertificateReady', 'Provided');
  });
});
