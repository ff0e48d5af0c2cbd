import { expect } from 'chai';
import { chainValidity, verifyChain } from '../../../src/pki/verify.js';
import { certify, forHosts, isCa } from '../../support/chains.js';

const DAY = 86_400_000;
const NOW = Date.parse('2030-01-01T00:00:00Z');

describe('the end of a chain', () => {
  const lasting = (days, keys) => ({ from: NOW - 10 * DAY, until: NOW + days * DAY, keys });
  const ca = (name, issuer, ...term) => certify(name, issuer, [isCa()], lasting(...term));
  const leafOf = (issuer) => certify('leaf', issuer, [forHosts('host')], lasting(89));
  const [old, newer, gone] = [
    ca('old', undefined, 3),
    ca('newer', undefined, 900),
    ca('gone', undefined, -1),
  ];
  const renewed = ca('old', undefined, 500, old.keys);
  const [middle, crossed] = [ca('middle', newer, 20), ca('newer', old, 2, newer.keys)];
  const pinned = leafOf(old);

  // The last column has the days until the chain ends, and until its trusted certificate does.
  for (const [what, served, trust, expected] of [
    ["the leaf's own", [leafOf(newer)], [old, newer], [89, 900]],
    ["its CA's, beside a newer CA", [leafOf(old)], [newer, old], [3, 3]],
    ['not that of a CA which was renewed with its key', [leafOf(old)], [old, renewed], [89, 500]],
    ["an intermediate's", [leafOf(middle), middle], [newer], [20, 900]],
    ['not that of a cross-signature it can do without', [leafOf(newer), crossed], [old, newer], [89, 900]],
    ['that of a cross-signature it needs', [leafOf(newer), crossed], [old], [2, 3]],
    ["a trusted leaf's own", [pinned], [old, pinned], [89, 89]],
    ['past, once its CA has expired', [leafOf(gone)], [gone, newer], [-1, -1]],
    ["the leaf's own if nothing vouches for it", [leafOf(old)], [newer], [89, undefined]],
  ])
    it(`is ${what}`, () => {
      for (const order of [trust, trust.toReversed()]) {
        const [chain, cas] = [served, order].map((links) => links.map(({ certificate }) => certificate));
        const { notAfter, anchorEnd } = chainValidity(chain[0], verifyChain(chain, cas, NOW), cas);
        expect([notAfter, anchorEnd].map((end) => end && (end - NOW) / DAY)).to.eql(expected);
      }
    });
});
