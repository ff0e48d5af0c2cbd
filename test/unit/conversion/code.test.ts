import { expect } from 'chai';
import fc from 'fast-check';
import { parseJson, printJson } from '../../../src/common/json.js';
import { defineConversion } from '../../../src/conversion/define.js';
import { KEPT_ANNOTATION } from '../../../src/conversion/kept.js';
import { applyDefaults } from '../../../src/schema/defaults.js';
import { boolean, convertWith, integer, list, map, object, oneOf, string } from './widgets.js';

const UNITS = { Seconds: 1, Minutes: 60 };

const schemas = {
  v1: object({
    spec: object({
      size: integer,
      endpoint: string,
      seconds: integer,
      legacy: boolean,
      level: oneOf('low', 'old'),
      peers: list(object({ name: string, url: string })),
      env: list(object({ name: string, value: string, note: string })),
    }),
  }),
  v2: object({
    spec: object({
      replicas: integer,
      host: string,
      port: integer,
      period: object({ count: integer, unit: oneOf('Seconds', 'Minutes') }),
      surge: integer,
      level: oneOf('low', 'new'),
      peers: list(object({ name: string, host: string, port: integer, weight: integer })),
      env: map(string),
    }),
  }),
};

function parseAddress(text) {
  const [, host, port] = /^([^:]+)(?::(\d+))?$/.exec(text ?? '') ?? [];
  return { host, port: port && Number(port) };
}
const printAddress = ({ host, port }) => host && (port === undefined ? host : `${host}:${port}`);

const v1 = {
  name: 'v1',
  fields: [{ from: '/spec/size', to: '/spec/replicas' }],
  toHub({ spec }, hub) {
    if (!spec) return;
    hub.spec = { ...hub.spec, ...parseAddress(spec.endpoint) };
    if (spec.seconds !== undefined) hub.spec.period = { count: spec.seconds, unit: 'Seconds' };
    spec.peers?.forEach((peer, index) => Object.assign(hub.spec.peers[index], parseAddress(peer.url)));
    hub.spec.env = spec.env && Object.fromEntries(spec.env.map(({ name, value }) => [name, value]));
  },
  fromHub: ({ spec }, old) =>
    spec && {
      ...old,
      spec: {
        ...old.spec,
        endpoint: printAddress(spec),
        seconds: spec.period?.count * UNITS[spec.period?.unit],
        peers: spec.peers?.map((peer) => ({ name: peer.name, url: printAddress(peer) })),
        env:
          spec.env &&
          Object.keys(spec.env)
            .sort()
            .map((name) => ({ name, value: spec.env[name] })),
      },
    },
};

const convertBy = (version, versions = schemas) =>
  convertWith(
    { hub: 'v2', versions: [{ name: 'v1', fields: version.fields }] },
    versions,
    new Map([['v1', version]]),
  );
const convert = convertBy(v1);
const widget = (spec, metadata = {}) => ({ metadata: { name: 'w', ...metadata }, spec });
const other = { v1: 'v2', v2: 'v1' };

function edited(from, spec, edit, using = convert) {
  const there = using(widget(spec), from, other[from]);
  edit(there.spec, there);
  return using(there, other[from], from).spec;
}

