import { expect } from 'chai';
import { describeIssues } from '../../src/api/fields.js';
import { manifest } from '../../src/api/webhookset.js';
import { webhookSets } from '../../src/kube/sets.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling } from '../support/webhooks.js';

const service = { namespace: 'shop', name: 'orders' };
const one = (webhook) => ({ webhooks: [{ name: 'w', type: 'Mutating', ...webhook }] });
const durations = (certificates) => ({ ...one({ service }), certificates });
const conversion = { hub: 'v2', versions: [{ name: 'v1' }] };
const policy = { validations: [{ expression: 'true' }] };

const target = { kind: 'APIService', name: 'v1.example.com' };
const injection = (more) => one({ type: 'Injection', service, into: [target], ...more });
const restart = { kind: 'Deployment', name: 'orders' };

// The field that must be named, then the spec.
const MALFORMED = {
  'no backend': ['spec.webhooks[0]', one({})],
  'two backends': ['spec.webhooks[0]', one({ service, url: 'https://example.com' })],
  'defaults on a validating webhook': [
    'spec.webhooks[0].defaults',
    one({ ...labelling('w'), type: 'Validating' }),
  ],
  'a policy on a mutating webhook': ['spec.webhooks[0].policy', one({ policy })],
  'a paramRef that picks nothing': [
    'spec.webhooks[0].policy.paramRef',
    one({
      type: 'Validating',
      policy: { ...policy, paramKind: { apiVersion: 'v1', kind: 'ConfigMap' }, paramRef: {} },
    }),
  ],
  'a conversion on a mutating webhook': ['spec.webhooks[0].conversion', one({ conversion })],
  'a conversion without its CRD': ['spec.webhooks[0].crd', one({ type: 'Conversion', service })],
  'a disabled conversion': [
    'spec.webhooks[0].disabled',
    one({ type: 'Conversion', crd: 'a.b.c', service, disabled: true }),
  ],
  'an injection without targets': ['spec.webhooks[0].into', injection({ into: undefined })],
  'an injection for a URL': [
    'spec.webhooks[0].into',
    injection({ service: undefined, url: 'https://example.com' }),
  ],
  'targets on a mutating webhook': ['spec.webhooks[0].into', injection({ type: 'Mutating' })],
  'a target of another kind': [
    'spec.webhooks[0].into[0].kind',
    injection({ into: [{ ...target, kind: 'Secret' }] }),
  ],
  'a target twice': ['spec.webhooks[0].into[1]', injection({ into: [target, target] })],
  'a disabled injection': ['spec.webhooks[0].disabled', injection({ disabled: true })],
  "an injection of the system's roots": [
    'spec.webhooks[0].tls.source',
    injection({ tls: { source: 'System' } }),
  ],
  'adopt without a name': ['spec.webhooks[0].tls.adopt', injection({ tls: { adopt: true } })],
  'one key for two things': [
    'spec.webhooks[0].tls.keys',
    injection({ tls: { keys: { key: 'a', ca: 'a' } } }),
  ],
  'a private key in ca.crt': ['spec.webhooks[0].tls.keys', injection({ tls: { keys: { key: 'ca.crt' } } })],
  'a key with a slash': ['spec.webhooks[0].tls.keys.cert', injection({ tls: { keys: { cert: 'a/b' } } })],
  'keys without a Secret': [
    'spec.webhooks[0].tls.source',
    one({ url: 'https://example.com', tls: { keys: {} } }),
  ],
  'a restart of a hosted webhook': [
    'spec.webhooks[0].tls.restart',
    one({ ...labelling('w'), tls: { restart } }),
  ],
  'duplicate names': ['spec.webhooks[1]', { webhooks: [labelling('same'), labelling('same')] }],
  'a name that is no DNS label': ['spec.webhooks[0].name', one({ name: 'Bad_Name', service })],
  'an http URL': ['spec.webhooks[0].url', one({ url: 'http://example.com' })],
  'a URL with a query': ['spec.webhooks[0].url', one({ url: 'https://example.com/a?b' })],
  'a URL with a user': ['spec.webhooks[0].url', one({ url: 'https://me@example.com' })],
  'a URL with an impossible port': ['spec.webhooks[0].url', one({ url: 'https://example.com:70000' })],
  'a relative service path': [
    'spec.webhooks[0].service.path',
    one({ service: { ...service, path: 'validate' } }),
  ],
  'a dotted defaults path': [
    'spec.webhooks[0].defaults[0].path',
    one({ defaults: [{ path: 'spec.replicas', value: 1 }] }),
  ],
  'a bad escape in a path': [
    'spec.webhooks[0].defaults[0].path',
    one({ defaults: [{ path: '/a~2', value: 1 }] }),
  ],
  'a default with no value': ['spec.webhooks[0].defaults[0]', one({ defaults: [{ path: '/a' }] })],
  'a default with two values': [
    'spec.webhooks[0].defaults[0]',
    one({ defaults: [{ path: '/a', value: 1, valueFrom: '/b' }] }),
  ],
  'a duration in days': ['spec.certificates.duration', durations({ duration: '90d' })],
  'a negative duration': ['spec.certificates.settleTime', durations({ settleTime: '-1m' })],
  'a zero lifetime': ['spec.certificates.caDuration', durations({ caDuration: '0s' })],
  'a bundle source without a bundle': [
    'spec.webhooks[0].tls.caBundle',
    one({ service, tls: { source: 'Bundle' } }),
  ],
  'a hosted webhook without a key': [
    'spec.webhooks[0].tls.source',
    one({ ...labelling('w'), tls: { source: 'System' } }),
  ],
  'a short qualified name': [
    'spec.webhooks[0].qualifiedName',
    one({ service, qualifiedName: 'example.com' }),
  ],
  '64 match conditions': [
    'spec.webhooks[0].matchConditions',
    one({
      service,
      matchConditions: Array.from({ length: 64 }, (_, n) => ({ name: `c${n}`, expression: 'true' })),
    }),
  ],
  'no webhooks': ['spec.webhooks', { webhooks: [] }],
  '101 webhooks': ['spec.webhooks', { webhooks: Array.from({ length: 101 }, (_, n) => labelling(`w${n}`)) }],
};

