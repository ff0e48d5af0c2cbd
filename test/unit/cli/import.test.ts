import { expect } from 'chai';
import { parse } from 'yaml';
import { manifest } from '../../../src/api/webhookset.js';
import { SYSTEM_LABEL } from '../../../src/manifests/ownership.js';
import { issueCa } from '../../../src/pki/issue.js';
import { command, yamlOf } from './command.js';

const service = { namespace: 'shop', name: 'hooks', path: '/a' };
const rules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }];
const hook = (name = 'a.example.com', more = {}) => ({
  name,
  clientConfig: { service },
  rules,
  sideEffects: 'None',
  ...more,
});
const configuration = (webhooks = [hook()], metadata = {}, type = 'Mutating') => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${type}WebhookConfiguration`,
  metadata: { name: 'shop', ...metadata },
  webhooks,
});
const crd = (conversion) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'widgets.example.com' },
  spec: { conversion },
});

async function imported(objects, flags = '') {
  const result = await command(`import -f - --name shop${flags}`, {}, { input: yamlOf(...objects) });
  const set = parse(result.stdout, { version: '1.1' });
  if (result.status === 0) manifest.parse(set);
  return { ...result, webhooks: set?.spec.webhooks };
}

describe('webhookset import', () => {
  let pem;
  before(async () => (pem = (await issueCa('test', { now: Date.now(), lifetime: 60_000 })).certificate.pem));

  it('carries over every field, and says what the guard changes', async () => {
    const fields = {
      objectSelector: { matchLabels: { on: 'yes' } },
      matchConditions: [{ name: 'a', expression: 'true' }],
      matchPolicy: 'Exact',
      failurePolicy: 'Ignore',
      reinvocationPolicy: 'IfNeeded',
      timeoutSeconds: 3,
      sideEffects: 'NoneOnDryRun',
      admissionReviewVersions: ['v1beta1'],
    };
    const { webhooks, stderr } = await imported([
      configuration([hook(undefined, { ...fields, namespaceSelector: {} })], { creationTimestamp: null }),
    ]);
    expect(webhooks).to.deep.equal([
      {
        name: 'a',
        type: 'Mutating',
        qualifiedName: 'a.example.com',
        configurationName: 'shop--00',
        service,
        tls: { secretName: 'hooks-whs-tls' },
        rules,
        ...fields,
      },
    ]);
    expect(stderr).to.match(/^ {2}- skipped: objects in namespace webhookset-system \(every webhook\)$/m);
    expect(stderr).to.include('kubectl delete mutatingwebhookconfiguration/shop');
  });

  it('warns of what the guard opens, also in the file', async () => {
    const { stdout, stderr } = await imported([configuration()]);
    expect(stderr).to.include('warning: the lockout guard lets these requests past');
    expect(stdout).to.match(/^# - .*objects in namespace kube-system/m);
    expect((await imported([configuration()], ' --no-lockout-guard')).stdout).not.to.include('#');
  });

  const live = (metadata) => configuration(undefined, { uid: '1', ...metadata });
  const lastApplied = JSON.stringify(configuration([hook(undefined, { rules: undefined })]));
  for (const [what, object] of Object.entries({
    'no rules': configuration([hook(undefined, { rules: undefined })]),
    'an empty list of rules': configuration([hook('b.example.com'), hook(undefined, { rules: [] })]),
    'rules that kubectl did not apply': live({
      annotations: { 'kubectl.kubernetes.io/last-applied-configuration': lastApplied },
    }),
    "Knative's owner": live({ ownerReferences: [{ kind: 'Namespace', name: 'shop', controller: true }] }),
    "Knative's selector": configuration([
      hook(undefined, {
        namespaceSelector: {
          matchExpressions: [{ key: 'webhooks.knative.dev/exclude', operator: 'DoesNotExist' }],
        },
      }),
    ]),
    "Kyverno's label": live({ labels: { 'webhook.kyverno.io/managed-by': 'kyverno' } }),
  })) {
    it(`refuses to replace a configuration with ${what}, which its server writes`, async () => {
      const { status, stdout, stderr } = await imported([object]);
      expect([status, stdout]).to.eql([1, '']);
      expect(stderr).to.include('a.example.com').and.include('--inject').and.not.include('kubectl delete');
      expect((await imported([object], ' --inject')).status).to.equal(0);
    });
  }

  it("skips the operator's own webhook", async () => {
    const metadata = { name: 'whs-system-a', labels: { [SYSTEM_LABEL]: 'true' } };
    const system = configuration([hook('reach.system.webhookset.dev')], metadata, 'Validating');
    const { webhooks, stderr } = await imported([system, configuration()]);
    expect(webhooks.map(({ name }) => name)).to.deep.equal(['a']);
    expect(stderr).to.include("skipped: whs-system-a is the operator's own");
    expect(stderr).not.to.include('/whs-system-a');
  });

  it('changes nothing about who is called under --no-lockout-guard', async () => {
    const { webhooks, stderr } = await imported([configuration()], ' --no-lockout-guard --readiness None');
    expect(webhooks[0]).to.deep.include({ lockoutGuard: { mode: 'Disabled' }, readiness: 'None' });
    expect(stderr).not.to.include('lockout');
  });

  it("keeps each webhook's place among other people's configurations", async () => {
    const many = Array.from({ length: 12 }, (_, index) => hook(`hook.n${index}.example.com`));
    const { webhooks } = await imported([
      configuration([hook()], { name: 'shop-b' }),
      configuration(many),
      configuration([hook()], { name: 'z'.repeat(253) }),
    ]);
    const ours = webhooks.map(({ configurationName }) => configurationName);
    expect(webhooks.slice(0, 12).map(({ qualifiedName }) => qualifiedName)).to.deep.equal(
      many.map(({ name }) => name),
    );
    const order = [
      'sho',
      'shop',
      ...ours.slice(0, 12),
      'shop-0',
      'shop-b',
      ours[12],
      'shop.io',
      'shop0',
      ours[13],
    ];
    expect(order.toSorted()).to.deep.equal(order);
    expect(new Set(order).size).to.equal(order.length);
  });

  it("takes a CRD's conversion, and passes over CRDs that have none", async () => {
    const webhook = {
      clientConfig: { url: 'https://example.com/convert' },
      conversionReviewVersions: ['v1'],
    };
    const { webhooks } = await imported([crd({ strategy: 'None' }), crd({ strategy: 'Webhook', webhook })]);
    expect(webhooks).to.deep.equal([
      {
        name: 'widgets',
        type: 'Conversion',
        crd: 'widgets.example.com',
        url: 'https://example.com/convert',
        conversionReviewVersions: ['v1'],
      },
    ]);
  });

  it("skips a conversion that names a set's own Service, as a chart ships it", async () => {
    const clientConfig = { service: { namespace: 'webhookset-system', name: 'whs-shop-widgets-037f2f933c' } };
    const { webhooks, stderr } = await imported([
      configuration(),
      crd({ strategy: 'Webhook', webhook: { clientConfig } }),
    ]);
    expect(webhooks.map(({ type }) => type)).to.eql(['Mutating']);
    expect(stderr).to.include('a set already hosts the conversion');
  });

  describe('trust', () => {
    const certificate = (spec = {}) => ({
      apiVersion: 'cert-manager.io/v1',
      kind: 'Certificate',
      metadata: { name: 'serving', namespace: 'shop' },
      spec: { secretName: 'theirs', ...spec },
    });
    const bundled = (text = pem) => hook(undefined, { clientConfig: { service, caBundle: btoa(text) } });
    const injected = (key, value) =>
      configuration([bundled()], { annotations: { [`cert-manager.io/${key}`]: value } });
    const cases = [
      [
        "follows the injected Certificate's Secret",
        () => [injected('inject-ca-from', 'shop/serving'), certificate()],
        '',
        'Secret',
      ],
      ['follows an injected Secret', () => [injected('inject-ca-from-secret', 'shop/theirs')], '', 'Secret'],
      [
        "follows a Certificate for the Service's name",
        () => [configuration(), certificate({ dnsNames: ['hooks.shop.svc'] })],
        '',
        'Secret',
      ],
      [
        'follows the Secret that a flag names for the Service',
        () => [configuration([bundled()])],
        ' --tls-secret all --tls-secret hooks=theirs',
        'Secret',
      ],
      [
        'copies the caBundle where the Certificate is missing',
        () => [injected('inject-ca-from', 'shop/serving')],
        '',
        'Bundle',
        'Certificate shop/serving is not in the input',
      ],
      [
        'copies the caBundle where the Secret is elsewhere',
        () => [injected('inject-ca-from-secret', 'other/ca')],
        '',
        'Bundle',
        'only a Secret in namespace shop',
      ],
      [
        'gives one caBundle to all webhooks of a Service',
        () => [configuration([hook('b.example.com'), bundled()])],
        '',
        'Bundle',
      ],
      [
        'issues a certificate in place of a placeholder',
        () => [configuration([bundled('\n'), hook('b.example.com')])],
        '',
        'Issued',
        'its pods must mount',
      ],
    ];
    for (const [title, objects, flags, source, note = ''] of cases) {
      it(title, async () => {
        const { webhooks, stderr } = await imported(objects(), flags);
        const expected = {
          Secret: { source, secretName: 'theirs' },
          Bundle: { source, caBundle: pem },
          Issued: { secretName: 'hooks-whs-tls' },
        }[source];
        for (const { tls } of webhooks) expect(tls).to.deep.equal(expected);
        expect(stderr).to.include(note);
      });
    }
  });

  const failures = {
    '<stdin>:21:5: error: webhooks[0].sideEffects: Invalid option': [
      configuration([hook(undefined, { sideEffects: 'Unknown' })]),
    ],
    "webhooks[0].rule: unknown field; did you mean 'rules'?": [
      configuration([hook(undefined, { rule: [] })]),
    ],
    'webhooks[0].clientConfig.url: must be https': [
      configuration([hook(undefined, { clientConfig: { url: 'http://a' } })]),
    ],
    'expected "admissionregistration.k8s.io/v1"': [
      { ...configuration(), apiVersion: 'admissionregistration.k8s.io/v1beta1' },
    ],
    'there is another MutatingWebhookConfiguration named shop': [configuration(), configuration()],
    'there are 101 webhooks': [configuration(Array.from({ length: 101 }, () => hook()))],
    'there is no webhook configuration': [
      configuration([hook()], { labels: { 'webhookset.dev/set': 'ours' } }),
    ],
  };
  for (const [message, objects] of Object.entries(failures)) {
    it(`prints no set, and says: ${message}`, async () => {
      const { status, stdout, stderr } = await imported(objects);
      expect(stderr).to.include(message);
      expect([status, stdout]).to.deep.equal([1, '']);
    });
  }

  for (const line of [
    'import -f a',
    'import --name a',
    'import -f a --name A',
    'import -f a --name a --tls-secret a=',
  ]) {
    it(`takes "${line}" for wrong usage`, async () => expect((await command(line)).status).to.equal(2));
  }
});
