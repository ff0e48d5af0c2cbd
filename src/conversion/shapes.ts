import { LABEL_VALUE } from '../api/syntax.js';
import { type Json, jsonType, valueAt } from '../common/json.js';
import type { CrdSchema, Schema } from '../schema/schema.js';
import { schemaAt } from '../schema/structural.js';

// What a conversion may write at a place in a schema.

/** Stands in where a CRD has lost a field that a rule names. */
export const UNKNOWN: Schema = { 'x-kubernetes-preserve-unknown-fields': true };

/** The format of the schema that stands for a label. */
export const LABEL_FORMAT = 'webhookset.dev/label-value';

/** Checks a value's own type and enum, not what it contains. */
export function holder(schema: Schema): (value: Json) => boolean {
  const { nullable = false, enum: allowed } = schema;
  const types = typesOf(schema);
  if (schema.format === LABEL_FORMAT)
    return (value) => typeof value === 'string' && LABEL_VALUE.allows(value);
  const takesText = types.includes('string');
  return (value) => {
    if (value === null) return nullable;
    const isOfType = typeof value === 'string' ? takesText : types.includes(jsonType(value));
    return isOfType && (!allowed || typeof value === 'object' || allowed.includes(value));
  };
}

/**
 * What a conversion may write there. A value outside the enum is let through where leaving it out would
 * make the field read as its default, which is another value.
 */
export const carrier = (schema: Schema): ((value: Json) => boolean) =>
  holder(schema.default === undefined ? schema : { ...schema, enum: undefined });

/** A Go client cannot decode a list in which one integer overflows. */
export function overflows(value: Json, { type, format, maximum }: CrdSchema): boolean {
  if (type !== 'integer' || (typeof value !== 'number' && typeof value !== 'bigint')) return false;
  // controller-gen declares a uint32 as an int32, and only a maximum tells them apart.
  if (format === 'int32' && maximum !== undefined && value >= 0 && value <= maximum) return false;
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
