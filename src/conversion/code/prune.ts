import { isContainer, isObject, type Json, type JsonObject, setOwn } from '../../common/json.js';
import { memoize } from '../../common/memo.js';
import type { Schema } from '../../schema/schema.js';
import { fieldOf, itemsOf } from '../../schema/structural.js';
import { carrier, overflows } from '../shapes.js';

const carries = memoize(carrier);

/** A copy of what a function made, as JSON, without what the schema has no place for. */
export function storable(
  made: unknown,
  schema: Schema | undefined,
  mayOverflow: (value: Json) => boolean = () => false,
): Json | undefined {
  const value =
    isContainer(made) && typeof made.toJSON === 'function' ? (made.toJSON as () => unknown)() : made;
  if (!schema || value === undefined || (typeof value === 'number' && !Number.isFinite(value)))
    return undefined;
  // Server-side apply sends an object that it has emptied as null.
  if (value === null && schema.type === 'object') return null;
  if (!carries(schema)(value as Json)) return undefined;
  if (overflows(value as Json, schema) && !mayOverflow(value as Json)) return undefined;
  if (Array.isArray(value))
    return value
      .map((item) => storable(item, itemsOf(schema), mayOverflow))
      .filter((item) => item !== undefined);
  // JSON has no -0.
  if (!isObject(value)) return value === 0 ? 0 : (value as Json);
  const copy: JsonObject = {};
  for (const name of Object.keys(value)) {
    const field = storable(value[name], fieldOf(schema, name), mayOverflow);
    if (field !== undefined) setOwn(copy, name, field);
  }
  return copy;
}

/** Tells the integers that overflow their format in this object already. Its API server took them, as it does a uint32. */
export function overflowingIn(object: JsonObject, schema: Schema): (value: Json) => boolean {
  let found: Set<Json> | undefined;
  return (value) => {
    if (!found) {
      const all = (found = new Set());
      storable(object, schema, (one) => Boolean(all.add(one)));
    }
    return found.has(value);
  };
}
