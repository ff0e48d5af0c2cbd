import { isDeepStrictEqual } from 'node:util';
import { getOwn, isObject, type Json, type JsonObject } from '../../common/json.js';
import { fingerprint } from '../identity.js';
import type { Entry, KeptField, KeptList } from '../kept.js';
import { align } from './align.js';
import type { Place } from './places.js';

type Value = Json | undefined;

/** One place of an object, and what comes back to it from the other version. */
export interface Trip {
  original: Value;
  returned: Value;
  /** What comes back once the API server has filled in the other version's defaults. */
  defaulted: Value;
}

const member = (value: Value, name: string): Value => (isObject(value) ? getOwn(value, name) : undefined);

/** The entries that turn what comes back into the original. */
export function difference(trip: Trip, place: Place, path: string[] = [], missing = 0): Entry[] {
  const { original, returned, defaulted } = trip;
  if (isDeepStrictEqual(original, returned)) return [];
  // Server-side apply turns an object that it has emptied into null. An annotation would make it undo that.
  if (original === null && place.schema?.type === 'object' && !place.schema.nullable) return [];

  if (isObject(original) && (isObject(returned) || (returned === undefined && hasFields(original, place)))) {
    const names = new Set([...Object.keys(original), ...Object.keys(returned ?? {})]);
    return [...names].flatMap((name) =>
      difference(
        {
          original: member(original, name),
          returned: member(returned, name),
          defaulted: member(defaulted, name),
        },
        place.field(name),
        [...path, name],
        returned ? 0 : missing + 1,
      ),
    );
  }
  const list =
    Array.isArray(original) && Array.isArray(returned) && ofList(original, returned, defaulted, place);
  if (list) return Object.keys(list).length > 0 ? [{ path, ...list }] : [];

  const entry: KeptField = { path };
  if (original !== undefined) entry.value = original;
  if (returned !== undefined) entry.seen = returned;
  if (defaulted !== undefined && !isDeepStrictEqual(defaulted, returned)) entry.default = defaulted;
  const parents = Math.min(Math.max(missing, place.lackingParents), path.length - 1);
  if (parents > 0 && original !== undefined) entry.parents = parents;
  return [entry];
}

/** Such an object is kept field by field, so that its fields return beside one that is set later. */
const hasFields = (object: JsonObject, { schema }: Place): boolean =>
  schema?.properties !== undefined && Object.keys(object).length > 0;

/** Undefined where items cannot be told apart, and the list is kept whole. */
function ofList(
  original: Json[],
  returned: Json[],
  defaulted: Value,
  place: Place,
): Omit<KeptList, 'path'> | undefined {
  const idsBy = (keys?: string[]): number[][] =>
    returned.map((item) => fingerprint(item, place.otherItems, keys));
  const distinct = (ids: number[][]): boolean => new Set(ids.map(String)).size === ids.length;
  const keys = place.keys && distinct(idsBy(place.keys)) ? place.keys : undefined;
  const origins = align(original, returned, keys);
  if (!origins) return undefined;
  const pairs = origins.map((origin, index) => ({ origin, index })).sort((a, b) => a.origin - b.origin);
  const ordered = pairs.some(({ index }, at) => index !== at);
  const ids = idsBy(keys);
  if (ordered && !distinct(ids)) return undefined;

  const alike = Array.isArray(defaulted) && defaulted.length === returned.length ? defaulted : [];
  const items = pairs
    .map(({ origin, index }, at): [number, Entry[]] => [
      at,
      difference(
        { original: original[origin], returned: returned[index], defaulted: alike[index] },
        place.item,
      ),
    ])
    .filter(([, entries]) => entries.length > 0);
  const carried = new Set(origins);
  const omitted = [...original.entries()].filter(([index]) => !carried.has(index));
  return {
    ...((items.length > 0 || ordered) && { ids: pairs.map(({ index }) => ids[index] as number[]), keys }),
    ...(items.length > 0 && { items }),
    ...(ordered && { ordered }),
    ...(omitted.length > 0 && { omitted }),
  };
}
