import { getOwn, isObject, setOwn, type Json, type JsonObject } from '../common/json.js';

export function valueAt(root: Json | undefined, path: readonly string[]): Json | undefined {
  let value = root;
  for (const key of path) value = isObject(value) ? getOwn(value, key) : undefined;
  return value;
}

/** The object at a path, made where it is missing. */
export function objectAt(root: JsonObject, path: readonly string[]): JsonObject {
  let object = root;
  for (const key of path) {
    let child = getOwn(object, key);
    if (!isObject(child)) setOwn(object, key, (child = {}));
    object = child;
  }
  return object;
}

export const startsWith = (path: readonly string[], prefix: readonly string[]): boolean =>
  prefix.every((key, index) => key === path[index]);

export const samePath = (a: readonly string[], b: readonly string[]): boolean =>
  a.length === b.length && startsWith(a, b);

export const isBelow = (path: readonly string[], parent: readonly string[]): boolean =>
  path.length > parent.length && startsWith(path, parent);

/** A deep copy of plain JSON, several times faster than printing and parsing it. */
export function copyOf<T extends Json>(value: T): T {
  if (Array.isArray(value)) return value.map(copyOf) as T;
  if (!isObject(value)) return value;
  const copy: JsonObject = { ...value };
  for (const key in copy) if (typeof copy[key] === 'object') setOwn(copy, key, copyOf(copy[key]));
  return copy as T;
}
