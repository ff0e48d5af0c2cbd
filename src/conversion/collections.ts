import { getOwn, isObject, setOwn, type Json, type JsonObject } from '../common/json.js';
import { listKeys } from '../schema/structural.js';
import { fingerprint } from './identity.js';
import { type Entry, type KeptList, MAX_KEYS } from './kept.js';
import type { Convert, Sides, Trail } from './trail.js';

/** Converts a list's items, gathering what each leaves behind under one entry for the list. */
function convertItems(list: Json[], convert: Convert, trail: Trail): [converted: Json[], kept: KeptList] {
  const { path, entries } = trail;
  const converted: Json[] = [];
  const kept: KeptList = { path: path.slice() };
  let ofItem: Entry[] = [];
  trail.path = [];
  list.forEach((item, index) => {
    trail.entries = ofItem;
    const result = convert(item, trail);
    if (result === undefined) {
      (kept.omitted ??= []).push([index, item]);
    } else {
      if (ofItem.length > 0) (kept.items ??= []).push([converted.length, ofItem]);
      converted.push(result);
    }
    if (ofItem.length > 0) ofItem = [];
  });
  trail.path = path;
  trail.entries = entries;
  return [converted, kept];
}

export function listToList(item: Convert, { source, target }: Sides): Convert {
  const declared = listKeys(target);
  // With more keys than an entry may name, items are recognised by their content.
  const keys = declared && declared.length <= MAX_KEYS ? declared : undefined;
  return (list, trail) => {
    if (!Array.isArray(list)) return undefined;
    const [converted, kept] = convertItems(list, item, trail);
    if (kept.items) {
      if (keys) kept.keys = keys;
      // The target's own kept fields return to these items first, as its clients will see them.
      const items = converted.slice();
      trail.finishers.push(() => (kept.ids = items.map((one) => fingerprint(one, target.items, keys))));
    }
    if (kept.items || kept.omitted) trail.entries.push(kept);
    if (!trail.restores) return converted;
    const omitted = kept.omitted && new Set(kept.omitted.map(([index]) => index));
    trail.origins.push([
      converted,
      [omitted ? list.filter((_, at) => !omitted.has(at)) : list, source.items],
    ]);
    return converted;
  };
}

/** `item` leaves the key out. Items with no key, or with one that is taken, are kept whole. */
export const listToMap =
  (item: Convert, key: string): Convert =>
  (list, trail) => {
    if (!Array.isArray(list)) return undefined;
    const map: JsonObject = {};
    const names: string[] = [];
    const intoMap: Convert = (one) => {
      const name = isObject(one) ? getOwn(one, key) : undefined;
      if (typeof name !== 'string' || Object.hasOwn(map, name)) return undefined;
      const value = item(one, trail);
      if (value === undefined) return undefined;
      setOwn(map, name, value);
      return names.push(name);
    };
    const [, kept] = convertItems(list, intoMap, trail);
    if (names.some((name, index) => name < (names[index - 1] ?? name))) kept.ordered = true;
    if (kept.items || kept.ordered) {
      kept.keys = [key];
      kept.ids = names.map((name) => fingerprint({ [key]: name }, undefined));
    }
    if (kept.ids || kept.omitted) trail.entries.push(kept);
    return map;
  };

export function mapToList(value: Convert, key: string): Convert {
  const slot = { convert: value };
  return (map, trail) => {
    if (!isObject(map)) return undefined;
    const list: Json[] = [];
    for (const name of Object.keys(map).sort()) {
      const item = trail.field(name, map[name] as Json, slot);
      if (!isObject(item)) continue;
      // In place, since the item's plan may still fill it.
      setOwn(item, key, name);
      list.push(item);
    }
    return list;
  };
}

export const intoList =
  (item: Convert): Convert =>
  (value, trail) => {
    const converted = item(value, trail);
    return converted === undefined ? undefined : [converted];
  };

/** The first item stands for the list. The others return behind it, whatever it has become. */
export const firstOfList =
  (item: Convert): Convert =>
  (list, trail) => {
    if (!Array.isArray(list) || list[0] === undefined) return undefined;
    trail.path.push('0');
    const converted = item(list[0], trail);
    trail.path.pop();
    if (list.length > 1) {
      trail.entries.push({
        path: trail.path.slice(),
        omitted: list.slice(1).map((one, index) => [index + 1, one]),
      });
    }
    return converted;
  };
