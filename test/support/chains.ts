import { generateKeyPairSync, sign, X509Certificate } from 'node:crypto';
import { AsnConvert } from '@peculiar/asn1-schema';
import * as asn from '@peculiar/asn1-x509';
import { Certificate } from '../../src/pki/certificate.js';
import { extension, nameOf, publicKeyInfo, signCertificate, validity } from '../../src/pki/sign.js';

const DAY = 86_400_000;

function withSha1({ x509 }, key) {
  const parsed = AsnConvert.parse(x509.raw, asn.Certificate);
  parsed.tbsCertificate.signature.algorithm = parsed.signatureAlgorithm.algorithm = '1.2.840.10045.4.1';
  const signature = sign('sha1', Buffer.from(AsnConvert.serialize(parsed.tbsCertificate)), key);
  const { tbsCertificate, signatureAlgorithm } = parsed;
  const signed = new asn.Certificate({
    tbsCertificate,
    signatureAlgorithm,
    signatureValue: Uint8Array.from(signature).buffer,
  });
  return new Certificate(new X509Certificate(Buffer.from(AsnConvert.serialize(signed))));
}

/** A certificate with no key identifiers and only the extensions given. Without an issuer it signs itself. */
export function certify(name, issuer, extensions, options = {}) {
  const { from = Date.now() - DAY, until = Date.now() + DAY, sha1 = false } = options;
  const keys = options.keys ?? generateKeyPairSync('ec', { namedCurve: 'prime256v1' });
  const signingKey = (issuer?.keys ?? keys).privateKey;
  const signed = signCertificate(
    {
      subject: nameOf(['CN', name]),
      issuer: nameOf(['CN', issuer?.name ?? name]),
      subjectPublicKeyInfo: publicKeyInfo(keys.publicKey),
      validity: validity(from, until),
      extensions,
    },
    signingKey,
  );
  const certificate = sha1 ? withSha1(signed, signingKey) : signed;
  const key = keys.privateKey.export({ type: 'pkcs8', format: 'pem' });
  return { name, keys, key, certificate, pem: certificate.pem };
}

export const isCa = (more = {}) =>
  extension(asn.id_ce_basicConstraints, new asn.BasicConstraints({ cA: true, ...more }));

export const forHosts = (...names) =>
  extension(
    asn.id_ce_subjectAltName,
    new asn.SubjectAlternativeName(names.map((dNSName) => new asn.GeneralName({ dNSName }))),
  );

export const pemOf = (links) => links.map(({ pem }) => pem).join('');