describe('a conversion with code', () => {
  it('runs after the rules, and leaves no annotation on an object that converts exactly', () => {
    const old = widget({ size: 2, endpoint: 'db:5432', peers: [{ name: 'a', url: 'x:1' }] });
    const hub = widget({ replicas: 2, host: 'db', port: 5432, peers: [{ name: 'a', host: 'x', port: 1 }] });
    expect([convert(old, 'v1', 'v2'), convert(hub, 'v2', 'v1')]).to.deep.equal([hub, old]);
  });

  const peers = [
    { name: 'a', host: 'x', weight: 1 },
    { name: 'b', host: 'y', weight: 2 },
  ];
  const minutes = { period: { count: 2, unit: 'Minutes' }, surge: 1 };
  const env = [
    { name: 'b', value: '1', note: 'second' },
    { name: 'a', value: '1', note: 'first' },
  ];
  const edits = {
    'keeps a spelling beside an edit': [
      'v1',
      { endpoint: 'db:080' },
      (s) => (s.replicas = 1),
      { endpoint: 'db:080', size: 1 },
    ],
    'lets an edit replace a spelling': [
      'v1',
      { endpoint: 'db:080' },
      (s) => (s.port = 81),
      { endpoint: 'db:81' },
    ],
    'lets an edit replace what it could not read': [
      'v1',
      { endpoint: ':' },
      (s) => (s.host = 'db'),
      { endpoint: 'db' },
    ],
    'does not bring back what was deleted': [
      'v1',
      { endpoint: 'db', legacy: true },
      (s) => delete s.host,
      { legacy: true },
    ],
    'puts back fields that only mean something together': [
      'v2',
      minutes,
      (s) => (s.size = 1),
      { ...minutes, replicas: 1 },
    ],
    'does not put a unit back beside a new number': [
      'v2',
      minutes,
      (s) => (s.seconds = 90),
      { period: { count: 90, unit: 'Seconds' }, surge: 1 },
    ],
    'follows items that were reordered': [
      'v2',
      { peers },
      (s) => s.peers.reverse(),
      { peers: peers.toReversed() },
    ],
    'follows an item that was edited': [
      'v2',
      { peers },
      (s) => (s.peers = [{ name: 'b', url: 'z' }]),
      { peers: [{ name: 'b', host: 'z', weight: 2 }] },
    ],
    'keeps the order of a list that code made a map': [
      'v1',
      { env },
      (s) => (s.env.a = '2'),
      { env: [env[0], { ...env[1], value: '2' }] },
    ],
    'shows no older value for one that this version cannot hold': [
      'v1',
      { level: 'old' },
      (s) => (s.level = 'new'),
      {},
    ],
  };
  for (const [title, [from, spec, edit, expected]] of Object.entries(edits)) {
    it(title, () => expect(edited(from, spec, edit)).to.deep.equal(expected));
  }

  it('takes no default of the other version for an edit', () => {
    const port = { ...integer, default: 80 };
    const v2 = object({ spec: object({ ...schemas.v2.properties.spec.properties, port }) });
    const spec = { endpoint: 'db:x', legacy: true };
    const host = {
      ...v1,
      fromHub: ({ spec }, old) => void (old.spec.endpoint = `${spec.host}:${spec.port}`),
    };
    const using = convertBy(host, { ...schemas, v2 });
    expect(edited('v1', spec, (_, hub) => applyDefaults(v2, hub), using)).to.deep.equal(spec);
  });

  it('brings back a value that only one function maps', () => {
    const oneWay = convertBy({ toHub: (_, hub) => (hub.spec.level = 'new') });
    expect(edited('v1', { level: 'old' }, () => {}, oneWay)).to.deep.equal({ level: 'old' });
  });

  it('leaves out an integer that overflows, and keeps its source', () => {
    const old = widget({ endpoint: `db:${'9'.repeat(25)}` });
    const hub = convert(old, 'v1', 'v2');
    expect([hub.spec, convert(hub, 'v2', 'v1')]).to.deep.equal([{ host: 'db' }, old]);
  });

  describe('with a uint32, which controller-gen declares as an int32', () => {
    const int32 = { ...integer, format: 'int32' };
    const spec = object({
      spec: object({ asn: int32, text: string, parsed: int32, bounded: { ...int32, maximum: 2 ** 32 - 1 } }),
    });
    const toHub = (from, to) => {
      const number = Number(from.spec.text);
      Object.assign(to.spec, { parsed: number, bounded: number });
    };
    const convert = convertBy({ toHub }, { v1: spec, v2: spec });

    for (const [title, given, made] of [
      ['carries it as rules do', { asn: 4_200_000_000 }, {}],
      ['makes one only where the maximum allows it', { text: '4200000000' }, { bounded: 4_200_000_000 }],
      ['makes none past the maximum', { text: '4294967296' }, {}],
    ])
      it(title, () => expect(convert(widget(given), 'v1', 'v2').spec).to.eql({ ...given, ...made }));
  });

  it('refuses an async function at once, since one with caches gets no round trip', () => {
    const versions = [{ name: 'v1', async toHub() {} }];
    expect(() => defineConversion({ name: 'a', hub: 'v2', versions })).to.throw(/toHub: must not be async/);
  });

  it('opens what rules alone have kept, and the reverse', () => {
    const rules = convertWith({ hub: 'v2', versions: [{ name: 'v1', fields: v1.fields }] }, schemas);
    const noop = convertBy({ fields: v1.fields, toHub() {} });
    const hub = widget({ replicas: 1, surge: 2, peers });
    for (const [before, after] of [
      [rules, noop],
      [noop, rules],
    ]) {
      const old = before(hub, 'v2', 'v1');
      old.spec.peers.reverse();
      expect(after(old, 'v1', 'v2')).to.deep.equal(widget({ ...hub.spec, peers: peers.toReversed() }));
    }
  });

  it('writes only valid labels, and nothing else of metadata', () => {
    const labelled = convertBy({
      toHub({ spec }, hub) {
        hub.metadata = {
          name: 'other',
          labels: { ...hub.metadata.labels, to: spec.endpoint, 'no key': 'x', n: 1 },
        };
      },
      fromHub({ metadata }, old) {
        old.spec.endpoint = metadata.labels?.to;
        delete old.metadata.labels?.to;
      },
    });
    expect(labelled(widget({ endpoint: 'db' }), 'v1', 'v2')).to.deep.equal(
      widget({}, { labels: { to: 'db' } }),
    );
    const odd = widget({ endpoint: 'db:1' }, { labels: { to: 'own' }, managedFields: [{ manager: 'm' }] });
    const hub = labelled(odd, 'v1', 'v2');
    expect(hub.metadata).to.have.keys('name', 'annotations', 'managedFields');
    expect(labelled(hub, 'v2', 'v1')).to.deep.equal(odd);
  });

  it('lets no forged entry reach metadata, or make a function fail', () => {
    const v2 = [
      { path: ['metadata', 'name'], value: 'x', seen: 'w' },
      { path: ['metadata', 'labels', 'admin'], value: 'true' },
      { path: ['spec', 'peers'], value: 7 },
      { path: ['spec', 'surge'], value: 1 },
    ].map((entry) => ({ ...entry, code: true }));
    const annotations = { [KEPT_ANNOTATION]: printJson({ format: 1, versions: { v2 } }) };
    const careless = convertBy({ fromHub: ({ spec }) => void (spec.surge === 2 && spec.missing.field) });
    expect(convert(widget({}, { annotations }), 'v1', 'v2').metadata).to.deep.equal({ name: 'w' });
    const choking = { [KEPT_ANNOTATION]: annotations[KEPT_ANNOTATION].replace('"value":1', '"value":2') };
    expect(careless(widget({}, { annotations: choking }), 'v1', 'v2').spec).not.to.have.property('surge');
  });

  for (const [toHub, message] of [
    [({ spec }) => spec.a.b, 'toHub of v1 threw: Cannot read'],
    [() => Promise.reject(new Error('late')), 'toHub of v1 returned a promise'],
  ]) {
    it(`fails with: ${message}`, () =>
      expect(() => convertBy({ toHub })(widget({}), 'v1', 'v2')).to.throw(message));
  }

  describe('under seeded objects', () => {
    const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
    const name = fc.constantFrom('a', 'b', 'c');
    const address = fc.constantFrom('x', 'x:1', 'y:01', ':', '');
    const count = fc.integer({ min: 0, max: 2 });
    const few = (item) => fc.array(item, { maxLength: 3 });
    const specs = {
      v1: some({
        size: count,
        endpoint: address,
        seconds: fc.constantFrom(1, 60, 120),
        legacy: fc.boolean(),
        level: fc.constantFrom('low', 'old'),
        peers: few(some({ name, url: address })),
        env: few(some({ name, value: name, note: name })),
      }),
      v2: some({
        replicas: count,
        host: address,
        port: count,
        period: some({ count, unit: fc.constantFrom('Seconds', 'Minutes') }),
        surge: count,
        level: fc.constantFrom('low', 'new'),
        peers: few(some({ name, host: address, port: count, weight: count })),
        env: few(fc.tuple(name, name)).map(Object.fromEntries),
      }),
    };
    const settings = { seed: 20_240_229, numRuns: 200 };

    for (const [from, to] of Object.entries(other)) {
      it(`loses nothing through ${from} ${to} ${from}`, () => {
        fc.assert(
          fc.property(specs[from], (spec) => {
            expect(convert(convert(widget(spec), from, to), to, from)).to.deep.equal(widget(spec));
          }),
          settings,
        );
      });

      it(`brings an edit made in ${to} back alike from a copy of the original`, () => {
        const byCopy = convertBy({ ...v1, varies: true });
        fc.assert(
          fc.property(specs[from], specs[to], (spec, changes) => {
            const edit = (there) => Object.assign(there, changes);
            expect(edited(from, spec, edit, byCopy)).to.deep.equal(edited(from, spec, edit));
          }),
          settings,
        );
      });

      it(`loses no edit made in ${to}, and gives it no other meaning in ${from}`, () => {
        const bare = (spec, a, b) => convert(widget(spec), a, b).spec;
        fc.assert(
          fc.property(specs[from], specs[to], fc.nat(), (spec, changes, pick) => {
            const there = convert(widget(spec), from, to);
            const names = Object.keys({ ...there.spec, ...changes }).filter(
              (_, index) => pick & (1 << index),
            );
            for (const name of names) there.spec[name] = changes[name];
            const written = parseJson(printJson(there));
            const back = convert(written, to, from);
            expect(convert(back, from, to).spec).to.deep.equal(written.spec);

            // Read with no annotation, each field is what was written, or what the functions make of that.
            const [meant, plain] = [bare(back.spec, from, to), bare(bare(written.spec, to, from), from, to)];
            for (const name of ['replicas', 'size', 'host', 'port', 'endpoint', 'seconds', 'level'])
              expect(meant[name], name).to.be.oneOf([written.spec[name], plain[name]]);
          }),
          settings,
        );
      });
    }
  });
});

