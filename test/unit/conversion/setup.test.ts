import { expect } from 'chai';
import fc from 'fast-check';
import * as z from 'zod';
import { asStored } from '../../../src/common/json.js';
import { defineConversion } from '../../../src/conversion/define.js';
import { KEPT_ANNOTATION } from '../../../src/conversion/kept.js';
import { resource } from '../../../src/kube/resources.js';
import { convert } from '../../../src/testing/index.js';
import { integer, list, object, string } from './widgets.js';

const ref = (fields) => object({ kind: string, ...fields });
const schemas = {
  v1: object({ spec: object({ name: string, size: string, notes: string, refs: list(ref()) }) }),
  v2: object({
    spec: object({
      name: string,
      title: string,
      zone: string,
      cpus: integer,
      notes: string,
      refs: list(ref({ version: string })),
    }),
  }),
};

// zone is a configured default, cpus and each version are looked up, and title follows from the name alone.
const plugin = defineConversion({
  name: 'widgets',
  config: z.object({ zone: z.string().optional() }),
  wants: { caches: { known: { resource: resource('v1', 'ConfigMap', 'configmaps') } } },
  hub: 'v2',
  versions: [
    {
      name: 'v1',
      toHub({ spec }, to, { config, caches }) {
        const { data } = caches.known.get('all');
        Object.assign(to.spec, { zone: config.zone, cpus: data[spec.size], title: spec.name?.toUpperCase() });
        for (const one of to.spec.refs ?? []) one.version = data[one.kind];
      },
      fromHub({ spec }, to, { caches }) {
        to.spec.size = Object.entries(caches.known.get('all').data).find(
          ([, cpus]) => cpus === spec.cpus,
        )?.[0];
      },
    },
  ],
});

const BEFORE = { zone: 'north', large: 8, small: 1, A: 'a1', B: 'b1' };

async function converterUnder({ zone, ...data }) {
  const handler = await plugin.init({
    config: { zone },
    caches: { known: { get: () => ({ data: asStored(data) }) } },
    schemas: { schemaOf: async ({ version }) => schemas[version] },
  });
  return async (widget, version, toVersion) =>
    asStored(
      await handler.convert(asStored(widget), {
        kind: { group: 'a.test', version, kind: 'Widget' },
        toVersion,
      }),
    );
}

/** A client of v1 reads an object, the setup changes, and the client writes it back. */
async function rewritten(spec, edit, after, before = BEFORE) {
  const seen = await (await converterUnder(before))({ metadata: { name: 'w' }, spec }, 'v2', 'v1');
  edit(seen.spec, seen);
  return (await (await converterUnder({ ...BEFORE, ...after }))(seen, 'v1', 'v2')).spec;
}

describe('a conversion whose config or caches change between a read and a write', () => {
  const spec = { name: 'a', title: 'A', zone: 'north', cpus: 8, refs: [{ kind: 'A', version: 'a1' }] };
  const none = () => {};
  const changed = { zone: 'south', A: 'a2' };

  for (const [title, stored, edit, after, expected] of [
    ['keeps what was the default', spec, none, changed, spec],
    ['keeps what was not the default', { ...spec, zone: 'east' }, none, changed, { ...spec, zone: 'east' }],
    ['keeps what can no longer be looked up', spec, none, { large: undefined, A: undefined }, spec],
    [
      'follows an edit of a looked-up field',
      spec,
      (one) => (one.size = 'small'),
      changed,
      { ...spec, cpus: 1 },
    ],
    [
      'follows an edit of what a field is made from',
      spec,
      (one) => (one.name = 'b'),
      changed,
      { ...spec, name: 'b', title: 'B' },
    ],
    [
      'looks up a new item, and keeps the old one',
      spec,
      (one) => one.refs.unshift({ kind: 'B' }),
      changed,
      { ...spec, refs: [{ kind: 'B', version: 'b1' }, ...spec.refs] },
    ],
  ])
    it(title, async () => expect(await rewritten(stored, edit, after)).to.eql(expected));

  it('changes nothing that the client did not, for generated objects and setups', () => {
    const maybe = (...values) => fc.constantFrom(undefined, ...values);
    const setup = fc.record({
      zone: maybe('north', 'south'),
      large: maybe(8, 3),
      small: maybe(1),
      A: maybe('a1', 'a2'),
      B: maybe('b1'),
    });
    const refs = fc.uniqueArray(
      fc.record({ kind: fc.constantFrom('A', 'B'), version: maybe('a1', 'a2', 'b1') }),
      {
        selector: ({ kind }) => kind,
      },
    );
    const stored = fc.record({
      name: maybe('a'),
      title: maybe('A', 'x'),
      zone: maybe('north', 'east'),
      cpus: maybe(1, 3, 8),
      refs,
    });
    const holds = async (one, before, after) =>
      void expect(await rewritten(asStored(one), (seen) => (seen.notes = 'new'), after, before)).to.eql(
        asStored({ ...one, notes: 'new' }),
      );
    return fc.assert(fc.asyncProperty(stored, setup, setup, holds), { seed: 1, numRuns: 500 });
  });

  it('converts an object that is too large to copy, and one whose copy is forged', async () => {
    const large = { ...spec, zone: 'east', notes: 'x'.repeat(300_000) };
    expect(await rewritten(large, none, {})).to.eql(large);
    for (const was of [null, 1, [], { refs: 1 }]) {
      const entries = ['spec', 'metadata'].map((field) => ({ path: [field], was, code: true }));
      const annotations = { [KEPT_ANNOTATION]: JSON.stringify({ format: 1, versions: { v2: entries } }) };
      const forge = (_, seen) => (seen.metadata.annotations = annotations);
      expect(await rewritten(spec, forge, {})).to.include({ name: 'a', cpus: 8 });
    }
  });
});

describe('a conversion under webhookset/testing', () => {
  it('gets its config and caches', async () => {
    const versions = Object.entries(schemas).map(([name, openAPIV3Schema]) => ({
      name,
      served: true,
      storage: name === 'v2',
      schema: { openAPIV3Schema },
    }));
    const crd = {
      spec: { group: 'a.test', scope: 'Cluster', names: { kind: 'Widget', plural: 'widgets' }, versions },
    };
    const widget = {
      apiVersion: 'a.test/v1',
      kind: 'Widget',
      metadata: { name: 'w' },
      spec: { size: 'large' },
    };
    const caches = { known: [{ metadata: { name: 'all' }, data: { large: 8 } }] };
    const { spec } = await convert(plugin, widget, 'v2', { crds: [crd], config: { zone: 'west' }, caches });
    expect(spec).to.eql({ zone: 'west', cpus: 8 });
  });
});