describe('the WebhookSet API', () => {
  const t = useCluster();
  const set = (spec, name = 'malformed') => ({
    apiVersion: webhookSets.apiVersion,
    kind: webhookSets.kind,
    metadata: { name },
    spec,
  });

  for (const [what, [field, spec]] of Object.entries(MALFORMED)) {
    it(`refuses ${what} and names the field, on the API server and in the parser alike`, async () => {
      expect((await rejection(t.cluster.admit(webhookSets, set(spec)))).message).to.include(field);
      expect(describeIssues(manifest.safeParse(set(spec)).error)).to.include(field);
    });
  }

  it('refuses a name that is too long for a label', async () => {
    expect(
      (await rejection(t.cluster.admit(webhookSets, set(one({ service }), 'n'.repeat(64))))).message,
    ).to.include('metadata.name');
  });

  it('takes 100 webhooks of 100 defaults each', async () => {
    const defaults = Array.from({ length: 100 }, (_, n) => ({ path: `/metadata/labels/l${n}`, value: 'v' }));
    const webhooks = Array.from({ length: 100 }, (_, n) => labelling(`w${n}`, 'v', { defaults }));
    expect((await t.cluster.admit(webhookSets, set({ webhooks }))).spec.webhooks).to.have.length(100);
  });

  it('fills in the defaults, and does not pass a new set off as healthy', async () => {
    await t.cluster.applySet('new', [labelling('w')]);
    const { spec, status } = await t.cluster.getSet('new');
    expect(spec.certificates).to.eql({ duration: '2160h', caDuration: '8760h', settleTime: '1m' });
    expect(status).to.eql({ observedGeneration: -1 });
  });

  it('describes its fields to kubectl explain', async () => {
    const explained = await eventually(() =>
      t.cluster.kubectl(['explain', 'whs.spec.webhooks.tls.secretName']),
    );
    expect(explained).to.include('The TLS Secret');
  });
});
