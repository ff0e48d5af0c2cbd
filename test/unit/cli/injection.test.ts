import { expect } from 'chai';
import fc from 'fast-check';
import { parse } from 'yaml';
import { dnsLabel } from '../../../src/api/fields.js';
import { hostedServiceName } from '../../../src/api/names.js';
import { distinctNames } from '../../../src/tools/import/names.js';
import { foreignCertificate } from '../../support/backend.js';
import { objectsIn } from '../../support/docs.js';
import { rule } from '../../support/webhooks.js';
import { command, yamlOf } from './command.js';

const [POOLS, CONVERTING] = objectsIn('config/samples/conversion.yaml');
const service = { namespace: 'shop', name: 'hooks' };
const hook = (name, clientConfig) => ({
  name,
  clientConfig,
  rules: [rule(['pods'])],
  sideEffects: 'None',
  admissionReviewVersions: ['v1'],
});
const configuration = (webhooks, metadata = {}) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: 'shop', ...metadata },
  webhooks,
});
const apiService = (name, spec) => ({
  apiVersion: 'apiregistration.k8s.io/v1',
  kind: 'APIService',
  metadata: { name },
  spec,
});
const secret = (name, data, namespace = 'shop') => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace },
  data: Object.fromEntries(Object.entries(data).map(([key, text]) => [key, btoa(text)])),
});
const target = { kind: 'ValidatingWebhookConfiguration', name: 'shop' };

async function imported(objects, flags = '') {
  const result = await command(`import -f - --name shop${flags}`, {}, { input: yamlOf(...objects) });
  expect(result.stdout + result.stderr).not.to.include('PRIVATE KEY');
  return { ...result, webhooks: parse(result.stdout)?.spec.webhooks };
}

describe('webhookset import --inject', () => {
  it('prints one injection for each Service and port, which check accepts', async () => {
    const objects = [
      configuration(
        [
          hook('a.example.com', { service: { ...service, path: '/a' } }),
          hook('b.example.com', { service: { ...service, path: '/b', port: 443 } }),
          hook('c.example.com', { service: { ...service, port: 8443 } }),
          hook('d.example.com', { url: 'https://example.com' }),
        ],
        { labels: { team: 'a' } },
      ),
      apiService('v1.example.com', { service }),
      apiService('v2.example.com', { service, insecureSkipTLSVerify: true }),
      apiService('v1.apps', { service: null }),
      apiService('v1.', {}),
    ];
    const { webhooks, stdout, stderr } = await imported(objects, ' --inject');
    const common = { type: 'Injection', tls: { secretName: 'hooks-whs-tls' } };
    expect(webhooks).to.eql([
      {
        name: 'hooks-443',
        ...common,
        service,
        into: [target, { kind: 'APIService', name: 'v1.example.com' }],
      },
      { name: 'hooks-8443', ...common, service: { ...service, port: 8443 }, into: [target] },
    ]);
    expect(stderr).to.include('skipped: d.example.com').and.include('skipped: v2.example.com');
    expect(stderr).not.to.match(/kubectl delete|not carried over/);
    const checked = await command(
      'check --offline --strict -f -',
      {},
      { input: `${stdout}---\n${yamlOf(...objects)}` },
    );
    expect(checked.status, checked.stdout + checked.stderr).to.equal(0);
  });

  it('spreads more targets than one injection takes', async () => {
    const many = Array.from({ length: 130 }, (_, n) => apiService(`v1.g${n}.example.com`, { service }));
    expect((await imported(many, ' --inject')).webhooks.map(({ into }) => into.length)).to.eql([64, 64, 2]);
  });

  it('names the annotation of another injector', async () => {
    const annotations = { 'cert-manager.io/inject-ca-from-secret': 'shop/theirs' };
    const { webhooks, stderr } = await imported(
      [configuration([hook('a.example.com', { service })], { annotations })],
      ' --inject',
    );
    expect(webhooks[0].tls).to.eql({ source: 'Secret', secretName: 'theirs' });
    expect(stderr).to.include('remove its annotation cert-manager.io/inject-ca-from-secret');
  });

  it('prints no set if nothing calls a Service', async () => {
    const { status, stdout, stderr } = await imported(
      [configuration([hook('a.example.com', { url: 'https://a' })])],
      ' --inject',
    );
    expect([status, stdout]).to.eql([1, '']);
    expect(stderr).to.include('calls a Service');
  });
});

