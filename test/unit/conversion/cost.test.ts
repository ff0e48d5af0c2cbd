import { deflateRawSync } from 'node:zlib';
import { expect } from 'chai';
import { converterFor } from '../../../src/conversion/converter.js';
import { fingerprint } from '../../../src/conversion/identity.js';
import { conversionPlugin } from '../../../src/conversion/index.js';
import { KEPT_ANNOTATION } from '../../../src/conversion/kept.js';
import { anything, convertWith, integer, list, object, string } from './widgets.js';

const conversion = { hub: 'v2', versions: [{ name: 'v1' }] };
const open = object({ spec: anything });
const widget = (spec, data) => ({
  metadata: { name: 'w', annotations: { [KEPT_ANNOTATION]: JSON.stringify({ format: 1, ...data }) } },
  spec,
});
const deflated = (text) => ({ deflated: deflateRawSync(text).toString('base64') });
const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const nested = (depth, wrap, inner) => times(depth, () => wrap).reduce((value, one) => one(value), inner);

describe('the cost of a forged annotation', () => {
  /** How often restoring these entries looks at a field of the object. */
  function looks(spec, entries) {
    let count = 0;
    const watched = (value) => {
      if (typeof value !== 'object') return value;
      for (const key of Object.keys(value)) value[key] = watched(value[key]);
      return new Proxy(value, {
        getOwnPropertyDescriptor: (target, key) => (count++, Reflect.getOwnPropertyDescriptor(target, key)),
      });
    };
    const route = ['v1', 'v2'].map((name) => ({ name, schema: open }));
    converterFor(conversion, route)(widget(watched(spec), { versions: { v2: entries } }));
    return count;
  }

  // Each takes a size, by which both the object and its annotation grow.
  const forgeries = {
    'a long path to remove': (size) => [
      nested(size, (a) => ({ a }), {}),
      [{ path: ['spec', ...times(size, () => 'a')], seen: {}, parents: size }],
    ],
    'a long path to create': (size) => [
      nested(size, (a) => ({ a }), {}),
      [{ path: ['spec', ...times(size * 2, () => 'a')], value: 1, parents: size * 2 }],
    ],
    'many list keys': (size) => [
      { a: times(size, () => ({ k0: 1 })) },
      [{ path: ['spec', 'a'], ids: [[1]], keys: times(size, (index) => `k${index}`) }],
    ],
    'lists in lists': (size) => [
      {
        a: nested(
          size,
          (item) => [item],
          times(size * 100, () => ({ k: 1 })),
        ),
      },
      times(size, (depth) => ({ path: ['spec', 'a', ...times(depth, () => '0')], ids: [[1]] })),
    ],
  };
  for (const [title, forge] of Object.entries(forgeries)) {
    it(`grows in proportion for ${title}`, () => {
      expect(looks(...forge(64)) / looks(...forge(16))).to.be.within(2, 5);
    });
  }

  const call = () => ({ kind: { group: 'example.com', version: 'v1', kind: 'Widget' }, toVersion: 'v2' });
  const start = () => conversionPlugin.init({ config: conversion, schemas: { schemaOf: async () => open } });
  const value = 'x'.repeat(8_000_000);
  const bombs = {
    'expand a thousandfold': JSON.stringify({ v2: [{ path: ['spec', 'a'], value }] }),
    'expand past the limit': value + value,
  };
  for (const [title, text] of Object.entries(bombs)) {
    it(`stops a list of objects that ${title}, and lets other work run meanwhile`, async () => {
      const [handler, review, data] = [await start(), call(), deflated(text)];
      let [converted, turns] = [0, 0];
      const error = await (async () => {
        for (; converted < 500; converted++) {
          await handler.convert(widget({}, data), review);
          setImmediate(() => turns++);
        }
      })().catch((error) => error);
      expect(error.message).to.include('list fewer objects at a time');
      expect(converted).to.be.within(10, 30);
      expect(turns).to.equal(converted);
      expect((await handler.convert(widget({}, data), call())).metadata.name).to.equal('w');
    });
  }

  it('counts the batches of a long list together, and other lists apart', async () => {
    const [handler, data] = [await start(), deflated(Object.values(bombs)[0])];
    const batchOf = (list) => handler.convert(widget({}, data), { ...call(), list });
    const error = await (async () => {
      for (let batch = 0; batch < 30; batch++) await batchOf('a');
    })().catch((error) => error);
    expect(error?.message).to.include('list fewer objects at a time');
    expect((await batchOf('b')).metadata.name).to.equal('w');
  });

  it('leaves data for versions off the route as it is', () => {
    const carried = widget({}, deflated('{"v9":[{"path":["spec","a"],"value":1}]}'));
    expect(convertWith(conversion, { v1: open, v2: open })(carried, 'v1', 'v2')).to.deep.equal(carried);
  });
});

describe('kept data at the limits of its format', () => {
  const keys = times(65, (index) => `k${index}`);
  const fields = Object.fromEntries(keys.map((key) => [key, integer]));
  const keyed = (more) =>
    object({
      spec: object({ a: { ...list(object({ ...fields, ...more })), 'x-kubernetes-list-map-keys': keys } }),
    });
  const convert = convertWith(conversion, { v1: keyed({}), v2: keyed({ hidden: string }) });
  const item = Object.fromEntries(keys.map((key, index) => [key, index]));
  const spec = { a: [{ ...item, hidden: 'h' }] };

  it('returns to a list with more than 64 keys, from an entry that names none', () => {
    const old = convert({ metadata: {}, spec }, 'v2', 'v1');
    expect(old.metadata.annotations[KEPT_ANNOTATION]).not.to.include('"keys"');
    expect(convert(old, 'v1', 'v2').spec).to.deep.equal(spec);
  });

  it('returns from an entry that names them all, as the first release wrote it', () => {
    const items = [[0, [{ path: ['hidden'], value: 'h' }]]];
    const v2 = [{ path: ['spec', 'a'], items, keys, ids: [fingerprint(item, undefined, keys)] }];
    expect(convert(widget({ a: [item] }, { versions: { v2 } }), 'v1', 'v2').spec).to.deep.equal(spec);
  });

  it('fails to write a path of more than 500 keys, and reads one that is stored', () => {
    const schema = (inner) => object({ spec: nested(500, (a) => object({ a }), object(inner)) });
    const deep = (inner) => nested(500, (a) => ({ a }), inner);
    const between = convertWith(conversion, { v1: schema({}), v2: schema({ b: integer }) });
    expect(() => between({ spec: deep({ b: 1 }) }, 'v2', 'v1')).to.throw('deeper than the 500 levels');
    const v2 = [{ path: ['spec', ...times(500, () => 'a'), 'b'], value: 1 }];
    const { spec } = between(widget(deep({}), { versions: { v2 } }), 'v1', 'v2');
    expect(JSON.stringify(spec)).to.equal(JSON.stringify(deep({ b: 1 })));
  });
});
