import { readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { callsBetween } from '../../../src/tools/test/calls.js';
import { differences, missingFrom } from '../../../src/tools/test/expectation.js';
import { printJunit } from '../../../src/cli/reports/junit.js';
import { verdictOf } from '../../../src/tools/test/verdict.js';
import { mutatingPolicyFlags } from '../../../src/control-plane/flags.js';
import { command, yamlOf } from './command.js';

const apiVersion = 'webhookset.dev/v1alpha1';
const rules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }];
const webhooks = [
  { name: 'team', type: 'Mutating', rules, defaults: [{ path: '/metadata/labels/a', value: 'b' }] },
];
const set = { apiVersion, kind: 'WebhookSet', metadata: { name: 'shop' }, spec: { webhooks } };
const configMap = (name, more = {}) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, ...more });
const good = { name: 'a', object: configMap('a'), expect: { allowed: true } };
const suite = (...cases) => ({ apiVersion, kind: 'WebhookSetTest', cases });

/** With no binaries, a suite that is wrongly accepted fails with another message. */
const test = (objects, flags = '') =>
  command(
    `test -f .${flags}`,
    { 'all.yaml': yamlOf(...objects) },
    { env: { KUBEBUILDER_ASSETS: '/absent' } },
  );

describe('webhookset test, before it starts anything', () => {
  for (const [change, message] of [
    [{ expect: undefined }, 'expect: the case expects nothing'],
    [{ expect: null }, 'expect: the case expects nothing'],
    [{ expect: {} }, 'expect: the case expects nothing'],
    [{ expect: { contains: {} } }, 'expect.contains: must be a map with at least one field'],
    [{ expect: { denied: ' ' } }, 'expect.denied: must not be empty'],
    [{ expect: { denied: true } }, 'expect.denied: must be text'],
    [{ expect: { allowed: false } }, 'expect.allowed: must be true'],
    [{ expect: { allowed: true, denied: 'no' } }, 'expect.denied: cannot go with allowed'],
    [{ expect: { allowed: true, contain: {} } }, 'expect.contain: unknown field'],
    [{ expect: { denied: 'no' }, readAs: 'v2' }, 'readAs: a denied object cannot be read'],
    [{ readAs: 'apps/v1' }, "readAs: must be a version of the object's group"],
    [{ object: undefined }, 'object: required'],
    [{ operation: 'CREATE', oldObject: configMap('a') }, 'oldObject: a CREATE has no oldObject'],
    [{ oldObject: configMap('b') }, 'oldObject: must have the group, kind, namespace and name of object'],
    [{ operation: 'DELETE', expect: { contains: { a: 1 } } }, 'operation: a DELETE leaves no object'],
    [{ operation: 'UPDATE', object: configMap() }, 'object.metadata.name: required'],
    [{ subresource: 'exec' }, 'subresource: '],
    [
      { subresource: 'scale', oldObject: configMap('a') },
      'object: scale takes an object of autoscaling/v1 Scale',
    ],
    [{ subresource: 'eviction' }, 'oldObject: required'],
    [{ subresource: 'status', operation: 'DELETE' }, 'operation: status takes only UPDATE'],
    [{ subresource: 'status' }, 'object.status: required'],
    [{ user: 'a\nb' }, 'user: must have no control character'],
  ]) {
    it(`refuses a case with ${JSON.stringify(change)}`, async () => {
      const { status, stdout } = await test([suite(good, { ...structuredClone(good), ...change }), set]);
      expect(status).to.equal(1);
      expect(stdout)
        .to.match(/^all\.yaml:\d+:\d+: error: /)
        .and.include(`cases[1].${message}`);
    });
  }

  for (const [objects, message, flags] of [
    [[set], 'there is no case in .'],
    [[set, suite()], 'cases: must hold at least one case'],
    [[suite(good)], 'there is no WebhookSet in .'],
    [[set, suite(good), configMap('a'), configMap('a', { data: {} })], 'ConfigMap a is also at all.yaml:'],
    [[set, suite(good)], 'the Service a/b, which no webhook calls', ' --backend a/b=true'],
    [[set, suite(good)], 'KUBEBUILDER_ASSETS (/absent) lacks etcd, kube-apiserver:'],
  ]) {
    it(`fails with "${message}"`, async () => {
      const { status, stdout } = await test(objects, flags);
      expect(stdout).to.include(message);
      expect(status).to.equal(1);
    });
  }

  it('exits with 2 on wrong usage', async () => {
    for (const line of [
      'test',
      'test -f . --backend a=b',
      'test -f . --backend a/b=',
      'test a -f .',
      'dev -f -',
    ])
      expect((await command(line)).status, line).to.equal(2);
  });

  it('writes a report with an error when no case ran', async () => {
    const file = join(tmpdir(), `junit-${process.pid}.xml`);
    await test([set], ` --junit ${file}`);
    expect(await readFile(file, 'utf8')).to.include('<testsuites tests="1" failures="0" errors="1">');
    await rm(file);
  });

  it('leaves check to the sets in the same folder', async () => {
    const { status, stdout } = await command('check -f .', { 'all.yaml': yamlOf(set, suite(good)) });
    expect(status, stdout).to.equal(0);
  });
});

