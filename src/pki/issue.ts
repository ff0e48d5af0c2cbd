import { createHash, createPrivateKey, generateKeyPair, type KeyObject, randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import { AsnConvert } from '@peculiar/asn1-schema';
import * as asn from '@peculiar/asn1-x509';
import { memoize } from '../common/memo.js';
import { BACKDATE, type KeyPair } from './certificate.js';
import { encode, extension, nameOf, publicKeyInfo, signCertificate, validity } from './sign.js';

const CURVE = 'prime256v1';
const CRITICAL = { critical: true };

export interface Term {
  now: number;
  lifetime: number;
}

/** Whether we can issue with this pair: a CA with the kind of key that we make. */
export const canSign = ({ certificate: { x509 } }: KeyPair): boolean =>
  x509.ca && x509.publicKey.asymmetricKeyDetails?.namedCurve === CURVE;

export async function issueCa(set: string, { now, lifetime }: Term): Promise<KeyPair> {
  const { publicKey, privateKey } = await generateKeys();
  const subjectPublicKeyInfo = publicKeyInfo(publicKey);
  const { subjectPublicKey } = AsnConvert.parse(subjectPublicKeyInfo, asn.SubjectPublicKeyInfo);
  const keyId = createHash('sha1').update(Buffer.from(subjectPublicKey)).digest();
  // Two CAs of one set stand in the same bundle, so each gets a name of its own.
  const commonName = `webhookset-ca-${randomBytes(4).toString('hex')}`;
  const subject = nameOf(['O', 'webhookset.dev'], ['OU', set], ['CN', commonName]);
  const constraints = new asn.BasicConstraints({ cA: true, pathLenConstraint: 0 });
  const contents = {
    subject,
    issuer: subject,
    subjectPublicKeyInfo,
    validity: validity(now - BACKDATE, now + lifetime),
    extensions: [
      extension(asn.id_ce_basicConstraints, constraints, CRITICAL),
      extension(asn.id_ce_keyUsage, new asn.KeyUsage(asn.KeyUsageFlags.keyCertSign), CRITICAL),
      extension(asn.id_ce_subjectKeyIdentifier, new asn.SubjectKeyIdentifier(keyId)),
    ],
  };
  return { certificate: signCertificate(contents, privateKey), key: pemOf(privateKey) };
}

export async function issueLeaf(
  ca: KeyPair,
  names: readonly string[],
  { now, lifetime }: Term,
): Promise<KeyPair> {
  const { publicKey, privateKey } = await generateKeys();
  const { signingKey, extensions, ...common } = leafTemplate(ca);
  const alternativeNames = new asn.SubjectAlternativeName(
    names.map((name) => new asn.GeneralName(isIP(name) ? { iPAddress: name } : { dNSName: name })),
  );
  const contents = {
    ...common,
    subjectPublicKeyInfo: publicKeyInfo(publicKey),
    validity: validity(now - BACKDATE, Math.min(now + lifetime, ca.certificate.notAfter)),
    extensions: [...extensions, extension(asn.id_ce_subjectAltName, alternativeNames)],
  };
  return { certificate: signCertificate(contents, signingKey), key: pemOf(privateKey) };
}

/** The fields that all leaves of a CA share. */
const leafTemplate = memoize(({ certificate, key }: KeyPair) => {
  const { subject, extensions } = AsnConvert.parse(certificate.x509.raw, asn.Certificate).tbsCertificate;
  const ownId = extensions?.find(({ extnID }) => extnID === asn.id_ce_subjectKeyIdentifier);
  const keyIdentifier = ownId && AsnConvert.parse(ownId.extnValue, asn.KeyIdentifier);
  return {
    // A Service's name can exceed the 64 characters of a common name; only the alternative names count.
    subject: nameOf(['CN', 'webhook']),
    issuer: encode(subject),
    signingKey: createPrivateKey(key),
    extensions: [
      extension(asn.id_ce_keyUsage, new asn.KeyUsage(asn.KeyUsageFlags.digitalSignature), CRITICAL),
      extension(asn.id_ce_extKeyUsage, new asn.ExtendedKeyUsage([asn.id_kp_serverAuth])),
      extension(asn.id_ce_basicConstraints, new asn.BasicConstraints(), CRITICAL),
      ...(keyIdentifier
        ? [extension(asn.id_ce_authorityKeyIdentifier, new asn.AuthorityKeyIdentifier({ keyIdentifier }))]
        : []),
    ],
  };
});

const generateKeys = (): Promise<{ publicKey: KeyObject; privateKey: KeyObject }> =>
  promisify(generateKeyPair)('ec', { namedCurve: CURVE });

const pemOf = (key: KeyObject): string => key.export({ type: 'pkcs8', format: 'pem' }).toString();
