import { expect } from 'chai';
import fc from 'fast-check';
import { printPointer } from '../../../src/common/pointer.js';
import { loadHandler } from '../../../src/plugins/load.js';
import { arbitraryJson, canonical, mutated } from '../server/support.js';

async function apply(defaults, object, request, resources = ['pods']) {
  const rules = [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources }];
  const { handler } = await loadHandler(
    { type: 'Mutating', defaults, rules },
    { logger: { child: () => ({ warn() {} }) } },
  );
  return mutated(handler, object, request);
}
const set = (path, value = 1, more = {}) => ({ path, value, ...more });
const copy = (path, valueFrom) => ({ path, valueFrom });

describe('the defaults backend', () => {
  const two = [set('/m/l/a'), set('/m/l/b')];
  const both = { m: { l: { a: 1, b: 1 } } };
  for (const [title, defaults, before, after = before] of [
    ['creates absent parents', two, {}, both],
    ['replaces a null parent', two, { m: { l: null } }, both],
    ['fills an empty parent', two, { m: { l: {} } }, both],
    ['keeps false, 0 and the empty string', [set('/*')], { a: false, b: 0, c: '' }],
    ['takes null for absent', [set('/a')], { a: null }, { a: 1 }],
    ['overwrites when told to', [set('/a', { x: 1 }, { overwrite: true })], { a: { y: 2 } }, { a: { x: 1 } }],
    [
      'lands keys with / and ~',
      [set('/l/a~1b'), set('/l/~01')],
      { l: { a: 2 } },
      { l: { a: 2, 'a/b': 1, '~1': 1 } },
    ],
    [
      'reaches every item of a list',
      [set('/c/*/r/cpu')],
      { c: [{}, { r: { cpu: 2 } }] },
      { c: [{ r: { cpu: 1 } }, { r: { cpu: 2 } }] },
    ],
    [
      'reaches every item of a map',
      [set('/c/*/x')],
      { c: { a: {}, b: 'text' } },
      { c: { a: { x: 1 }, b: 'text' } },
    ],
    [
      'invents no item and no parent of one',
      [set('/a/b/*/x'), set('/e/*/x'), set('/a/0/x'), set('/e/0')],
      { e: [] },
    ],
    ['reaches one item by its index', [set('/c/1/x')], { c: [{}, {}] }, { c: [{}, { x: 1 }] }],
    ['takes a number for a key in a map', [set('/data/8080'), set('/data', {})], {}, { data: { 8080: 1 } }],
    [
      'leaves a parent of another type alone',
      [set('/s/x'), set('/c/length', 5, { overwrite: true })],
      { s: 'text', c: [] },
    ],
    ['reaches items that a later rule adds', [set('/c/*/x'), set('/c', [{}])], {}, { c: [{ x: 1 }] }],
    ['copies from the request', [{ path: '/by', valueFrom: '/userInfo/username' }], {}, { by: 'admin' }],
    [
      'copies what an earlier rule set',
      [set('/a'), { path: '/b', valueFrom: '/object/a' }],
      {},
      { a: 1, b: 1 },
    ],
    [
      'copies what an earlier rule set under a * or a number',
      [set('/c/*/x'), set('/d/80'), copy('/x', '/object/c/0/x'), copy('/y', '/object/d')],
      { c: [{}], d: {} },
      { c: [{ x: 1 }], d: { 80: 1 }, x: 1, y: { 80: 1 } },
    ],
    [
      'copies after the rules that add the items, and before those that select in the copy',
      [set('/c/*/x'), set('/d/*/y'), copy('/d', '/object/c'), set('/c', [{}])],
      {},
      { c: [{ x: 1 }], d: [{ x: 1, y: 1 }] },
    ],
    [
      'copies a parent into its child',
      [{ path: '/a/b', valueFrom: '/object/a' }],
      { a: { x: 1 } },
      { a: { x: 1, b: { x: 1 } } },
    ],
    [
      'does nothing for an absent source',
      [{ path: '/a/b', valueFrom: '/userInfo/constructor', overwrite: true }],
      {},
    ],
    [
      'keeps long integers',
      [set('/a', 9007199254740993n), { path: '/b', valueFrom: '/object/n' }],
      { n: 2n ** 63n - 1n },
      { a: 9007199254740993n, b: 2n ** 63n - 1n, n: 2n ** 63n - 1n },
    ],
    [
      'takes __proto__ for a key',
      [set('/__proto__/x'), set('/constructor')],
      {},
      JSON.parse('{"__proto__":{"x":1},"constructor":1}'),
    ],
  ])
    it(title, async () => expect(canonical(await apply(defaults, before))).to.eql(canonical(after)));

  for (const [kind, resource, subResource, resources, applies] of [
    ['Scale', 'deployments', 'scale', ['deployments', 'deployments/scale'], false],
    ['Scale', 'deployments', 'scale', ['deployments/*'], false],
    ['Scale', 'scalers', 'scale', ['*/*'], false],
    ['Eviction', 'pods', 'eviction', ['*/*'], false],
    ['Scale', 'deployments', 'scale', ['deployments/scale', 'statefulsets/scale'], true],
    ['Policy', 'policies', 'status', ['*/*'], true],
    ['Pod', 'pods', 'ephemeralcontainers', ['*/*'], true],
  ])
    it(`${applies ? 'patches' : 'passes over'} ${resource}/${subResource} under rules for ${resources}`, async () => {
      const request = { kind: { group: '', kind }, resource: { resource }, subResource };
      expect(await apply([set('/a')], {}, request, resources)).to.eql(applies ? { a: 1 } : {});
    });

  it('changes nothing on a second pass', async () => {
    const json = arbitraryJson(fc);
    const path = fc
      .array(fc.constantFrom('a', 'b', '*', '0', '__proto__'), { minLength: 1, maxLength: 3 })
      .map(printPointer);
    const rules = fc.array(fc.record({ path, value: json.value.filter((value) => value !== null) }), {
      minLength: 1,
      maxLength: 5,
    });
    const property = fc.asyncProperty(rules, json.map, async (defaults, object) => {
      const once = await apply(defaults, object);
      expect(canonical(await apply(defaults, once))).to.eql(canonical(once));
    });
    await fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});
