import { isObject, type Json, type JsonObject, setOwn } from '../common/json.js';

/** The fields of a set that hold a value of any shape, where null is a value. */
export const FREE_FORM = ['value', 'item', 'config', 'constant'];

/** The API server takes a null field for an absent one, except inside the free-form fields named in `opaque`. */
export function withoutNulls(value: Json, opaque: string[] = []): Json {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, opaque));
  if (!isObject(value)) return value;
  const kept: JsonObject = {};
  for (const key of Object.keys(value)) {
    const field = value[key] ?? null;
    if (field !== null) setOwn(kept, key, opaque.includes(key) ? field : withoutNulls(field, opaque));
  }
  return kept;
}
