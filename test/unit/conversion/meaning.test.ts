import { expect } from 'chai';
import fc from 'fast-check';
import { checkConversion, conversionWarnings } from '../../../src/conversion/index.js';
import { boolean, convertWith, crdOf, integer, list, map, object, oneOf, string } from './widgets.js';

const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** What the API server makes of a value that it stores and reads: pruned, then defaulted. */
function stored(value, schema) {
  if (Array.isArray(value)) return value.map((item) => stored(item, schema.items));
  if (!isObject(value)) return value;
  const names = Object.keys(schema.properties ?? value);
  return Object.fromEntries(
    names.flatMap((name) => {
      const field = schema.properties?.[name] ?? schema.additionalProperties;
      const child = value[name] ?? field.default;
      return child === undefined ? [] : [[name, stored(child, field)]];
    }),
  );
}

function setUp(v1, v2, fields) {
  const schemas = { v1: object({ spec: object(v1) }), v2: object({ spec: object(v2) }) };
  const conversion = { hub: 'v2', versions: [{ name: 'v1', fields }] };
  const convert = convertWith(conversion, schemas);
  const problems = checkConversion(conversion, crdOf(schemas));
  return {
    problems,
    refused: problems.length > 0,
    warnings: conversionWarnings(conversion, crdOf(schemas)),
    written: (spec, version) => ({ ...stored({ spec }, schemas[version]), metadata: { name: 'w' } }),
    read(widget, from, to) {
      const { metadata, ...body } = convert(widget, from, to);
      return { ...stored(body, schemas[to]), metadata };
    },
  };
}

const rule = (from, to, rest = {}) => ({ from: `/spec/${from}`, to: `/spec/${to}`, ...rest });
const orElse = (schema, value) => ({ ...schema, default: value });

