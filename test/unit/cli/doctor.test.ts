import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { guardFor } from '../../../src/api/guard.js';
import { GUARD_CONDITION } from '../../../src/api/matching.js';
import { checkBackend } from '../../../src/tools/doctor/checks/backend.js';
import { Conditions } from '../../../src/admission/conditions.js';
import { examine } from '../../../src/tools/doctor/examine.js';
import { CHECKS } from '../../../src/tools/doctor/findings.js';
import { unknownSurroundings } from '../../../src/tools/doctor/inventory.js';
import { issueCa } from '../../../src/pki/issue.js';
import { base64, configuration, DAY, entry, outside, verdicts } from '../../support/doctor.js';
import { rule } from '../../support/webhooks.js';
import { command, yamlOf } from './command.js';

const doctor = (objects, flags = '') =>
  command(`doctor -f in.yaml${flags}`, { 'in.yaml': yamlOf(...objects) });

async function findings(...objects) {
  const report = JSON.parse((await doctor(objects, ' -o json')).stdout);
  expect(report.diagnostics.filter(({ severity }) => severity !== 'note')).to.eql([]);
  return report.findings;
}

const EVERYTHING = [rule(['*/*'], ['*'], '*')];
const SELF = 'error SelfLockout';
const SYSTEM = 'error SystemLockout';
const DOUBTFUL = ['warning SelfLockout', 'warning SystemLockout'];
const when = (expression, name = 'c') => ({ matchConditions: [{ name, expression }] });
const without = (key) => ({ matchExpressions: [{ key, operator: 'DoesNotExist' }] });
const namespace = (name, labels) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
const service = (spec) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name: 'hook' },
  spec: { selector: { app: 'hook' }, ports: [{ port: 443 }], ...spec },
});
const deployment = (labels) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'hook', namespace: 'shop' },
  spec: { replicas: 1, template: { metadata: { labels } } },
});

