import { expect } from 'chai';
import { brokenRules } from '../../../src/conversion/broken-rules.js';
import { conversionHandler } from '../../../src/conversion/handler.js';
import { hubChangeFault } from '../../../src/conversion/hub.js';
import { KEPT_ANNOTATION } from '../../../src/conversion/kept.js';
import { disownKeptData, withApplied } from '../../../src/conversion/managers.js';
import { Deadline } from '../../../src/server/deadlines.js';
import { admitDirectly } from '../../../src/server/direct.js';
import { asProtection } from '../../../src/server/protection.js';
import { withCrds } from '../../../src/typecheck/offline.js';
import { command, yamlOf } from '../cli/command.js';
import { crdOf, integer, list, object, string } from './widgets.js';

const crd = crdOf({
  v1: object({ spec: object({ size: integer }), status: object({}) }),
  v2: object({
    spec: object({
      size: { ...integer, maximum: 10 },
      surge: { ...integer, maximum: 5 },
      ports: list({ ...object({ name: string, port: integer }), required: ['port'] }),
    }),
    status: object({ approved: string }),
  }),
});
for (const version of crd.spec.versions) version.subresources = { status: {} };
const conversion = { hub: 'v2', versions: [{ name: 'v1' }] };

const kept = (versions) => JSON.stringify({ format: 1, versions });
const spec = (field, value) => ({ path: ['spec', field], value });
const SURGE = spec('surge', 2);
const STATUS = { path: ['status'], value: { approved: 'yes' } };
const widget = (text, size = 1) => ({
  apiVersion: 'example.com/v1',
  kind: 'Widget',
  metadata: { name: 'w', ...(text !== undefined && { annotations: { [KEPT_ANNOTATION]: text } }) },
  spec: { size },
});

async function admit(type, object, oldObject = null, code = undefined) {
  const handler = conversionHandler(conversion, withCrds({}, [crd]), code);
  const request = {
    uid: 'u',
    kind: { group: 'example.com', version: 'v1', kind: 'Widget' },
    operation: oldObject ? 'UPDATE' : 'CREATE',
    object,
    oldObject,
  };
  const result = await admitDirectly(request, asProtection({ handler }, type), new Deadline());
  return { ...result, text: result.object.metadata.annotations?.[KEPT_ANNOTATION] };
}

describe('the protection of kept data', () => {
  const copy = (surge, gave) => kept({ v2: [{ path: ['spec'], was: { surge }, gave, code: true }] });
  const [live, later] = [kept({ v2: [SURGE] }), '{"format":2}'];
  for (const [name, before, sent, stored] of [
    ['puts back what is dropped', live, undefined, live],
    ['puts back what is altered', live, kept({ v2: [spec('surge', 3)] }), live],
    ['takes the result that the client read', copy(2, 'now'), copy(2, 'then'), copy(2, 'then')],
    ['does not take it with another original', copy(2, 'now'), copy(3, 'then'), copy(2, 'now')],
    ['puts back a later format', later, undefined, later],
    ['removes what is added', undefined, live, undefined],
    ['lets damaged text be deleted', '{"format":1,', undefined, undefined],
    ['does not let it be replaced', '{"format":1,', live, undefined],
    ['lets the data of a version that is gone be deleted', kept({ v0: [SURGE] }), undefined, undefined],
    ['keeps the rest meanwhile', kept({ v0: [SURGE], v2: [SURGE] }), undefined, live],
    ['deletes nothing unasked', kept({ v0: [SURGE] }), kept({ v0: [SURGE] }), kept({ v0: [SURGE] })],
  ]) {
    it(`on an update, ${name}`, async () => {
      expect(await admit('Mutating', widget(sent), widget(before))).to.include({
        verdict: 'allowed',
        text: stored,
      });
    });
  }

  for (const [name, sent, stored, warnings] of [
    ['takes valid data as it is', live, live, 0],
    ['drops a status', kept({ v2: [STATUS, SURGE] }), live, 0],
    ["drops data for the request's own version", kept({ v1: [spec('size', 2)] }), undefined, 0],
    ['drops data for a version that may come', kept({ v2: [SURGE], v3: [SURGE] }), live, 1],
    ['drops a format that may come', later, undefined, 1],
  ]) {
    it(`on a creation, ${name}`, async () => {
      const result = await admit('Mutating', widget(sent));
      expect(result).to.include({ verdict: 'allowed', text: stored });
      expect(result.warnings).to.have.length(warnings);
    });
  }

  for (const [entry, fault] of [
    [spec('surge', 6), '/spec/surge (maximum)'],
    [spec('surge', 'many'), '/spec/surge (type)'],
    [spec('ports', [{ name: 'a' }]), '/spec/ports/*/port (required)'],
    [{ ...spec('size', 11), seen: 1 }, '/spec/size (maximum)'],
  ]) {
    it(`refuses a creation with ${fault}`, async () => {
      const { denial } = await admit('Mutating', widget(kept({ v2: [entry] })));
      expect(denial?.message).to.include(`is not valid in v2: ${fault}.`);
    });
  }

  it('does not blame kept data for what the other version refuses anyway', async () => {
    expect(await admit('Mutating', widget(live, 11))).to.include({ verdict: 'allowed', text: live });
  });

  it('refuses what code cannot convert, unless the stored object fails alike', async () => {
    const toHub = (from) => {
      if (from.spec.size > 5) throw new Error('too large');
    };
    const judge = (size, before) =>
      admit(
        'Validating',
        widget(undefined, size),
        before && widget(undefined, before),
        new Map([['v1', { toHub }]]),
      );
    expect((await judge(6)).denial?.message).to.include(
      'could not be read in v2: toHub of v1 threw: too large',
    );
    expect((await judge(6, 5)).verdict).to.equal('denied');
    expect((await judge(7, 6)).verdict).to.equal('allowed');
    expect((await judge(5)).verdict).to.equal('allowed');
  });

  it('shows in check --object', async () => {
    const webhooks = [{ name: 'convert', type: 'Conversion', crd: crd.metadata.name, conversion }];
    const set = {
      apiVersion: 'webhookset.dev/v1alpha1',
      kind: 'WebhookSet',
      metadata: { name: 's' },
      spec: { webhooks },
    };
    const { status, stdout } = await command('check -f set.yaml --object w.yaml', {
      'set.yaml': yamlOf(set, crd),
      'w.yaml': yamlOf(widget(kept({ v2: [spec('surge', 999)] }))),
    });
    expect(stdout).to.include('is not valid in v2: /spec/surge (maximum)');
    expect(status).to.equal(1);
  });
});

