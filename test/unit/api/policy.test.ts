import { expect } from 'chai';
import { describeIssues } from '../../../src/api/fields.js';
import { guardFor } from '../../../src/api/guard.js';
import { webhook } from '../../../src/api/webhook.js';
import { API_VERSION, KIND } from '../../../src/api/webhookset.js';
import { isSupported } from '../../../src/model/record-format.js';
import { ON_CONFIGMAPS, rule } from '../../support/webhooks.js';
import { command, yamlOf } from '../cli/command.js';
import { apply } from '../typecheck/patch-corpus.js';

const validations = [{ expression: 'true' }];
const mutations = [apply('Object{}')];
const named = (...resourceNames) => [{ ...ON_CONFIGMAPS[0], resourceNames }];
const validating = (policy = {}, more = {}) => ({
  name: 'a',
  type: 'Validating',
  rules: ON_CONFIGMAPS,
  policy: { validations, ...policy },
  ...more,
});
const mutating = (policy = {}, more = {}) => ({
  ...validating(),
  type: 'Mutating',
  policy: { mutations, ...policy },
  ...more,
});

describe("a policy's mutations, resourceNames and excludeRules", () => {
  it('are known to the record', () => {
    for (const one of [
      mutating(),
      validating({ excludeRules: ON_CONFIGMAPS }),
      validating({}, { rules: named('a') }),
    ])
      expect(isSupported(one)).to.equal(true);
  });

  const REFUSED = {
    'policy.mutations needs type Mutating': mutating({}, { type: 'Validating' }),
    'or type Mutating and policy.mutations': validating({}, { type: 'Mutating' }),
    'has no validations': mutating({ validations }),
    'has no validationActions': mutating({ validationActions: ['Warn'] }),
    'jsonPatch for JSONPatch': mutating({ mutations: [{ ...mutations[0], patchType: 'JSONPatch' }] }),
    'resourceNames needs a policy': {
      name: 'a',
      type: 'Validating',
      rules: named('a'),
      url: 'https://localhost',
    },
  };
  for (const [message, refused] of Object.entries(REFUSED))
    it(`are refused with: ${message}`, () =>
      expect(describeIssues(webhook.safeParse(refused).error)).to.include(message));

  it('lift an exemption of the guard only for the names that a rule gives', () => {
    const leases = { ...rule(['leases'], ['UPDATE'], 'coordination.k8s.io'), resourceNames: ['watched'] };
    const rules = [rule(['*'], ['*'], '*'), leases];
    const { expression } = guardFor(validating({}, { rules }), { namespace: 'ns', serviceAccount: 'sa' });
    expect(expression).to.include('request.name : "") in ["watched"]');
  });

  describe('in webhookset check', () => {
    const check = (one, flags = '') =>
      command(`check -f set.yaml${flags}`, {
        'set.yaml': yamlOf({
          apiVersion: API_VERSION,
          kind: KIND,
          metadata: { name: 's' },
          spec: { webhooks: [one] },
        }),
        'object.yaml': yamlOf({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'mine' } }),
      });
    const PREVIEW = ' --strict --object object.yaml';
    for (const [said, status, one, flags] of [
      ['', 0, mutating(), ' --strict'],
      ["did you mean 'data'?", 1, mutating({ mutations: [apply('Object{dta: {"a": "b"}}')] })],
      ['cannot match DELETE', 1, mutating({}, { rules: [rule(['configmaps'], ['DELETE'])] })],
      ['duplicate "a"', 1, validating({ excludeRules: named('a', 'a') })],
      ['was not run on this object', 1, mutating(), PREVIEW],
      [
        'was not run on this object',
        1,
        validating({ excludeRules: named('b') }, { rules: named('mine') }),
        PREVIEW,
      ],
      ['its resourceNames name other objects', 0, validating({}, { rules: named('b') }), PREVIEW],
      ['its excludeRules match', 0, mutating({ excludeRules: named('mine') }), PREVIEW],
    ]) {
      it(`exit with ${status} for a ${one.type} policy, and say: ${said || 'nothing'}`, async () => {
        const result = await check(one, flags);
        expect(result.stdout + result.stderr).to.include(said);
        expect(result.status).to.equal(status);
      });
    }
  });
});