describe('importing a backend that keeps its own CA', () => {
  let own, other;
  before(async () => {
    [own, other] = [
      await foreignCertificate(['hooks.shop.svc']),
      await foreignCertificate(['hooks.shop.svc']),
    ];
  });
  const followed = (secretName, keys) => ({ source: 'Secret', secretName, ...(keys && { keys }) });
  const [JOB, STANDARD] = [
    { cert: 'cert', key: 'key', ca: 'ca' },
    ({ ca, cert, key }) => ({ 'ca.crt': ca, 'tls.crt': cert, 'tls.key': key }),
  ];
  const jobMade = ({ ca, cert, key }) => ({ ca, cert, key });

  for (const [what, secrets, expected] of [
    ['by its keys', () => [secret('job', jobMade(own))], followed('job', JOB)],
    ['without keys that are standard', () => [secret('std', STANDARD(own))], followed('std')],
    [
      'by its further keys, once it was adopted',
      () => [secret('job', { ...STANDARD(own), ...jobMade(own) })],
      followed('job', JOB),
    ],
    [
      'by one further key',
      () => [secret('std', { ...STANDARD(own), 'server.pem': own.cert })],
      followed('std', { cert: 'server.pem' }),
    ],
    [
      'and not by a key that holds more',
      () => [secret('std', { ...STANDARD(own), 'tls-combined.pem': own.key + own.cert })],
      followed('std'),
    ],
    [
      'and not by stale further keys',
      () => [secret('std', { ...STANDARD(own), ...jobMade(other) })],
      followed('std'),
    ],
    [
      'and not by stale standard keys',
      () => [secret('job', { ...STANDARD(other), ...jobMade(own) })],
      followed('job', JOB),
    ],
    ['with the CA alone', () => [secret('root', { 'tls.crt': own.ca })], followed('root', { ca: 'tls.crt' })],
    [
      'that it serves from',
      () => [secret('root', { ca: own.ca }), secret('job', jobMade(own))],
      followed('job', JOB),
    ],
    [
      'and not a stale one',
      () => [secret('stale', jobMade(other)), secret('std', STANDARD(own))],
      followed('std'),
    ],
  ]) {
    it(`follows its Secret ${what}`, async () => {
      const objects = [
        configuration([hook('a.example.com', { service, caBundle: btoa(own.ca) })]),
        ...secrets(),
      ];
      for (const flags of ['', ' --inject'])
        expect((await imported(objects, flags)).webhooks[0].tls).to.eql(expected);
    });
  }

  it('suggests adopt only for a Secret that the backend serves from', async () => {
    const called = configuration([hook('a.example.com', { service, caBundle: btoa(own.ca) })]);
    const notesWith = async (data) => (await imported([called, secret('s', data)], ' --inject')).stderr;
    expect(await notesWith(jobMade(own))).to.include('adopt: true');
    expect(await notesWith({ 'ca.crt': own.ca, 'tls.crt': own.ca }))
      .to.include('do not adopt it')
      .and.not.include('adopt: true');
  });

  it('follows a Secret for its name where there is no caBundle, and none from another namespace', async () => {
    const tlsWith = async (given) =>
      (await imported([configuration([hook('a.example.com', { service })]), given])).webhooks[0].tls;
    expect(await tlsWith(secret('job', jobMade(own)))).to.eql(followed('job', JOB));
    expect(await tlsWith(secret('job', jobMade(own), 'elsewhere'))).to.eql({ secretName: 'hooks-whs-tls' });
  });
});

describe('a target that sets its caBundle', () => {
  const having = (caBundle, metadata) =>
    configuration([hook('a.example.com', { service, caBundle })], metadata);
  const live = (metadata) => having('Cg==', { uid: '1', ...metadata });
  const applied = (text) =>
    live({ annotations: { 'kubectl.kubernetes.io/last-applied-configuration': text } });
  const managed = (manager, operation) =>
    live({ managedFields: [{ manager, operation, fieldsV1: { 'f:clientConfig': { 'f:caBundle': {} } } }] });
  const conversion = { strategy: 'Webhook', webhook: { clientConfig: { service, caBundle: 'Cg==' } } };
  const crd = { ...POOLS, spec: { ...POOLS.spec, conversion } };

  for (const [what, object, warns, doubts = false] of [
    ['an empty one', having(''), true],
    ['none', having(undefined), false],
    ['one of an APIService', apiService('v1.example.com', { service, caBundle: '' }), true],
    ['one of a CRD', crd, true],
    ['one that kubectl applied', applied(JSON.stringify(having(''))), true],
    ['one that kubectl did not apply', applied(JSON.stringify(having(undefined))), false],
    ['a broken record of kubectl', applied('{"webhooks": [null]}'), false],
    ['one from a server-side apply', managed('flux', 'Apply'), true],
    ['one from Helm 3', managed('helm', 'Update'), true],
    [
      'no trace of one, under Helm',
      having(undefined, { uid: '1', labels: { 'app.kubernetes.io/managed-by': 'Helm' } }),
      false,
      true,
    ],
    ['one from a job', managed('certgen', 'Update'), false, true],
  ]) {
    it(`is ${warns ? '' : 'not '}warned of by import --inject and check for ${what}`, async () => {
      const name = `${object.kind} ${object.metadata.name}`;
      const { stdout, stderr } = await imported([object], ' --inject');
      expect(stderr.includes(`${name} sets caBundle itself`), stderr).to.equal(warns);
      expect(stderr.includes(`${name} may get a caBundle`), stderr).to.equal(doubts);
      const checked = await command(
        'check --offline --strict -f -',
        {},
        { input: `${stdout}---\n${yamlOf(object)}` },
      );
      expect((checked.stdout + checked.stderr).includes(`${name} sets caBundle itself`)).to.equal(warns);
      expect(checked.status).to.equal(Number(warns));
    });
  }
});

