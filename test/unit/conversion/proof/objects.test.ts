import { expect } from 'chai';
import fc from 'fast-check';
import { allows } from '../../../../src/conversion/proof/objects/constraints.js';
import { generate } from '../../../../src/conversion/proof/objects/generate.js';
import { Pattern } from '../../../../src/conversion/proof/objects/pattern.js';
import { Random } from '../../../../src/conversion/proof/objects/random.js';
import { shrink } from '../../../../src/conversion/proof/objects/shrink.js';
import { differences } from '../../../../src/conversion/proof/trips/differences.js';
import { Samples } from '../../../../src/conversion/proof/trips/samples.js';
import { crdOf, integer, list, map, object, string } from '../widgets.js';
import { constrained, matching, requiring } from './schemas.js';

describe("a schema's pattern", () => {
  it('matches what RegExp matches, where the two syntaxes agree', () => {
    const { expression } = fc.letrec((tie) => ({
      expression: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom('a', 'b', '.', '[^a]', '[a-c]', '\\d', '\\.', '^', '$'),
        fc.tuple(tie('expression'), tie('expression')).map((parts) => parts.join('')),
        fc.tuple(tie('expression'), tie('expression')).map(([a, b]) => `(?:${a}|${b})`),
        fc
          .tuple(tie('expression'), fc.constantFrom('*', '+', '?', '{2}', '{1,2}', '{2,}', '+?'))
          .map(([inner, times]) => `(${inner})${times}`),
      ),
    }));
    const text = fc.string({ unit: fc.constantFrom(...'abc1.'), maxLength: 6 });
    fc.assert(
      fc.property(expression, text, fc.nat(), (source, candidate, seed) => {
        const pattern = Pattern.parse(`^${source}$`);
        const reference = new RegExp(`^${source}$`);
        expect(pattern.matches(candidate)).to.equal(reference.test(candidate));
        if (!/\$|(?<!\[)\^/.test(source)) expect(pattern.example(new Random(seed), 1)).to.match(reference);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  for (const [source, yes, no] of [
    ['^[[:alpha:]_]+$', 'a_B', 'a1'],
    ['(?i)^abc\\z', 'AbC', 'abcd'],
    ['^(?i:a)b$', 'Ab', 'AB'],
    ['\\A(?P<x>\\pL)$', 'é', '1'],
    ['^[]\\w-.]$', ']', '!'],
    ['^a{,2}$', 'a{,2}', 'a'],
    ['[0-9]', 'a1b', 'ab'],
  ]) {
    it(`reads ${source} as Go does`, () =>
      expect([yes, no].map((text) => Pattern.parse(source).matches(text))).to.deep.equal([true, false]));
  }

  for (const source of ['(a', 'a)', '*a', 'a**', '(?=a)', '\\bx', '[b-a]', '('.repeat(200)])
    it(`is not used if it is ${source.slice(0, 10)}`, () =>
      expect(Pattern.parse(source)).to.equal(undefined));

  it('ends where RegExp would not', () => {
    expect(Pattern.parse('^(a+)+$').matches(`${'a'.repeat(60)}!`)).to.equal(false);
    expect(Pattern.parse('((a{999}){999}){999}').example(new Random(1), 1)).to.have.length.below(100_000);
    expect(Pattern.parse('^(){999999999999}$').matches('a')).to.equal(false);
  });
});

describe('generated objects', () => {
  const cover = (schema, seed = 1) => new Samples(crdOf({}), { name: 'v1', schema }, [], seed).cover(30);

  it('are valid, and together have every field', () => {
    for (const seed of [1, 2, 3]) {
      const { bodies, missed } = cover(constrained, seed);
      expect(missed).to.deep.equal([]);
      expect(bodies.filter((body) => allows(constrained, body)))
        .to.have.length(bodies.length)
        .above(30);
    }
  });

  it('depend on the seed alone', () => {
    expect(cover(constrained, 7))
      .to.deep.equal(cover(constrained, 7))
      .and.not.deep.equal(cover(constrained, 8));
  });

  it('stay small where the schema is large', () => {
    const wide = (inner) =>
      object(Object.fromEntries(Array.from({ length: 15 }, (_, at) => [`f${at}`, inner])));
    const { bodies, missed } = cover(object({ spec: wide(list(wide(wide(integer)))) }));
    expect(missed).to.deep.equal([]);
    expect(Math.max(...bodies.map((body) => JSON.stringify(body).length))).to.be.below(2000);
  });

  for (const [title, field] of Object.entries({
    'no string matches': matching('^a$b'),
    'the bounds cross': { ...integer, minimum: 2, maximum: 1 },
    'a list would be huge': { ...list({ ...list(string), minItems: 1e6 }), minItems: 1e6 },
    'a map would be huge': { ...map(string), minProperties: 1e9 },
    'a string would be huge': { ...string, minLength: 2n ** 62n },
  })) {
    it(`name the field that they lack when ${title}`, () => {
      const { missed } = cover(object({ field }));
      expect(missed.filter(([name]) => name === 'field')).to.have.length(1);
      expect(generate(requiring(object({ field }), 'field'), new Random(1), { extras: 0 })).to.equal(
        undefined,
      );
    });
  }

  it('shrink to the least that is valid and fails', async () => {
    const schema = requiring(
      object({ id: string, other: string, items: list(object({ n: integer, s: string })) }),
      'id',
    );
    const start = { id: 'a:b/c', other: 'x', items: [{ n: 1 }, { n: 3600, s: 'x' }, { n: 0 }] };
    const smallest = await shrink(schema, start, async ({ items = [] }) => items.some(({ n }) => n > 5));
    expect(smallest).to.deep.equal({ id: 'a', items: [{ n: 7 }] });
  });
});

describe('an object that comes back', () => {
  const schema = object({
    n: integer,
    d: { ...integer, default: 3 },
    l: list(string),
    o: object({ n: integer }),
    marker: { type: 'object' },
  });
  for (const [before, after, paths] of [
    [{ l: [], o: {}, n: null }, {}, []],
    [{}, { l: [], o: {} }, []],
    [{ d: 3 }, {}, []],
    [{ d: 4 }, {}, ['d']],
    [{ n: 0 }, {}, ['n']],
    [{}, { o: { n: 0 } }, ['o/n']],
    [{ l: ['a', 'b'] }, { l: ['b', 'a'] }, ['l/0', 'l/1']],
    [{ l: [''] }, { l: [] }, ['l']],
    [{ marker: {} }, {}, ['marker']],
  ]) {
    it(`as ${JSON.stringify(after)} for ${JSON.stringify(before)} differs in [${paths}]`, () =>
      expect(differences(before, after, schema).map(({ path }) => path.join('/'))).to.deep.equal(paths));
  }
});
