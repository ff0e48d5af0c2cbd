import { expect } from 'chai';
import fc from 'fast-check';
import { parse } from 'yaml';
import { Conditions } from '../../../src/admission/conditions.js';
import { attributesOf } from '../../../src/admission/attributes.js';
import { matchWebhook } from '../../../src/admission/webhook.js';
import { DEFAULT_INSTALLATION } from '../../../src/api/names.js';
import { grantSpec } from '../../../src/api/tenants/grant.js';
import {
  derivedSetName,
  inTenantsNames,
  sourceOfEntry,
  tenantConfigurationName,
  tenantQualifiedName,
} from '../../../src/api/tenants/names.js';
import { confineWebhook } from '../../../src/model/tenants/confine.js';
import { allowanceFor, tenancyOf } from '../../../src/model/tenants/grants.js';
import { isGrantable, neededGrant } from '../../../src/model/tenants/needs.js';
import { rule } from '../../support/webhooks.js';
import { command, yamlOf } from './command.js';

const apiVersion = 'webhookset.dev/v1alpha1';
const rules = [rule(['configmaps'])];
const team = {
  name: 'team',
  type: 'Mutating',
  rules,
  defaults: [{ path: '/metadata/labels/team', value: 'blue' }],
};
const server = { name: 'server', type: 'Validating', rules, service: { namespace: 'blue', name: 'hooks' } };
const policy = {
  name: 'policy',
  type: 'Validating',
  rules,
  policy: { validations: [{ expression: 'true' }] },
};
const set = (webhooks, metadata = { namespace: 'blue' }) => ({
  apiVersion,
  kind: 'NamespacedWebhookSet',
  metadata: { name: 'own', ...metadata },
  spec: { webhooks },
});
const grant = (more = {}) => ({
  apiVersion,
  kind: 'WebhookGrant',
  metadata: { name: 'teams' },
  spec: {
    namespaceSelector: { matchLabels: { tenant: 'a' } },
    resources: [{ apiGroups: [''], resources: ['configmaps'] }],
    ...more,
  },
});
const core = (kind, metadata, more = {}) => ({ apiVersion: 'v1', kind, metadata, ...more });
const blue = core('Namespace', { name: 'blue', labels: { tenant: 'a' } });
const named = (name) => ({ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } } });

async function check(objects, samples = []) {
  const flags = samples.length > 0 ? ' --object o.yaml' : '';
  const files = { 'f.yaml': yamlOf(...objects), 'o.yaml': yamlOf(...samples) };
  const { status, stdout } = await command(`check -f f.yaml -o json${flags}`, files);
  expect(stdout).not.to.match(/ns-[-a-z]+-[0-9a-f]{16}/);
  const report = JSON.parse(stdout);
  const lines = report.findings.map(({ severity, path = '', message }) => `${severity} ${path}: ${message}`);
  return { status, lines, text: files['f.yaml'].split('\n'), ...report };
}

