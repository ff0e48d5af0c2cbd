import { expect } from 'chai';
import fc from 'fast-check';
import { dnsName } from '../../../src/api/fields.js';
import * as names from '../../../src/api/names.js';

const mutating = (name, more = {}) => ({ name, type: 'Mutating', ...more });
const derived = (set, webhook) => ({
  configuration: names.configurationName(set, webhook),
  qualified: names.qualifiedName(set, webhook),
  secret: names.secretName(set, webhook),
  service: names.hostedServiceName(set, webhook),
  lease: names.webhookLeaseName(set, webhook.name),
});

describe('derived names', () => {
  it('are the ones that clusters already hold', () => {
    expect([names.setLeaseName('shop'), names.recordName('shop'), names.caSecretName('shop')]).to.eql([
      'whs-shop-7c99084575',
      'whs-shop-7c99084575',
      'whs-shop-7c99084575-ca',
    ]);
    expect(derived('shop', mutating('team-label'))).to.eql({
      configuration: 'whs-500-shop--team-label--6f56ee0879',
      qualified: 'team-label.shop.webhookset.dev',
      secret: 'whs-shop-team-label-6f56ee0879-tls',
      service: 'whs-shop-team-label-6f56ee0879',
      lease: 'whs-shop-team-label-6f56ee0879',
    });
    expect(derived('shop', { name: 'orders', type: 'Validating', tls: { secretName: 'orders-tls' } })).to.eql(
      {
        configuration: 'whs-shop--orders--3593fc5f80',
        qualified: 'orders.shop.webhookset.dev',
        secret: 'orders-tls',
        service: 'whs-shop-orders-tls-9650bf11d6',
        lease: 'whs-shop-orders-3593fc5f80',
      },
    );
  });

  const options = { seed: 8, numRuns: 500 };
  const label = fc.oneof(fc.stringMatching(/^[ab0]([-ab0]{0,4}[ab0])?$/), fc.stringMatching(/^a{62}[ab0]$/));
  const set = fc.oneof(label, fc.stringMatching(/^[ab0]{1,3}\.[ab0]{1,3}$/));

  it('are valid for their kinds, and differ for different webhooks', () => {
    const property = fc.property(set, label, set, label, (setA, webhookA, setB, webhookB) => {
      const [a, b] = [derived(setA, mutating(webhookA)), derived(setB, mutating(webhookB))];
      expect(a.service).to.match(/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/);
      for (const [kind, name] of Object.entries(a)) {
        expect(dnsName.safeParse(name).success, name).to.equal(true);
        expect(name === b[kind]).to.equal(setA === setB && webhookA === webhookB);
      }
      expect(a.lease).not.to.equal(names.setLeaseName(`${setA}-${webhookA}`));
    });
    fc.assert(property, options);
  });

  it('sort by order, then set, then name', () => {
    const inOrder = [
      ['z', 'z', 9],
      ['a', 'x', 10],
      ['a', 'x-a', 10],
      ['a', 'xa', 10],
      ['a-b', 'a', 10],
      ['a.b', 'a', 10],
      ['ab', 'a', 10],
      ['a', 'a', 100],
    ];
    const sorted = inOrder.map(([name, webhook, order]) =>
      names.configurationName(name, mutating(webhook, { order })),
    );
    expect(sorted.toSorted()).to.eql(sorted);
  });
});