describe("webhookset check, for a CRD's own conversion", () => {
  const hosted = {
    namespace: 'webhookset-system',
    name: hostedServiceName(CONVERTING.metadata.name, { name: 'pools' }),
  };
  const stanza = (clientConfig, conversionReviewVersions = ['v1']) => ({
    strategy: 'Webhook',
    webhook: { conversionReviewVersions, clientConfig },
  });
  const webhooks = [
    { name: 'pools', type: 'Conversion', crd: POOLS.metadata.name, service: { ...service, path: '/c' } },
  ];
  const external = { ...CONVERTING, spec: { webhooks } };

  for (const [conversion, field, set = CONVERTING] of [
    [undefined],
    [stanza({ service: hosted })],
    [stanza({ service: { ...hosted, port: 443 } })],
    [{ strategy: 'None' }, 'strategy'],
    [stanza({ service: { ...hosted, name: 'not-yet-converted' } }), 'name'],
    [stanza({ service: { ...hosted, path: '/convert' } }), 'path'],
    [stanza({ service: hosted, caBundle: '' }), 'caBundle'],
    [stanza({ service: hosted }, ['v1', 'v1beta1']), 'conversionReviewVersions'],
    [stanza({ url: 'https://example.com' }), 'url'],
    [stanza({ service: { ...service, path: '/c' } }), undefined, external],
    [stanza({ service: { ...service, port: 1 } }), 'port', external],
  ]) {
    it(`${field ? `warns of ${field} in` : 'takes'} ${JSON.stringify(conversion)}`, async () => {
      const input = yamlOf(set, { ...POOLS, spec: { ...POOLS.spec, conversion } });
      const { status, stdout, stderr } = await command(
        'check --offline --strict --samples 1 -f -',
        {},
        { input },
      );
      expect(status, stdout + stderr).to.equal(field ? 1 : 0);
      if (field)
        expect(stdout + stderr)
          .to.include(`${field} to a value of its own`)
          .and.include(set === external ? 'hooks' : hosted.name);
    });
  }
});

describe('imported names', () => {
  it('keep the words that tell webhooks apart, in any order of the input', async () => {
    const names = {
      'validate.example.svc-fail': 'validate-fail',
      'validate.example.svc-ignore': 'validate-ignore',
      'rev.namespace.injector.example.io': 'rev-namespace',
      'rev.object.injector.example.io': 'rev-object',
      'alone.example.com': 'alone',
    };
    for (const given of [Object.keys(names), Object.keys(names).reverse()]) {
      const { webhooks } = await imported([configuration(given.map((name) => hook(name, { service })))]);
      expect(Object.fromEntries(webhooks.map(({ qualifiedName, name }) => [qualifiedName, name]))).to.eql(
        names,
      );
    }
  });

  it('are distinct DNS labels, whatever the parts', () => {
    const part = fc.constantFrom(
      'a',
      'a-b',
      'b',
      'b.a',
      'a.b',
      'A_',
      '',
      'x'.repeat(63),
      `${'x'.repeat(51)}-y`,
    );
    const property = fc.property(fc.array(fc.array(part, { minLength: 1, maxLength: 3 })), (all) => {
      const names = distinctNames(all);
      expect(new Set(names).size).to.equal(all.length);
      for (const name of names) dnsLabel.parse(name);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('webhookset check, for an injection', () => {
  const set = (name, more = {}) => ({
    apiVersion: 'webhookset.dev/v1alpha1',
    kind: 'WebhookSet',
    metadata: { name },
    spec: { webhooks: [{ name: 'w', type: 'Injection', service, into: [target], ...more }] },
  });
  const elsewhere = { service: { ...service, port: 1 } };

  for (const [objects, status, text] of [
    [[set('a'), set('b', elsewhere)], 0, ''],
    [[set('a'), set('b')], 1, 'webhook w of set a already keeps this caBundle'],
    [
      [set('a'), configuration([hook('a.example.com', elsewhere)])],
      0,
      'has no entry that calls Service shop/hooks:443',
    ],
    [[set('a'), configuration(null)], 0, 'It calls no backend'],
    [[set('a'), configuration('wrong')], 0, 'is not a well-formed'],
    [[set('a', { failurePolicy: 'Ignore' })], 0, 'an injection writes only the caBundle'],
    [[set('a', { tls: { restart: { kind: 'Pod', name: 'a' } } })], 1, 'tls.restart.kind'],
  ]) {
    it(`exits with ${status}, and says "${text}"`, async () => {
      const result = await command('check --offline -f -', {}, { input: yamlOf(...objects) });
      expect(result.stdout + result.stderr).to.include(text);
      expect(result.status).to.equal(status);
    });
  }
});