describe('check, for a tenant', () => {
  const first = 'error spec.webhooks[0]';
  for (const [title, objects, ...expected] of [
    ['a granted set', [set([team, server, policy]), grant(), blue]],
    [
      'a label that is not text',
      [set([team]), grant(named('blue')), core('Namespace', { name: 'blue', labels: { tenant: true } })],
      'error metadata.labels',
    ],
    ['a grant alone', [grant()]],
    ['a grant that names the namespace', [set([team]), grant(named('blue'))]],
    [
      'no grant',
      [set([team])],
      'unchecked : no WebhookGrant is in the files, so one is assumed that lets namespace blue see configmaps;',
    ],
    [
      'no Namespace',
      [set([team]), grant()],
      'unchecked : no Namespace blue is in the files, so it is assumed to have the labels that WebhookGrant teams selects',
    ],
    [
      'a Namespace without the label',
      [set([team]), grant(), core('Namespace', { name: 'blue' })],
      `${first}: NotGranted: no WebhookGrant selects namespace blue`,
    ],
    [
      'a grant for another namespace',
      [set([team]), grant(named('red'))],
      `${first}: NotGranted: no WebhookGrant selects`,
    ],
    [
      'a resource beyond the grant',
      [set([{ ...team, rules: [...rules, rule(['secrets'])] }]), grant(), blue],
      `${first}.rules[1]: NotGranted: no WebhookGrant lets`,
    ],
    [
      'a long timeout',
      [set([{ ...server, timeoutSeconds: 6 }]), grant(), blue],
      `${first}.timeoutSeconds: NotGranted:`,
    ],
    [
      'too many in two sets',
      [set([team]), set([server], { name: 'more', namespace: 'blue' }), grant({ maxWebhooks: 1 }), blue],
      `${first}: NotGranted: namespace blue may have 1`,
    ],
    ['one set twice', [set([team]), set([team]), grant({ maxWebhooks: 1 }), blue]],
    [
      'what no grant allows',
      [set([{ ...server, service: undefined, url: 'https://localhost/' }])],
      'unchecked',
      `${first}.url: NotGranted: only a WebhookSet`,
    ],
    [
      'what no grant can name',
      [set([{ ...team, rules: [rule(['*'])] }])],
      'unchecked',
      `${first}.rules[0]: NotGranted:`,
    ],
    [
      'a reserved namespace',
      [set([team], { namespace: 'kube-system' })],
      `${first}: NotGranted: namespace kube-system cannot`,
    ],
    [
      'a Service without pods',
      [set([server]), grant(), blue, core('Service', { name: 'hooks' }, { spec: { type: 'ExternalName' } })],
      `${first}.service: NotGranted: Service hooks is an ExternalName`,
    ],
    [
      'an invalid webhook before a refused one',
      [
        set([
          { ...team, typo: 1 },
          { ...server, timeoutSeconds: 6 },
        ]),
        grant(),
        blue,
      ],
      `${first}.typo: unknown field`,
      'error spec.webhooks[1].timeoutSeconds',
    ],
    [
      'no namespace, with a Service',
      [set([server], {}), grant(named('blue'))],
      'note metadata: it names no namespace, and is taken to be in blue',
    ],
    [
      'no namespace, with a Namespace',
      [set([team], {}), grant(), blue],
      'note metadata: it names no namespace, and is taken to be in blue',
    ],
    [
      'no namespace at all',
      [set([team], {})],
      'unchecked',
      'note metadata: it names no namespace, and is taken to be in default',
    ],
    ['a misspelt kind', [{ ...set([team]), kind: 'NamespacedWebhookset' }, grant(), blue], 'error kind:'],
    [
      'an invalid grant',
      [grant({ maxWebhook: 1 })],
      "error spec.maxWebhook: unknown field; did you mean 'maxWebhooks'?",
    ],
    [
      'a grant of nothing',
      [grant({ resources: [{ apiGroups: [''], resources: ['pod', 'nodes'] }] })],
      "warning spec.resources[0].resources[0]: there is no resource pod; did you mean 'pods'?",
      'warning spec.resources[0].resources[1]: nodes is cluster-scoped',
    ],
    [
      'a rule on what is cluster-scoped',
      [set([{ ...server, rules: [rule(['nodes'])] }])],
      'unchecked',
      'warning spec.webhooks[0].rules[0]',
    ],
  ])
    it(`judges ${title}`, async () => {
      const { status, lines } = await check(objects);
      expect(
        lines.map((line, index) => line.slice(0, expected[index]?.length)),
        lines.join('\n'),
      ).to.eql(expected);
      expect(status).to.equal(Number(expected.some((line) => line.startsWith('error'))));
    });

  it('points into a match condition as it is written', async () => {
    const matchConditions = [{ name: 'c', expression: 'object.metadata.nmae == "a"' }];
    const { findings, text } = await check([set([{ ...team, matchConditions }]), grant(), blue]);
    const [{ line, column }] = findings;
    expect(text[line - 1].slice(column - 1)).to.match(/^\.?nmae/);
  });

  it('previews in its namespace alone, and before a WebhookSet', async () => {
    const late = { ...team, defaults: [{ path: '/metadata/labels/team', value: 'none' }] };
    const shared = { apiVersion, kind: 'WebhookSet', metadata: { name: 'a' }, spec: { webhooks: [late] } };
    const samples = ['blue', 'red'].map((namespace) => core('ConfigMap', { name: 'c', namespace }));
    const { objects, lines } = await check([shared, set([team]), grant()], samples);
    expect(
      objects.map(({ effects }) => effects.map(({ webhook, changes }) => [webhook, changes.length])),
    ).to.eql([
      [
        ['blue/own/team', 1],
        ['a/team', 0],
      ],
      [
        ['blue/own/team', 0],
        ['a/team', 1],
      ],
    ]);
    expect(lines, lines.join('\n')).to.have.length(1);
  });
});

