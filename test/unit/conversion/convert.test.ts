import { randomBytes } from 'node:crypto';
import { expect } from 'chai';
import { conversionPlugin } from '../../../src/conversion/index.js';
import { KEPT_ANNOTATION } from '../../../src/conversion/kept.js';
import { conversion, convertWith, integer, list, object, schemas, string } from './widgets.js';

const convert = convertWith(conversion, schemas);
const widget = (spec, annotations?) => ({
  metadata: { name: 'w', ...(annotations && { annotations }) },
  spec,
});

/** A hub object's spec after a v1 client has edited it. */
function editedInV1(spec, edit, using = convert) {
  const old = using(widget(spec), 'v2', 'v1');
  edit(old.spec, old);
  return using(old, 'v1', 'v2').spec;
}

describe('declarative conversion', () => {
  const pairs = {
    'a string and a nested number': [{ size: '3' }, { scale: { replicas: 3 } }],
    'the largest int64': [{ size: '9223372036854775807' }, { scale: { replicas: 9223372036854775807n } }],
    'mapped values': [{ mode: 'fast' }, { mode: 'Turbo' }],
    'a value outside the map': [{ mode: 'Balanced' }, { mode: 'Balanced' }],
    'a field and a child of the same path': [{ image: 'app' }, { image: { name: 'app' } }],
    'a value and a list of one': [{ host: 'a' }, { hosts: ['a'] }],
    'a moved list with a renamed field': [
      { ports: [{ name: 'web', num: 80 }] },
      { network: { ports: [{ name: 'web', number: 80 }] } },
    ],
    'a keyed list and a map of strings': [
      {
        env: [
          { name: 'A', value: '1' },
          { name: '__proto__', value: '2' },
        ],
      },
      { env: JSON.parse('{"A": "1", "__proto__": "2"}') },
    ],
    'a keyed list and a map of objects': [
      { volumes: [{ name: 'data', path: '/data' }] },
      { volumes: { data: { mountPath: '/data' } } },
    ],
    'lists of strings and of objects': [{ peers: ['a'] }, { peers: [{ address: 'a' }] }],
    'a renamed field in a map': [{ zones: { eu: { weight: 1 } } }, { zones: { eu: { share: 1 } } }],
  };
  for (const [title, [v1, v2]] of Object.entries(pairs)) {
    it(`converts ${title} both ways, with no annotation`, () => {
      expect(convert(widget(v1), 'v1', 'v2')).to.deep.equal(widget(v2));
      expect(convert(widget(v2), 'v2', 'v1')).to.deep.equal(widget(v1));
    });
  }

  it('converts between spokes through the hub', () => {
    const v1 = { ...widget({ size: '2', paused: true, ports: [{ name: 'web', num: 80 }] }), status: {} };
    expect(convert(v1, 'v1', 'v3')).to.deep.equal({
      ...widget({ replicas: 2, ports: { web: { number: '80' } } }),
      status: { paused: 'Yes' },
    });
  });

  describe('after an edit in the other version', () => {
    const cases = {
      'keeps a hidden field beside an edited one': [
        { scale: { replicas: 1, surge: 2 } },
        (spec) => (spec.size = '5'),
        { scale: { replicas: 5, surge: 2 } },
      ],
      'keeps a hidden field whose visible sibling was deleted': [
        { scale: { replicas: 1, surge: 2 } },
        (spec) => delete spec.size,
        { scale: { surge: 2 } },
      ],
      'lets a hidden field go with its deleted parent': [
        { zones: { eu: { region: 'west' }, us: { region: 'east' } } },
        (spec) => delete spec.zones.eu,
        { zones: { us: { region: 'east' } } },
      ],
      'prefers a new value to one that was hidden': [
        { level: 'extreme' },
        (spec) => (spec.level = 'low'),
        { level: 'low' },
      ],
      "keeps a list's other items behind an edited first": [
        { hosts: ['a', 'b'] },
        (spec) => (spec.host = 'c'),
        { hosts: ['c', 'b'] },
      ],
      'deletes the list with the value that stood for it': [
        { hosts: ['a', 'b'] },
        (spec) => delete spec.host,
        {},
      ],
      'puts a hidden item back among the others': [
        { flags: ['a', 'c'] },
        (spec) => spec.flags.push('b'),
        { flags: ['a', 'c', 'b'] },
      ],
    };
    for (const [title, [before, edit, after]] of Object.entries(cases)) {
      it(title, () => expect(editedInV1(before, edit)).to.deep.equal(after));
    }

    const [a, b, c] = [
      { name: 'a', number: 1, protocol: 'A' },
      { name: 'b', number: 2, protocol: 'B' },
      { name: 'c', number: 3 },
    ];
    const [one, two] = [
      { number: 1, protocol: 'A' },
      { number: 2, protocol: 'B' },
    ];
    const lists = {
      reordered: [[a, b, c], (ports) => ports.reverse(), [c, b, a]],
      removed: [[a, b], (ports) => ports.shift(), [b]],
      'added in front': [[a, b], (ports) => ports.unshift({ name: 'c', num: 3 }), [c, a, b]],
      replaced: [[a, b], (ports) => (ports[0] = { name: 'c', num: 3 }), [c, b]],
      renamed: [[a, b], (ports) => (ports.reverse()[0].name = 'z'), [{ ...b, name: 'z' }, a]],
      'given each other’s values': [
        [a, b],
        (ports) => ([ports[0].num, ports[1].num] = [2, 1]),
        [
          { ...a, number: 2 },
          { ...b, number: 1 },
        ],
      ],
      'nameless and reordered': [[one, two], (ports) => ports.reverse(), [two, one]],
      'nameless and edited': [[one, two], (ports) => (ports[1].num = 9), [one, { ...two, number: 9 }]],
      'nameless, removed and added': [
        [one, two],
        (ports) => ports.push({ num: 9 }) && ports.shift(),
        [two, { number: 9 }],
      ],
      'alike and shifted': [
        [one, { ...one, protocol: 'B' }],
        (ports) => ports.push({ num: 9 }),
        [one, { ...one, protocol: 'B' }, { number: 9 }],
      ],
    };
    for (const [title, [before, edit, after]] of Object.entries(lists)) {
      it(`follows list items that were ${title}`, () => {
        const spec = editedInV1({ network: { ports: before } }, ({ ports }) => edit(ports));
        expect(spec.network.ports).to.deep.equal(after);
      });
    }

    it('gives a keyed list its order back, with new entries last', () => {
      const env = ['z', 'gone', 'm'].map((name) => ({ name, value: '1' }));
      const hub = convert(widget({ env }), 'v1', 'v2');
      hub.spec.env = { a: '2', m: '1', z: '3' };
      expect(convert(hub, 'v2', 'v1').spec.env).to.deep.equal([
        { name: 'z', value: '3' },
        { name: 'm', value: '1' },
        { name: 'a', value: '2' },
      ]);
    });

    it('keeps the spelling of a number only while it is that number', () => {
      const hub = convert(widget({ size: '007' }), 'v1', 'v2');
      expect(convert(hub, 'v2', 'v1').spec.size).to.equal('007');
      hub.spec.scale.replicas = 8;
      expect(convert(hub, 'v2', 'v1').spec.size).to.equal('8');
    });

    const withPorts = (v1, v2) =>
      convertWith(
        { hub: 'v2', versions: [{ name: 'v1' }] },
        { v1: object({ spec: object(v1) }), v2: object({ spec: object(v2) }) },
      );

    it("does not take the API server's defaults for edits", () => {
      const using = withPorts(
        {
          size: { ...integer, default: 1 },
          ports: list(object({ port: integer, tier: { ...string, default: 'x' } })),
        },
        { size: string, ports: list(object({ port: integer, hidden: string })) },
      );
      const ports = [
        { port: 1, hidden: 'a' },
        { port: 2, hidden: 'b' },
      ];
      const defaulted = (spec) => {
        spec.size = 1;
        spec.ports = spec.ports.toReversed().map((port) => ({ ...port, tier: 'x' }));
      };
      const after = editedInV1({ size: 'big', ports }, defaulted, using);
      expect(after.ports).to.deep.equal(ports.toReversed());
      expect(after.size).to.equal('big');
    });

    it("goes by a list's declared keys", () => {
      const keyed = (fields) => ({ ...list(object(fields)), 'x-kubernetes-list-map-keys': ['id'] });
      const using = withPorts(
        { ports: keyed({ id: integer, x: integer }) },
        { ports: keyed({ id: integer, x: integer, hidden: string }) },
      );
      const ports = [
        { id: 1, x: 1, hidden: 'a' },
        { id: 2, x: 2, hidden: 'b' },
      ];
      const after = editedInV1(
        { ports },
        (spec) =>
          (spec.ports = [
            { id: 3, x: 1 },
            { id: 1, x: 2 },
          ]),
        using,
      );
      expect(after.ports).to.deep.equal([
        { id: 3, x: 1 },
        { id: 1, x: 2, hidden: 'a' },
      ]);
    });
  });

  describe('the annotation', () => {
    const stored =
      '{"format":1,"versions":{"v2":[{"path":["spec","scale","surge"],"value":2,"parents":1},' +
      '{"path":["spec","network","ports"],"items":[[0,[{"path":["protocol"],"value":"TCP"}]]],"ids":[[198427229,250427680]]}]}}';
    const hub = widget({
      scale: { surge: 2 },
      network: { ports: [{ name: 'web', number: 80, protocol: 'TCP' }] },
    });

    it('has the format that stored objects hold', () => {
      const old = widget({ ports: [{ name: 'web', num: 80 }] }, { [KEPT_ANNOTATION]: stored });
      expect(convert(hub, 'v2', 'v1').metadata).to.deep.equal(old.metadata);
      expect(convert(old, 'v1', 'v2')).to.deep.equal(hub);
    });

    for (const text of ['', '{', 'null', '[]', '{"format":2}', '{"format":1,"deflated":"!"}']) {
      it(`is left alone where it reads ${text || 'nothing'}`, () => {
        const annotations = { [KEPT_ANNOTATION]: text };
        expect(convert(widget({ host: 'a' }, annotations), 'v1', 'v2')).to.deep.equal(
          widget({ hosts: ['a'] }, annotations),
        );
      });
    }

    it('cannot reach metadata or a prototype', () => {
      const v2 = [
        ['metadata', 'name'],
        ['metadata', 'uid'],
        ['kind'],
        [],
        ['__proto__', 'x'],
        ['spec', 'constructor', 'prototype', 'x'],
      ].map((path) => ({ path, value: 'x', default: 'w' }));
      const annotations = { [KEPT_ANNOTATION]: JSON.stringify({ format: 1, versions: { v2 } }) };
      expect(convert(widget({}, annotations), 'v1', 'v2')).to.deep.equal(widget({}));
      expect({}).not.to.have.property('x');
    });

    it('is ignored where it nests too deeply to print', () => {
      const value = '['.repeat(20_000) + ']'.repeat(20_000);
      const text = `{"format":1,"versions":{"v2":[{"path":["spec","extra"],"value":${value}}]}}`;
      expect(convert(widget({}, { [KEPT_ANNOTATION]: text }), 'v1', 'v2').spec).to.deep.equal({});
    });

    it('is ignored where its paths lead too deep to print, alone or through list items', () => {
      const deep = (length) => ({ path: Array(length).fill('a'), value: 1, parents: length });
      const inItem = (entry) => ({
        path: ['spec', 'network', 'ports'],
        ids: [[]],
        keys: [],
        items: [[0, [entry]]],
      });
      const restored = (...v2) => {
        const annotations = { [KEPT_ANNOTATION]: JSON.stringify({ format: 1, versions: { v2 } }) };
        return convert(widget({ ports: [{}] }, annotations), 'v1', 'v2');
      };
      expect(restored(inItem(deep(1))).spec.network.ports).to.deep.equal([{ a: 1 }]);
      expect(restored(deep(20_000), inItem(deep(499)))).to.deep.equal(widget({ network: { ports: [{}] } }));
    });

    it('is followed only so far where it would cost time out of all proportion', () => {
      const restored = (v2) => {
        const annotations = { [KEPT_ANNOTATION]: JSON.stringify({ format: 1, versions: { v2 } }) };
        return convert(widget({ ports: [{}] }, annotations), 'v1', 'v2').spec.network.ports;
      };
      const path = ['spec', 'network', 'ports'];
      expect(restored(Array(1000).fill({ path, omitted: [[0, { name: 'x' }]] }))).to.have.length(5);
      const keyed = (count) => ({
        path,
        ids: [[]],
        keys: Array(count).fill('k'),
        items: [[0, [{ path: ['a'], value: 1 }]]],
      });
      expect([restored([keyed(64)]), restored([keyed(65)])]).to.deep.equal([[{ a: 1 }], [{}]]);
    });

    it('keeps a deep field, and fails for one too deep to be read back', () => {
      const nested = (depth) => widget({ extra: { a: JSON.parse('['.repeat(depth) + ']'.repeat(depth)) } });
      expect(convert(convert(nested(497), 'v1', 'v2'), 'v2', 'v1')).to.deep.equal(nested(497));
      expect(() => convert(nested(498), 'v1', 'v2')).to.throw('deeper than the 500 levels');
    });

    it('fails for more than it would inflate, however well that compresses', () => {
      const huge = widget({ image: { tag: 'x'.repeat(2 ** 23) } });
      expect(() => convert(huge, 'v2', 'v1')).to.throw('at most 8388608 can be kept');
    });

    it('is compressed to fit beside the other annotations', () => {
      const large = widget({ image: { tag: 'é'.repeat(400_000) } }, { other: 'x'.repeat(250_000) });
      const old = convert(large, 'v2', 'v1');
      expect(old.metadata.annotations[KEPT_ANNOTATION].length).to.be.below(10_000);
      expect(convert(old, 'v1', 'v2')).to.deep.equal(large);
    });

    it('fails and names the field where even that would lose data', () => {
      const huge = widget({ scale: { surge: 1 }, image: { tag: randomBytes(250_000).toString('hex') } });
      expect(() => convert(huge, 'v2', 'v1')).to.throw('the largest is spec.image.tag of v2');
    });
  });

  describe('as a plugin', () => {
    const call = { kind: { group: 'example.com', version: 'v1', kind: 'Widget' }, toVersion: 'v2' };
    const handlerFor = (versions) =>
      conversionPlugin.init({
        config: conversion,
        schemas: { schemaOf: async ({ version }) => versions[version] },
      });

    it('follows a change of the CRD', async () => {
      const versions = { ...schemas };
      const handler = await handlerFor(versions);
      expect((await handler.convert(widget({ legacy: true }), call)).spec).to.deep.equal({});
      versions.v2 = versions.v1;
      await new Promise(setImmediate);
      expect((await handler.convert(widget({ legacy: true }), call)).spec).to.deep.equal({ legacy: true });
    });

    it('names a version that the CRD lacks', async () => {
      const handler = await handlerFor({ v1: schemas.v1 });
      const error = await handler.convert(widget({}), call).catch((error) => error);
      expect(error.message).to.equal('no CRD has a version v2 of Widget.example.com');
    });
  });
});
