import { cloneJson, copyOf, getOwn, isObject, type Json, setOwn } from '../common/json.js';
import type { Schema } from './schema.js';

/** Fills in a schema's defaults as the API server does for a custom resource: an absent parent stays absent. */
export function applyDefaults(schema: Schema, value: unknown): void {
  if (Array.isArray(value)) {
    const { items } = schema;
    if (items) for (const index of value.keys()) fill(value, String(index), items);
  } else if (isObject(value)) {
    const { properties = {}, additionalProperties } = schema;
    for (const [key, property] of Object.entries(properties)) fill(value, key, property);
    if (typeof additionalProperties !== 'object') return;
    for (const key of Object.keys(value))
      if (!Object.hasOwn(properties, key)) fill(value, key, additionalProperties);
  }
}

/** A copy, as the API server stores it. */
export function defaulted<T extends Json>(value: T, schema: Schema = {}): T {
  const copy = copyOf(value);
  applyDefaults(schema, copy);
  return copy;
}

function fill(parent: object, key: string, schema: Schema): void {
  const value = getOwn(parent, key);
  const absent = value === undefined || (value === null && !schema.nullable);
  if (absent && schema.default !== undefined) setOwn(parent, key, cloneJson(schema.default));
  applyDefaults(schema, getOwn(parent, key));
}