describe('test and explain, for a tenant', () => {
  const cases = {
    apiVersion,
    kind: 'WebhookSetTest',
    cases: [{ name: 'c', object: core('ConfigMap', { name: 'c' }), expect: { allowed: true } }],
  };
  const refused = yamlOf(set([team]), grant({ types: ['Validating'] }), blue, cases);
  for (const line of ['test -f f.yaml', 'explain --offline -f o.yaml --with f.yaml'])
    it(`${line} starts nothing for a set beyond its grant`, async () => {
      const { status, stdout, stderr } = await command(line, {
        'f.yaml': refused,
        'o.yaml': yamlOf(cases.cases[0].object),
      });
      expect(stdout + stderr).to.match(/^f.yaml:9:7: error: spec.webhooks\[0\].type: NotGranted/m);
      expect(status).to.equal(1);
    });
});

describe('import --namespaced', () => {
  const entry = (name, more = {}) => ({
    name: `${name}.example.com`,
    rules,
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
    clientConfig: { service: { namespace: 'blue', name: 'hooks' } },
    ...more,
  });
  const mutating = (...webhooks) => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'op' },
    webhooks,
  });
  const elsewhere = entry('far', { clientConfig: { service: { namespace: 'red', name: 'hooks' } } });
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'pools.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Cluster',
      names: { kind: 'Pool', plural: 'pools' },
      versions: [
        { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
      ],
      conversion: {
        strategy: 'Webhook',
        webhook: { conversionReviewVersions: ['v1'], clientConfig: entry().clientConfig },
      },
    },
  };
  const run = (flags, ...objects) =>
    command(`import -f f.yaml --name own --namespaced${flags}`, { 'f.yaml': yamlOf(...objects) });

  it('names all that is lost, and prints a set that its grant allows', async () => {
    const { status, stdout, stderr } = await run(
      ' blue',
      crd,
      mutating(
        entry('mixed', { rules: [rule(['configmaps', 'nodes', 'pods/*'])], reinvocationPolicy: 'IfNeeded' }),
        entry('after', { timeoutSeconds: 20 }),
        entry('pools', { rules: [rule(['pools'], ['CREATE'], 'example.com')] }),
        entry('remote', { clientConfig: { url: 'https://localhost/' } }),
        entry('others', named('red')),
        elsewhere,
      ),
    );
    expect(status, stderr).to.equal(0);
    for (const loss of [
      'mixed.example.com sees less: nodes is cluster-scoped; no grant can name "pods/*" in API group ""',
      'mixed.example.com is not called again',
      'after now runs before mixed',
      'pools.example.com is left out: pools.example.com is cluster-scoped',
      'remote.example.com is left out: only a WebhookSet may call a url',
      'others.example.com is left out: namespaceSelector: leaves out blue',
      'far.example.com is left out: its Service red/hooks is not in namespace blue',
      'the conversion of pools.example.com is left out',
    ])
      for (const text of [stdout, stderr]) expect(text).to.include(loss);
    expect(stderr).not.to.match(/takes this stanza|kubectl delete/);
    const [own, needed] = [parse(stdout), parse(stderr.split('this grant:\n')[1])];
    expect(own.spec.webhooks.map(({ name, rules, timeoutSeconds }) => [name, rules, timeoutSeconds])).to.eql([
      ['mixed', rules, 10],
      ['after', rules, 20],
    ]);
    expect(needed.spec).to.eql({
      ...named('blue'),
      resources: [{ apiGroups: [''], resources: ['configmaps'] }],
      types: ['Mutating'],
      maxWebhooks: 10,
      maxTimeoutSeconds: 20,
    });
    expect((await check([own, needed])).lines).to.eql([]);
  });

  for (const [flags, webhooks, status, message] of [
    ['', [entry('near'), elsewhere], 1, 'the Services are in the namespaces blue, red; name one'],
    [' blue', [elsewhere], 1, 'nothing is left'],
    [
      '',
      [entry('a', { clientConfig: { service: { namespace: 'kube-system', name: 'a' } } })],
      1,
      'kube-system cannot have',
    ],
    [' --inject', [entry('near')], 2, 'cannot be used with'],
    [' Blue', [entry('near')], 2, "'Blue' is invalid"],
  ])
    it(`prints nothing where ${message}`, async () => {
      const result = await run(flags, mutating(...webhooks));
      expect(result).to.include({ status, stdout: '' });
      expect(result.stderr).to.include(message);
    });
});