describe('defineConversion', () => {
  const plugin = defineConversion({ name: 'widgets', hub: 'v2', versions: [v1, { name: 'v0' }] });

  it('has its rules as plain data', () => {
    expect(plugin.conversion).to.deep.equal({
      hub: 'v2',
      versions: [{ name: 'v1', fields: v1.fields }, { name: 'v0' }],
    });
    expect(plugin.versionsWithCode).to.deep.equal(['v1']);
  });

  it('converts between two other versions through the hub', async () => {
    const versions = { ...schemas, v0: object({ spec: object({ host: string }) }) };
    const handler = await plugin.init({ schemas: { schemaOf: async ({ version }) => versions[version] } });
    const to = (toVersion, version, one) =>
      handler.convert(one, { kind: { group: 'example.com', version, kind: 'Widget' }, toVersion });
    const oldest = await to('v0', 'v1', widget({ endpoint: 'db:080', legacy: true }));
    expect(oldest.spec).to.deep.equal({ host: 'db' });
    expect(await to('v1', 'v0', oldest)).to.deep.equal(widget({ endpoint: 'db:080', legacy: true }));
  });

  for (const [version, message] of [
    [{ name: 'v1', tohub() {} }, 'versions[0]: Unrecognized key: "tohub"'],
    [{ name: 'v1', toHub: 'x' }, 'versions[0].toHub: must be a function'],
    [{ name: 'v1', fields: [{ from: 'spec.a', to: '/spec/b' }] }, 'fields[0].from: must be a JSON Pointer'],
    [{ name: 'v1', fields: [{ from: '/spec/a' }] }, 'fields[0].to: set from and to, or constant'],
  ]) {
    it(`refuses: ${message}`, () =>
      expect(() => defineConversion({ name: 'widgets', hub: 'v2', versions: [version] })).to.throw(message));
  }
});