describe('kept data under server-side apply', () => {
  const ours = { [`f:${KEPT_ANNOTATION}`]: {} };
  const owning = (annotations) => ({ 'f:metadata': { 'f:annotations': annotations } });
  for (const [name, fieldsV1, left] of [
    ['alone', owning(ours), {}],
    ['with the map that it made', owning({ '.': {}, ...ours }), {}],
    ['beside another', owning({ ...ours, 'f:a': {} }), owning({ 'f:a': {} })],
  ]) {
    it(`takes the annotation from a manager who owns it ${name}`, () => {
      const metadata = { managedFields: [{ fieldsV1 }] };
      disownKeptData({ metadata });
      expect(metadata.managedFields).to.eql([{ fieldsV1: left }]);
    });
  }

  const item = object({ name: string, port: integer });
  const atomic = { ...item, 'x-kubernetes-map-type': 'atomic' };
  const keyed = { ...list(item), 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] };
  const set = { ...list(string), 'x-kubernetes-list-type': 'set' };
  const [a, b, bare] = [{ name: 'a', port: 1 }, { name: 'b', port: 2 }, { name: 'a' }];
  const ownsA = { 'k:{"name":"a"}': { '.': {}, 'f:name': {} } };
  for (const [name, schema, whole, applied, fields, result] of [
    ['the rest of an object', item, a, { name: 'c' }, { 'f:name': {} }, { name: 'c', port: 1 }],
    ['the fields of an object applied empty', item, a, {}, {}, a],
    ['nothing of an atomic object', atomic, a, bare, {}, bare],
    ['nothing of an atomic list', list(item), [a, b], [bare], {}, [bare]],
    ['the rest of a keyed list', keyed, [a, b], [bare], ownsA, [a, b]],
    ['the items beside a new one', keyed, [b], [bare], ownsA, [b, bare]],
    ['the rest of a set', set, ['a'], ['b'], { 'v:"b"': {} }, ['a', 'b']],
  ]) {
    it(`returns ${name} to a manager who has moved`, () => {
      expect(withApplied(whole, applied, fields, schema)).to.eql(result);
    });
  }
});

describe('the CEL rules that kept data must meet', () => {
  const ruled = (schema, rule) => ({ ...schema, 'x-kubernetes-validations': [{ rule }] });

  it('names the place of a broken rule', () => {
    const schema = object({ ports: list(ruled(integer, 'self > 0')) });
    expect(brokenRules({ ports: [1, 0] }, schema)).to.eql(['/ports/* (self > 0)']);
  });

  const tags = { ...list(string), 'x-kubernetes-list-type': 'set' };
  const schema = object({ 'a-b': integer, big: integer, one: object({ tags }), two: object({ tags }) });
  const value = { 'a-b': 1, big: 2n ** 53n + 1n, one: { tags: ['a', 'b'] }, two: { tags: ['b', 'a'] } };
  for (const rule of [
    'has(self.a__dash__b)',
    'self.big > 9007199254740992',
    'self.one == self.two',
    'size(self.one.tags + self.two.tags) == 2',
    'false && self == oldSelf',
  ]) {
    it(`does not refuse what passes ${rule}`, () => {
      expect(brokenRules(value, ruled(schema, rule))).to.eql([]);
    });
  }
});

describe('a change of hub', () => {
  const rules = (hub, others, fields = []) => ({ hub, versions: others.map((name) => ({ name, fields })) });
  const three = rules('v2', ['v1', 'v3']);
  const moved = rules('v3', ['v1', 'v2']);
  const renaming = rules('v3', ['v1', 'v2'], [{ from: '/spec/ports/*/a', to: '/spec/ports/*/b' }]);
  for (const [name, before, after, storedVersions, fault, versions = ['v1', 'v2', 'v3']] of [
    ['is none', three, three, ['v1']],
    ['swaps two versions', rules('v2', ['v1']), rules('v1', ['v2', 'v3']), ['v1']],
    ['comes with a third version', rules('v2', ['v1']), moved, ['v1'], 'stored as v1'],
    ['has objects in the new hub', three, moved, ['v2', 'v3'], 'stored as v3'],
    ['has every object in the old hub', three, moved, ['v2']],
    ['reshapes list items', three, renaming, ['v2'], 'first retire v1'],
    ['follows the end of the third version', three, renaming, ['v3'], undefined, ['v2', 'v3']],
    ['follows the end of the old hub', three, moved, ['v1'], undefined, ['v1', 'v3']],
  ]) {
    it(`is ${fault ? 'refused' : 'accepted'} if it ${name}`, () => {
      const now = { spec: { versions: versions.map((one) => ({ name: one })) }, status: { storedVersions } };
      const found = hubChangeFault(before, after, now);
      if (fault) expect(found).to.include(fault);
      else expect(found).to.equal(undefined);
    });
  }
});
