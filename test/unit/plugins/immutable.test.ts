import { expect } from 'chai';
import fc from 'fast-check';
import { cloneJson } from '../../../src/common/json.js';
import { printPointer } from '../../../src/common/pointer.js';
import { loadHandler } from '../../../src/plugins/load.js';
import { revertImmutable } from '../../../src/mutation/immutable.js';
import { compact } from '../../../src/schema/openapi.js';
import { admit } from '../../../src/server/admission.js';
import { applyPatch, arbitraryJson, canonical, patchIn, reviewOf } from '../server/support.js';

const logger = { child: () => logger, warn() {} };

/** `mutation` is a list of defaults, or any edit of the draft. `name` is `Kind.group/subresource`. */
async function admitted(name, mutation, stored, sent, schema) {
  const [, kind, group = '', subResource] = /^(\w+)(?:\.([^/]+))?(?:\/(.+))?$/.exec(name);
  const { handler } = Array.isArray(mutation)
    ? await loadHandler({ type: 'Mutating', defaults: mutation }, { logger })
    : { handler: { mutate: (draft, call) => (mutation(draft), revertImmutable(draft, call)) } };
  const review = reviewOf(cloneJson(sent), {
    kind: { group, version: 'v1', kind },
    resource: { group, version: 'v1', resource: `${kind.toLowerCase()}s` },
    subResource,
    operation: stored ? 'UPDATE' : 'CREATE',
    oldObject: cloneJson(stored),
  });
  const schemas = schema && { schemaOf: async () => compact(schema) };
  const answer = await admit(review, { type: 'Mutating', handler, schemas });
  return applyPatch(sent, patchIn(answer.review.response));
}

const set = (path, value = 'new') => ({ path, value });
const force = (path, value = 'new') => ({ path, value, overwrite: true });
const spec = (fields, more) => ({ spec: fields, ...more });
const app = (more) => spec({ containers: [{ name: 'app', image: 'app', ...more }] });
const requests = (wanted) => ({ resources: { requests: wanted } });
const CPU = set('/spec/containers/*/resources/requests/cpu', '1');
const MEMORY = set('/spec/containers/*/resources/requests/memory', '1Gi');
const LABEL = set('/metadata/labels/team');
const labelled = { metadata: { labels: { team: 'new' } } };
const owned = { metadata: { ownerReferences: [{ controller: true }] } };
const deleting = (finalizers) => ({
  metadata: { deletionTimestamp: 'then', ...(finalizers && { finalizers }) },
});
const TEMPLATE_LABEL = force('/spec/template/metadata/labels/team');
const template = (team) => ({ template: { metadata: { labels: { team } } } });
const selecting = spec({ selector: { matchLabels: { team: 'old' } }, ...template('old') });
const gated = { schedulingGates: [{ name: 'a' }] };
const PREFERRED = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1 }] };
const CLASS = force('/spec/volumeAttributesClassName');
const ofClass = (volumeAttributesClassName) => ({ volumeAttributesClassName });
const bound = { status: { phase: 'Bound' } };
const sidecar = { name: 'proxy', image: 'proxy' };
const addSidecar = (draft) => void draft.spec.containers.unshift(sidecar);
const addArg = (draft) => void draft.spec.containers[0].args.push('new');
const containers = (...list) => spec({ containers: list });

