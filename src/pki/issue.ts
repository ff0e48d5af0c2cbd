import 'reflect-metadata';
import { createPrivateKey, KeyObject, randomBytes, webcrypto, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { memoize } from '../common/memo.js';
import { BACKDATE, Certificate, type KeyPair } from './certificate.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

export interface Term {
  now: number;
  lifetime: number;
}

/** Whether we can issue with this pair: a CA with the kind of key that we make. */
export const canSign = ({ certificate: { x509: parsed } }: KeyPair): boolean =>
  parsed.ca && parsed.publicKey.asymmetricKeyDetails?.namedCurve === 'prime256v1';

export async function issueCa(set: string, { now, lifetime }: Term): Promise<KeyPair> {
  const keys = await generateKeys();
  // Two CAs of one set stand in the same bundle, so each gets a name of its own.
  const subject = nameOf({
    O: 'webhookset.dev',
    OU: set,
    CN: `webhookset-ca-${randomBytes(4).toString('hex')}`,
  });
  return assemble(keys, {
    subject,
    issuer: subject,
    signingKey: keys.privateKey,
    notBefore: new Date(now - BACKDATE),
    notAfter: new Date(now + lifetime),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
}

export async function issueLeaf(
  ca: KeyPair,
  names: readonly string[],
  { now, lifetime }: Term,
): Promise<KeyPair> {
  const { extensions, ...common } = await leafTemplate(ca);
  return assemble(await generateKeys(), {
    ...common,
    notBefore: new Date(now - BACKDATE),
    notAfter: new Date(Math.min(now + lifetime, ca.certificate.notAfter)),
    extensions: [
      ...extensions,
      new x509.SubjectAlternativeNameExtension(
        names.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
      ),
    ],
  });
}

/** What all leaves of a CA have in common. Encoding it is a good part of the cost of one. */
const leafTemplate = memoize(async ({ certificate, key }: KeyPair) => {
  const parsed = new x509.X509Certificate(certificate.pem);
  const keyId = parsed.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const pkcs8 = createPrivateKey(key).export({ type: 'pkcs8', format: 'der' });
  return {
    // A Service's name can exceed the 64 characters of a common name; only the alternative names count.
    subject: nameOf({ CN: 'webhook' }),
    issuer: parsed.subjectName,
    signingKey: await webcrypto.subtle.importKey('pkcs8', pkcs8, ALGORITHM, false, ['sign']),
    extensions: [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.BasicConstraintsExtension(false, undefined, true),
      ...(keyId ? [new x509.AuthorityKeyIdentifierExtension(keyId)] : []),
    ],
  };
});

const generateKeys = (): Promise<webcrypto.CryptoKeyPair> =>
  webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);

const nameOf = (parts: Record<string, string>): x509.Name =>
  new x509.Name(Object.entries(parts).map(([type, value]) => ({ [type]: [{ utf8String: value }] })));

interface Fields {
  subject: x509.Name;
  issuer: x509.Name;
  signingKey: webcrypto.CryptoKey;
  notBefore: Date;
  notAfter: Date;
  extensions: x509.Extension[];
}

async function assemble(
  { publicKey, privateKey }: webcrypto.CryptoKeyPair,
  fields: Fields,
): Promise<KeyPair> {
  const { rawData } = await x509.X509CertificateGenerator.create({
    ...fields,
    publicKey,
    signingAlgorithm: ALGORITHM,
  });
  return {
    certificate: new Certificate(new X509Certificate(Buffer.from(rawData))),
    key: KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}
