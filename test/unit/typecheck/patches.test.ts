import { expect } from 'chai';
import fc from 'fast-check';
import { addedMistakes } from '../../../src/typecheck/index.js';
import { findConstructions } from '../../../src/typecheck/patches/constructions.js';
import { apply, expressionOf, FAILING, jsonPatch, WORKING } from './patch-corpus.js';
import { check, known, on, policy, texts } from './support.js';

const creating = (...names) => on(...names).map((rule) => ({ ...rule, operations: ['CREATE'] }));
const mutating = (rules, mutation, more = {}, inPolicy = {}) => ({
  name: 'test',
  type: 'Mutating',
  rules,
  policy: { mutations: [mutation].flat(), ...inPolicy },
  ...more,
});
const mistakes = async (webhook) => (await addedMistakes(webhook, await known)).map(({ message }) => message);
const REPEATS = /repeats a variable/;
// Each ApplyConfiguration on a Pod has that warning.
const others = (findings) => findings.filter(({ text }) => !REPEATS.test(text));
const messages = async (webhook) => others((await check(webhook)).findings).map(({ message }) => message);
const when = (expression) => ({ matchConditions: [{ name: 'when', expression }] });

describe("type checking a policy's mutations", () => {
  const labelled = { objectSelector: { matchLabels: { a: 'b' } } };
  for (const mutation of WORKING) {
    it(`takes ${expressionOf(mutation)}`, async () => {
      const { findings, unchecked } = await check(mutating(creating('pods'), mutation, labelled));
      expect(texts([...others(findings), ...unchecked])).to.eql([]);
    });
  }
  for (const [mutation, message] of FAILING) {
    it(`refuses ${expressionOf(mutation)}`, async () => {
      expect((await mistakes(mutating(creating('pods'), mutation))).join('\n')).to.include(message);
    });
  }

  it('points at the misspelt field', async () => {
    const expression = 'Object{spec: Object.spec{hostnme: "a"}}';
    const findings = others((await check(mutating(creating('pods'), apply(expression)))).findings);
    expect(findings).to.have.length(1);
    expect(findings[0]).to.deep.include({
      path: ['policy', 'mutations', 0, 'applyConfiguration', 'expression'],
      offset: expression.indexOf('hostnme'),
    });
  });

  it('reads a custom resource, whose lists are atomic unless it says otherwise', async () => {
    const widget = (fields) => mutating(creating('widgets.example.com'), apply(`Object{${fields}}`));
    expect(await mistakes(widget('spec: Object.spec{tags: ["a"]}'))).to.match(/atomic/);
    expect(await mistakes(widget('spec: Object.spec{namespace: "a", config: {"any": 1}}'))).to.eql([]);
    expect(await mistakes(widget('metadata: Object.metadata{finalizers: ["a/b"]}'))).to.eql([]);
  });

  it('follows guards on the kind, and paths in variables', async () => {
    const both = creating('pods', 'configmaps');
    const patch = 'Object{spec: Object.spec{hostname: "a"}}';
    expect(await mistakes(mutating(both, apply(patch)))).to.have.length(1);
    expect(await mistakes(mutating(both, apply(`object.kind == "Pod" ? ${patch} : Object{}`)))).to.eql([]);
    const variables = [{ name: 'base', expression: '"/spek"' }];
    const viaVariable = jsonPatch('[JSONPatch{op: "remove", path: variables.base + "/hostname"}]');
    expect(await mistakes(mutating(creating('pods'), viaVariable, {}, { variables }))).to.match(/'spek'/);
  });

  it('finds an Object{...} that a variable brings into a list', async () => {
    const variables = [{ name: 'one', expression: 'Object.spec.tolerations{operator: "Exists"}' }];
    const adding = (path, value) =>
      mutating(
        creating('pods'),
        jsonPatch(`[JSONPatch{op: "add", path: "${path}", value: ${value}}]`),
        {},
        { variables },
      );
    expect(await mistakes(adding('/spec/tolerations', '[variables.one]'))).to.match(/inside a list/);
    expect(await mistakes(adding('/spec/tolerations/-', 'variables.one'))).to.eql([]);
  });

  it('lets a later mutation append to the empty list of a custom resource, which keeps it', async () => {
    const steps = [
      jsonPatch('[JSONPatch{op: "add", path: "/spec/tags", value: []}]'),
      jsonPatch('[JSONPatch{op: "add", path: "/spec/tags/-", value: "a"}]'),
    ];
    expect(await mistakes(mutating(creating('widgets.example.com'), steps))).to.eql([]);
  });

  it('warns of an ApplyConfiguration on whatever has containers', async () => {
    const label = apply('Object{metadata: Object.metadata{labels: {"a": "b"}}}');
    for (const [name, count] of [
      ['pods', 1],
      ['cronjobs.batch', 1],
      ['configmaps', 0],
    ]) {
      const { findings } = await check(mutating(creating(name), label));
      expect(
        findings.map(({ severity, text }) => [severity, REPEATS.test(text)]),
        name,
      ).to.eql(Array(count).fill(['warning', true]));
    }
  });

  it('refuses nothing that is only doubtful', async () => {
    const probe = mutating(creating('pods'), apply('Object{}'), when('!has(object.spec.newer)'));
    const computed = mutating(creating('pods'), jsonPatch('[JSONPatch{op: "remove", path: request.name}]'));
    const unknown = mutating(creating('gizmos.other.example'), apply('Object{spec: Object.spec{any: 1}}'));
    for (const webhook of [probe, computed, unknown]) expect(await mistakes(webhook)).to.eql([]);
    expect(texts((await check(probe)).unchecked)).to.match(/undefined field 'newer'/);
    expect(texts((await check(computed)).unchecked)).to.eql(['a path is computed']);
  });

  it('warns of patches that fail some requests, unless they are guarded', async () => {
    const hostname = apply('Object{spec: Object.spec{hostname: "a"}}');
    const template = jsonPatch('[JSONPatch{op: "add", path: "/spec/template/spec/hostname", value: "a"}]');
    const label = jsonPatch('[JSONPatch{op: "add", path: "/metadata/labels/a", value: "b"}]');
    for (const [rules, mutation, warning, guard] of [
      [on('pods'), hostname, /immutable/, 'request.operation == "CREATE"'],
      [creating('replicasets.apps'), template, /without end/, '!has(object.metadata.ownerReferences)'],
      [creating('pods'), label, /has no \/metadata\/labels/, 'has(object.metadata.labels)'],
    ]) {
      expect(await messages(mutating(rules, mutation))).to.match(warning);
      expect(await mistakes(mutating(rules, mutation))).to.eql([]);
      expect(await messages(mutating(rules, mutation, when(guard)))).to.eql([]);
    }
    const image = apply(
      'Object{spec: Object.spec{containers: [Object.spec.containers{name: "a", image: "b"}]}}',
    );
    expect(await messages(mutating(on('pods'), image))).to.eql([]);
    expect(await messages(mutating(on('pods'), image, { order: 1 }))).to.match(/ignored.*no fixed order/);
  });

  it('finds no construction in a string, and keeps every offset', () => {
    const text = fc.string({ unit: fc.constantFrom(...'a{}:,?\'"\\/ \n😀') });
    fc.assert(
      fc.property(text, (value) => {
        const { masked, types, fields } = findConstructions(`Object{a: ${JSON.stringify(value)}, b: 1}`);
        expect(masked).to.equal(`      {0: ${JSON.stringify(value)}, 0: 1}`);
        expect([types.size, ...fields.values()]).to.eql([1, 'a', 'b']);
      }),
      { seed: 1 },
    );
  });
});

describe("type checking with a policy's excludeRules", () => {
  const rules = on('pods', 'configmaps');
  const reading = (excludeRules) => policy(rules, 'object.spec.hostname != ""', { excludeRules });

  it('leaves out a kind that is excluded as a whole, and no other', async () => {
    expect(await messages(reading(on('configmaps')))).to.eql([]);
    expect(await messages(reading(creating('configmaps')))).to.match(/undefined field 'spec'/);
    const named = on('configmaps').map((rule) => ({ ...rule, resourceNames: ['a'] }));
    expect(await messages(reading(named))).to.match(/undefined field 'spec'/);
  });

  it('warns of an entry that excludes nothing, and of rules that leave nothing', async () => {
    const { findings } = await check(policy(rules, 'true', { excludeRules: on('configmap') }));
    expect(findings.map(({ path }) => path)).to.eql([['policy', 'excludeRules', 0, 'resources', 0]]);
    expect(findings[0].message).to.include("did you mean 'configmaps'?");
    expect(await messages(policy(on('pods'), 'true', { excludeRules: on('*') }))).to.match(
      /excludeRules leave out/,
    );
  });
});
