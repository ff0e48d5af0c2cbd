import { createHash } from 'node:crypto';
import { expect } from 'chai';
import fc from 'fast-check';
import * as z from 'zod';
import { asStored } from '../../../src/common/json.js';
import { defineConversion } from '../../../src/conversion/define.js';
import { KEPT_ANNOTATION } from '../../../src/conversion/kept.js';
import { resource } from '../../../src/kube/resources.js';
import { convert } from '../../../src/testing/index.js';
import { withCrds } from '../../../src/typecheck/offline.js';
import { crdOf, integer, list, object, string } from './widgets.js';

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

/** Text that does not compress. */
const noise = (bytes) => createHash('shake256', { outputLength: bytes }).digest('base64');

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
  const wordy = {
    ...spec,
    notes: Array.from({ length: 12_000 }, (_, line) => `step ${line}: done`).join('\n'),
  };
  const none = () => {};
  const changed = { zone: 'south', A: 'a2' };

  for (const [title, stored, edit, after, expected] of [
    ['keeps what was the default', spec, none, changed, spec],
    ['keeps what was not the default', { ...spec, zone: 'east' }, none, changed, { ...spec, zone: 'east' }],
    ['keeps it in a large object', wordy, none, changed, wordy],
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
    const large = { ...spec, zone: 'east', notes: noise(200_000) };
    expect(await rewritten(large, none, {})).to.eql(large);
    for (const was of [null, 1, [], { refs: 1 }]) {
      const entries = ['spec', 'metadata'].map((field) => ({ path: [field], was, code: true }));
      const annotations = { [KEPT_ANNOTATION]: JSON.stringify({ format: 1, versions: { v2: entries } }) };
      const forge = (_, seen) => (seen.metadata.annotations = annotations);
      expect(await rewritten(spec, forge, {})).to.include({ name: 'a', cpus: 8 });
    }
  });
});

describe('a write of an object that is too large to copy', () => {
  const crd = crdOf(schemas);
  for (const version of crd.spec.versions) version.storage = version.name === 'v2';
  const kindOf = (version) => ({ group: crd.spec.group, version, kind: 'Widget' });
  const handler = plugin.init({
    config: {},
    caches: { known: { get: () => ({ data: {} }) } },
    schemas: withCrds({}, [crd]),
  });
  const widget = (notes, metadata = {}) => ({ metadata: { name: 'w', ...metadata }, spec: { notes } });
  const readInV1 = async (stored) => (await handler).convert(stored, { kind: kindOf('v2'), toVersion: 'v1' });
  async function write(version, object, oldObject) {
    const warnings = [];
    const call = { kind: kindOf(version), request: { oldObject }, warn: (text) => warnings.push(text) };
    return { ...(await (await handler).protection.validate(object, call)), warnings };
  }
  const huge = noise(200_000);

  it('is refused in a version that is not stored, even if the write shrinks it', async () => {
    const seen = await readInV1(widget(huge));
    const shrunk = { ...seen, spec: { notes: 'short' } };
    for (const [object, oldObject] of [[widget(huge)], [seen, seen], [shrunk, seen]])
      expect((await write('v1', object, oldObject)).deny).to.match(/too large .* Write it in v2/);
  });

  it('passes in the storage version, and once it has been shrunk there', async () => {
    expect(await write('v2', widget(huge))).to.eql({ warnings: [] });
    const seen = await readInV1(widget(noise(30_000)));
    expect(await write('v1', seen, seen)).to.eql({ warnings: [] });
  });

  it('passes with a warning while the object is deleted, so that a finalizer can go', async () => {
    const seen = await readInV1(widget(huge, { deletionTimestamp: '2026-01-01T00:00:00Z' }));
    const { deny, warnings } = await write('v1', seen, seen);
    expect(deny).to.equal(undefined);
    expect(warnings.join()).to.include('too large');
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