describe('the verdict on a case', () => {
  const policy = (text) =>
    `pods "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'p' denied request: ${text}`;
  const answer = (code, message, warnings = []) => ({
    refusal: code < 300 ? undefined : { code, message },
    warnings,
  });

  for (const [code, message, outcome] of [
    [403, 'admission webhook "a.b" denied the request: failed calling webhook', 'denied'],
    [400, 'admission webhook "a.b" denied the request without explanation', 'denied'],
    [422, policy('no'), 'denied'],
    [422, policy('failed expression: false'), 'denied'],
    [422, policy("expression 'a\n== 1' resulted in error: no such key: a"), 'error'],
    [422, policy('failed to configure binding: no params found'), 'error'],
    [422, policy('compilation error: compilation failed'), 'error'],
    [422, 'Pod "a" is invalid: Invalid value: admission webhook "a.b" denied the request', 'error'],
    [403, 'pods "a" is forbidden: violates PodSecurity "restricted:latest"', 'error'],
    [500, 'Internal error occurred: failed calling webhook "a.b": EOF', 'error'],
  ]) {
    it(`takes ${JSON.stringify(message)} for ${outcome}`, () =>
      void expect(verdictOf(answer(code, message)).outcome).to.equal(outcome));
  }

  it("takes a warning of a policy's error for an error", () => {
    const warning =
      "Validation failed for ValidatingAdmissionPolicy 'p' with binding 'p': expression 'a' resulted in error: b";
    expect(verdictOf(answer(201, '', [warning])).outcome).to.equal('error');
  });

  it("does not look for the expected text in the object's name", () => {
    expect(differences({ denied: 'pods' }, verdictOf(answer(422, policy('no'))))).to.have.length(2);
  });

  it('needs a request to be allowed when only a warning is expected', () => {
    const denied = { outcome: 'denied', message: 'no', warnings: ['old'] };
    expect(differences({ warning: 'old' }, denied)).to.eql(['- allowed', '+ denied: no']);
    expect(differences({ warning: 'new', denied: 'no' }, denied)).to.eql([
      '- warning: new',
      '+ warning: old',
    ]);
  });
});

describe('contains', () => {
  for (const [actual, expected, paths] of [
    [{ a: 1, b: 2 }, { a: 1 }, []],
    [{ a: '1' }, { a: 1 }, ['/a']],
    [{}, { a: { b: 1, c: null } }, ['/a/b']],
    [{ a: 0 }, { a: null }, ['/a']],
    [{}, { a: {} }, ['/a']],
    [{}, { constructor: null, a: [] }, []],
    [{ a: [1] }, { a: [] }, ['/a']],
    [{ a: [{ b: 1, c: 1 }, { b: 2 }, { b: 3 }] }, { a: [{ b: 1 }, { b: 3 }] }, []],
    [{ a: [1, 2, 3] }, { a: [3, 1] }, ['/a']],
    [{ a: [1] }, { a: [1, 1] }, ['/a']],
    [{ a: [{ b: 1 }] }, { a: [{ b: 2 }] }, ['/a/0/b']],
  ]) {
    it(`finds ${JSON.stringify(expected)} in ${JSON.stringify(actual)}, but for [${paths}]`, () =>
      void expect(missingFrom(actual, expected).map(({ path }) => path)).to.eql(paths));
  }

  it('finds every value in itself', () => {
    fc.assert(
      fc.property(fc.jsonValue(), (value) => missingFrom(value, value).length === 0),
      { seed: 1 },
    );
  });
});

describe('the JUnit report', () => {
  it("keeps users' text out of the markup", () => {
    const markupOf = (text) => {
      const result = { name: text, diff: [`- ${text}`], seconds: 0, position: { file: text, line: 1 } };
      const xml = printJunit({
        results: [result],
        problems: [{ severity: 'error', message: text }],
        unreached: [text],
      });
      expect(xml).not.to.match(/[^\P{Cc}\n]|[\p{Cs}\uffff]|&(?!(amp|lt|gt|quot|#10);)/u);
      return xml.replace(/[^<>"]/g, '');
    };
    const unit = fc.constantFrom(...'<>&"\'\n\0\x1b\uffffa', ']]>', '\ud800');
    fc.assert(
      fc.property(fc.string({ unit }), (text) => markupOf(text) === markupOf('a')),
      { seed: 1 },
    );
  });
});

describe("the API server's counters", () => {
  it('show a policy whose error was ignored, and not one that denied', () => {
    const series = (action, policy) =>
      `apiserver_validating_admission_policy_check_total{enforcement_action="${action}",policy="${policy}"}`;
    const registrations = ['a', 'b', 'c'].map((name) => ({
      kind: 'ValidatingAdmissionPolicy',
      metadata: { name, labels: { 'webhookset.dev/set': 's', 'webhookset.dev/webhook': name } },
    }));
    const before = new Map([[series('allow', 'c'), 1]]);
    const after = new Map([...before, [series('allow', 'a'), 1], [series('deny', 'b'), 1]]);
    expect(callsBetween(before, after, registrations, new Map())).to.eql({
      reached: new Set(['s/a', 's/b']),
      ignored: new Set(['s/a']),
    });
  });
});

describe('the API of mutating policies', () => {
  it('is switched on in the version that the API server has', () => {
    const versionFor = (minor) =>
      /\/(\w+)=true/.exec(mutatingPolicyFlags(`Kubernetes v1.${minor}.3`).join())?.[1];
    expect([30, 32, 34, 36].map(versionFor)).to.eql([undefined, 'v1alpha1', 'v1beta1', undefined]);
  });
});
