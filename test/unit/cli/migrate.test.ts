import { expect } from 'chai';
import fc from 'fast-check';
import { asResource } from '../../../src/schema/structural.js';
import { fieldsOf, pathsOf } from '../../../src/tools/migrate/field-set.js';
import { invalidFields } from '../../../src/conversion/invalid.js';
import { keptFor } from '../../../src/tools/migrate/kept-data.js';
import { lostFields } from '../../../src/tools/migrate/losses.js';
import { moveEntries } from '../../../src/tools/migrate/managed-fields.js';
import { isSameSince, planFor } from '../../../src/tools/migrate/plan.js';
import { awaitDiscovery, timeToSettle } from '../../../src/tools/migrate/preflight.js';
import { chooseAmong } from '../../../src/tools/migrate/rules.js';
import { Tally } from '../../../src/tools/migrate/tally.js';
import { ApiError } from '../../../src/kube/transport.js';
import { defineConversion } from '../../../src/conversion/define.js';
import { rejection } from '../../support/wait.js';
import { command } from './command.js';

const [text, integer] = [{ type: 'string' }, { type: 'integer' }];
const object = (properties) => ({ type: 'object', properties });
const mapOf = (additionalProperties) => ({ type: 'object', additionalProperties });
const atomic = (items) => ({ type: 'array', items });
const setOf = (items) => ({ ...atomic(items), 'x-kubernetes-list-type': 'set' });
const keyedBy = (keys, properties) => ({
  ...atomic(object(properties)),
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': keys.split(' '),
});

/** `ports k:{"a":1} name` is the path through those keys, where a bare word is a field. */
const parse = (path) => path.split(' ').map((key) => (/^[kv]:/.test(key) ? key : `f:${key}`));
const print = ({ fieldsV1 }) => pathsOf(fieldsV1).map((path) => path.join(' ').replaceAll('f:', ''));
const entry = (version, paths, fields = {}) => ({
  manager: 'm',
  operation: 'Apply',
  apiVersion: `example.com/${version}`,
  fieldsV1: fieldsOf(paths.map(parse)),
  ...fields,
});

/** Retires v1 for v2. `specs` are the schemas of `spec`, by version. */
function move(specs, body, managedFields, conversion = undefined) {
  const schemas = new Map(
    Object.entries(specs).map(([name, spec]) => [name, asResource(object({ spec: object(spec) }))]),
  );
  const versions = { group: 'example.com', retiring: 'v1', storage: 'v2', schemas, conversion };
  return moveEntries({ ...body, metadata: { name: 'a', ...body.metadata, managedFields } }, versions);
}
const rulesOf = (fields) => fields && { hub: 'v2', versions: [{ name: 'v1', fields }] };
const rule = (from, to, more = {}) => ({ from: `/spec/${from}`, to: `/spec/${to}`, ...more });

