import { expect } from 'chai';
import fc from 'fast-check';
import { parse } from 'yaml';
import { manifest } from '../../../src/api/webhookset.js';
import { intersect } from '../../../src/tools/import/intersect.js';
import { command, yamlOf } from './command.js';

const rule = (resources, more = {}) => ({
  apiGroups: [''],
  apiVersions: ['v1'],
  operations: ['*'],
  resources,
  ...more,
});
const object = (kind, name, spec, labels) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind,
  metadata: { name, labels },
  spec,
});
const validations = [{ expression: 'true' }];
const policy = (match = {}, spec = {}, labels = undefined) =>
  object(
    'ValidatingAdmissionPolicy',
    'p',
    { matchConstraints: { resourceRules: [rule(['pods'])], ...match }, validations, ...spec },
    labels,
  );
const binding = (matchResources = undefined, spec = {}, name = 'b', labels = undefined) =>
  object(
    'ValidatingAdmissionPolicyBinding',
    name,
    { policyName: 'p', validationActions: ['Deny'], matchResources, ...spec },
    labels,
  );

async function imported(...objects) {
  const result = await command('import -f - --name shop', {}, { input: yamlOf(...objects) });
  const set = parse(result.stdout, { version: '1.1' });
  if (result.status === 0) manifest.parse(set);
  return { ...result, webhooks: set?.spec.webhooks };
}

describe('webhookset import of policies', () => {
  it('makes a webhook of each binding', async () => {
    const paramKind = { apiVersion: 'v1', kind: 'ConfigMap' };
    const paramRef = { selector: {}, parameterNotFoundAction: 'Allow' };
    const tier = (value) => ({ namespaceSelector: { matchLabels: { tier: value } } });
    const { webhooks, stderr } = await imported(
      policy(tier('a'), { paramKind, failurePolicy: 'Ignore' }),
      binding(tier('b'), { paramRef, validationActions: ['Warn'] }, 'one.example.com'),
      binding({ excludeResourceRules: [rule(['pods'], { resourceNames: ['x'] })] }, {}, 'two'),
    );
    const shared = {
      type: 'Validating',
      rules: [rule(['pods'])],
      failurePolicy: 'Ignore',
      lockoutGuard: { mode: 'Disabled' },
    };
    const matchExpressions = ['a', 'b'].map((value) => ({ key: 'tier', operator: 'In', values: [value] }));
    const excludeRules = [rule(['pods'], { resourceNames: ['x'] })];
    expect(webhooks).to.eql([
      {
        name: 'one',
        ...shared,
        namespaceSelector: { matchExpressions },
        policy: { paramKind, paramRef, validations, validationActions: ['Warn'] },
      },
      {
        name: 'two',
        ...shared,
        ...tier('a'),
        policy: { paramKind, excludeRules, validations, validationActions: ['Deny'] },
      },
    ]);
    expect(stderr).to.match(
      /kubectl delete \S+binding\/one.example.com \S+binding\/two validatingadmissionpolicy\/p\n/,
    );
  });

  it("skips the operator's own objects, and a paramRef that Kubernetes ignores", async () => {
    const { webhooks, stderr } = await imported(
      policy(),
      binding(undefined, { paramRef: { name: 'x' } }),
      binding(undefined, { policyName: 'q' }, 'ours', { 'webhookset.dev/set': 'other' }),
      binding(undefined, { policyName: 'q' }, 'pin', { 'webhookset.dev/param-informer': 'true' }),
    );
    expect(webhooks.map((one) => one.policy)).to.eql([{ validations, validationActions: ['Deny'] }]);
    expect(stderr).to.include('ours belongs to the set other').and.include('pin belongs to the operator');
  });

  const widgets = (version) => [rule(['widgets'], { apiGroups: ['example.com'], apiVersions: [version] })];
  const selecting = (key) => ({ objectSelector: { matchLabels: { [key]: 'x' } } });
  const REFUSED = {
    'spec.policyName: there is no ValidatingAdmissionPolicy p': [binding()],
    'policy with a binding': [policy()],
    'spec.matchResources.objectSelector: one webhook cannot': [
      policy(selecting('a')),
      binding(selecting('b')),
    ],
    'resourceRules[0].apiVersions: one webhook cannot': [
      policy({ resourceRules: widgets('v1') }),
      binding({ resourceRules: widgets('v2') }),
    ],
    'excludeResourceRules[0].apiVersions: one webhook cannot': [
      policy(),
      binding({ matchPolicy: 'Exact', excludeResourceRules: widgets('v1') }),
    ],
    'no request matches both': [policy(), binding({ resourceRules: [rule(['secrets'])] })],
    'spec.validatons: unknown field': [policy({}, { validatons: [] }), binding()],
    'spec.validationActions: required': [policy(), binding(undefined, { validationActions: undefined })],
    'spec.validations[0].reason': [
      policy({}, { validations: [{ expression: 'true', reason: 'No' }] }),
      binding(),
    ],
    'there is another ValidatingAdmissionPolicyBinding named b': [policy(), binding(), binding()],
  };
  for (const [message, objects] of Object.entries(REFUSED)) {
    it(`refuses: ${message}`, async () => {
      const { status, stdout, stderr } = await imported(...objects);
      expect([status, stdout]).to.eql([1, '']);
      expect(stderr).to.include(message);
    });
  }

  it('matches exactly the requests that both the policy and the binding match', () => {
    const some = (...values) => fc.oneof(fc.constant(['*']), fc.subarray(values, { minLength: 1 }));
    const rules = fc.array(
      fc.record({
        apiGroups: some('', 'example.com'),
        apiVersions: some('v1', 'v2'),
        operations: some('CREATE', 'UPDATE'),
        resources: fc.subarray(['a', 'b', '*', 'a/s', 'a/*', '*/s', '*/*'], { minLength: 1, maxLength: 3 }),
        resourceNames: fc.subarray(['x', 'y']),
        scope: fc.constantFrom('*', 'Cluster', 'Namespaced'),
      }),
      { minLength: 1, maxLength: 3 },
    );
    const requests = [
      ['', 'example.com'],
      ['v1', 'v2'],
      ['CREATE', 'UPDATE'],
      ['a', 'b'],
      ['', 's'],
      ['x', 'y'],
      ['Cluster', 'Namespaced'],
    ]
      .reduce((all, values) => all.flatMap((start) => values.map((value) => [...start, value])), [[]])
      .filter(([group, version]) => group || version === 'v1');
    const takes = (patterns, value) => patterns.includes('*') || patterns.includes(value);
    const matches = (
      { resourceRules, matchPolicy },
      [group, version, operation, plural, subresource, name, scope],
    ) =>
      resourceRules.some(
        (one) =>
          takes(one.apiGroups, group) &&
          (takes(one.apiVersions, version) || (matchPolicy === 'Equivalent' && group !== '')) &&
          takes(one.operations, operation) &&
          one.resources.some(
            (entry) =>
              takes([entry.split('/')[0]], plural) && takes([entry.split('/')[1] ?? ''], subresource),
          ) &&
          (!one.resourceNames?.length || one.resourceNames.includes(name)) &&
          takes([one.scope ?? '*'], scope),
      );
    const side = fc.record({ resourceRules: rules, matchPolicy: fc.constantFrom('Exact', 'Equivalent') });
    fc.assert(
      fc.property(side, side, (a, b) => {
        const { match, refusals } = intersect(a, b);
        fc.pre(!refusals.some(({ message }) => message.includes('cannot express')));
        return requests.every(
          (request) => matches(match, request) === (matches(a, request) && matches(b, request)),
        );
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});
