import { expect } from 'chai';
import fc from 'fast-check';
import { LABEL_VALUE } from '../../../src/api/syntax.js';
import { parseJson, printJson } from '../../../src/common/json.js';
import { checkConversion, conversionWarnings } from '../../../src/conversion/index.js';
import { KEPT_ANNOTATION } from '../../../src/conversion/kept.js';
import { convertWith, crdOf } from './widgets.js';
import { conversion, schemas } from './jobs.js';

const convert = convertWith(conversion, schemas);
const job = (spec, metadata = {}) => ({ metadata: { name: 'j', ...metadata }, spec });
const other = { v1: 'v2', v2: 'v1' };
const [OLD, HUB] = [{ engine: 'classic' }, { strategy: { type: 'Rolling' } }];
const old = (spec, metadata = {}) => job({ ...OLD, ...spec }, metadata);
const hub = (spec, metadata = {}) => job({ ...HUB, ...spec }, metadata);
const make = { v1: old, v2: hub };

function visible({
  metadata: { annotations: { [KEPT_ANNOTATION]: kept, ...annotations } = {}, ...metadata },
  spec,
}) {
  return { metadata: { ...metadata, ...(Object.keys(annotations).length > 0 && { annotations }) }, spec };
}

describe('rules for durations, quantities, lists, aliases, constants, labels and deprecated fields', () => {
  it('pass the check, with no warning', () => {
    const crd = crdOf(schemas);
    expect([checkConversion(conversion, crd), conversionWarnings(conversion, crd)]).to.deep.equal([[], []]);
  });

  const exact = {
    constants: [old({}), hub({})],
    'a constant in each item': [
      old({ ports: [{ num: 80 }] }),
      hub({ ports: [{ number: 80, protocol: 'TCP' }] }),
    ],
    'a duration and seconds': [old({ timeout: '1m30s' }), hub({ timeoutSeconds: 90 })],
    'seconds and a duration': [old({ grace: 0.25 }), hub({ grace: '250ms' })],
    'a quantity and bytes': [old({ memory: '1Gi' }), hub({ memoryBytes: 1073741824 })],
    'bytes past 2^53': [old({ disk: 2n ** 60n }), hub({ disk: '1Ei' })],
    'text and a list': [old({ zones: 'a,b' }), hub({ zones: ['a', 'b'] })],
    'empty text and an empty list': [old({ zones: '' }), hub({ zones: [] })],
    'numbers and text': [old({ codes: [200, 404] }), hub({ codes: '200; 404' })],
    'a mapped value': [old({ mode: 'fast' }), hub({ mode: 'Turbo' })],
    'the first alias of a value that has only aliases': [old({ mode: 'idle' }), hub({ mode: 'Off' })],
    'a field and a label': [
      old({ team: 'a' }, { labels: { x: 'y' } }),
      hub({}, { labels: { x: 'y', 'example.com/team': 'a' } }),
    ],
    'an annotation and a field': [old({}, { annotations: { ttl: '1h0m0s' } }), hub({ ttlSeconds: 3600 })],
    'a successor': [old({ hosts: ['a'] }), hub({ hosts: ['a'] })],
  };
  for (const [title, [one, two]] of Object.entries(exact)) {
    it(`convert ${title} with no annotation`, () =>
      expect([convert(one, 'v1', 'v2'), convert(two, 'v2', 'v1')]).to.deep.equal([two, one]));
  }

  const inexact = {
    'a spelling of a duration': ['v1', old({ timeout: '90s' }), hub({ timeoutSeconds: 90 })],
    'a fraction of a second': ['v1', old({ timeout: '1.5s' }), hub({})],
    'what is no duration': ['v1', old({ timeout: 'soon' }), hub({})],
    'more seconds than an int32 holds': ['v1', old({ timeout: '1000000h' }), hub({})],
    'a spelling of a quantity': ['v1', old({ memory: '1024Mi' }), hub({ memoryBytes: 1073741824 })],
    'a quantity as an integer': ['v1', old({ memory: 1024 }), hub({ memoryBytes: 1024 })],
    'a fraction of a byte': ['v1', old({ memory: '100m' }), hub({})],
    'an item that holds the separator': ['v2', hub({ zones: ['a,b'] }), old({})],
    'an item that is no number': ['v2', hub({ codes: '200; x' }), old({})],
    'an alias': ['v1', old({ mode: 'quick' }), hub({ mode: 'Turbo' })],
    'a value other than the constant': ['v2', job({ strategy: { type: 'Recreate', surge: 1 } }), old({})],
    'a field beside the constant': ['v2', job({ strategy: { type: 'Rolling', surge: 1 } }), old({})],
    "the constant's absence": ['v2', job({}), old({})],
    'the absence of a field that a constant fills': [
      'v1',
      old({ limits: {} }),
      hub({ limits: { retries: 3 } }),
    ],
    'a value that must not read as the constant': [
      'v1',
      old({ limits: { retries: 'x' } }),
      hub({ limits: {} }),
    ],
    'what no label can hold': ['v1', old({ team: 'a b' }), hub({})],
    "a label of this version's own": ['v1', old({}, { labels: { 'example.com/team': 'b' } }), hub({})],
    'a spelling in an annotation': ['v1', old({}, { annotations: { ttl: '1h' } }), hub({ ttlSeconds: 3600 })],
    'a deprecated field': ['v1', old({ host: 'a' }), hub({ hosts: ['a'] })],
    'a deprecated field beside its successor': ['v1', old({ host: 'a', hosts: [] }), hub({ hosts: [] })],
    "a deprecated field of the hub's": ['v2', hub({ account: 'a' }), old({ user: 'a' })],
    'a deprecated annotation': [
      'v1',
      old({}, { annotations: { class: 'a' } }),
      hub({ class: 'a' }, { annotations: { class: 'a' } }),
    ],
  };
  for (const [title, [from, object, expected]] of Object.entries(inexact)) {
    it(`keep ${title}`, () => {
      const there = convert(object, from, other[from]);
      expect([visible(there), convert(there, other[from], from)]).to.deep.equal([expected, object]);
    });
  }

  const edits = {
    'replaces a spelling': [{ timeout: '90s' }, (s) => (s.timeoutSeconds = 60), { timeout: '1m0s' }],
    'replaces what could not be read': [
      { timeout: '1.5s' },
      (s) => (s.timeoutSeconds = 2),
      { timeout: '2s' },
    ],
    'replaces an alias': [{ mode: 'quick' }, (s) => (s.mode = 'Eco'), { mode: 'slow' }],
    'of a label reaches its field': [
      { team: 'a b' },
      (_, { metadata }) => (metadata.labels = { 'example.com/team': 'c' }),
      { team: 'c' },
    ],
    'goes to the successor': [{ host: 'a' }, (s) => (s.hosts = ['b']), { hosts: ['b'] }],
    'removes a deprecated field that was read': [{ host: 'a' }, (s) => delete s.hosts, {}],
    'removes a deprecated field that would be read': [{ host: 'a', hosts: ['b'] }, (s) => delete s.hosts, {}],
    'leaves a deprecated field that was not read': [
      { host: 'a', hosts: ['b'] },
      (s) => (s.hosts = []),
      { host: 'a', hosts: [] },
    ],
    'replaces a constant': [{ limits: {} }, (s) => (s.limits.retries = 4), { limits: { retries: '4' } }],
  };
  for (const [title, [spec, edit, expected]] of Object.entries(edits)) {
    it(`an edit ${title}`, () => {
      const there = convert(old(spec), 'v1', 'v2');
      edit(there.spec, there);
      expect(convert(there, 'v2', 'v1').spec).to.deep.equal(old(expected).spec);
    });
  }

  const withKept = (versions) => ({ annotations: { [KEPT_ANNOTATION]: printJson({ format: 1, versions }) } });

  it('prefer what was kept before there was a constant', () => {
    const v2 = [{ path: ['spec', 'strategy'], value: { type: 'Recreate' } }];
    expect(convert(old({}, withKept({ v2 })), 'v1', 'v2')).to.deep.equal(
      job({ strategy: { type: 'Recreate' } }),
    );
  });

  it('write no forged label that is invalid, or that no rule names', () => {
    const v2 = [
      { path: ['metadata', 'labels', 'example.com/team'], value: 'a b' },
      { path: ['metadata', 'labels', 'admin'], value: 'true', parents: 1 },
    ];
    expect(convert(old({}, withKept({ v2 })), 'v1', 'v2')).to.deep.equal(hub({}));
  });

  it('keep a value for which the annotations have no room', () => {
    const long = old({ notes: 'x'.repeat(300_000) });
    const there = convert(long, 'v1', 'v2');
    expect(there.metadata.annotations).to.have.keys(KEPT_ANNOTATION);
    expect(convert(there, 'v2', 'v1')).to.deep.equal(long);
  });

  describe('under seeded objects', () => {
    const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
    const few = (item) => fc.array(item, { maxLength: 3 });
    const word = fc.constantFrom('a', 'b', '', 'a,b', 'a b', '-a');
    const duration = fc.constantFrom('90s', '1m30s', '1.5s', '0', '-1h', '1d', '2562048h', '1ns');
    const quantity = fc.constantFrom('1Gi', '1G', '1e3', '0.5Ki', '100m', '8Ei', 'lots', 1024, 2n ** 62n);
    const number = fc.constantFrom(0, 3, 90, -1, 1024, 2n ** 63n - 1n);
    const metadata = some({
      labels: some({ 'example.com/team': fc.constantFrom('a', ''), x: fc.constant('y') }),
      annotations: some({ ttl: duration, class: word, notes: word }),
    }).map((maps) =>
      Object.fromEntries(Object.entries(maps).filter(([, map]) => Object.keys(map).length > 0)),
    );
    const specs = {
      v1: some({
        engine: fc.constantFrom('classic', 'other'),
        timeout: duration,
        grace: fc.oneof(number, fc.constantFrom(0.1, 1e-10)),
        memory: quantity,
        disk: number,
        zones: word,
        codes: few(number),
        mode: fc.constantFrom('fast', 'quick', 'slow', 'idle', 'none'),
        team: word,
        notes: word,
        host: word,
        hosts: few(word),
        user: word,
        class: word,
        limits: some({ retries: fc.constantFrom('3', '03', '4', 'x') }),
        ports: few(some({ name: word, num: number })),
      }),
      v2: some({
        strategy: some({ type: fc.constantFrom('Rolling', 'Recreate'), surge: number }),
        timeoutSeconds: number,
        ttlSeconds: number,
        grace: duration,
        memoryBytes: number,
        disk: quantity,
        zones: few(word),
        codes: fc.constantFrom('', '1; 2', '01', '1;2'),
        mode: fc.constantFrom('Turbo', 'Eco', 'Off', 'Auto'),
        hosts: few(word),
        account: word,
        accountName: word,
        class: word,
        limits: some({ retries: number }),
        ports: few(some({ name: word, number, protocol: fc.constantFrom('TCP', 'UDP') })),
      }),
    };
    const settings = { seed: 20_240_229, numRuns: 300 };

    for (const [from, to] of Object.entries(other)) {
      it(`lose nothing through ${from} ${to} ${from}, and write only valid labels`, () => {
        fc.assert(
          fc.property(specs[from], metadata, (spec, maps) => {
            const there = convert(job(spec, maps), from, to);
            expect(Object.values(there.metadata.labels ?? {}).every(LABEL_VALUE.allows)).to.equal(true);
            expect(convert(there, to, from)).to.deep.equal(job(spec, maps));
          }),
          settings,
        );
      });

      it(`lose no edit made in ${to}, and give it no other meaning in ${from}`, () => {
        const bare = (object, a, b) => visible(convert(visible(object), a, b));
        fc.assert(
          fc.property(specs[from], metadata, specs[to], fc.nat(), (spec, maps, changes, pick) => {
            const there = convert(make[from](spec, maps), from, to);
            const names = Object.keys({ ...there.spec, ...changes }).filter(
              (_, index) => pick & (1 << index),
            );
            for (const name of names) there.spec[name] = changes[name];
            const written = parseJson(printJson(there));
            const back = convert(written, to, from);
            expect(convert(back, from, to).spec).to.deep.equal(written.spec);

            // Kept data changes spellings, and adds what the other version cannot read. It changes no meaning.
            const [meant, plain] = [back, bare(written, to, from)].map((one) => bare(one, from, to).spec);
            for (const name of Object.keys({ ...meant, ...plain }).filter((one) => one !== 'limits'))
              expect(meant[name], name).to.deep.equal(plain[name]);
          }),
          settings,
        );
      });
    }
  });
});
