import { type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto';
import { AsnConvert, OctetString } from '@peculiar/asn1-schema';
import * as asn from '@peculiar/asn1-x509';
import { Certificate } from './certificate.js';

const ECDSA_WITH_SHA256 = '1.2.840.10045.4.3.2';
const ATTRIBUTES = { O: '2.5.4.10', OU: '2.5.4.11', CN: '2.5.4.3' };

export const nameOf = (...parts: [keyof typeof ATTRIBUTES, string][]): asn.Name =>
  new asn.Name(
    parts.map(
      ([type, utf8String]) =>
        new asn.RelativeDistinguishedName([
          new asn.AttributeTypeAndValue({
            type: ATTRIBUTES[type],
            value: new asn.AttributeValue({ utf8String }),
          }),
        ]),
    ),
  );

export const extension = (extnID: string, value: object, { critical = false } = {}): asn.Extension =>
  new asn.Extension({ extnID, critical, extnValue: new OctetString(AsnConvert.serialize(value)) });

export const publicKeyInfo = (key: KeyObject): asn.SubjectPublicKeyInfo =>
  AsnConvert.parse(key.export({ type: 'spki', format: 'der' }), asn.SubjectPublicKeyInfo);

export interface Contents {
  subject: asn.Name;
  issuer: asn.Name;
  subjectPublicKeyInfo: asn.SubjectPublicKeyInfo;
  validity: asn.Validity;
  extensions: asn.Extension[];
}

/** Makes an X.509 v3 certificate, with a random serial number. */
export function signCertificate({ extensions, ...contents }: Contents, key: KeyObject): Certificate {
  const signatureAlgorithm = new asn.AlgorithmIdentifier({ algorithm: ECDSA_WITH_SHA256 });
  const tbsCertificate = new asn.TBSCertificate({
    ...contents,
    version: asn.Version.v3,
    // A first byte of 1 makes the number positive with no leading zero, as DER and Go demand.
    serialNumber: Uint8Array.of(1, ...randomBytes(16)).buffer,
    signature: signatureAlgorithm,
    extensions: new asn.Extensions(extensions),
  });
  const signature = sign('sha256', Buffer.from(AsnConvert.serialize(tbsCertificate)), key);
  const signatureValue = Uint8Array.from(signature).buffer;
  const signed = new asn.Certificate({ tbsCertificate, signatureAlgorithm, signatureValue });
  return new Certificate(new X509Certificate(Buffer.from(AsnConvert.serialize(signed))));
}
