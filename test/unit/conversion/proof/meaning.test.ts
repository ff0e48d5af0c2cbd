import { expect } from 'chai';
import { converterFor } from '../../../../src/conversion/converter.js';
import { prove } from '../../../../src/conversion/proof/prove.js';
import { boolean, crdOf, integer, list, object, oneOf, string } from '../widgets.js';

const rule = (from, to, rest = {}) => ({ from: `/spec/${from}`, to: `/spec/${to}`, ...rest });

/** The functions are given the two specs. */
async function proofOf(v1, v2, { fields = [], ...functions } = {}, seed = 1) {
  const schemas = { v1: object({ spec: object(v1) }), v2: object({ spec: object(v2) }) };
  const rules = { hub: 'v2', versions: [{ name: 'v1', fields }] };
  const onSpecs = Object.entries(functions).map(([name, run]) => [
    name,
    (from, to) => void (from.spec && run(from.spec, to.spec)),
  ]);
  const code = new Map(onSpecs.length > 0 ? [['v1', Object.fromEntries(onSpecs)]] : []);
  const version = (name) => ({ name, schema: schemas[name] });
  const converters = {
    v1: converterFor(rules, ['v2', 'v1'].map(version), code),
    v2: converterFor(rules, ['v1', 'v2'].map(version), code),
  };
  const convert = async (widget, to) => ({ ...converters[to](widget), apiVersion: `example.com/${to}` });
  const proof = await prove(
    { crd: crdOf(schemas), rules, withCode: [...code.keys()], convert, examinesMeaning: true },
    { seed, samples: 10 },
  );
  expect(proof.roundTrips.map(({ failure }) => failure)).to.deep.equal([undefined, undefined]);
  return proof;
}

function finds(cases) {
  for (const [title, [v1, v2, version, ...expected]] of Object.entries(cases)) {
    it(`has ${expected.length} warnings for ${title}`, async () => {
      for (const seed of [1, 2]) {
        const { observations } = await proofOf(v1, v2, version, seed);
        const lines = observations.filter((one) => one.severity === 'warning').map((one) => one.message);
        expect(lines, lines.join('\n')).to.have.length(expected.length);
        for (const [at, line] of lines.entries()) expect(line).to.match(expected[at]);
      }
    });
  }
}

describe('a round trip without the kept data', () => {
  const scaled = (toMinutes) => [
    { minutes: integer },
    { seconds: integer },
    {
      toHub: ({ minutes }, to) => (to.seconds = minutes * 60),
      fromHub: ({ seconds }, to) => (to.minutes = toMinutes(seconds)),
    },
  ];
  const mapped = (up, down) => ({
    toHub: ({ mode }, to) => (to.speed = up[mode]),
    fromHub: ({ speed }, to) => (to.mode = down[speed]),
  });
  const modes = [{ mode: oneOf('fast', 'slow', 'auto') }, { speed: integer }];
  const many = Array.from({ length: 200 }, (_, at) => `m${at}`);

  finds({
    'code that multiplies where it should divide': [
      ...scaled((seconds) => seconds * 60),
      /^\/spec\/minutes of v1 changes with each trip through v2 .*: 1 becomes 3600, and then 12960000/,
      /^\/spec\/seconds of v2 changes with each trip through v1/,
    ],
    'code that divides by the wrong number': [
      ...scaled((seconds) => Math.floor(seconds / 100)),
      /^\/spec\/minutes of v1 changes/,
      /^\/spec\/seconds of v2 changes/,
    ],
    'code that rounds down': scaled((seconds) => Math.floor(seconds / 60)),
    'code that rounds up': scaled((seconds) => Math.ceil(seconds / 60)),
    'code that rounds to the nearest': scaled((seconds) => Math.round(seconds / 60)),
    'fractions that are not exact': [
      { share: { type: 'number' } },
      { permille: { type: 'number' } },
      {
        toHub: ({ share }, to) => (to.permille = share / 0.001),
        fromHub: ({ permille }, to) => (to.share = (permille * 0.1) / 100),
      },
    ],
    'code that converts one way only': [
      { minutes: integer },
      { seconds: integer },
      { toHub: ({ minutes }, to) => (to.seconds = minutes * 60) },
      /^no value of \/spec\/minutes in v1 comes back from v2 without the kept data/,
    ],
    'code that forgets a value of an enum': [
      ...modes,
      mapped({ fast: 2, slow: 1 }, { 2: 'fast', 1: 'slow' }),
      /^"auto" in \/spec\/mode of v1 comes back from v2 only through the kept data/,
    ],
    'code that knows every value': [
      ...modes,
      mapped({ fast: 2, slow: 1, auto: 0 }, { 2: 'fast', 1: 'slow', 0: 'auto' }),
    ],
    'code that forgets one of many values': [
      { mode: oneOf(...many) },
      { speed: integer },
      mapped(Object.fromEntries(many.slice(0, -1).map((one, at) => [one, at])), many),
      /^"m199" in/,
    ],
    'a value that reads as a default, beside a function for another field': [
      { size: oneOf('1', '2', 'auto') },
      { size: { ...integer, default: 1 } },
      { fields: [rule('size', 'size', { as: 'Number' })], toHub: () => {} },
      /"auto"/,
    ],
    'a rule that forgets a value': [
      { l: list(object({ mode: oneOf('fast', 'auto') })) },
      { l: list(object({ mode: oneOf('Turbo') })) },
      { fields: [rule('l/*/mode', 'l/*/mode', { values: { fast: 'Turbo' } })] },
      /^"auto" in \/spec\/l\/\*\/mode of v1/,
    ],
    'an alias, a constant, a deprecated field and a field of one version': [
      { mode: oneOf('fast', 'quick'), old: oneOf('a', 'b'), now: oneOf('a', 'b'), own: oneOf('x') },
      { mode: oneOf('Turbo'), now: oneOf('a', 'b'), protocol: oneOf('TCP', 'UDP') },
      {
        fields: [
          rule('mode', 'mode', { values: { fast: 'Turbo' }, aliases: { quick: 'Turbo' } }),
          rule('old', 'now', { deprecated: true }),
          { to: '/spec/protocol', constant: 'TCP' },
        ],
      },
    ],
    'code that leaves out false, and sorts a list': [
      { on: boolean, tags: list(string) },
      { enabled: oneOf('Yes'), tags: list(string) },
      {
        toHub: ({ on }, to) => Object.assign(to, { enabled: on ? 'Yes' : undefined }).tags?.sort(),
        fromHub: ({ enabled }, to) => (to.on = enabled ? true : undefined),
      },
    ],
  });
});

