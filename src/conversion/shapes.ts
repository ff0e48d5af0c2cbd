import { LABEL_VALUE } from '../api/syntax.js';
import type { Json } from '../common/json.js';
import { EVERY } from '../common/pointer.js';
import type { Schema } from '../schema/schema.js';
import { valueAt } from './values.js';

// What a schema can hold, by the API server's rules for pruning.

const ANYTHING: Schema = { 'x-kubernetes-preserve-unknown-fields': true, nullable: true };

/** Stands in where a CRD has lost a field that a rule names. */
export const UNKNOWN: Schema = { 'x-kubernetes-preserve-unknown-fields': true };

/** The format of the schema that stands for a label. */
export const LABEL_FORMAT = 'webhookset.dev/label-value';

/** Every resource has these, whatever its schema says, and a conversion may not move them. */
export const RESOURCE_FIELDS = ['apiVersion', 'kind', 'metadata'];

const isUntyped = (schema: Schema): boolean => !schema.type && !schema['x-kubernetes-int-or-string'];
export const canBe = (schema: Schema, type: Schema['type']): boolean =>
  schema.type === type || isUntyped(schema);

export const asResource = (schema: Schema): Schema => ({ ...schema, 'x-kubernetes-embedded-resource': true });

export const fieldNames = (schema: Schema): string[] => [
  ...Object.keys(schema.properties ?? {}),
  ...(schema['x-kubernetes-embedded-resource'] ? RESOURCE_FIELDS : []),
];

/** The schema of the fields that `properties` does not name; undefined where they are pruned. */
export function otherFields(schema: Schema): Schema | undefined {
  if (!canBe(schema, 'object')) return undefined;
  if (typeof schema.additionalProperties === 'object') return schema.additionalProperties;
  if (schema.additionalProperties) return { nullable: true };
  return schema['x-kubernetes-preserve-unknown-fields'] ? ANYTHING : undefined;
}

export function fieldOf(schema: Schema | undefined, key: string): Schema | undefined {
  if (!schema) return undefined;
  if (schema['x-kubernetes-embedded-resource'] && RESOURCE_FIELDS.includes(key)) return ANYTHING;
  return schema.properties && Object.hasOwn(schema.properties, key)
    ? schema.properties[key]
    : otherFields(schema);
}

export function itemsOf(schema: Schema): Schema | undefined {
  if (!canBe(schema, 'array')) return undefined;
  return schema.items ?? (schema['x-kubernetes-preserve-unknown-fields'] ? ANYTHING : undefined);
}

/** What `*` stands for: a list's items or a map's values. */
export const membersOf = (schema: Schema): Schema | undefined => itemsOf(schema) ?? otherFields(schema);

export const schemaAt = (root: Schema | undefined, path: readonly string[]): Schema | undefined =>
  path.reduce((schema, key) => (schema && key === EVERY ? membersOf(schema) : fieldOf(schema, key)), root);

/** The fields that identify the items of a list, if its schema declares them. */
export const listKeys = (schema: Schema): string[] | undefined => schema['x-kubernetes-list-map-keys'];

function typeOf(value: Json): string {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'bigint' || Number.isInteger(value)) return 'integer';
  return Array.isArray(value) ? 'array' : typeof value;
}

/** Checks a value's own type and enum, not what it contains. */
export function holder(schema: Schema): (value: Json) => boolean {
  const { nullable = false, enum: allowed } = schema;
  const types = typesOf(schema);
  if (schema.format === LABEL_FORMAT)
    return (value) => typeof value === 'string' && LABEL_VALUE.allows(value);
  return (value) =>
    value === null
      ? nullable
      : types.includes(typeOf(value)) && (!allowed || typeof value === 'object' || allowed.includes(value));
}

/**
 * What a conversion may write there. A value outside the enum is let through where leaving it out would
 * make the field read as its default, which is another value.
 */
export const carrier = (schema: Schema): ((value: Json) => boolean) =>
  holder(schema.default === undefined ? schema : { ...schema, enum: undefined });

/** A Go client cannot decode a list in which one integer overflows. */
export function overflows(value: Json, { type, format }: Schema): boolean {
  if (type !== 'integer' || (typeof value !== 'number' && typeof value !== 'bigint')) return false;
  const limit = format === 'int32' ? 2 ** 31 : 2 ** 63;
  return value >= limit || value < -limit;
}

/** What a parent's default puts at a path while that parent is missing. */
export function inheritedDefault(root: Schema, path: readonly string[]): Json | undefined {
  for (let depth = path.length - 1; depth > 0; depth--) {
    const value = valueAt(schemaAt(root, path.slice(0, depth))?.default, path.slice(depth));
    if (value !== undefined) return value;
  }
  return undefined;
}

export const shareType = (a: Schema, b: Schema): boolean =>
  typesOf(a).some((type) => typesOf(b).includes(type));

/** The types that a schema's values can have, with `number` standing for those that are no integer. */
export function typesOf(schema: Schema): string[] {
  if (schema['x-kubernetes-int-or-string']) return ['integer', 'string'];
  if (schema.type === 'number') return ['integer', 'number'];
  return schema.type ? [schema.type] : ['object', 'array', 'string', 'integer', 'number', 'boolean'];
}