describe('the meaning of a converted value', () => {
  const action = orElse(oneOf('Halt', 'Next'), 'Next');
  const stop = [rule('a', 'a', { values: { Stop: 'Halt' } })];
  const limit = [rule('a', 'a', { as: 'Number', values: { none: '-1' } })];
  const cases = {
    'a value that another is mapped to': [oneOf('Stop', 'Halt', 'Next'), action, stop, 'Halt', 'Halt'],
    'the value that is mapped': [oneOf('Stop', 'Halt', 'Next'), action, stop, 'Stop', 'Halt'],
    'a value that a defaulted enum lacks': [oneOf('Stop', 'Wait'), action, stop, 'Wait', 'Wait'],
    'the same with no rule': [string, action, [], 'Wait', 'Wait'],
    'a number beside mapped values': [string, orElse(integer, 1), limit, '5', 5],
    "an odd value under a parent's default": [
      string,
      orElse(object({ n: integer }), { n: 1 }),
      [rule('a', 'a/n', { as: 'Number' })],
      'large',
      {},
    ],
  };
  for (const [title, [v1, v2, rules, value, expected]] of Object.entries(cases)) {
    it(`holds for ${title}`, () => {
      const { read, written, refused } = setUp({ a: v1 }, { a: v2 }, rules);
      const hub = read(written({ a: value }, 'v1'), 'v1', 'v2');
      expect([refused, hub.spec.a, read(hub, 'v2', 'v1').spec.a]).to.deep.equal([false, expected, value]);
    });
  }

  for (const [name, rules] of [
    ['a', []],
    ['b', [rule('a', 'b')]],
  ]) {
    it(`is not an older one, after an edit that this version cannot hold, with ${rules.length} rules`, () => {
      const { read, written } = setUp({ a: oneOf('Old', 'Both') }, { [name]: oneOf('Both', 'New') }, rules);
      const hub = read(written({ a: 'Old' }, 'v1'), 'v1', 'v2');
      hub.spec[name] = 'New';
      const spoke = read(hub, 'v2', 'v1');
      expect([spoke.spec, read(spoke, 'v1', 'v2').spec]).to.deep.equal([{}, { [name]: 'New' }]);
    });
  }

  it('is its mapping or absent under any accepted rules, unless a warning names the default that it reads as', () => {
    const WORDS = ['A', 'B', 'C', '1', '2'];
    const domain = (schema) =>
      schema.enum ?? { string: WORDS, integer: [1, 2, 3], boolean: [true, false] }[schema.type];
    const leaf = fc
      .oneof(
        { arbitrary: fc.subarray(WORDS, { minLength: 1 }).map((words) => oneOf(...words)), weight: 3 },
        fc.constantFrom(string, integer, boolean),
      )
      .chain((schema) => fc.constantFrom(schema, ...domain(schema).map((value) => orElse(schema, value))));
    const lifted = (schema, wrap, inside) => {
      const { default: value, ...bare } = schema;
      return value === undefined ? wrap(bare) : orElse(wrap(bare), inside(value));
    };
    // Where a version has the value: its schema, the pointer to it, and how to put it there and take it out.
    const places = {
      field: [(s) => s, '', (x) => x, (a) => a],
      nested: [(s) => orElse(object({ x: s }), {}), '/x', (x) => ({ x }), (a) => a?.x],
      inherited: [
        (s) =>
          lifted(
            s,
            (x) => object({ x }),
            (x) => ({ x }),
          ),
        '/x',
        (x) => ({ x }),
        (a) => a?.x,
      ],
      single: [(s) => lifted(s, list, (x) => [x]), '', (x) => [x], (a) => a?.[0]],
      items: [(s) => list(object({ k: string, x: s })), '/*/x', (x) => [{ k: 'k', x }], (a) => a?.[0]?.x],
      entries: [(s) => map(object({ y: s })), '/*/y', (y) => ({ k: { y } }), (a) => a?.k?.y],
    };
    const plain = fc.constantFrom('field', 'nested', 'inherited', 'single');
    const many = fc.constantFrom('items', 'entries');
    const scenario = fc.tuple(leaf, leaf).chain(([one, two]) =>
      fc.record({
        leaves: fc.constant([one, two]),
        where: fc.oneof(fc.tuple(plain, plain), fc.tuple(many, many)),
        name: fc.constantFrom('a', 'b'),
        pairs: fc.uniqueArray(fc.tuple(fc.constantFrom(...domain(one)), fc.constantFrom(...domain(two))), {
          maxLength: 2,
          selector: ([from]) => from,
        }),
        reshape: fc.boolean(),
      }),
    );
    const seen = { mapped: 0, absent: 0, warned: 0 };
    fc.assert(
      fc.property(scenario, ({ leaves, where, name, pairs, reshape }) => {
        const sides = ['v1', 'v2'].map((version, index) => {
          const [wrap, pointer, put, take] = places[where[index]];
          const field = index === 0 ? 'a' : name;
          return {
            version,
            field,
            leaf: leaves[index],
            schema: wrap(leaves[index]),
            path: field + pointer,
            put,
            take,
          };
        });
        const [spoke, hub] = sides;
        const lists = where.map((place) => place === 'single');
        const numeric =
          reshape &&
          { 'string integer': 'Number', 'integer string': 'String' }[`${spoke.leaf.type} ${hub.leaf.type}`];
        const as = lists[0] !== lists[1] ? (lists[0] ? 'Scalar' : 'List') : numeric || undefined;
        const values =
          pairs.length > 0 ? Object.fromEntries(pairs.map((pair) => pair.map(String))) : undefined;
        const each = lists[0] && lists[1] ? '/*' : '';
        const keyed = { 'items entries': 'Map', 'entries items': 'KeyedList' }[where.join(' ')];
        const { refused, warnings, read, written } = setUp({ a: spoke.schema }, { [name]: hub.schema }, [
          ...(keyed ? [rule('a', name, { as: keyed, key: 'k' })] : []),
          rule(spoke.path + each, hub.path + each, { as, values }),
        ]);
        if (refused) return;
        for (const [from, to, table] of [
          [spoke, hub, new Map(pairs)],
          [hub, spoke, new Map(pairs.map(([a, b]) => [b, a]))],
        ]) {
          for (const value of domain(from.leaf)) {
            const cast =
              as && as === numeric ? (to.leaf.type === 'string' ? String : Number) : (same) => same;
            const there = read(
              written({ [from.field]: from.put(value) }, from.version),
              from.version,
              to.version,
            );
            const result = to.take(there.spec[to.field]);
            if (result === undefined) seen.absent++;
            else if (result === (table.get(value) ?? cast(value))) seen.mapped++;
            else {
              // Only where the type cannot hold the value, or the default is a whole list.
              expect(from.leaf.type !== to.leaf.type || lists[0] !== lists[1]).to.equal(true);
              expect(result).to.equal(to.leaf.default);
              expect(from.leaf.enum ?? from.leaf.type).to.be.oneOf(['string', 'integer']);
              expect(warnings.map(({ message }) => message).join()).to.include(
                `/spec/${from.path} of ${from.version} can be`,
              );
              seen.warned++;
            }
            expect(from.take(read(there, to.version, from.version).spec[from.field])).to.equal(value);
          }
        }
      }),
      { seed: 20_240_229, numRuns: 1500 },
    );
    expect(Math.min(...Object.values(seen))).to.be.above(100);
  });
});