describe("a converted object, under its version's schema", () => {
  const moved = (a, b, rest) => [{ a }, { b }, { fields: [rule('a', 'b', rest)] }];
  const refused = (reason) => new RegExp(`^/spec/b(/\\*)? of v2 gets .* from v1, which ${reason}`);
  const written = (b, value) => [
    { a: oneOf('x') },
    { a: oneOf('x'), b },
    { toHub: ({ a }, to) => a && (to.b = value) },
  ];

  finds({
    'a pattern': [...moved(string, { ...string, pattern: '^[a-z]*$' }), refused('its pattern refuses')],
    'a maximum': [...moved(integer, { ...integer, maximum: 5 }), refused('its maximum refuses')],
    'a minimum that a shape hides': [
      ...moved({ ...string, pattern: '^[0-9]s$' }, { ...integer, minimum: 1, maximum: 9 }, { as: 'Seconds' }),
      /^\/spec\/b of v2 gets 0 from v1, which its minimum refuses/,
    ],
    'an exclusive bound': [
      ...moved({ ...integer, minimum: 0 }, { ...integer, minimum: 0, exclusiveMinimum: true }),
      refused('its minimum refuses'),
    ],
    'a step': [...moved(integer, { ...integer, multipleOf: 2 }), refused('its multipleOf refuses')],
    'a length that no plain sample has': [
      ...moved({ ...string, maxLength: 253 }, { ...string, maxLength: 63 }),
      refused('its maxLength refuses'),
    ],
    'a number of items that no plain sample has': [
      ...moved(list(string), { ...list(string), maxItems: 32 }),
      refused('its maxItems refuses'),
    ],
    'a list that became a set': [
      ...moved(list(boolean), { ...list(boolean), 'x-kubernetes-list-type': 'set' }),
      refused('its x-kubernetes-list-type refuses'),
    ],
    'a format': [...moved(string, { ...string, format: 'date-time' }), refused('its format refuses')],
    'fields that exclude each other': [
      ...moved(object({ x: string, y: string }), {
        ...object({ x: string, y: string }),
        not: { required: ['x', 'y'] },
      }),
      refused('its not refuses'),
    ],
    'the same bounds on both sides': moved({ ...integer, maximum: 5 }, { ...integer, maximum: 5 }),
    'a tightened field that no rule names': [
      { b: integer },
      { b: { ...integer, minimum: 0 } },
      {},
      refused('its minimum refuses'),
    ],
    'what code writes': [...written({ ...string, minLength: 2 }, 'x'), refused('its minLength refuses')],
    'a time that code writes': written({ ...string, format: 'date-time' }, '2024-02-29T10:00:00.5+01:00'),
    'a fraction that is a multiple': written({ type: 'number', multipleOf: 0.1 }, 0.3),
    'an address of either kind': written(
      { ...string, oneOf: [{ format: 'ipv4' }, { format: 'ipv6' }] },
      '10.1.2.3',
    ),
  });
});

describe('parts with no schema', () => {
  it('are named as unexamined', async () => {
    const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
    const { unexamined } = await proofOf({ a: string, config: open }, { config: open, more: list(open) });
    expect(unexamined).to.deep.equal([
      { version: 'v1', path: '/spec/config' },
      { version: 'v2', path: '/spec/config' },
      { version: 'v2', path: '/spec/more/*' },
    ]);
  });
});
