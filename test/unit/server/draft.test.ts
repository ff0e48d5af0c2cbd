import { expect } from 'chai';
import fc from 'fast-check';
import { cloneJson, parseJson, printJson, setOwn } from '../../../src/common/json.js';
import { draftOf, patchOf } from '../../../src/server/draft.js';
import { applyPatch, arbitraryJson, canonical } from './support.js';

const json = arbitraryJson(fc);
const edits = fc.array(
  fc.record({
    walk: fc.array(fc.nat(5), { maxLength: 3 }),
    verb: fc.nat(5),
    key: json.key,
    value: json.value,
  }),
  { maxLength: 8 },
);

function edit(root, { walk, verb, key, value }) {
  let node = root;
  for (const step of walk) {
    const children = Object.values(node).filter((child) => typeof child === 'object' && child);
    node = children[step % children.length] ?? node;
  }
  const fresh = cloneJson(value);
  const [first] = Object.keys(node);
  const move = () => {
    if (first === undefined) return;
    const moved = node[first];
    delete node[first];
    setOwn(node, key, moved);
  };
  const verbs = Array.isArray(node)
    ? [
        () => node.push(fresh),
        () => node.unshift(fresh),
        () => node.shift(),
        () => node.reverse(),
        () => node.splice(1, 1, fresh),
        () => (node.length = 0),
      ]
    : [() => setOwn(node, key, fresh), () => delete node[key], move];
  verbs[verb % verbs.length]();
}

describe('a draft', () => {
  it('gives a patch that does what the same edits do to a plain copy, and leaves the original alone', () => {
    const property = fc.property(json.map, edits, (original, steps) => {
      const before = printJson(original);
      const [plain, draft] = [cloneJson(original), draftOf(original)];
      for (const step of steps) for (const target of [plain, draft]) edit(target, step);
      const patch = parseJson(printJson(patchOf(original, draft)));
      expect(printJson(original)).to.equal(before);
      expect(canonical(applyPatch(original, patch))).to.eql(canonical(plain));
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });

  const patchAfter = (change) => {
    const original = { spec: { list: [{ a: 1 }], n: 1 } };
    const draft = draftOf(original);
    change(draft.spec);
    return parseJson(printJson(patchOf(original, draft)));
  };

  it('gives no patch for reading, or for writing what is there', () => {
    expect(patchAfter((spec) => (JSON.stringify(spec), (spec.list = [{ a: 1 }])))).to.eql([]);
  });

  it('inserts or removes one item in one operation, wherever it stands', () => {
    const [a, b, c] = ['a', 'b', 'c'].map((name) => ({ name }));
    const between = (before, after) => patchOf({ list: before }, { list: after });
    expect(between([b, c], [a, b, c])).to.eql([{ op: 'add', path: '/list/0', value: a }]);
    expect(between([a, c], [a, b, c])).to.eql([{ op: 'add', path: '/list/1', value: b }]);
    expect(between([a, b, c], [b, c])).to.eql([{ op: 'remove', path: '/list/0' }]);
  });

  it('gives a patch that turns any list into any other of the same items', () => {
    const items = [{ a: 1 }, { b: 2 }, [3], 'x', 4];
    const list = fc.array(fc.constantFrom(...items), { maxLength: 6 });
    const property = fc.property(list, list, (before, after) => {
      const patch = cloneJson(patchOf({ list: before }, { list: after }));
      expect(canonical(applyPatch(cloneJson({ list: before }), patch))).to.eql(canonical({ list: after }));
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  it('takes undefined for removal and a Date for its text', () => {
    expect(
      patchAfter((spec) => Object.assign(spec, { n: undefined, x: undefined, list: [new Date(0)] })),
    ).to.eql([
      { op: 'replace', path: '/spec/list/0', value: '1970-01-01T00:00:00.000Z' },
      { op: 'remove', path: '/spec/n' },
    ]);
  });

  it('follows an object that is edited after it was assigned', () => {
    const added = {};
    const patch = patchAfter((spec) => ((spec.added = added), (spec.added.a = 1), (added.b = 2)));
    expect(patch).to.eql([{ op: 'add', path: '/spec/added', value: { a: 1, b: 2 } }]);
  });
});
