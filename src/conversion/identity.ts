import { isDeepStrictEqual } from 'node:util';
import { getOwn, isObject, type Json } from '../common/json.js';
import type { Schema } from '../schema/schema.js';
import { fieldOf } from '../schema/structural.js';

// Recognises a list's items after someone has reordered, removed, added or edited some.
// Fingerprints are stored in users' objects, so the hash can never change.

/** FNV-1a over UTF-16 code units. */
function hashText(text: string, seed = 0x811c9dc5): number {
  let hash = seed;
  for (let index = 0; index < text.length; index++)
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash;
}

const mix = (hash: number, other: number): number => Math.imul(hash ^ other ^ (other >>> 15), 0x2c1b3c6d);

/** The hashes of lists and objects that no schema describes. Lists in lists would be hashed once for each level. */
export type Hashed = Map<object, number>;

function hashValue(value: Json, schema: Schema | undefined, hashed?: Hashed): number {
  if (!Array.isArray(value) && !isObject(value)) return hashText(String(value));
  const known = schema ? undefined : hashed?.get(value);
  if (known !== undefined) return known;
  const result = Array.isArray(value)
    ? value.reduce<number>((hash, item) => mix(hash, hashValue(item, schema?.items, hashed)), 1)
    : fingerprint(value, schema, undefined, hashed).reduce((sum, hash) => (sum + hash) | 0, 2);
  if (!schema) hashed?.set(value, result);
  return result;
}

const hashField = (key: string, value: Json, schema?: Schema, hashed?: Hashed): number =>
  mix(hashText(key), hashValue(value, schema, hashed)) >>> 2;

/** A hash for each field. Those at their default are left out: the API server adds them behind our back. */
export function fingerprint(
  item: Json,
  schema: Schema | undefined,
  keys?: string[],
  hashed?: Hashed,
): number[] {
  if (!isObject(item)) return [hashField('', item, schema, hashed)];
  const hashes: number[] = [];
  for (const key of keys ?? Object.keys(item).sort()) {
    const value = getOwn(item, key);
    const field = fieldOf(schema, key);
    if (value === undefined || (field?.default !== undefined && isDeepStrictEqual(value, field.default)))
      continue;
    hashes.push(hashField(key, value, field, hashed));
  }
  return hashes;
}

/** Picks the keys that an item has, in their order, in time that does not depend on how many there are. */
function keysIn(keys: string[]): (item: Json) => string[] {
  if (keys.length <= 2) return () => keys;
  const rank = new Map(keys.map((key, index) => [key, index]));
  return (item) =>
    Object.keys(isObject(item) ? item : {})
      .filter((key) => rank.has(key))
      .sort((a, b) => (rank.get(a) ?? 0) - (rank.get(b) ?? 0));
}

// Comparing one wide item with every other would take quadratic time.
const MAX_RELATIVES = 16;

const sameHashes = (a: number[], b: number[] | undefined): boolean =>
  a.length === b?.length && a.every((hash, index) => hash === b[index]);

/** The index that holds each hash, or -1 where several do. */
function owners(ids: number[][]): Map<number, number> {
  const found = new Map<number, number>();
  ids.forEach((id, index) => id.forEach((hash) => found.set(hash, found.has(hash) ? -1 : index)));
  return found;
}

/** For each of the `before` fingerprints, the index in `items` of the same item, if it is still there. */
export function matchItems(
  before: number[][],
  items: Json[],
  schema: Schema | undefined,
  keys: string[] | undefined,
  hashed: Hashed,
): (number | undefined)[] {
  const pick = keys && keysIn(keys);
  const after = items.map((item) => fingerprint(item, schema, pick?.(item), hashed));
  const sameLength = before.length === after.length;
  const matches = before.map((id, index) => (sameLength && sameHashes(id, after[index]) ? index : undefined));
  if (!matches.includes(undefined)) return matches;

  const taken = new Set(matches);
  const pass = (
    find: (id: number[], index: number) => number | undefined,
    among: Iterable<number> = before.keys(),
  ): void => {
    for (const index of among) {
      const match = matches[index] === undefined ? find(before[index] as number[], index) : undefined;
      if (match === undefined || taken.has(match)) continue;
      matches[index] = match;
      taken.add(match);
    }
  };

  const equals = new Map<string, number[]>();
  for (let index = after.length - 1; index >= 0; index--) {
    const id = String(after[index]);
    if (!taken.has(index) && !equals.get(id)?.push(index)) equals.set(id, [index]);
  }
  const byField = owners(after);
  pass((id) => (id.every((hash) => byField.has(hash)) ? equals.get(String(id))?.pop() : undefined));
  if (keys) return matches;

  const ownersBefore = owners(before);
  /** The items that share a field with this one which no other item has, before or after. */
  const relatives = (id: number[], among: Map<number, number>): number[] =>
    id
      .flatMap((hash) => (ownersBefore.get(hash) === -1 ? [] : (among.get(hash) ?? [])))
      .filter((at) => at >= 0);
  const fields: Set<number>[] = [];
  const changes = (id: number[], at: number): number => {
    const now = (fields[at] ??= new Set(after[at]));
    return Math.max(id.length, now.size) - id.filter((hash) => now.has(hash)).length;
  };
  const names = items.map((item) => (isObject(item) ? fingerprint(item, schema, ['name'], hashed) : []));
  const byName = owners(names);
  // Only these can have relatives, and a forged annotation may have millions of others.
  const distinct = [...new Set(ownersBefore.values())].filter((index) => index >= 0).sort((a, b) => a - b);
  pass((id) => relatives(id, byName)[0], distinct);
  pass(
    (id) =>
      [...new Set(relatives(id, byField))]
        .filter((at) => !taken.has(at))
        .slice(0, MAX_RELATIVES)
        .find((at) => changes(id, at) <= id.length / 2),
    distinct,
  );
  if (!sameLength) return matches;
  // With nothing else to go by, an item that differs in one field other than its name was edited in place.
  pass((id, at) => {
    const renamed = names[at]?.some((hash) => !id.includes(hash));
    return !renamed && changes(id, at) <= 1 ? at : undefined;
  });
  return matches;
}
