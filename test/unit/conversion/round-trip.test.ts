import { expect } from 'chai';
import fc from 'fast-check';
import { parseJson, printJson } from '../../../src/common/json.js';
import { checkConversion } from '../../../src/conversion/index.js';
import { KEPT_ANNOTATION } from '../../../src/conversion/kept.js';
import { conversion, convertWith, crdOf, integer, list, map, object, schemas, string } from './widgets.js';

const seed = 20_240_229;
const key = fc.constantFrom('a', 'b', 'name', '0', '', '*', 'x/y~', '__proto__', 'constructor');
const text = fc.oneof(
  key,
  fc.constantFrom('7', '007', '-0', '1.5', '1e3', 'fast', 'Turbo', '9223372036854775808'),
  fc.constantFrom('90s', '1s', '1Ki', '1,2', 'a,b'),
);
const number = fc.oneof(fc.integer({ min: -2, max: 2 }), fc.constant(2n ** 63n - 1n));
const scalar = fc.oneof(text, number, fc.boolean(), fc.constant(0.5), fc.constant(null));
const few = (item) => fc.array(item, { maxLength: 4 });
const mapOf = (value) => few(fc.tuple(key, value)).map(Object.fromEntries);

function valid(schema) {
  if (schema.enum) return fc.constantFrom(...schema.enum);
  if (schema.items) return few(valueOf(schema.items));
  if (schema.additionalProperties) return mapOf(valueOf(schema.additionalProperties));
  if (schema.properties) {
    const fields = Object.entries(schema.properties).map(([name, field]) => [name, valueOf(field)]);
    return fc.record(Object.fromEntries(fields), { requiredKeys: [], noNullPrototype: true });
  }
  return (
    { string: text, integer: number, boolean: fc.boolean() }[schema.type] ??
    fc.oneof(scalar, few(scalar), mapOf(scalar))
  );
}

/** Now and then a value is of the wrong type, as after a schema was tightened. */
const valueOf = (schema) =>
  fc.oneof({ arbitrary: valid(schema), weight: 12 }, { arbitrary: scalar, weight: 1 });
const widgetsOf = (schema) => valid(schema).map((body) => ({ metadata: { name: 'w' }, ...body }));

/** What the API server would leave of a value. */
function pruned(value, schema) {
  if (typeof value !== 'object' || value === null || schema['x-kubernetes-preserve-unknown-fields'])
    return value;
  if (Array.isArray(value)) return value.map((item) => pruned(item, schema.items ?? {}));
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, child]) => {
      const field = Object.hasOwn(schema.properties ?? {}, name)
        ? schema.properties[name]
        : schema.additionalProperties;
      return field ? [[name, pruned(child, field)]] : [];
    }),
  );
}

function withoutNulls(value) {
  if (typeof value !== 'object') return value;
  const members = Object.entries(value).flatMap(([name, one]) =>
    one === null ? [] : [[name, withoutNulls(one)]],
  );
  return Array.isArray(value) ? members.map(([, item]) => item) : Object.fromEntries(members);
}

function travel(convert, schemas, widget, route) {
  let current = widget;
  route.slice(1).forEach((to, index) => {
    const converted = convert(current, route[index], to);
    current = { ...pruned(converted, schemas[to]), metadata: converted.metadata };
  });
  return current;
}

