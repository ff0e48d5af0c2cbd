import { expect } from 'chai';
import fc from 'fast-check';
import { describeIssues } from '../../../src/api/fields.js';
import { cloneJson } from '../../../src/common/json.js';
import { printPointer } from '../../../src/common/pointer.js';
import { judgeSpec } from '../../../src/model/acceptance/spec.js';
import { loadHandler } from '../../../src/plugins/load.js';
import { admit } from '../../../src/server/admission.js';
import { EVERY_ACTION, sampleSteps, where } from '../../support/mutations.js';
import { rule } from '../../support/webhooks.js';
import { applyPatch, patchIn, reviewOf } from '../server/support.js';

const webhookOf = (mutations, more = {}) => ({
  name: 'test',
  type: 'Mutating',
  rules: [rule(['pods'])],
  mutations,
  ...more,
});
function refusalOf(mutations, more) {
  const issues = judgeSpec(webhookOf(mutations, more));
  return issues.length > 0 ? describeIssues({ issues }) : undefined;
}

const force = (path, value, more) => ({ path, value, overwrite: true, ...more });
const remove = (path, more) => ({ path, remove: true, ...more });
const registry = (from, to, more) => ({ path: '/c/*/image', registry: { from, to }, ...more });
const env = (name, more) => ({ path: '/env', item: { name }, ...more });

