import { getOwn, isObject, type JsonObject, setOwn } from '../common/json.js';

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
