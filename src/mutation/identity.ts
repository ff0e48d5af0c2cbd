// When two items of a list are the same one.
import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isAbsent, member, type Value } from '../api/mutations/where.js';
import { getOwn, isContainer, isObject, type Json } from '../common/json.js';
import { declaredAt } from '../schema/declared.js';
import type { Schema } from '../schema/schema.js';

export interface ListType {
  /** Without them, the whole item is its identity. */
  keys?: string[];
  /** The schema of an item. */
  items?: Schema;
  /** A built-in kind passes through Go structs, which drop `false`, `0` and empty lists. */
  builtIn: boolean;
}

export const equal = (a: Value, b: Value): boolean =>
  a === b || (isContainer(a) && isContainer(b) && isDeepStrictEqual(a, b));

/** Whether `whole` could be `part` after the API server's defaults, or a requester's additions. */
export function isPartOf(part: Value, whole: Value): boolean {
  if (!isContainer(part)) return part === whole || (!part && isAbsent(whole));
  return (
    isContainer(whole) && Object.keys(part).every((key) => isPartOf(member(part, key), member(whole, key)))
  );
}

/** The API server takes `/a/` beside `/a`, and one mount then hides the other. */
export const mountPointOf = (path: string): string =>
  /\/[/.]|\/$/.test(path) ? posix.join(path, '.').replace(/(?<=.)\/$/, '') : path;

/** Compares as the API server would store them: a port with no protocol is the same one as with `TCP`. */
export function isSameItem(a: Json, b: Json, { keys, items, builtIn }: ListType): boolean {
  const isUnset = (value: Value): boolean =>
    isAbsent(value) ||
    value === '' ||
    (builtIn && (value === false || value === 0 || (Array.isArray(value) && value.length === 0)));

  function sameMember(x: Json, y: Json, key: string, parent?: Schema): boolean {
    const [left, right] = [member(x, key), member(y, key)];
    if (left === right) return true;
    if (typeof left === 'string' && typeof right === 'string')
      return builtIn && key === 'mountPath' && mountPointOf(left) === mountPointOf(right);
    const schema = declaredAt(parent, [key]);
    return same(left ?? schema?.default, right ?? schema?.default, schema);
  }

  function same(x: Value, y: Value, schema?: Schema): boolean {
    if (x === y || (isUnset(x) && isUnset(y))) return true;
    if (Array.isArray(x) && Array.isArray(y))
      return x.length === y.length && x.every((item, index) => same(item, y[index], schema?.items));
    if (!isObject(x) || !isObject(y)) return false;
    return (
      Object.keys(x).every((key) => sameMember(x, y, key, schema)) &&
      Object.keys(y).every((key) => getOwn(x, key) !== undefined || sameMember(x, y, key, schema))
    );
  }

  if (keys && isObject(a) && isObject(b)) return keys.every((key) => sameMember(a, b, key, items));
  return isContainer(a) ? same(a, b, items) : a === b;
}