describe('conversion round trips', () => {
  const convert = convertWith(conversion, schemas);

  it('starts from rules that pass the check', () => {
    expect(checkConversion(conversion, crdOf(schemas))).to.deep.equal([]);
  });

  for (const route of [
    'v1 v2 v1',
    'v2 v1 v2',
    'v3 v2 v3',
    'v2 v3 v2',
    'v1 v3 v1',
    'v3 v1 v3',
    'v2 v1 v3 v2',
  ]) {
    it(`loses nothing through ${route}`, () => {
      const versions = route.split(' ');
      fc.assert(
        fc.property(widgetsOf(schemas[versions[0]]), (widget) => {
          expect(travel(convert, schemas, widget, versions)).to.deep.equal(widget);
        }),
        { seed, numRuns: 200 },
      );
    });
  }

  it('loses nothing under any generated schemas and rules that pass the check', () => {
    const { fields } = fc.letrec((tie) => ({
      fields: fc.dictionary(fc.constantFrom('a', 'b', 'c'), tie('schema'), { minKeys: 1 }).map(object),
      schema: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(string, integer),
        tie('fields'),
        tie('fields'),
        tie('schema').map(list),
        tie('schema').map(map),
      ),
    }));
    const pathsIn = (schema, path = '') =>
      Object.entries(schema.properties ?? { '*': schema.items ?? schema.additionalProperties }).flatMap(
        ([name, child]) => (child ? [`${path}/${name}`, ...pathsIn(child, `${path}/${name}`)] : []),
      );
    const shape = fc.constantFrom(
      {},
      {},
      {},
      ...['List', 'Scalar', 'Number', 'String'].map((as) => ({ as })),
      { as: 'Map', key: 'a' },
      { as: 'KeyedList', key: 'a' },
      ...['Seconds', 'Duration', 'Bytes', 'Quantity'].map((as) => ({ as })),
      ...['Split', 'Join'].map((as) => ({ as, separator: ',' })),
      { aliases: { 7: '1' } },
      { deprecated: true },
      { deprecated: true, as: 'List' },
      ...[1, 'a'].flatMap((constant) => [
        { constant, from: undefined },
        { constant, to: undefined },
      ]),
      { to: '/metadata/labels/a' },
      { from: '/metadata/annotations/a' },
    );
    const scenario = fc.tuple(fields, fields).chain(([v1, v2]) =>
      fc.record({
        versions: fc.constant({ v1, v2 }),
        candidates: fc.array(
          fc.tuple(fc.constantFrom(...pathsIn(v1)), fc.constantFrom(...pathsIn(v2)), shape),
          { minLength: 40, maxLength: 40 },
        ),
        spokes: few(widgetsOf(v1)),
        hubs: few(widgetsOf(v2)),
      }),
    );
    let accepted = 0;
    fc.assert(
      fc.property(scenario, ({ versions, candidates, spokes, hubs }) => {
        const rules = [];
        const generated = { hub: 'v2', versions: [{ name: 'v1', fields: rules }] };
        for (const [from, to, rest] of candidates) {
          rules.push({ from, to, ...rest });
          if (checkConversion(generated, crdOf(versions)).length > 0) rules.pop();
        }
        accepted += rules.length;
        // With a function, even one that does nothing, what to keep is found by converting back.
        for (const code of [undefined, new Map([['v1', { toHub() {} }]])]) {
          const between = convertWith(generated, versions, code);
          const expectLossless = (widget, route) => {
            // Code keeps no null in place of an object, which the API server would drop.
            const sent = code ? withoutNulls(widget) : widget;
            // Rules that cross deep inside each other can leave a note about an empty parent in the annotation.
            expect({ ...travel(between, versions, sent, route), metadata: sent.metadata }).to.deep.equal(
              sent,
            );
          };
          for (const widget of spokes) expectLossless(widget, ['v1', 'v2', 'v1']);
          for (const widget of hubs) expectLossless(widget, ['v2', 'v1', 'v2']);
        }
      }),
      { seed, numRuns: 200 },
    );
    expect(accepted).to.be.above(200);
  });

  it('converts whatever part of the annotation is replaced by something else', () => {
    const spoil = (value, steps, junk) => {
      const keys = typeof value === 'object' && value !== null ? Object.keys(value) : [];
      if (steps.length === 0 || keys.length === 0) return junk;
      const at = keys[steps[0] % keys.length];
      return Object.defineProperty(value, at, { value: spoil(value[at], steps.slice(1), junk) });
    };
    const junk = fc.oneof(scalar, few(scalar), mapOf(scalar), fc.constant(1e15), fc.constant(['metadata']));
    fc.assert(
      fc.property(
        widgetsOf(schemas.v2),
        fc.array(fc.nat(), { minLength: 2, maxLength: 8 }),
        junk,
        (widget, steps, junk) => {
          const old = convert(widget, 'v2', 'v1');
          fc.pre(old.metadata.annotations !== undefined);
          const data = parseJson(old.metadata.annotations[KEPT_ANNOTATION]);
          old.metadata.annotations[KEPT_ANNOTATION] = printJson({
            ...data,
            versions: spoil(data.versions, steps, junk),
          });
          expect(convert(old, 'v1', 'v2').metadata.name).to.equal('w');
        },
      ),
      { seed, numRuns: 200 },
    );
  });
});