describe('warnings about a conversion', () => {
  const both = { a: string, b: string };
  const item = object({ name: string });
  const defaulted = { a: orElse(oneOf('X'), 'X') };
  const cases = [
    [
      both,
      { b: string },
      [rule('a', 'b')],
      '/spec/b of v1 cannot be read in v2, where /spec/b holds /spec/a of v1',
    ],
    [
      { a: string },
      both,
      [rule('a', 'b')],
      '/spec/a of v2 cannot be read in v1, where /spec/a holds /spec/b of v2',
    ],
    [
      { l: list(object(both)) },
      { l: list(object({ b: string })) },
      [rule('l/*/a', 'l/*/b')],
      '/spec/l/*/b of v1 cannot',
    ],
    [{ a: item, b: item }, { b: item }, [rule('a/name', 'b/name')], '/spec/b/name of v1 cannot'],
    [{ a: list(item), b: string }, { b: list(item) }, [rule('a/*/name', 'b/*/name')], '/spec/b of v1 cannot'],
    [{ a: string, m: map(string) }, { m: map(string) }, [rule('a', 'm/a')], '/spec/m/a of v1 cannot'],
    [
      { a: map(item) },
      { a: list(item) },
      [rule('a', 'a', { as: 'KeyedList', key: 'name' })],
      "/spec/a/*/name holds the map's key",
    ],
    [{ a: oneOf('X', 'Y') }, defaulted, [], '/spec/a of v1 can be "Y", which the enum in v2 lacks'],
    [
      { a: string },
      { a: orElse(integer, 1) },
      [rule('a', 'a', { as: 'Number' })],
      'text that is not an integer, which reads in v2 as its default, 1',
    ],
    [
      { a: string },
      { a: orElse(integer, 1) },
      [rule('a', 'a', { as: 'Seconds' })],
      'no whole number of seconds, which reads in v2 as its default, 1',
    ],
    [
      { a: list(string) },
      { a: orElse(string, 'x') },
      [rule('a', 'a', { as: 'Join', separator: ',' })],
      'a list with "," in an item',
    ],
    [
      { a: list(oneOf('X')) },
      defaulted,
      [rule('a', 'a', { as: 'Scalar' })],
      '/spec/a of v1 can be an empty list',
    ],
  ];
  for (const [v1, v2, rules, message] of cases) {
    it(`says: ${message}`, () => {
      const { warnings } = setUp(v1, v2, rules);
      expect(warnings.map(({ path }) => path)).to.deep.equal([
        ['versions', 0, ...(rules.length > 0 ? ['fields', 0] : [])],
      ]);
      expect(warnings[0].message).to.include(message);
    });
  }

  for (const [v1, v2, rest, message] of [
    [oneOf('1', 'large'), orElse(integer, 1), { as: 'Number' }, '/spec/a of v1 can be "large"'],
    [boolean, orElse(string, 'On'), { values: { true: 'On' } }, '/spec/a of v1 can be false'],
    [
      orElse(boolean, true),
      oneOf('On', 'Off', 'Auto'),
      { values: { true: 'On', false: 'Off' } },
      '/spec/a of v2 can be "Auto"',
    ],
  ]) {
    it(`is a refusal where it is certain that ${message}`, () => {
      const { problems, warnings } = setUp({ a: v1 }, { a: v2 }, [rule('a', 'a', rest)]);
      expect(problems.map((one) => one.message).join())
        .to.include(message)
        .and.include('Map it');
      expect(warnings.map((one) => one.message).join()).not.to.include(message);
    });
  }

  it('names a field whose type differs with no rule', () => {
    expect(setUp({ a: string }, { a: integer }, []).warnings[0].message).to.equal(
      '/spec/a of v1 is a string, but an integer in v2, where it reads as absent. Add a rule for it',
    );
  });

  const quiet = {
    'a swap': [both, both, [rule('a', 'b'), rule('b', 'a')]],
    'fields that one version lacks': [{ a: string }, { b: string }, []],
    'a field that becomes its own child': [{ a: string }, { a: object(both) }, [rule('a', 'a/b')]],
    'a wider enum with no default': [{ a: oneOf('X') }, { a: oneOf('X', 'Y') }, []],
    'a number with a default as text': [
      { a: integer },
      { a: orElse(string, '1') },
      [rule('a', 'a', { as: 'String' })],
    ],
    'a list as a map': [
      { a: list(object(both)) },
      { a: map(string) },
      [rule('a', 'a', { as: 'Map', key: 'a' }), rule('a/*/b', 'a/*')],
    ],
  };
  for (const [title, [v1, v2, rules]] of Object.entries(quiet)) {
    it(`has none for ${title}`, () =>
      expect(setUp(v1, v2, rules)).to.deep.include({ refused: false, warnings: [] }));
  }
});
