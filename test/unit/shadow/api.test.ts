import { expect } from 'chai';
import fc from 'fast-check';
import { onOneLine } from '../../../src/api/conditions.js';
import { partsOf, stepsBack } from '../../../src/api/shadow-parts.js';
import { parseShadowWarning, printBackendWarning, printShadowWarning } from '../../../src/api/shadow.js';
import { webhook as schema } from '../../../src/api/webhook.js';
import { printSet } from '../../../src/cli/reports/status.js';
import { PlatformTerms } from '../../../src/controllers/registration/kinds/platform-terms.js';
import { readParamLookup } from '../../../src/controllers/registration/kinds/shadow-params.js';
import { hostedPath, mountsOf } from '../../../src/model/modes/index.js';
import { policiesOf } from '../../../src/model/modes/shadow-policy.js';
import { routeOf } from '../../../src/model/address.js';
import { selects } from '../../../src/admission/selectors.js';
import { shadowPath } from '../../../src/model/modes/shadow.js';
import { configurationManifest } from '../../../src/model/registration/configuration.js';
import { labelling, rule } from '../../support/webhooks.js';

const canary = (...values) => ({ mode: 'Shadow', enforceIn: { key: 'stage', values } });
const STAGES = {
  enforce: {},
  shadow: { mode: 'Shadow' },
  a: canary('a'),
  b: canary('b'),
  ab: canary('a', 'b'),
};
const at = (stage, more = {}) => labelling('w', 'yes', { ...STAGES[stage], ...more });

describe("a shadow's warning", () => {
  const webhook = `${'s'.repeat(63)}/${'w'.repeat(63)}`;

  it("is one short line that survives the API server's cut, and that no backend's warning passes for", () =>
    fc.assert(
      fc.property(fc.string({ unit: 'binary', maxLength: 900, size: 'max' }), (message) => {
        const printed = printShadowWarning({ webhook, verdict: 'Deny', message });
        expect(printed).to.match(/^\P{Cc}{1,700}$/u);
        for (const text of [printed, printed.slice(0, 256)])
          expect(parseShadowWarning(text)).to.include({ webhook, verdict: 'Deny' });
        expect(parseShadowWarning(printBackendWarning(webhook, `\n${printed}`))).to.equal(undefined);
      }),
      { seed: 1 },
    ));
});

describe('mode and enforceIn', () => {
  const injection = {
    name: 'w',
    type: 'Injection',
    service: { namespace: 'a', name: 'b' },
    into: [{ kind: 'APIService', name: 'c' }],
  };
  for (const [webhook, message] of [
    [{ ...injection, mode: 'Enforce' }, 'mode needs type Mutating or Validating'],
    [at('a', { mode: 'Enforce' }), 'enforceIn needs mode Shadow'],
    [at('a', canary('not a label')), 'must be a label value'],
  ])
    it(`refuse with: ${message}`, () =>
      expect(schema.safeParse(webhook).error.issues[0].message).to.include(message));

  it('give each stage its own route and paths', () => {
    const all = Object.keys(STAGES).map((stage) => at(stage));
    expect(new Set(all.map(routeOf)).size).to.equal(all.length);
    expect(new Set(all.map((one) => hostedPath('s', one))).size).to.equal(all.length);
    expect(hostedPath('s', at('shadow'))).to.equal(shadowPath('s', at('shadow')));
    expect(routeOf(at('enforce', { mode: 'Enforce' }))).to.equal(routeOf(at('enforce')));
  });

  const hosted = { name: 'w', type: 'Mutating', defaults: [{ path: '/a', value: 1 }] };
  const external = { name: 'w', type: 'Validating', service: { namespace: 'n', name: 's' } };
  const inA = { mode: 'Shadow', enforceIn: { key: 'k', values: ['a'] } };
  for (const [webhook, route, mounts] of [
    [hosted, '8437ceb6b0', { enforced: '/mutate/s/w' }],
    [{ ...hosted, mode: 'Shadow' }, 'd86a77c09d', { shadow: '/shadow/s/w/c8d7b25653' }],
    [
      { ...hosted, ...inA },
      '305f2867f7',
      { enforced: '/mutate/s/w/de364847ef', shadow: '/shadow/s/w/de364847ef' },
    ],
    [external, 'c0e418b779', {}],
    [{ ...external, mode: 'Shadow' }, 'c1f14e11fb', { shadow: '/shadow/s/w/174802034d' }],
    [{ ...external, ...inA }, '4d4fdba5d8', { shadow: '/shadow/s/w/b5b2aff988' }],
  ])
    it(`keep the route ${route} and its paths, which clusters store`, () => {
      expect(routeOf(webhook)).to.equal(route);
      expect(mountsOf('s', webhook).map(({ role, path }) => [role, path])).to.eql(Object.entries(mounts));
    });

  it('show in status with a warning until they are registered', () => {
    const printed = (registered) => {
      const status = { webhooks: [{ name: 'w', route: routeOf(at(registered)) }] };
      const set = { metadata: { name: 's' }, spec: { webhooks: [at('shadow')] }, status };
      return /(! )?mode: .*/.exec(printSet(set, 0))[0];
    };
    expect(printed('shadow')).to.equal('mode: Shadow');
    expect(printed('enforce')).to.equal('! mode: Shadow, but an earlier version is still registered');
  });

  it('step back only where nothing new is enforced', () => {
    const names = Object.keys(STAGES);
    const steps = names.flatMap((from) =>
      names.filter((to) => stepsBack(at(from), at(to))).map((to) => `${from}>${to}`),
    );
    expect(steps).to.eql([
      'enforce>shadow',
      'enforce>a',
      'enforce>b',
      'enforce>ab',
      'a>shadow',
      'b>shadow',
      'ab>shadow',
      'ab>a',
      'ab>b',
    ]);
  });

  it("put each of a canary's requests in exactly one part", () => {
    const matches = ({ rules, namespaceSelector }, { resource, scope, labels }) =>
      rules.some(
        (one) =>
          one.resources.some((name) => [resource, '*'].includes(name)) &&
          [scope, '*'].includes(one.scope ?? '*'),
      ) &&
      (resource === 'nodes' || selects(namespaceSelector, labels));
    const requests = [{ stage: 'a' }, { stage: 'b' }, { stage: 'a', off: 'yes' }, {}].flatMap((labels) => [
      { resource: 'pods', scope: 'Namespaced', labels },
      { resource: 'nodes', scope: 'Cluster', labels },
      { resource: 'namespaces', scope: 'Cluster', labels },
    ]);
    const namespaceSelector = { matchExpressions: [{ key: 'off', operator: 'DoesNotExist' }] };
    for (const resources of [['*'], ['pods', 'nodes'], ['namespaces']]) {
      for (const scope of [undefined, 'Cluster', 'Namespaced']) {
        const webhook = at('a', { rules: [{ ...rule(resources), scope }], namespaceSelector });
        for (const request of requests) {
          const enforced = request.scope === 'Namespaced' && request.labels.stage === 'a';
          const parts = partsOf(webhook).filter((part) => matches(part.webhook, request));
          expect(parts.map(({ role }) => role === 'enforced')).to.eql(
            matches(webhook, request) ? [enforced] : [],
          );
        }
      }
    }
  });

  it("leave a platform's selector term in every entry of a canary", () => {
    const installation = { namespace: 'system', serviceAccount: 'operator' };
    const { object } = configurationManifest(
      { set: 's', uid: 'u' },
      { webhook: at('a'), clientConfig: {} },
      installation,
      {},
    );
    const stored = structuredClone(object);
    for (const { namespaceSelector } of stored.webhooks)
      namespaceSelector.matchExpressions.push({ key: 'control-plane', operator: 'DoesNotExist' });
    expect(stored.webhooks).to.have.length(3);
    expect(new PlatformTerms(['!control-plane']).reconcile(stored, object, 0)).to.eql({
      theirs: object,
      ours: stored,
    });
  });
});