describe('steps', () => {
  const UNDO = 'mutations[1]: this step and mutations[0] undo each other';
  for (const [title, steps, message] of [
    ['no action', [{ path: '/a', value: null }], 'mutations[0]: set exactly one of'],
    ['two actions', [remove('/a', { value: 1 })], 'this step has value and remove'],
    ['remove: false', [{ path: '/a', remove: false }], 'mutations[0].remove: must be true'],
    ['an option of another action', [{ path: '/a', value: 1, position: 'First' }], 'position goes with item'],
    ['keys that the item lacks', [env('A', { keys: ['nmae'] })], 'keys: the item has none'],
    ['an open placeholder', [{ path: '/a', template: 'x${/name' }], 'template: at character 2'],
    ['a placeholder that is no pointer', [{ path: '/a', template: '${name}' }], 'a JSON Pointer'],
    ['a lone dollar sign', [{ path: '/a', template: '$name' }], 'write $$'],
    ...[
      { path: '/a', template: '${/object/l/*}' },
      { path: '/m/*/a', valueFrom: '/object/l/*/a' },
      { path: '/l/*/a', valueFrom: '/object/l/*/m/*' },
      { path: '/l/*/a', valueFrom: '/oldObject/l/*/a' },
      { path: '/l', item: { a: ['${/object/l/*/a}'] }, templates: true },
    ].map((step) => [
      `a * of its own in ${JSON.stringify(step)}`,
      [step],
      'has a * that the path does not share',
    ]),
    [
      'a broken template in a value',
      [{ path: '/a', value: { b: '${/name' }, templates: true }],
      'value: at character 1',
    ],
    [
      'templates with valueFrom',
      [{ path: '/a', valueFrom: '/name', templates: true }],
      'templates goes with value, item',
    ],
    [
      'too many placeholders',
      [{ path: '/a', value: ['${/name}'.repeat(1025)], templates: true }],
      'more than 1024',
    ],
    [
      'an item that is named after its list',
      [{ path: '/l', item: '${/object/l/0}x', templates: true, position: 'First' }],
      'it changes what it reads',
    ],
    ['$pod inside a path', [remove('/spec/$pod/a')], '$pod must come first'],
    ['a test without values', [remove('/a', where('/b', 'In'))], 'where[0].values: operator In needs values'],
    ['a test with values too many', [remove('/a', where('/b', 'Exists', 'x'))], 'takes no values'],
    ...['https://m.io', 'm.io/', 'mirror', 'm.io/a:1'].map((to) => [
      `the registry ${to}`,
      [registry('docker.io', to)],
      'registry.to: must be a registry',
    ]),
    [
      'an invalid label',
      [{ path: '/$pod/metadata/labels/a', value: 'a b' }],
      'mutations[0].value: "a b" is not a label value',
    ],
    [
      'an invalid name in an item',
      [{ path: '/spec/volumes', item: { name: 'A' } }],
      'mutations[0].item: "A" is not a DNS label',
    ],
    ['too many steps', Array(5000).fill(force('/a', 1)), 'Too big'],
    ['setting and removing', [{ path: '/a/b', value: 1 }, remove('/a/b')], UNDO],
    ['removing a parent and setting', [remove('/a'), { path: '/a/b', value: 1 }], UNDO],
    ['the same through $pod', [remove('/$pod/a'), { path: '/a', value: 1 }], UNDO],
    ['adding and removing an item', [env('A'), remove('/env/*', where('/env/*/name', 'In', 'A'))], UNDO],
    ['two values for one field', [force('/a', 1), force('/a', 2)], UNDO],
    [
      'two versions of one item',
      [1, 2].map((value) => env('A', { item: { name: 'A', value }, overwrite: true })),
      UNDO,
    ],
    ['a toggle', [force('/a', 'x', where('/a', 'In', 'y')), force('/a', 'y', where('/a', 'In', 'x'))], UNDO],
    [
      "a step that changes an item's keys",
      [env('A', { keys: ['name'] }), remove('/env/*/name')],
      'mutations[0]: may never settle: mutations[1] changes what identifies',
    ],
    [
      'an item that changes with its list',
      [env('A', { path: '/l' }), { path: '/l/*/all', valueFrom: '/object/l' }],
      'set keys',
    ],
    [
      'items that push each other to an index that a step changes',
      [...['a', 'b'].map((id) => ({ path: '/l', item: { id }, position: 'First' })), force('/l/1/id', 'c')],
      'mutations[0]: may never settle: mutations[2] changes what identifies',
    ],
    [
      'items that share a name, of which one has other keys',
      [env('A', { overwrite: true }), env('A', { item: { name: 'A', value: 'x' }, keys: ['value'] })],
      UNDO,
    ],
    [
      'the same after a third step renames them',
      [
        env('A', { overwrite: true }),
        env('B', { item: { name: 'B', value: 'x' }, keys: ['value'] }),
        force('/env/*/name', 'C'),
      ],
      UNDO,
    ],
    [
      'a switch that the steps themselves turn',
      [force('/a', 1, where('/a', 'DoesNotExist')), remove('/a', where('/a', 'Exists'))],
      'mutations[1]',
    ],
    ['a mirror that is an official image', [registry('docker.io/library/a', 'docker.io/a')], 'never settles'],
    ['removing by index', [remove('/c/0')], 'mutations[0]: never settles'],
    [
      'a mirror under its source',
      [registry('docker.io', 'index.docker.io/hub')],
      'mutations[0]: never settles',
    ],
    ['a source under its mirror', [registry('a.io/x', 'a.io')], 'mutations[0]: never settles'],
    [
      'mirrors in a ring',
      [registry('a.io', 'b.io'), registry('b.io', 'c.io'), registry('c.io', 'a.io')],
      'mutations[2]: never settles: this step and mutations[0], mutations[1]',
    ],
    [
      'a template that grows',
      [{ path: '/a', template: '${/object/a}x', overwrite: true }],
      'it overwrites what it reads',
    ],
    [
      'two that grow together',
      ['ab', 'ba'].map(([to, from]) => ({
        path: `/${to}`,
        template: `\${/object/${from}}x`,
        overwrite: true,
      })),
      'mutations[1]: may never settle',
    ],
  ])
    it(`are refused for ${title}`, () => expect(refusalOf(steps)).to.include(message));

  const sidecar = { path: '/c', item: { name: 'proxy', image: 'proxy' }, overwrite: true };
  for (const [title, steps] of [
    ['every action', EVERY_ACTION],
    ['all samples', sampleSteps()],
    [
      'a sidecar that marks its Pod',
      [{ ...sidecar, ...where('/done', 'DoesNotExist') }, force('/done', 'yes')],
    ],
    [
      'a sidecar and mirrors for some images',
      [
        sidecar,
        ...['a.io', 'b.io'].map((from) =>
          registry(from, `m.io/${from}`, where('/c/*/image', 'Matches', '*:1')),
        ),
        { path: '/c/*/dir', value: '/', ...where('/c/*/image', 'Matches', 'm.io/*') },
      ],
    ],
    ['mirrors in a chain', [registry('b.io', 'c.io'), registry('a.io', 'b.io')]],
    ['a mirror with a similar name', [registry('a.io', 'a.io.example.com'), registry('b.io/x', 'b.io/xy')]],
    ['adding one item and removing another', [env('A'), remove('/env/*', where('/env/*/name', 'In', 'B'))]],
    ['two items that overwrite', [env('A', { overwrite: true }), env('B', { overwrite: true })]],
    ['replacing a bad value', [remove('/a', where('/a', 'In', 'bad')), { path: '/a', value: 'good' }]],
    [
      'a mapping of values',
      [force('/a', 'x', where('/a', 'In', '1')), force('/a', 'y', where('/a', 'In', '2'))],
    ],
    [
      'setting here and removing there',
      [force('/a', 1, where('/b', 'In', 'x')), remove('/a', where('/b', 'NotIn', 'x'))],
    ],
    ['a fallback for a source', [force('/a', 'none'), { path: '/a', valueFrom: '/name', overwrite: true }]],
    [
      'an item with keys that changes with its list',
      [env('A', { keys: ['name'] }), { path: '/env/*/value', valueFrom: '/object/env/0/value' }],
    ],
    [
      'a sidecar beside a step that copies within the first container',
      [
        { ...sidecar, path: '/spec/containers', overwrite: false },
        { path: '/spec/containers/0/workingDir', valueFrom: '/object/spec/containers/0/name' },
      ],
    ],
    [
      'a sidecar that a label switches on and off',
      [
        { ...sidecar, ...where('/inject', 'In', 'on') },
        remove('/c/*', {
          where: [...where('/c/*/name', 'In', 'proxy').where, ...where('/inject', 'In', 'off').where],
        }),
      ],
    ],
    [
      'two variables with one value, of which one names its keys',
      [
        env('A', { item: { name: 'A', value: '1' }, overwrite: true }),
        env('B', { item: { name: 'B', value: '1' }, keys: ['name'] }),
      ],
    ],
    [
      'two tolerations, of which one names its keys',
      [
        { path: '/spec/tolerations', item: { key: 'a', operator: 'Exists' }, overwrite: true },
        { path: '/spec/tolerations', item: { key: 'b', operator: 'Exists' }, keys: ['key'] },
      ],
    ],
    [
      'copying a field, and removing it where the source is absent',
      [
        { path: '/team', valueFrom: '/namespaceObject/metadata/labels/team', overwrite: true },
        remove('/team', where('/namespaceObject/metadata/labels/team', 'DoesNotExist')),
      ],
    ],
    [
      'adding one argument and replacing another',
      [{ path: '/args', item: '-v' }, force('/args/*', '-b', where('/args/*', 'In', '-a'))],
    ],
    ['official images sent to a user of Docker Hub', [registry('docker.io/library', 'docker.io/team')]],
    [
      'mirrors in opposite directions for different namespaces',
      ['ab', 'ba'].map(([from, to]) =>
        registry(`${from}.io`, `${to}.io`, where('/namespaceObject/metadata/labels/site', 'In', to)),
      ),
    ],
    ['a number as a key', [remove('/data/8080')]],
    ['a literal that format makes valid', [{ path: '/metadata/labels/a', value: 'a b', format: 'Label' }]],
  ])
    it(`are accepted for ${title}`, () => expect(refusalOf(steps)).to.equal(undefined));

  it('need type Mutating', () =>
    expect(refusalOf([remove('/a')], { type: 'Validating' })).to.include('mutations needs type Mutating'));

  it('give a patch that applies, and a second pass that changes nothing, whenever they are accepted', async () => {
    // Few names and values, so that steps often meet.
    const text = fc.constantFrom('x', 'y', 'a.io/x', 'b.io/x');
    const item = fc.record({ a: text, b: text }, { requiredKeys: [], noNullPrototype: true });
    const list = fc.array(fc.oneof(item, item, text), { maxLength: 3 });
    const value = fc.oneof(text, text, item, list, fc.constant(2n ** 63n - 1n));
    const object = fc.record(
      { a: value, b: text, m: item, l: list },
      { requiredKeys: [], noNullPrototype: true },
    );
    const pointers = (words) => words.split(' ').map((word) => printPointer([...word]));
    const concrete = pointers('a b m ma mb l l0 l0a aa');
    const path = fc.constantFrom(...concrete, ...pointers('l* l* l*a l*a l*b l*b m* * *a'));
    const source = fc.constantFrom(
      '/namespace',
      ...[...concrete, '/l/*/a', '/l/*/b', '/m/*'].map((one) => `/object${one}`),
    );
    const filled = source.map((one) => `\${${one}}x`);
    const templated = fc.record({ a: filled, b: text }, { requiredKeys: ['a'], noNullPrototype: true });
    const overwrite = fc.boolean();
    const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
    const format = optional(fc.constant('Label'));
    const prefix = fc.constantFrom('docker.io', 'a.io', 'b.io', 'a.io/x');
    const test = fc.oneof(
      fc.record({ path, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
      fc.record({
        path,
        operator: fc.constantFrom('In', 'NotIn', 'NoneIn', 'Matches'),
        values: fc.array(fc.oneof(text, fc.constant('*x')), { minLength: 1, maxLength: 2 }),
      }),
    );
    const step = (action) => fc.record({ path, where: fc.array(test, { maxLength: 1 }), ...action });
    const steps = fc.array(
      fc.oneof(
        step({ value, overwrite }),
        step({ valueFrom: source, overwrite, format }),
        step({ template: filled, overwrite, format }),
        step({ value: templated, templates: fc.constant(true), overwrite }),
        step({
          path: fc.constantFrom('/l', '/l', '/a', '/*', '/l/*/a'),
          item: fc.oneof(item, text, templated, filled),
          templates: fc.constant(true),
          overwrite,
          keys: optional(fc.constantFrom(['a'], ['b'])),
          position: fc.constantFrom('First', 'Last'),
        }),
        step({ registry: fc.record({ from: prefix, to: prefix }) }),
        step({ remove: fc.constant(true) }),
      ),
      { minLength: 1, maxLength: 5 },
    );
    const schemas = { schemaOf: async () => undefined };
    const logger = { child: () => logger };
    let patched = 0;
    const property = fc.asyncProperty(
      steps,
      fc.array(object, { minLength: 4, maxLength: 4 }),
      async (mutations, objects) => {
        fc.pre(refusalOf(mutations) === undefined);
        const { handler } = await loadHandler(webhookOf(mutations), { logger });
        const patchFor = async (sent) =>
          patchIn(
            (await admit(reviewOf(cloneJson(sent)), { type: 'Mutating', handler, schemas })).review.response,
          );
        for (const sent of objects) {
          const patch = await patchFor(sent);
          if (patch.length > 0) patched++;
          expect(await patchFor(applyPatch(sent, patch))).to.eql([]);
        }
      },
    );
    await fc.assert(property, {
      seed: 1,
      numRuns: 2000,
    });
    expect(patched).to.be.above(2000);
  });
});