describe('migrate', () => {
  describe('the fields that a manager owns', () => {
    const env = keyedBy('name', { name: text, value: text });
    const envRules = [rule('env', 'env', { as: 'Map', key: 'name' }), rule('env/*/value', 'env/*')];
    const item = (list, key, ...fields) => [
      `${list} k:${key}`,
      ...fields.map((field) => `${list} k:${key} ${field}`),
    ];
    const cases = {
      'follow a rename': {
        v1: { size: integer },
        v2: { scale: object({ replicas: integer, surge: integer }) },
        fields: [rule('size', 'scale/replicas')],
        spec: { scale: { replicas: 1, surge: 2 } },
        before: ['size'],
        after: ['scale replicas'],
        unowned: ['/spec/scale/surge of v2'],
      },
      'keep their path, or lose their owner, with no rules': {
        v1: { size: integer, color: text },
        v2: { replicas: integer, color: text },
        spec: { replicas: 1, color: 'red' },
        before: ['size', 'color'],
        after: ['color'],
        unowned: ['/spec/size of v1', '/spec/replicas of v2'],
      },
      'do not include a new field that took the old path': {
        v1: { a: text },
        v2: { a: text, b: text },
        fields: [rule('a', 'b')],
        spec: { a: 'new', b: 'old' },
        before: ['a'],
        after: ['b'],
        unowned: ['/spec/a of v2'],
      },
      'follow an item whose key is renamed and retyped': {
        v1: { ports: keyedBy('num', { num: text, name: text }) },
        v2: { ports: keyedBy('protocol number', { number: integer, protocol: text, name: text }) },
        fields: [rule('ports/*/num', 'ports/*/number', { as: 'Number' })],
        spec: { ports: [1, 80].map((number) => ({ number, protocol: 'TCP', name: 'web' })) },
        before: item('ports', '{"num":"80"}', 'num', 'name'),
        after: item('ports', '{"number":80,"protocol":"TCP"}', 'number', 'protocol', 'name'),
      },
      'follow an item into a map': {
        v1: { env },
        v2: { env: mapOf(text) },
        fields: envRules,
        spec: { env: { A: '1', B: '2' } },
        before: item('env', '{"name":"B"}', 'name', 'value'),
        after: ['env B'],
      },
      'follow an entry into a list': {
        v1: { env: mapOf(text) },
        v2: { env },
        fields: [rule('env', 'env', { as: 'KeyedList', key: 'name' }), rule('env/*', 'env/*/value')],
        spec: { env: ['A', 'B'].map((name) => ({ name, value: '1' })) },
        before: ['env B'],
        after: item('env', '{"name":"B"}', 'name', 'value'),
      },
      'follow a member of a set into an object': {
        v1: { hosts: setOf(text) },
        v2: { hosts: keyedBy('name', { name: text }) },
        fields: [rule('hosts/*', 'hosts/*/name')],
        spec: { hosts: [{ name: 'a' }, { name: 'b' }] },
        before: ['hosts v:"b"'],
        after: item('hosts', '{"name":"b"}', 'name'),
      },
      'include only the first item of the list that a value became': {
        v1: { host: text },
        v2: { hosts: setOf(text) },
        fields: [rule('host', 'hosts', { as: 'List' })],
        spec: { hosts: ['a', 'b'] },
        before: ['host'],
        after: ['hosts', 'hosts v:"a"'],
        unowned: ['/spec/hosts/* of v2'],
      },
      'include the value that stands for a list': {
        v1: { hosts: setOf(text) },
        v2: { host: text },
        fields: [rule('hosts', 'host', { as: 'Scalar' })],
        spec: { host: 'a' },
        before: ['hosts v:"a"', 'hosts v:"b"'],
        after: ['host'],
        unowned: ['/spec/hosts/* of v1'],
      },
      'include every item of a split string': {
        v1: { tags: text },
        v2: { tags: setOf(text) },
        fields: [rule('tags', 'tags', { as: 'Split', separator: ',' })],
        spec: { tags: ['a', 'b'] },
        before: ['tags'],
        after: ['tags', 'tags v:"a"', 'tags v:"b"'],
      },
      'include a joined string': {
        v1: { tags: setOf(text) },
        v2: { tags: text },
        fields: [rule('tags', 'tags', { as: 'Join', separator: ',' })],
        spec: { tags: 'a,b' },
        before: ['tags v:"a"'],
        after: ['tags'],
      },
      'include all of a list that became atomic': {
        v1: { env },
        v2: { env: atomic(env.items) },
        spec: { env: [{ name: 'A', value: '1' }] },
        before: item('env', '{"name":"A"}', 'name', 'value'),
        after: ['env'],
      },
      'include the items of a list that was atomic, but not their new fields': {
        v1: { env: atomic(env.items) },
        v2: { env: keyedBy('name', { name: text, value: text, secret: text }) },
        spec: { env: [{ name: 'A', value: '1', secret: 's' }] },
        before: ['env'],
        after: ['env', ...item('env', '{"name":"A"}', 'name', 'value')],
        unowned: ['/spec/env/*/secret of v2'],
      },
      'do not include the parts that code made of a string, which are named unless they are defaults': {
        v1: { image: text },
        v2: { image: object({ tag: text, pull: { ...text, default: 'Always' } }) },
        spec: { image: { tag: '1', pull: 'Always' } },
        before: ['image'],
        after: ['image'],
        unowned: ['/spec/image/tag of v2'],
      },
      'do not include the entries of a map that was applied empty': {
        v1: { env: mapOf(text) },
        v2: { env: mapOf(text) },
        spec: { env: { A: '1' } },
        before: ['env'],
        after: ['env'],
      },
      'do not include a constant': {
        v1: { a: text },
        v2: { a: text, mode: text },
        fields: [{ to: '/spec/mode', constant: 'On' }],
        spec: { a: 'a', mode: 'On' },
        before: ['a'],
        after: ['a'],
      },
      'tell apart keys that a double cannot': {
        v1: { ids: keyedBy('id', { id: integer }) },
        v2: { ids: keyedBy('id', { id: integer }) },
        spec: { ids: [{ id: 2n ** 60n }, { id: 2n ** 60n + 1n }] },
        before: item('ids', `{"id":${2n ** 60n + 1n}}`, 'id'),
        after: item('ids', `{"id":${2n ** 60n + 1n}}`, 'id'),
      },
    };
    for (const [name, { v1, v2, fields, spec, before, after, unowned = [] }] of Object.entries(cases)) {
      it(name, () => {
        const inSpec = (paths) => paths.map((path) => `spec ${path}`);
        const moved = move({ v1, v2 }, { spec }, [entry('v1', inSpec(before))], rulesOf(fields));
        expect(moved.entries.flatMap(print)).to.have.members(inSpec(after));
        expect(moved.unowned).to.eql(unowned);
      });
    }

    it('pass through a hub that is a third version', () => {
      const versions = [
        { name: 'v1', fields: envRules },
        { name: 'v2', fields: [rule('vars', 'env', { as: 'Map', key: 'id' }), rule('vars/*/text', 'env/*')] },
      ];
      const specs = {
        v1: { env },
        v2: { vars: keyedBy('id', { id: text, text }) },
        v3: { env: mapOf(text) },
      };
      const spec = { vars: ['A', 'B'].map((id) => ({ id, text: '1' })) };
      const before = entry('v1', item('spec env', '{"name":"B"}', 'name', 'value'));
      const { entries } = move(specs, { spec }, [before], { hub: 'v3', versions });
      expect(entries.flatMap(print)).to.have.members(item('spec vars', '{"id":"B"}', 'id', 'text'));
    });

    it('stay in metadata, and follow a rule out of it', () => {
      const metadata = {
        labels: { a: '1', b: '2' },
        finalizers: ['x', 'y'],
        ownerReferences: [{ uid: 'u', name: 'o' }],
      };
      const kept = [
        'metadata labels a',
        'metadata finalizers v:"y"',
        'metadata ownerReferences k:{"uid":"u"}',
      ];
      const { entries } = move(
        { v1: {}, v2: { tier: text } },
        { metadata, spec: { tier: 'gold' } },
        [entry('v1', [...kept, 'metadata labels tier'])],
        rulesOf([{ from: '/metadata/labels/tier', to: '/spec/tier' }]),
      );
      expect(entries.flatMap(print)).to.have.members([...kept, 'spec tier']);
    });

    it("include a deprecated field's successor only if nobody set that", () => {
      const specs = { v1: { old: text, next: text }, v2: { next: text } };
      const owners = (...entries) =>
        move(specs, { spec: { next: 'x' } }, entries, rulesOf([rule('old', 'next', { deprecated: true })]))
          .entries.filter((one) => print(one).includes('spec next'))
          .map(({ manager }) => manager);
      const old = entry('v1', ['spec old']);
      expect(owners(old)).to.eql(['m']);
      for (const version of ['v1', 'v2'])
        expect(owners(old, entry(version, ['spec next'], { manager: 'other' }))).to.eql(['other']);
    });

    it('are unchanged between equal schemas', () => {
      const spec = { env, tags: setOf(text), args: atomic(text), labels: mapOf(text) };
      const names = fc.uniqueArray(fc.oneof(fc.string(), fc.constantFrom('*', '.', 'f:a', 'constructor')), {
        maxLength: 4,
      });
      const sample = names.chain((all) => fc.tuple(fc.constant(all), fc.subarray(all)));
      const check = ([all, own]) => {
        const body = {
          env: all.map((name) => ({ name, value: name })),
          tags: all,
          args: all,
          labels: Object.fromEntries(all.map((name) => [name, name])),
        };
        const paths = own.flatMap((name) => [
          ['f:env', `k:${JSON.stringify({ name })}`, 'f:value'],
          ['f:tags', `v:${JSON.stringify(name)}`],
          ['f:labels', `f:${name}`],
        ]);
        const fieldsV1 = { 'f:spec': fieldsOf([['f:args'], ...paths]) };
        const moved = move({ v1: spec, v2: spec }, { spec: body }, [entry('v1', [], { fieldsV1 })]);
        expect(moved).to.eql({ entries: [entry('v2', [], { fieldsV1 })], unowned: [] });
      };
      fc.assert(fc.property(sample, check), { seed: 1, numRuns: 200 });
    });
  });

  describe('the entries', () => {
    const fields = { a: text, b: text, c: text };
    const moved = (...entries) =>
      move({ v1: fields, v2: fields, v3: fields }, { spec: { a: '', b: '', c: '' } }, entries).entries;
    const update = (version, paths, more) => entry(version, paths, { operation: 'Update', ...more });

    it('of one manager become one, with the later time, unless their operation or subresource differs', () => {
      expect(
        moved(
          update('v1', ['spec a'], { time: '2030-01-02T00:00:00Z' }),
          update('v2', ['spec b'], { time: '2030-01-01T00:00:00Z' }),
          update('v1', ['spec c'], { subresource: 'scale' }),
          entry('v1', ['spec c']),
        ),
      ).to.have.deep.members([
        update('v2', ['spec a', 'spec b'], { time: '2030-01-02T00:00:00Z' }),
        update('v2', ['spec c'], { subresource: 'scale' }),
        entry('v2', ['spec c']),
      ]);
    });

    it('of a third version stay, and those of one that is gone move too', () => {
      expect(
        moved(update('v1', ['spec a']), update('v3', ['spec b']), update('v0', ['spec c'])),
      ).to.have.deep.members([update('v2', ['spec a', 'spec c']), update('v3', ['spec b'])]);
    });

    it('are dropped once they are empty, but for the last', () => {
      expect(moved(entry('v1', ['spec gone']), update('v2', ['spec a']))).to.eql([update('v2', ['spec a'])]);
      expect(moved(entry('v1', ['spec gone']))).to.eql([entry('v2', ['metadata name'])]);
    });
  });

  it('names the data that is kept for the version, and none of any other', () => {
    const v1 = [
      { path: ['spec', 'legacy'], value: 1 },
      { path: ['spec', 'timeout'], value: '1.5s', seen: '1s' },
      { path: ['spec', 'period'], value: '10m', seen: '10m0s' },
      { path: ['spec', 'made'], seen: {} },
      {
        path: ['spec', 'env'],
        ids: [[1]],
        ordered: true,
        omitted: [[1, {}]],
        items: [[0, [{ path: ['x'], value: 1 }]]],
      },
    ];
    const kept = (data) =>
      keptFor('v1', { metadata: { annotations: { 'webhookset.dev/conversion-data': data } } });
    expect(kept(JSON.stringify({ format: 1, versions: { v1, v3: [{ path: ['other'], value: 1 }] } }))).to.eql(
      [
        '/spec/legacy',
        'the exact value of /spec/timeout',
        'some items of /spec/env',
        'the order of /spec/env',
        '/spec/env/*/x',
      ],
    );
    expect(kept('damaged')).to.eql([]);
  });

  it('counts as lost what is gone or changed, and no other spelling of it', () => {
    const lost = (before, after) =>
      lostFields({ metadata: {}, spec: { a: before } }, { metadata: {}, spec: { a: after } }, undefined);
    for (const pair of [
      ['10m', '10m0s'],
      ['1024Mi', '1Gi'],
      ['1000m', 1],
      [[], undefined],
      [null, undefined],
      [undefined, 1],
    ])
      expect(lost(...pair), String(pair)).to.eql([]);
    for (const pair of [
      ['1.5s', '1s'],
      ['1.10', '1.1'],
      [0, undefined],
      [false, undefined],
      ['a', 'b'],
      [[1, 2], [1]],
    ])
      expect(lost(...pair), String(pair)).to.eql(['/spec/a']);
    expect(lost([{ b: 1 }, { b: 2 }], [{}, {}])).to.eql(['/spec/a/*/b']);
    const before = { metadata: { labels: { a: '1' }, annotations: { gone: '', note: '1' } } };
    expect(lostFields(before, { metadata: { annotations: { note: '2' } } }, undefined)).to.eql([
      '/metadata/labels/a',
      '/metadata/annotations/gone',
    ]);
  });

  it('names what the remaining version refuses', () => {
    const port = {
      ...object({ name: text, number: integer, tier: { ...text, default: 'a' } }),
      required: ['name', 'tier'],
    };
    const schema = asResource(
      object({ spec: object({ ports: atomic(port), mode: { ...text, enum: ['On'] } }) }),
    );
    const invalid = (spec) =>
      invalidFields({ apiVersion: 'a/v2', kind: 'A', metadata: { name: 'a' }, spec }, schema);
    expect(invalid({ ports: [{ name: 'a', number: 2n ** 60n }], mode: 'On' })).to.eql([]);
    expect(invalid({ ports: [{ number: '80' }], mode: 'on' })).to.eql([
      '/spec/ports/*/name (required)',
      '/spec/ports/*/number (type)',
      '/spec/mode (enum)',
    ]);
  });

  it('counts every object, and remembers a bounded number', () => {
    const tally = new Tally('others');
    for (let index = 0; index < 500; index++)
      tally.add(['same', `a${index}`, `b${index}`], { metadata: { name: `o${index}` } });
    const [same, others, ...rest] = tally.groups;
    expect([same.count, same.objects.length, others.what, others.count, rest.length]).to.eql([
      500,
      100,
      'others',
      451,
      99,
    ]);
  });

  describe('the CRD', () => {
    const crd = ({ v2 = {}, metadata = {}, conversion = undefined } = {}) => ({
      metadata: { name: 'gizmos.example.com', uid: 'u', generation: 1, ...metadata },
      spec: {
        group: 'example.com',
        names: { kind: 'Gizmo', plural: 'gizmos' },
        conversion,
        versions: [
          { name: 'v1', served: false, storage: false },
          { name: 'v2', served: true, storage: true, ...v2 },
        ],
      },
    });

    it('must serve its storage version, and not be deleted', () => {
      expect(() => planFor(crd({ v2: { served: false } }), 'v1')).to.throw('v2, the storage version');
      expect(() => planFor(crd({ metadata: { deletionTimestamp: 'x' } }), 'v1')).to.throw('being deleted');
    });

    it('may get a new caBundle during the run, and no other change', () => {
      const edited = (caBundle, metadata, v2) =>
        crd({ v2, metadata, conversion: { strategy: 'Webhook', webhook: { caBundle } } });
      const same = (now) => isSameSince(edited('a'), now);
      expect(same(edited('b', { generation: 2 }))).to.equal(true);
      for (const now of [
        edited('a', { generation: 3 }),
        edited('a', { uid: 'other' }),
        edited('a', { generation: 2 }, { storage: false }),
        crd({ metadata: { generation: 2 } }),
      ])
        expect(same(now)).to.equal(false);
    });

    it('gets its rules from the one plugin that fits it', () => {
      const plugin = (name, spoke = 'v1') =>
        defineConversion({ name, hub: 'v2', versions: [{ name: spoke }] });
      const choose = (plugins, name) => () => chooseAmong(plugins, planFor(crd(), 'v1'), name).source;
      expect(choose([plugin('other', 'v0'), plugin('a')])()).to.equal('plugin a');
      expect(choose([plugin('a'), plugin('b')], 'b')()).to.equal('plugin b');
      expect(choose([plugin('a'), plugin('b')])).to.throw('plugins a and b both fit');
      expect(choose([plugin('other', 'v0')])).to.throw('has no version v0');
      expect(choose([{ name: 'handwritten' }])).to.throw('no plugin that defineConversion made');
    });

    it('is left to settle after its last edit', () => {
      const wait = (...managedFields) => timeToSettle(crd({ metadata: { managedFields } }), 5000, 100_000);
      const at = (seconds, subresource) => ({ time: new Date(seconds * 1000).toISOString(), subresource });
      expect([wait(at(1), at(97)), wait(at(1), at(99, 'status')), wait(at(900)), wait({}), wait()]).to.eql([
        3000, 0, 5000, 5000, 5000,
      ]);
    });

    it('must have reached the API server', async () => {
      // The hashes of example.com/v1/Gizmo and example.com/v2/Gizmo.
      const [v1, v2] = ['o5bmO4nVZn8=', 'AyNg5rC8Yho='];
      const wait = (view) => {
        let now = 0;
        const clock = {
          monotonic: () => now,
          after: (ms, wake) => (queueMicrotask(() => ((now += ms), wake())), () => {}),
        };
        const send = async ({ path }) => {
          const storageVersionHash = view(now)[path.split('/').at(-1)];
          if (!storageVersionHash) throw new ApiError(404, 'not found');
          return { resources: [{ name: 'gizmos', storageVersionHash }] };
        };
        return awaitDiscovery({ send }, clock, planFor(crd(), 'v1')).then(() => now);
      };
      expect(await wait((now) => ({ v2: now < 1000 ? v1 : v2 }))).to.equal(1000);
      expect(await wait(() => ({ v2: 'a hash of a later Kubernetes' }))).to.equal(0);
      for (const [view, lag] of [
        [{ v2: v1 }, 'still stores v1'],
        [{ v1: v2, v2 }, 'still serves v1'],
        [{}, 'does not serve v2'],
      ])
        expect((await rejection(wait(() => view))).message).to.include(lag);
    });
  });

  it('exits with 2 on wrong usage', async () => {
    for (const line of [
      'migrate a.b',
      'migrate --retire v1',
      'migrate a.b --retire a.b/v1',
      'migrate a.b --retire v1 --settle 5',
    ])
      expect((await command(line)).status, line).to.equal(2);
  });
});
