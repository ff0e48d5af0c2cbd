import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { parseBundle, parseKeyPair } from '../../../src/pki/certificate.js';
import { canSign, issueCa, issueLeaf } from '../../../src/pki/issue.js';

describe('issuing', () => {
  const now = Date.parse('2030-01-01T00:00:00Z');
  let ca, other, leaf;
  before(async () => {
    [ca, other] = [
      await issueCa('shop', { now, lifetime: 60_000 }),
      await issueCa('shop', { now, lifetime: 60_000 }),
    ];
    leaf = await issueLeaf(ca, ['orders.shop.svc', '192.0.2.1', '2001:db8::1'], { now, lifetime: 120_000 });
  });

  it('signs a leaf that starts an hour early and does not outlive its CA', () => {
    expect(leaf.certificate).to.include({ notBefore: now - 3_600_000, notAfter: now + 60_000 });
    expect([ca, other].map(({ certificate }) => leaf.certificate.isSignedBy(certificate))).to.eql([
      true,
      false,
    ]);
    expect([ca, leaf].map(canSign)).to.eql([true, false]);
  });

  it('issues with a stored CA that another library encoded', async () => {
    const pem = readFileSync(new URL('stored-ca.pem', import.meta.url), 'utf8');
    const stored = parseKeyPair(pem, pem);
    const { certificate } = await issueLeaf(stored, ['a'], { now, lifetime: 60_000 });
    expect([canSign(stored), certificate.isSignedBy(stored.certificate)]).to.eql([true, true]);
  });

  it('covers its names and addresses, and not its common name', () => {
    const names = ['orders.shop.svc', '192.0.2.1', '2001:db8::1', 'webhook', 'other.shop.svc'];
    expect(names.map((name) => leaf.certificate.covers(name))).to.eql([true, true, true, false, false]);
  });

  it('parses a pair only if it belongs together', () => {
    const { pem } = leaf.certificate;
    expect([leaf.key, ca.key, 'garbage', undefined].map((key) => Boolean(parseKeyPair(pem, key)))).to.eql([
      true,
      false,
      false,
      false,
    ]);
  });

  it('finds the certificates in a bundle with comments, CRLF, keys and damage', () => {
    const damaged = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
    const text = `\uFEFF# first\n${ca.certificate.pem}${damaged}${ca.key}${other.certificate.pem}`.replaceAll(
      '\n',
      '\r\n',
    );
    expect(parseBundle(text).map(({ pem }) => pem)).to.eql([ca.certificate.pem, other.certificate.pem]);
  });
});
