// Sets each field of each built-in kind, and compares what a mutation may change with what the API server accepts.
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import { systemClock } from '../../src/common/clock.js';
import { cloneJson } from '../../src/common/json.js';
import { printPointer } from '../../src/common/pointer.js';
import { Caches } from '../../src/kube/caches.js';
import { Discovery } from '../../src/kube/discovery.js';
import { pathOf } from '../../src/kube/resources.js';
import { revertImmutable } from '../../src/mutation/immutable.js';
import { parseApiVersion } from '../../src/schema/catalog.js';
import { draftOf } from '../../src/server/draft.js';
import { useCluster } from '../support/suite.js';
import { EXAMPLES, NAMESPACE } from './fixtures/built-in-objects.js';

/** How deep a field may be whose parent the example lacks. */
const DEPTH = 3;
/** What the API server accepts only in some releases, or for some values. */
const HELD_ON_PURPOSE = [
  'PersistentVolume /spec/volumeAttributesClassName',
  'Pod /spec/activeDeadlineSeconds',
  'Pod /spec/tolerations/0/key',
  'StatefulSet /spec/revisionHistoryLimit',
  'CSINode /spec/drivers',
  'CSINode /spec/drivers/0/name',
];

/** Values to try in a field. The API server says which of them are valid. */
function valuesFor(schema, depth = 0) {
  if (schema.enum) return schema.enum.slice(0, 3);
  if (schema['x-kubernetes-int-or-string']) return [schema.format === 'quantity' ? '3' : 3];
  if (schema.format === 'date-time') return ['2030-01-01T00:00:00.000000Z'];
  if (schema.type === 'string') return schema.format === 'byte' ? ['eHg='] : ['x', 'example.com/x'];
  if (schema.type === 'boolean') return [true, false];
  if (schema.type === 'integer') return [3, 3600];
  if (depth > 3) return [];
  if (schema.items) return valuesFor(schema.items, depth + 1).map((item) => [item]);
  if (schema.additionalProperties)
    return valuesFor(schema.additionalProperties, depth + 1).map((x) => ({ x }));
  const required = (schema.required ?? []).map((name) => [
    name,
    valuesFor(schema.properties[name], depth + 1)[0],
  ]);
  return [Object.fromEntries(required)];
}

/** Copies of a value, each with one field set or changed, and that field's path. */
function* edits(value, schema, path = []) {
  if (path.length > 0 && !(value && schema.properties))
    for (const other of valuesFor(schema)) {
      const edited = schema.additionalProperties ? { ...value, ...other } : other;
      if (!isDeepStrictEqual(edited, value)) yield [path, edited];
      if (Array.isArray(value))
        yield [
          [...path, '-'],
          [...value, ...other],
        ];
    }
  if (Array.isArray(value) && schema.items.properties)
    for (const [at, item] of edits(value[0], schema.items, [...path, '0'])) yield [at, value.with(0, item)];
  // Large, and ruled as a whole.
  if (/^(jobTemplate|openAPIV3Schema)$/.test(path.at(-1)) || path.at(-2) === 'template') return;
  if (value === undefined && path.length + 1 >= DEPTH) return;
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    if (path.length === 0 && ['apiVersion', 'kind', 'metadata', 'status'].includes(name)) continue;
    for (const [at, edited] of edits(value?.[name], field, [...path, name]))
      yield [at, { ...(value ?? valuesFor(schema)[0]), [name]: edited }];
  }
}

/** Edits a draft at one path only, as a default does. */
function copyAt(draft, edited, [key, ...rest]) {
  if (key === '-') draft.push(edited.at(-1));
  else if (rest.length === 0 || draft[key] === undefined) draft[key] = cloneJson(edited[key]);
  else copyAt(draft[key], edited[key], rest);
}

const bodyOf = ({ metadata: _metadata, status: _status, ...body }) => body;
const same = (a, b) => isDeepStrictEqual(bodyOf(a), bodyOf(b));

describe('immutable fields, beside the API server', () => {
  const t = useCluster();
  let discovery;
  before(async () => {
    await t.cluster.namespace(NAMESPACE);
    const logger = { debug() {}, warn() {} };
    const options = { client: t.cluster.client, clock: systemClock, logger };
    discovery = new Discovery({ ...options, caches: new Caches(options) });
  });
  after(() => discovery.stop());

  for (const [index, [apiVersion, name, body]] of EXAMPLES.entries())
    it(`agree for ${name} (example ${index})`, async function () {
      const { cluster } = t;
      const kind = { ...parseApiVersion(apiVersion), kind: name };
      const { resource, namespaced } = (await discovery.resourceOf(apiVersion, name)) ?? this.skip();
      const metadata = {
        name: `example-${index}`,
        ...(namespaced && { namespace: NAMESPACE }),
        ...body.metadata,
      };
      const stored = await cluster.client.create(resource, { ...body, metadata });
      const update = (object) =>
        cluster.client
          .send({
            method: 'PATCH',
            path: pathOf(resource, metadata.namespace, metadata.name),
            query: { dryRun: 'All' },
            contentType: 'application/json-patch+json',
            body: Object.entries(bodyOf(object)).map(([key, value]) => ({
              op: 'add',
              path: `/${key}`,
              value,
            })),
          })
          .catch((error) => error);
      expect(await update(stored)).not.to.be.an('error');

      const [held, refused] = [[], []];
      const tried = [...edits(stored, await discovery.schemaOf(kind))].map(async ([path, edited]) => {
        const field = `${name} ${printPointer(path)}`;
        const draft = draftOf(stored);
        copyAt(draft, edited, path);
        const request = { kind, object: stored, oldObject: stored };
        await revertImmutable(draft, { request, schema: async () => undefined });
        const reverted = same(cloneJson(draft), stored);
        const result = await update(reverted ? edited : draft);
        if (result instanceof Error) {
          if (!reverted) refused.push([`${field}: ${result.message}`, cloneJson(draft)]);
        } else if (reverted && !same(result, stored) && !HELD_ON_PURPOSE.includes(field)) held.push(field);
      });
      await Promise.all(tried);
      await cluster.delete(resource, stored);

      // A value that is refused in a new object too is only invalid.
      const isValid = (object) =>
        cluster.admit(resource, { ...object, metadata }).then(Boolean, ({ code }) => code === 409);
      const missed = [];
      for (const [problem, object] of refused) if (await isValid(object)) missed.push(problem);
      expect(tried).not.to.be.empty;
      expect({ held, missed }).to.eql({ held: [], missed: [] });
    });
});