describe('the needed grant', () => {
  it('is valid, and allows a webhook exactly if a grant can name all that it sees', () => {
    const some = (...values) => fc.subarray(values, { minLength: 1, maxLength: 2 });
    const rules = fc.record({
      apiGroups: some('', 'apps', 'a.example.com', 'b.example.com', '*', 'webhookset.dev'),
      resources: some('pods', 'jobs', 'pods/exec', '*', '*/status', 'pods/*'),
    });
    const webhooks = fc.record({
      type: fc.constantFrom('Mutating', 'Validating'),
      timeoutSeconds: fc.integer({ min: 1, max: 30 }),
      rules: fc.array(rules, { minLength: 1, maxLength: 2 }),
    });
    const property = fc.property(fc.array(webhooks, { minLength: 1, maxLength: 3 }), (all) => {
      const spec = neededGrant('blue', all);
      if (spec.resources.length > 0) grantSpec.parse(spec);
      const tenancy = tenancyOf(
        { name: 'blue', labels: named('blue').namespaceSelector.matchLabels },
        [spec],
        DEFAULT_INSTALLATION,
      );
      for (const webhook of all)
        expect('maxTimeoutSeconds' in allowanceFor(tenancy, webhook)).to.equal(
          webhook.rules.every(({ apiGroups, resources }) =>
            apiGroups.every((group) => resources.every((one) => isGrantable(group, one))),
          ),
        );
    });
    fc.assert(property, { seed: 25, numRuns: 200 });
  });
});

describe("a tenant's names", () => {
  for (const source of [
    { namespace: 'blue', name: 'own' },
    { namespace: 'a--long-name-for-a-namespace', name: 'with.dots' },
  ])
    it(`stand for those derived from ${source.name}`, () => {
      const derived = derivedSetName(source.namespace, source.name);
      const [qualified, other] = [tenantQualifiedName(source, 'w'), derivedSetName('red', 'own')];
      const text = `${derived}/w, '${tenantConfigurationName(source, 'w')}' and ${other}`;
      expect(inTenantsNames(text, new Map([[derived, source]]))).to.equal(
        `${source.namespace}/${source.name}/w, '${qualified}' and ${other}`,
      );
      expect(sourceOfEntry(derived, qualified)).to.eql(source);
      expect(sourceOfEntry('shop', qualified)).to.equal(undefined);
    });

  it('blame the fence, and not its own condition, for an exempt request', () => {
    const tenancy = tenancyOf(
      { name: 'blue', labels: { tenant: 'a' } },
      [grantSpec.parse(grant().spec)],
      DEFAULT_INSTALLATION,
    );
    const webhook = confineWebhook(tenancy, 'own', {
      ...team,
      matchConditions: [{ name: 'c', expression: 'true' }],
    });
    const endpoint = { group: '', version: 'v1', plural: 'configmaps', namespaced: true };
    const request = {
      ...attributesOf(endpoint, { name: 'c', namespace: 'blue' }, { tenant: 'a' }),
      operation: 'CREATE',
      userInfo: { username: 'root', groups: ['system:masters'] },
    };
    expect(matchWebhook(webhook, DEFAULT_INSTALLATION, request, new Conditions()).causes[0].text).to.include(
      'exempt groups',
    );
  });
});
