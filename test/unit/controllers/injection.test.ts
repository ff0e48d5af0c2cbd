import { expect } from 'chai';
import { webhook as schema } from '../../../src/api/webhook.js';
import { worthInheriting } from '../../../src/controllers/certificates/inherited.js';
import { blocks } from '../../../src/controllers/registration/kinds/injection-lockout.js';
import { entriesCalling, refusalOf } from '../../../src/manifests/injection-targets.js';
import { routeOf } from '../../../src/model/address.js';
import { decodeRecord, encodeRecord } from '../../../src/controllers/state/record.js';

const service = { namespace: 'shop', name: 'hooks' };
const target = { kind: 'ValidatingWebhookConfiguration', name: 'shop' };
const injection = { name: 'w', type: 'Injection', service, into: [target] };
const plain = { name: 'w', type: 'Validating', service, tls: { secretName: 's' } };
const withTls = (tls) => ({ ...plain, tls: { ...plain.tls, ...tls } });

describe('the fields for existing servers', () => {
  for (const [what, current] of Object.entries({
    'type Injection': injection,
    'tls.keys': withTls({ keys: { cert: 'cert' } }),
    'tls.adopt': withTls({ adopt: true }),
    'tls.restart': withTls({ restart: { kind: 'Deployment', name: 'd' } }),
  })) {
    it(`keeps ${what} in the record`, () => {
      const record = {
        uid: 'u',
        entries: [{ name: 'w', since: 1, current: schema.parse(current), retiring: [] }],
      };
      const binaryData = encodeRecord(record);
      expect(decodeRecord({ binaryData })).to.eql(record);
    });
  }

  it('changes the route only for the key that trust is read from', () => {
    const keys = { cert: 'cert', key: 'key', ca: 'ca' };
    expect(routeOf(withTls({ keys, adopt: true }))).to.equal(routeOf(plain));
    expect(routeOf(withTls({ keys, source: 'Secret' }))).not.to.equal(routeOf(withTls({ source: 'Secret' })));
  });
});

describe('the target of an injection', () => {
  const calling = (...configs) => ({
    metadata: {},
    webhooks: configs.map((clientConfig) => ({ clientConfig })),
  });

  it('has its entries chosen by Service and port, whatever the path', () => {
    const object = calling(
      { service: { ...service, port: 443, path: '/a' } },
      { service: { ...service, port: 8443 } },
      { service: { ...service, namespace: 'other' } },
      { url: 'https://hooks.shop.svc' },
      { service },
    );
    expect(entriesCalling(injection, target, object).map(({ path }) => path)).to.eql([
      '/webhooks/0/clientConfig',
      '/webhooks/4/clientConfig',
    ]);
  });

  for (const [annotations, reason] of [
    [{ 'meta.helm.sh/release-name': 'shop' }, undefined],
    [{ 'cert-manager.io/inject-ca-from-secret': 'a/b' }, 'Contested'],
    [{ 'cert-manager.io/inject-apiserver-ca': 'true' }, 'Contested'],
    [{ 'service.beta.openshift.io/inject-cabundle': 'true' }, 'Contested'],
    [{ 'service.beta.openshift.io/inject-cabundle': 'false' }, undefined],
    [{ 'webhookset.dev/created-for': 'other' }, 'TargetClaimed'],
  ]) {
    it(`is ${reason ?? 'written'} with ${JSON.stringify(annotations)}`, () =>
      expect(
        refusalOf(injection, target, { ...calling({ service }), metadata: { annotations } })?.reason,
      ).to.equal(reason));
  }

  it('is invalid as a CRD without a conversion webhook', () => {
    const crd = { metadata: {}, spec: { conversion: { strategy: 'None' } } };
    expect(refusalOf(injection, { kind: 'CustomResourceDefinition', name: 'a' }, crd)).to.include({
      reason: 'TargetInvalid',
    });
  });

  const secret = {
    group: '',
    resource: 'secrets',
    namespace: { name: 'shop', labels: { team: 'a' } },
    labels: {},
  };
  const status = { group: 'webhookset.dev', resource: 'webhooksets/status', labels: {} };
  const on = (resources, more = {}) => ({
    rules: [{ apiGroups: ['*'], apiVersions: ['v1'], operations: ['*'], resources, ...more }],
  });
  const elsewhere = { matchLabels: { team: 'b' } };
  for (const [what, webhook, write, expected] of [
    ['by a wildcard', on(['*']), secret, true],
    ['by name', on(['secrets']), secret, true],
    ['when it fails open', { ...on(['*']), failurePolicy: 'Ignore' }, secret, false],
    ['on deletions', on(['*'], { operations: ['DELETE'] }), secret, false],
    ['on another scope', on(['*'], { scope: 'Cluster' }), secret, false],
    ['in other namespaces', { ...on(['*']), namespaceSelector: elsewhere }, secret, false],
    ['on other objects', { ...on(['*']), objectSelector: elsewhere }, secret, false],
    ['by *, for a subresource', on(['*']), status, false],
    ['by */*, whatever the namespaces', { ...on(['*/*']), namespaceSelector: elsewhere }, status, true],
  ]) {
    it(`${expected ? 'blocks' : 'does not block'} a write ${what}`, () =>
      expect(blocks(webhook, write)).to.equal(expected));
  }
});

describe('inherited CAs', () => {
  const ca = (fingerprint, notAfter = 2, size = 10) => ({ fingerprint, notAfter, pem: 'x'.repeat(size) });
  const inherited = (found, served) =>
    worthInheriting(found, served, 1).map(({ fingerprint }) => fingerprint);

  it('are distinct and unexpired', () => expect(inherited([ca('a'), ca('old', 1), ca('a')])).to.eql(['a']));

  it('keep the one that is in use, out of a bundle that is too long or too large', () => {
    const served = { isSignedBy: ({ fingerprint }) => fingerprint === 19 };
    const bundle = (size) => Array.from({ length: 20 }, (_, index) => ca(index, 2, size));
    expect(inherited(bundle(10), served)).to.eql([19, 0, 1, 2, 3, 4, 5, 6]);
    expect(inherited(bundle(4000), served)).to.eql([19, 0]);
  });
});
