import { isDeepStrictEqual } from 'node:util';
import { kindName } from './catalog.js';
import type { GroupVersionKind, Schema } from './schema.js';

/** A schema as an OpenAPI document or a CRD has it. */
export interface RawSchema extends Omit<Schema, 'properties' | 'additionalProperties' | 'items'> {
  $ref?: string;
  allOf?: RawSchema[];
  properties?: Record<string, RawSchema>;
  additionalProperties?: RawSchema | boolean;
  items?: RawSchema;
  'x-kubernetes-group-version-kind'?: GroupVersionKind[];
}

export type Definitions = Record<string, RawSchema>;

export interface OpenApiDocument {
  components?: { schemas?: Definitions };
}

const KEPT = [
  'type',
  'format',
  'required',
  'enum',
  'default',
  'nullable',
  'x-kubernetes-int-or-string',
  'x-kubernetes-preserve-unknown-fields',
  'x-kubernetes-embedded-resource',
  'x-kubernetes-list-map-keys',
  'x-kubernetes-list-type',
  'x-kubernetes-map-type',
  'x-kubernetes-patch-merge-key',
] as const;

const mapValues = <A, B>(record: Record<string, A>, map: (value: A, key: string) => B): Record<string, B> =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value, key)]));

/** Copies what `Schema` declares, and nothing else: descriptions are most of a document's size. */
function copy(raw: RawSchema, child: (raw: RawSchema) => Schema): Schema {
  const { properties, items, additionalProperties: values } = raw;
  const schema: Schema = Object.fromEntries(KEPT.flatMap((key) => (key in raw ? [[key, raw[key]]] : [])));
  const rules = raw['x-kubernetes-validations']?.filter(({ rule }) => rule.includes('oldSelf'));
  if (rules?.length)
    schema['x-kubernetes-validations'] = rules.map(({ rule, optionalOldSelf }) => ({
      rule,
      optionalOldSelf,
    }));
  if (properties) schema.properties = mapValues(properties, child);
  if (items) schema.items = child(items);
  if (values !== undefined) schema.additionalProperties = typeof values === 'object' ? child(values) : values;
  return schema;
}

/** For a schema without references, such as a CRD's. */
export const compact = (raw: RawSchema): Schema => copy(raw, compact);

/** A document's definitions, compact, with each reference cut down to a definition's name. */
export const definitionsOf = (document: OpenApiDocument): Definitions =>
  mapValues(document.components?.schemas ?? {}, (raw, name) => {
    // OpenAPI publishes a Quantity as "string or number", so only its definition's name identifies it.
    if (name.endsWith('.api.resource.Quantity')) return { format: 'quantity', ...INT_OR_STRING };
    const kinds = raw['x-kubernetes-group-version-kind'];
    // Options and WatchEvent are listed under every group, and are no resource's kind.
    return { ...trim(raw), ...(kinds?.length === 1 && { 'x-kubernetes-group-version-kind': kinds }) };
  });

const INT_OR_STRING = { 'x-kubernetes-int-or-string': true };
// Go's zero values are published as defaults, though the API server fills none of them in.
const ZERO_VALUES = [{}, '', 0, false];

function trim(raw: RawSchema): RawSchema {
  const reference = raw.$ref ?? raw.allOf?.[0]?.$ref;
  if (reference) return { $ref: reference.slice(reference.lastIndexOf('/') + 1) };
  if (raw.format === 'int-or-string') return INT_OR_STRING;
  const { default: value, ...rest } = raw;
  const schema = copy(ZERO_VALUES.some((zero) => isDeepStrictEqual(zero, value)) ? rest : raw, trim);
  // RawExtension and its like declare nothing and hold anything.
  const opaque =
    !schema.type || (schema.type === 'object' && !schema.properties && !schema.additionalProperties);
  return opaque ? { ...schema, 'x-kubernetes-preserve-unknown-fields': true } : schema;
}

/** The schema of each kind among the definitions, by `kindName`. A definition is one object wherever it is used. */
export function resolveKinds(definitions: Definitions): Map<string, Schema> {
  const resolved = new Map(Object.keys(definitions).map((name): [string, Schema] => [name, {}]));
  const resolve = (raw: RawSchema): Schema =>
    raw.$ref === undefined
      ? copy(raw, resolve)
      : (resolved.get(raw.$ref) ?? { 'x-kubernetes-preserve-unknown-fields': true });
  const kinds = new Map<string, Schema>();
  for (const [name, raw] of Object.entries(definitions)) {
    const schema = Object.assign(resolved.get(name) ?? {}, resolve(raw));
    for (const kind of raw['x-kubernetes-group-version-kind'] ?? []) kinds.set(kindName(kind), schema);
  }
  return kinds;
}
