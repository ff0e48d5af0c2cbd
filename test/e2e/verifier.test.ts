import * as asn from '@peculiar/asn1-x509';
import { expect } from 'chai';
import { toBase64 } from '../../src/common/base64.js';
import { systemClock } from '../../src/common/clock.js';
import { probe } from '../../src/kube/backend/probe.js';
import { mutatingConfigurations } from '../../src/kube/resources.js';
import { extension } from '../../src/pki/sign.js';
import { Backend } from '../support/backend.js';
import { certify, forHosts, isCa, pemOf } from '../support/chains.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { ON_CONFIGMAPS } from '../support/webhooks.js';

const EXPIRED = { from: Date.now() - 7_200_000, until: Date.now() - 3_600_000 };
const usage = (flags) => extension(asn.id_ce_keyUsage, new asn.KeyUsage(flags));
const purpose = (id) => extension(asn.id_ce_extKeyUsage, new asn.ExtendedKeyUsage([id]));
const constraint = (kind, name) =>
  extension(
    asn.id_ce_nameConstraints,
    new asn.NameConstraints({
      [kind]: new asn.GeneralSubtrees([new asn.GeneralSubtree({ base: new asn.GeneralName(name) })]),
    }),
  );

/** Each is the probe's reason, the caBundle, and what the server presents. */
function situations(host) {
  const ca = (extensions = [isCa()], options) => certify('root', undefined, extensions, options);
  const leaf = (issuer, more = [], options) => certify('leaf', issuer, [forHosts(host), ...more], options);
  const under = (issuer, ...rest) => [[issuer], [leaf(issuer, ...rest)]];
  const root = ca();
  const middle = certify('middle', root, [isCa()]);
  const via = (top, extensions, options) => {
    const link = certify('middle', top, extensions, options);
    return [[top], [leaf(link), link]];
  };
  const named = (name) => [[root], [certify('leaf', root, [forHosts(name)])]];
  const [pinned, other] = [leaf(root), certify('other', undefined, [isCa()])];
  const [ok, untrusted, expired] = ['Answering', 'CertificateUntrusted', 'CertificateExpired'];
  return {
    'two CAs with one subject': [ok, [ca(), root], [leaf(root)]],
    'only the other CA of that subject': [untrusted, [ca()], [leaf(root)]],
    'an expired CA beside its renewal': [
      ok,
      [ca([isCa()], { ...EXPIRED, keys: root.keys }), root],
      [leaf(root)],
    ],
    'an expired CA': [expired, ...under(ca([isCa()], EXPIRED))],
    'an expired leaf': [expired, ...under(root, [], EXPIRED)],
    'an expired intermediate': [expired, ...via(root, [isCa()], EXPIRED)],
    'a missing intermediate': [untrusted, [root], [leaf(middle)]],
    'a chain in disorder': [
      ok,
      [root],
      [leaf(middle), other, certify('middle', root, [isCa()]), root, middle],
    ],
    'a trusted intermediate': [ok, [middle], [leaf(middle)]],
    'a trusted leaf': [ok, [pinned], [pinned]],
    'a root that only the server vouches for': [untrusted, [other], [leaf(root), root]],
    'a root that does not say it is a CA': [untrusted, ...under(ca([usage(asn.KeyUsageFlags.keyCertSign)]))],
    'a CA that may not sign': [untrusted, ...under(ca([isCa(), usage(asn.KeyUsageFlags.digitalSignature)]))],
    'an intermediate that is no CA': [untrusted, ...via(root, [forHosts('middle')])],
    'a path that is too long': [untrusted, ...via(ca([isCa({ pathLenConstraint: 0 })]), [isCa()])],
    'a SHA-1 signature': [untrusted, ...under(root, [], { sha1: true })],
    'a root that signed itself with SHA-1': [ok, ...under(ca([isCa()], { sha1: true }))],
    'a leaf for clients': [untrusted, ...under(root, [purpose(asn.id_kp_clientAuth)])],
    'a leaf for any purpose': [ok, ...under(root, [purpose(asn.anyExtendedKeyUsage)])],
    'a leaf with an odd key usage': [
      ok,
      ...under(root, [usage(asn.KeyUsageFlags.dataEncipherment | asn.KeyUsageFlags.digitalSignature)]),
    ],
    'an unknown critical extension': [
      untrusted,
      ...under(root, [extension('1.2.3.4', new asn.KeyUsage(1), { critical: true })]),
    ],
    'a permitted name': [ok, ...under(ca([isCa(), constraint('permittedSubtrees', { dNSName: '.svc' })]))],
    'a name that is not permitted': [
      untrusted,
      ...under(ca([isCa(), constraint('permittedSubtrees', { dNSName: 'example.com' })])),
    ],
    'an excluded name': [
      untrusted,
      ...under(ca([isCa(), constraint('excludedSubtrees', { dNSName: 'svc' })])),
    ],
    'a wildcard': [ok, ...named(host.replace(/^[^.]+/, '*'))],
    'a partial wildcard': ['CertificateWrongName', ...named(host.replace(/^(.)[^.]+/, '$1*'))],
  };
}

describe('the probe', () => {
  const t = useCluster();

  it('accepts the certificates that the API server accepts, and no others', async () => {
    const { cluster } = t;
    const { reference, serverName, servers } = await Backend.start(t);
    const cases = Object.entries(situations(serverName));
    const webhooks = cases.map(([, [, trust]], index) => ({
      name: `case-${index}.example.com`,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      rules: ON_CONFIGMAPS,
      objectSelector: { matchLabels: { case: String(index) } },
      clientConfig: { service: { ...reference, path: '/called' }, caBundle: toBase64(pemOf(trust)) },
    }));
    const configuration = await cluster.apply(mutatingConfigurations, {
      metadata: { name: cluster.unique('verifier') },
      webhooks,
    });
    t.defer(() => cluster.delete(mutatingConfigurations, configuration));

    const [expected, seen] = [{}, {}];
    for (const [index, [title, [reason, trust, chain]]] of cases.entries()) {
      // At its usual level, OpenSSL would not present a SHA-1 signature.
      servers[0].server.setSecureContext({
        cert: pemOf(chain),
        key: chain[0].key,
        ciphers: 'DEFAULT@SECLEVEL=0',
      });
      const accepted = await eventually(() =>
        cluster.admittedLabels('default', { case: String(index) }).then(
          (labels) => Boolean(expect(labels).to.have.property('called')),
          (error) => !expect(error.message).to.include('x509'),
        ),
      );
      const target = { host: '127.0.0.1', port: reference.port, timeout: 30_000, serverName };
      const result = await probe({ ...target, trust: trust.map((one) => one.certificate) }, systemClock);
      seen[title] = [accepted, result.reason];
      expected[title] = [reason === 'Answering', reason];
    }
    expect(seen).to.eql(expected);
  });
});
