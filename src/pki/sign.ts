import { type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto';
import { AsnConvert, OctetString } from '@peculiar/asn1-schema';
import * as asn from '@peculiar/asn1-x509';
import { BitString, Integer, Primitive } from 'asn1js';
import { type Certificate, certificateFrom } from './certificate.js';

/** A part of a certificate, encoded. Encoding is most of the cost of one, so parts that many share are encoded once. */
export type Der = Uint8Array;

export const encode = (value: object): Der => new Uint8Array(AsnConvert.serialize(value));

/** asn1js would decode the parts of a constructed value and encode them again, so they go in as plain bytes. */
function wrap(idBlock: { tagClass: number; tagNumber: number }, parts: Der[]): Der {
  const block = new Primitive({ idBlock, valueHex: Buffer.concat(parts) });
  block.idBlock.isConstructed = true;
  return new Uint8Array(block.toBER());
}

const sequence = (...parts: Der[]): Der => wrap({ tagClass: 1, tagNumber: 16 }, parts);
const tagged = (tagNumber: number, part: Der): Der => wrap({ tagClass: 3, tagNumber }, [part]);

const VERSION_3 = tagged(0, encode(new Integer({ value: asn.Version.v3 })));
const ECDSA_WITH_SHA256 = encode(new asn.AlgorithmIdentifier({ algorithm: '1.2.840.10045.4.3.2' }));
const ATTRIBUTES = { O: '2.5.4.10', OU: '2.5.4.11', CN: '2.5.4.3' };

export const nameOf = (...parts: [keyof typeof ATTRIBUTES, string][]): Der =>
  encode(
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
    ),
  );

export const extension = (extnID: string, value: object, { critical = false } = {}): Der =>
  encode(new asn.Extension({ extnID, critical, extnValue: new OctetString(AsnConvert.serialize(value)) }));

export const publicKeyInfo = (key: KeyObject): Der => key.export({ type: 'spki', format: 'der' });

export const validity = (from: number, until: number): Der =>
  encode(new asn.Validity({ notBefore: new Date(from), notAfter: new Date(until) }));

export interface Contents {
  issuer: Der;
  validity: Der;
  subject: Der;
  subjectPublicKeyInfo: Der;
  extensions: Der[];
}

/** Makes an X.509 v3 certificate, with a random serial number. The layout is in RFC 5280, section 4.1. */
export function signCertificate(contents: Contents, key: KeyObject): Certificate {
  const { issuer, validity, subject, subjectPublicKeyInfo, extensions } = contents;
  // A first byte of 1 makes the number positive with no leading zero, as DER and Go demand.
  const serialNumber = encode(new Integer({ valueHex: Uint8Array.of(1, ...randomBytes(16)) }));
  const toBeSigned = sequence(
    ...[VERSION_3, serialNumber, ECDSA_WITH_SHA256, issuer, validity, subject, subjectPublicKeyInfo],
    tagged(3, sequence(...extensions)),
  );
  const signature = encode(new BitString({ valueHex: sign('sha256', toBeSigned, key) }));
  const signed = new X509Certificate(sequence(toBeSigned, ECDSA_WITH_SHA256, signature));
  return certificateFrom(signed.toString().trimEnd());
}