describe('a shadow policy', () => {
  const policy = { validations: [{ expression: 'true' }], paramRef: { name: 'limits' } };
  const webhook = { name: 'w', type: 'Validating', rules: [rule(['*'])], policy };

  it('leaves an enforced policy as it is', () =>
    expect(policiesOf('s', webhook, 'unsure')).to.eql([webhook]));

  it('fails on errors only where its params cannot deny', () => {
    const outline = (lookup) =>
      policiesOf('s', { ...webhook, ...canary('a') }, lookup).map(
        (one) => `${one.rules[0].scope} ${one.failurePolicy} ${one.policy.paramRef.parameterNotFoundAction}`,
      );
    const enforced = 'Namespaced undefined undefined';
    expect(outline('sure')).to.eql([enforced, 'Namespaced Fail Allow', 'Cluster Fail Allow']);
    expect(outline('unsure')).to.eql([enforced, 'Namespaced Ignore Allow', 'Cluster Ignore Allow']);
    expect(outline('perNamespace')).to.eql([enforced, 'Namespaced Fail Allow', 'Cluster Ignore Allow']);
  });

  // An API server that has just started knows no CRD, however old.
  for (const [apiVersion, paramRef, expected] of [
    ['v1', { namespace: 'a' }, 'sure'],
    ['v1', {}, 'perNamespace'],
    ['networking.k8s.io/v1', { namespace: 'a' }, 'sure'],
    ['gateway.networking.k8s.io/v1', { namespace: 'a' }, 'unsure'],
    ['example.com/v1', { namespace: 'a' }, 'unsure'],
  ])
    it(`is ${expected} of params of ${apiVersion} at ${JSON.stringify(paramRef)}`, async () => {
      const crd = { metadata: { creationTimestamp: '2020-01-01T00:00:00Z' } };
      const run = { get: async (_, name) => (/gateway|example/.test(name) ? crd : undefined) };
      const discovery = { resourceOf: async () => ({ resource: { plural: 'limits' }, namespaced: true }) };
      const paramKind = { apiVersion, kind: 'Limit' };
      expect(
        await readParamLookup(run, { discovery }, { mode: 'Shadow', policy: { paramKind, paramRef } }),
      ).to.equal(expected);
    });

  for (const [expression, line] of [
    ['a &&\r\n\tb // why\n', 'a && b'],
    ['a == "x  // y" // "z\n|| b', 'a == "x  // y" || b'],
    ['a == """x\n\ty"""', 'a == """x\\n\\ty"""'],
    ['a.matches(r"\\")\n&& b', 'a.matches(r"\\") && b'],
    ['a == r"""\\d\n\'\'"""', 'a == "\\\\d\\n\'\'"'],
  ])
    it(`has ${JSON.stringify(expression)} on one line`, () => expect(onOneLine(expression)).to.equal(line));
});