describe('doctor', () => {
  describe('lockouts', () => {
    const cases = [
      ['pods everywhere', {}, [SELF, SYSTEM]],
      ['failing open', { failurePolicy: 'Ignore' }, []],
      ['a URL', { clientConfig: { url: 'https://localhost/' } }, [SYSTEM]],
      ['its own namespace exempt', { namespaceSelector: outside('shop') }, [SYSTEM]],
      ['kube-system exempt', { namespaceSelector: outside('kube-system') }, [SELF]],
      ['namespaces that opt in', { namespaceSelector: { matchLabels: { on: 'x' } } }, []],
      [
        'its own namespace opted in',
        { namespaceSelector: { matchLabels: { on: 'x' } } },
        [SELF],
        namespace('shop', { on: 'x' }),
      ],
      ['namespaces that may opt out', { namespaceSelector: without('off') }, DOUBTFUL],
      [
        'namespaces that did and did not opt out',
        { namespaceSelector: without('off') },
        [SYSTEM],
        namespace('shop', { off: 'x' }),
        namespace('kube-system'),
      ],
      ['pods that opt in', { objectSelector: { matchLabels: { on: 'x' } } }, []],
      ["an opt-out by the Service's label", { objectSelector: without('app') }, [SYSTEM], service()],
      [
        'an opt-out that its pods have',
        { objectSelector: without('off') },
        [SYSTEM],
        service(),
        deployment({ app: 'hook', off: 'x' }),
      ],
      [
        'an opt-out that its pods lack',
        { objectSelector: without('off') },
        [SELF, SYSTEM],
        service(),
        deployment({ app: 'hook' }),
      ],
      [
        'bindings, which have no labels',
        { rules: [rule(['pods/*'])], objectSelector: without('app') },
        [SELF, SYSTEM],
        service(),
      ],
      [
        'an alias',
        {},
        [SYSTEM, 'warning SelfLockout'],
        service({ type: 'ExternalName', externalName: 'localhost' }),
      ],
      ['deleting pods', { rules: [rule(['pods'], ['DELETE'])] }, []],
      ['pods/exec', { rules: [rule(['pods/exec'], ['*'])] }, []],
      ['pods of another group', { rules: [rule(['pods'], ['*'], 'example.com')] }, []],
      ['pods of another version', { rules: [{ ...rule(['pods']), apiVersions: ['v2'] }] }, []],
      ['pods in the wrong scope', { rules: [{ ...rule(['pods']), scope: 'Cluster' }] }, []],
      ['Deployments', { rules: [rule(['deployments'], ['*'], 'apps')] }, DOUBTFUL],
      [
        'nodes, whatever the namespaces',
        { rules: [rule(['nodes'])], namespaceSelector: { matchLabels: { on: 'x' } } },
        [SYSTEM],
      ],
      [
        "nodes' leases",
        {
          rules: [rule(['leases'], ['UPDATE'], 'coordination.k8s.io')],
          namespaceSelector: outside('kube-system'),
        },
        [SYSTEM],
      ],
      ['a condition on the namespace', when('!(request.namespace in ["shop", "kube-system"])'), []],
      ['a condition on the user', when('!request.userInfo.username.startsWith("system:")'), []],
      ['a condition that exempts someone else', when('request.userInfo.username != "alice"'), [SELF, SYSTEM]],
      [
        "a condition on one of a controller's two users",
        when('request.userInfo.username != "system:kube-controller-manager"'),
        DOUBTFUL,
      ],
      ['a condition on the object', when('has(object.spec.hostNetwork)'), DOUBTFUL],
      ["the guard's name on another condition", when('true', GUARD_CONDITION), [SELF, SYSTEM]],
    ];
    for (const [name, fields, expected, ...others] of cases) {
      it(name, async () =>
        expect(verdicts(await findings(configuration('c', [entry(fields)]), ...others))).to.eql(expected),
      );
    }

    const guarded = (rules, more = {}) => {
      const webhook = { type: 'Validating', rules, service: { namespace: 'shop', name: 'hook' }, ...more };
      const { expression } = guardFor(webhook, {
        namespace: 'webhookset-system',
        serviceAccount: 'webhookset',
      });
      return findings(configuration('c', [entry({ rules, ...when(expression, GUARD_CONDITION) })]));
    };

    it('recognises the lockout guard, and sees what it leaves in', async () => {
      expect(await guarded(EVERYTHING)).to.eql([]);
      expect(await guarded([rule(['pods'])])).to.eql([]);
      expect(verdicts(await guarded([rule(['nodes'])]))).to.eql(['warning SystemLockout']);
      expect(verdicts(await guarded(EVERYTHING, { lockoutGuard: { backendNamespace: false } }))).to.eql([
        SELF,
      ]);
    });

    it('recognises a guard with exceptions, however many, and takes exceptions alone for none', async () => {
      const names = Array.from({ length: 100 }, (_, index) => `n${index}`);
      const exceptions = Array.from({ length: 60 }, () => ({ namespaces: ['legacy'], names }));
      expect(await guarded(EVERYTHING, { exceptions })).to.eql([]);
      const nodes = (more) =>
        guarded([rule(['nodes'])], { exceptions: [{ namespaces: ['kube-system'] }], ...more });
      expect(verdicts(await nodes())).to.eql(['warning SystemLockout']);
      expect(verdicts(await nodes({ lockoutGuard: { mode: 'Disabled' } }))).to.eql([SYSTEM]);
    });

    it('makes no finding of labels that it could not read', () => {
      const inventory = (fields) => ({
        configurations: [configuration('c', [entry(fields)])],
        crds: [],
        apiServices: [],
      });
      const blind = {
        ...unknownSurroundings({ installed: true }),
        namespaces: new Map([['shop', 'unreadable']]),
      };
      for (const field of ['namespaceSelector', 'objectSelector']) {
        const faults = examine(inventory({ [field]: without('off') }), blind, 0);
        expect(faults.map(({ check }) => check))
          .to.include('SystemLockout')
          .and.not.include('SelfLockout');
      }
    });

    it('recognises the guard of release 4f64c3a', async () => {
      const expression = readFileSync(new URL('../../upgrade/4f64c3a-guard.cel', import.meta.url), 'utf8');
      const webhook = entry({ rules: EVERYTHING, ...when(expression, GUARD_CONDITION) });
      expect(await findings(configuration('c', [webhook]))).to.eql([]);
    });
  });

  describe('match conditions', () => {
    const request = { operation: 'CREATE', namespace: null, userInfo: { groups: ['a', 'b'] } };
    const holds = (expression) => new Conditions().holds(expression, { request });

    for (const [expression, expected] of [
      ['request.namespace != "x"', undefined],
      ['has(request.namespace)', false],
      ['has(request.name)', undefined],
      ['request.?namespace.orValue("") == ""', true],
      ['request.userInfo.groups.exists(g, g + "c" == "bc")', true],
      ['request.userInfo.groups.all(g, g == "a")', false],
      ['["a"].exists(request, request == "a")', true],
      ['request.operation.matches("C.*")', undefined],
      ['request.constructor == request.constructor', undefined],
      ['request.operation', undefined],
      ['((', undefined],
      [`${'!'.repeat(50_000)}true`, undefined],
      [`${'["a", "b"].all(x, '.repeat(40)}true${')'.repeat(40)}`, undefined],
    ])
      it(`${expression.slice(0, 60)} is ${expected}`, () => expect(holds(expression)).to.equal(expected));

    it('gives a verdict only if it holds whatever the unknown terms are', () => {
      const { term } = fc.letrec((tie) => ({
        term: fc.oneof(
          { maxDepth: 4 },
          fc.constantFrom('true', 'false', 'object.a', 'object.b'),
          tie('term').map((a) => `!(${a})`),
          fc
            .tuple(tie('term'), fc.constantFrom('&&', '||', '==', '!='), tie('term'))
            .map((all) => `(${all.join(' ')})`),
          fc.tuple(tie('term'), tie('term'), tie('term')).map(([a, b, c]) => `(${a} ? ${b} : ${c})`),
        ),
      }));
      const objects = [true, false].flatMap((a) => [true, false].map((b) => ({ a, b })));
      const property = fc.property(term, (expression) => {
        const verdict = holds(expression);
        if (verdict === undefined) return expression.includes('object');
        return objects.every((object) => new Function('object', `return ${expression}`)(object) === verdict);
      });
      fc.assert(property, { seed: 1, numRuns: 300 });
    });
  });

  describe('timeouts', () => {
    const slow = (timeoutSeconds, more = {}) => ({ timeoutSeconds, failurePolicy: 'Ignore', ...more });
    const only = (value) => ({ namespaceSelector: { matchLabels: { team: value } } });
    const leases = { rules: [rule(['leases'], ['UPDATE'], 'coordination.k8s.io')] };
    for (const [name, mutating, validating, expected] of [
      ['mutating webhooks add up', [slow(20), slow(20)], [], ['m0', 'm1']],
      ['only the slowest validating one counts', [slow(10)], [slow(5), slow(30)], ['m0', 'v1']],
      ['validating ones run at once', [], [slow(30), slow(30)], []],
      ['33 s fit', [slow(30)], [slow(3)], []],
      ['other resources do not count', [slow(20), slow(20, { rules: [rule(['secrets'])] })], [], []],
      [
        'a wildcard does',
        [slow(20), slow(20, { rules: EVERYTHING, ...only('a') }), slow(1, only('a'))],
        [],
        ['m0', 'm1', 'm2'],
      ],
      ['other namespaces do not count', [slow(20, only('a')), slow(20, only('b'))], [], []],
      ['leader election has less time', [], [slow(5, leases)], ['v0']],
      ['4 s fit there', [], [slow(4, leases)], []],
    ]) {
      it(name, async () => {
        const found = await findings(
          ...mutating.map((fields, at) => configuration(`m${at}`, [entry(fields)], 'Mutating')),
          ...validating.map((fields, at) => configuration(`v${at}`, [entry(fields)])),
        );
        expect(found.map(({ check, name }) => `${check} ${name}`)).to.eql(
          expected.map((one) => `TimeoutBudget ${one}`),
        );
      });
    }
  });

  describe('conversions', () => {
    const text = { type: 'string' };
    const of = (properties) => ({ type: 'object', properties });
    const OPEN = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
    const crd = (old, stored, { served = true, conversion, status } = {}) => ({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'gadgets.example.com' },
      spec: {
        conversion,
        versions: [
          { name: 'v1', served, storage: false, schema: { openAPIV3Schema: of({ spec: old }) } },
          { name: 'v2', served: true, storage: true, schema: { openAPIV3Schema: of({ spec: stored }) } },
        ],
      },
      status,
    });
    const [a, b] = [of({ a: text }), of({ b: text })];
    const list = (items) => ({ type: 'array', items });
    for (const [name, object, severity, field] of [
      ['a renamed field', crd(a, b), 'error', '/spec/a'],
      ['a field of an item', crd(list(a), list(b)), 'error', '/spec/*/a'],
      ['free-form fields', crd(OPEN, a), 'error', '/spec/*'],
      ['a field that only the stored version has', crd(a, of({ a: text, b: text })), 'warning', '/spec/b'],
      [
        'an old version in etcd',
        crd(a, b, { served: false, status: { storedVersions: ['v1'] } }),
        'error',
        '/spec/a',
      ],
      ['an old version that is out of use', crd(a, b, { served: false })],
      ['another description', crd(a, of({ a: { ...text, description: 'A' } }))],
      ['free-form fields in both', crd(OPEN, { ...OPEN, ...a })],
      ['a webhook', crd(a, b, { conversion: { strategy: 'Webhook' } })],
    ]) {
      it(name, async () => {
        const found = await findings(object);
        expect(verdicts(found)).to.eql(severity ? [`${severity} ConversionPrunes`] : []);
        if (field) expect(found[0].message).to.include(`lacks ${field} of`);
      });
    }
  });

  describe('backends', () => {
    const caller = { object: configuration('c'), ...entry(), webhook: entry(), failsClosed: true };
    const slice = (pods, more = {}) => ({
      addressType: 'IPv4',
      ports: [{ port: 8443 }],
      endpoints: pods.map((name) => ({
        addresses: [name],
        targetRef: { name },
        conditions: { ready: name !== 'down' },
      })),
      ...more,
    });
    const wrongPort = service({ ports: [{ port: 8443 }] });
    for (const [name, backend, expected] of [
      ['two endpoints', { service: service(), slices: [slice(['a', 'b'])] }, []],
      [
        'one that is ready',
        { service: service(), slices: [slice(['a', 'down'])] },
        ['warning SingleEndpoint'],
      ],
      [
        'one pod in two slices',
        { service: service(), slices: [slice(['a']), slice(['a'])] },
        ['warning SingleEndpoint'],
      ],
      [
        'a wrong port and no endpoint',
        { service: wrongPort, slices: [] },
        ['error PortMismatch', 'error NoEndpoints'],
      ],
      [
        'a targetPort that no pod has',
        { service: service(), slices: [slice(['a', 'b'], { ports: null })] },
        ['error PortMismatch'],
      ],
      ['endpoints that are not known', { service: service() }, []],
    ]) {
      it(name, () => {
        const surroundings = { installed: true, backends: new Map([['shop/hook', backend]]) };
        expect(verdicts(checkBackend(caller, surroundings))).to.eql(expected);
      });
    }
  });

  it('judges a caBundle by its last CA, and leaves an empty one in a manifest to the installer', async () => {
    const now = Date.now();
    const ending = async (days) =>
      (await issueCa('test', { now: now - 99 * DAY, lifetime: (99 + days) * DAY })).certificate.pem;
    const [expired, expiring, fine] = await Promise.all([-1, 29, 31].map(ending));
    const early = (await issueCa('test', { now: now + DAY, lifetime: 99 * DAY })).certificate.pem;
    const { service } = entry().clientConfig;
    const url = 'https://localhost/';
    for (const [clientConfig, installed, inFiles] of [
      [{ service }, ['error CABundleMissing'], []],
      [{ service, caBundle: 'Cg==' }, ['error CABundleMissing'], []],
      [{ url }, [], []],
      [{ url, caBundle: base64('no certificate') }, ['error CABundleMissing'], []],
      [{ service, caBundle: base64(expired) }, ['error CABundleExpired'], ['error CABundleExpired']],
      [
        { service, caBundle: base64(expired + expiring) },
        ['warning CABundleExpiring'],
        ['warning CABundleExpiring'],
      ],
      [{ service, caBundle: base64(expired + fine) }, [], []],
      [{ service, caBundle: base64(expired + early) }, ['error CABundleExpired'], ['error CABundleExpired']],
    ]) {
      const object = configuration('c', [entry({ clientConfig, rules: [rule(['services'])] })]);
      const inventory = { configurations: [object], crds: [], apiServices: [] };
      expect(verdicts(examine(inventory, unknownSurroundings({ installed: true }), now))).to.eql(installed);
      expect(verdicts(await findings(object))).to.eql(inFiles);
    }
  });

  describe('the command', () => {
    it('prints the worst first, with the webhooks that share a fault in one row', async () => {
      const { status, stdout } = await doctor([
        configuration('a', [entry({ rules: [rule(['secrets'], ['UPDATE'])] })]),
        configuration(
          'b',
          ['x', 'y'].map((name) => entry({ name, namespaceSelector: outside('kube-system') })),
        ),
      ]);
      expect(status).to.equal(1);
      expect(stdout.split('\n').slice(0, 5)).to.eql([
        'SEVERITY  CHECK          OBJECT',
        'error     SelfLockout    ValidatingWebhookConfiguration/b',
        '  why: x, y: It fails closed on CREATE pods in shop, where its own backend runs. While it is down, no pod there can be replaced.',
        '  fix: Add {key: kubernetes.io/metadata.name, operator: NotIn, values: [shop]} to its namespaceSelector.',
        'warning   SystemLockout  ValidatingWebhookConfiguration/a',
      ]);
    });

    it('fails on a warning only under --strict', async () => {
      const objects = [configuration('c', [entry(when('object.a'))])];
      expect((await doctor(objects)).status).to.equal(0);
      expect((await doctor(objects, ' --strict')).status).to.equal(1);
    });

    it('names a mistake in one object, and examines the others', async () => {
      const objects = [
        configuration('a', [entry({ failurPolicy: 'Ignore' })]),
        configuration('b', [entry()]),
      ];
      const report = JSON.parse((await doctor(objects, ' -o json')).stdout);
      expect(report.findings.map(({ name }) => name)).to.eql(['b', 'b']);
      expect(report.diagnostics[0]).to.include({ severity: 'error', path: 'webhooks[0].failurPolicy' });
    });

    it('keeps names from steering the terminal', async () => {
      const { stdout } = await doctor([configuration('a\u001b[2J\nb', [entry()])]);
      expect(stdout).to.include('/a\\x1b[2J b\n');
    });

    it('fails when it has nothing to examine', async () => {
      for (const [line, status, message] of [
        ['doctor', 1, 'no kubeconfig found'],
        ['doctor -f -', 1, 'there is no object in -'],
        ['doctor -f absent.yaml', 1, 'cannot be read'],
        ['doctor --offline', 2, '--offline needs -f'],
        ['doctor --probe=somehow', 2, 'Allowed choices'],
      ]) {
        const result = await command(line);
        expect(result.status, line).to.equal(status);
        expect(result.stdout + result.stderr).to.include(message);
      }
    });

    it('has every check in the manual', () => {
      const page = readFileSync(new URL('../../../docs/doctor.md', import.meta.url), 'utf8');
      for (const check of CHECKS) expect(page).to.include(`| \`${check}\` |`);
    });
  });
});