describe('what a mutation may not change', () => {
  // prettier-ignore
  for (const [title, kind, mutation, stored, sent = stored, expected = sent] of [
    ['an older Pod gets the label alone', 'Pod', [CPU, LABEL], app(), app(), { ...app(), ...labelled }],
    ['a new Pod gets both', 'Pod', [CPU, LABEL], null, app(), { ...app(requests({ cpu: '1' })), ...labelled }],
    ['a replaced Pod gets back what it has, and no later default', 'Pod', [CPU, MEMORY], app(requests({ cpu: '2' })), app(), app(requests({ cpu: '2' }))],
    ["the client's own mistake is left to the API server", 'Pod', [CPU], app({ args: ['a'] }), app({ args: ['b'] })],
    ['so is its edit of a field that a mutation changes', 'Pod', [force('/spec/hostname')], spec({ hostname: 'a' }), spec({ hostname: 'b' }), spec({ hostname: 'new' })],
    ['and of a list that a mutation adds to', 'Pod', addArg, app({ args: ['a', 'b', 'new'] }), app({ args: ['a'] }), app({ args: ['a', 'new'] })],
    ['an item that the client leaves out comes back', 'Pod', addArg, app({ args: ['new', 'a'] }), app({ args: ['a'] }), app({ args: ['new', 'a'] })],
    ['an image can be overwritten', 'Pod', [force('/spec/containers/*/image')], app(), app(), app({ image: 'new' })],
    ['a deadline can be set', 'Pod', [set('/spec/activeDeadlineSeconds', 9)], spec({}), spec({}), spec({ activeDeadlineSeconds: 9 })],
    ['but not raised', 'Pod', [force('/spec/activeDeadlineSeconds', 9)], spec({ activeDeadlineSeconds: 5 })],
    ['a toleration cannot be changed', 'Pod', [set('/spec/tolerations/*/effect')], spec({ tolerations: [{ key: 'a' }] })],
    ['or removed', 'Pod', [force('/spec/tolerations', [{ key: 'b' }, { key: 'c' }])], spec({ tolerations: [{ key: 'a' }] }), undefined, spec({ tolerations: [{ key: 'a' }, { key: 'b' }, { key: 'c' }] })],
    ['a gate is not put back', 'Pod', [set('/spec/schedulingGates', [{ name: 'a' }])], spec({ schedulingGates: [{ name: 'a' }] }), spec({})],
    ['a gated Pod takes a node affinity', 'Pod', [set('/spec/affinity/nodeAffinity', PREFERRED)], spec(gated), undefined, spec({ ...gated, affinity: { nodeAffinity: PREFERRED } })],
    ['but no other affinity', 'Pod', [set('/spec/affinity/podAffinity', PREFERRED)], spec(gated)],
    ['a Service keeps its second IP family', 'Service', [force('/spec/ipFamilies', ['IPv4'])], spec({ ipFamilies: ['IPv4', 'IPv6'] })],
    ['a resize keeps its QoS class', 'Pod/resize', [CPU], app()],
    ['only a new ephemeral container is changed', 'Pod/ephemeralcontainers', [set('/spec/ephemeralContainers/*/workingDir')], spec({ ephemeralContainers: [{ name: 'a' }] }), spec({ ephemeralContainers: [{ name: 'b' }, { name: 'a' }] }), spec({ ephemeralContainers: [{ name: 'b', workingDir: 'new' }, { name: 'a' }] })],
    ['no container is added, and a new image stays', 'Pod', addSidecar, app(), app({ image: 'v2' })],
    ['a container that was added at creation comes back', 'Pod', addSidecar, containers(sidecar, { name: 'app' }), containers({ name: 'app' }), containers(sidecar, { name: 'app' })],
    ['no container is removed', 'Pod', (draft) => void draft.spec.containers.shift(), containers(sidecar, { name: 'app' })],
    ['no immutable field is removed', 'Secret', (draft) => void delete draft.type, { type: 'Opaque' }],
    ['a volume gets no first attributes class', 'PersistentVolume', [CLASS], spec({})],
    ['nor does a bound claim', 'PersistentVolumeClaim', [CLASS], spec({}, bound)],
    ['a volume that has one can get another', 'PersistentVolume', [CLASS], spec(ofClass('old')), undefined, spec(ofClass('new'))],
    ['so can a bound claim', 'PersistentVolumeClaim', [CLASS], spec(ofClass('old'), bound), undefined, spec(ofClass('new'), bound)],
    ['but not a pending claim', 'PersistentVolumeClaim', [CLASS], spec(ofClass('old'))],
    ["a Job's template stays", 'Job.batch', [TEMPLATE_LABEL], spec(template('old'))],
    ['unless it has never run', 'Job.batch', [TEMPLATE_LABEL], spec({ suspend: true, ...template('old') }), undefined, spec({ suspend: true, ...template('new') })],
    ["a Deployment's template can change", 'Deployment.apps', [TEMPLATE_LABEL], spec(template('old')), undefined, spec(template('new'))],
    ['but not away from its selector', 'Deployment.apps', [TEMPLATE_LABEL, force('/spec/selector/matchLabels/team')], selecting],
    ['an owned ReplicaSet keeps its template from the start', 'ReplicaSet.apps', [TEMPLATE_LABEL], null, spec(template('old'), owned)],
    ['one with no owner does not', 'ReplicaSet.apps', [TEMPLATE_LABEL], null, spec(template('old')), spec(template('new'))],
    ['an immutable ConfigMap gets the label alone', 'ConfigMap', [set('/data/a'), LABEL], { immutable: true }, undefined, { immutable: true, ...labelled }],
    ['one that only becomes immutable gets its data', 'ConfigMap', [set('/data/a')], {}, { immutable: true }, { immutable: true, data: { a: 'new' } }],
    ['stringData only restores a key of an immutable Secret', 'Secret', [set('/stringData/a'), set('/stringData/b')], { immutable: true, data: { a: 'bmV3' } }, { immutable: true }, { immutable: true, stringData: { a: 'new' } }],
    ['a finalizer is not put back', 'ConfigMap', [set('/metadata/finalizers', ['a']), set('/data/a')], deleting(['a']), deleting()],
    ['nor on a Namespace', 'Namespace/finalize', [set('/spec/finalizers', ['a'])], spec({ finalizers: ['a'] }, deleting()), spec({}, deleting())],
    ['a custom resource gets its defaults where there is no schema to read', 'Widget.example.com', [set('/a')], {}, {}, { a: 'new' }],
  ])
    it(title, async () => expect(await admitted(kind, mutation, stored, sent)).to.eql(expected));

  it('logs once for each kind that its schema cannot be read', async () => {
    const logged = [];
    const logger = { child: () => logger, warn: (_message, fields) => logged.push(fields) };
    const { handler } = await loadHandler({ type: 'Mutating', defaults: [set('/a')] }, { logger });
    const schemas = { schemaOf: () => Promise.reject(new Error('forbidden')) };
    for (const kind of ['A', 'A', 'B']) {
      const request = {
        kind: { group: 'example.com', version: 'v1', kind },
        operation: 'UPDATE',
        oldObject: {},
      };
      await admit(reviewOf({}, request), { type: 'Mutating', handler, schemas });
    }
    expect(logged).to.eql(['A', 'B'].map((kind) => ({ kind: `example.com/v1 ${kind}`, error: 'forbidden' })));
  });

  describe('by the rules of a CRD', () => {
    const rules = (rule, more) => ({ 'x-kubernetes-validations': [{ rule, ...more }] });
    const object = (properties, more) => ({ type: 'object', properties, ...more });
    const X = force('/spec/x');
    /** Whether the default can add `x`, and whether it can change it. */
    const allows = (schema, rule = X, key = 'x') =>
      Promise.all(
        [{}, { [key]: 'old' }].map(async (fields) => {
          const after = await admitted(
            'Widget.example.com',
            [rule],
            spec(fields),
            spec(fields),
            object({ spec: schema }),
          );
          return after.spec[key] === 'new';
        }),
      );

    for (const [rule, add, change] of [
      ['self == oldSelf', false, false],
      ['self.x == oldSelf.x', false, false],
      ['oldSelf.x\n  == self.x', false, false],
      ['self.?x == oldSelf.?x', false, false],
      ["self.?x.orValue('') == oldSelf.?x.orValue('')", false, false],
      ['self.y == oldSelf.y && self.x >= oldSelf.x', false, false],
      ['has(oldSelf.x) ? self.x == oldSelf.x : !has(self.x)', false, false],
      ['has(self.x) == has(oldSelf.x) && (!has(oldSelf.x) || self.x == oldSelf.x)', false, false],
      ['has(self.x) == has(oldSelf.x)', false, true],
      ['!has(oldSelf.x) || self.x == oldSelf.x', true, false],
      ['has(oldSelf.x) ? self.x == oldSelf.x : true', true, false],
      ['!has(oldSelf.x) || has(self.x)', true, true],
      ['self.xy == oldSelf.xy', true, true],
      ["self.x != '' && self.y == oldSelf.y", true, true],
    ])
      it(`reads ${rule.replace(/\s+/g, ' ')} on a parent`, async () =>
        expect(await allows(object({ x: {} }, rules(rule)))).to.eql([add, change]));

    it("lets a field's own rule pass while it has no old value", async () => {
      expect(await allows(object({ x: rules('self == oldSelf') }))).to.eql([true, false]);
      const always = rules("self == oldSelf.orValue('')", { optionalOldSelf: true });
      expect(await allows(object({ x: always }))).to.eql([false, false]);
    });

    it('reads an escaped name', async () => {
      const schema = object({}, rules('self.a__dash__b == oldSelf.a__dash__b'));
      expect(await allows(schema, force('/spec/a-b'), 'a-b')).to.eql([false, false]);
    });

    it('finds an item by its keys', async () => {
      const items = object({}, rules('self == oldSelf'));
      const schema = object({ parts: { type: 'array', items, 'x-kubernetes-list-map-keys': ['id'] } });
      const [stored, sent] = [{ parts: [{ id: 1 }] }, { parts: [{ id: 2 }, { id: 1 }] }];
      expect(await admitted('Widget.example.com', [set('/parts/*/x')], stored, sent, schema)).to.eql({
        parts: [{ id: 2, x: 'new' }, { id: 1 }],
      });
    });
  });

  it('leaves an immutable object as it is stored, whatever the defaults', async () => {
    const json = arbitraryJson(fc);
    const path = fc
      .array(fc.constantFrom('a', 'b', '*', '0', '__proto__'), { minLength: 1, maxLength: 3 })
      .map((keys) => printPointer(['spec', ...keys]));
    const value = json.value.filter((one) => one !== null);
    const defaults = fc.array(fc.record({ path, value, overwrite: fc.boolean() }), {
      minLength: 1,
      maxLength: 4,
    });
    const property = fc.asyncProperty(defaults, json.map, async (rules, fields) => {
      const stored = cloneJson(spec(fields));
      const after = await admitted('VolumeAttachment.storage.k8s.io', rules, stored, stored);
      expect(canonical(after)).to.eql(canonical(stored));
    });
    await fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});
