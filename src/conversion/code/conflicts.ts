import { isDeepStrictEqual } from 'node:util';
import { getOwn, isObject, type Json } from '../../common/json.js';
import { type Entry, isList, without } from '../kept.js';

// Code can make one field out of several, so an entry whose own field is unedited may still undo an edit:
// put "unit: Minutes" back beside a new number of seconds, and the object means something else.

type Value = Json | undefined;

/** Whether each part of a value is as it is in one of two others. */
export function isMixOf(value: Value, first: Value, second: Value): boolean {
  if (isDeepStrictEqual(value, first) || isDeepStrictEqual(value, second)) return true;
  const all = [value, first, second];
  if (Array.isArray(value)) {
    const [a, b] = [first, second].map((one) =>
      Array.isArray(one) && one.length === value.length ? one : undefined,
    );
    return (
      Boolean(a ?? b) && value.every((item, index) => isMixOf(item, (a ?? b)?.[index], (b ?? a)?.[index]))
    );
  }
  if (value !== undefined && !isObject(value)) return false;
  const objects = all.filter(isObject);
  if (value === undefined && objects.length === 0) return false;
  const names = new Set(objects.flatMap(Object.keys));
  const at = (one: Value, name: string): Value => (isObject(one) ? getOwn(one, name) : undefined);
  return [...names].every((name) => isMixOf(at(value, name), at(first, name), at(second, name)));
}

const singly = (entries: Entry[]): Entry[] =>
  entries.flatMap((entry) =>
    isList(entry) ? [entry, ...(entry.items ?? []).flatMap(([, ofItem]) => singly(ofItem))] : [entry],
  );

/** The entries that can return together, found by halving. Past `maxTries`, a group with a conflict goes whole. */
export function withoutConflicts(
  entries: Entry[],
  fits: (entries: Entry[]) => boolean,
  maxTries: number,
): Entry[] {
  const all = singly(entries);
  const dropped = new Set(all);
  // Larger groups come first, so that the tries go to where most is at stake.
  const groups = [all];
  for (const [tries, group] of groups.entries()) {
    if (tries >= maxTries) break;
    for (const entry of group) dropped.delete(entry);
    // The caller has found that they do not all fit.
    if (tries > 0 && fits(without(entries, dropped))) continue;
    for (const entry of group) dropped.add(entry);
    const half = Math.ceil(group.length / 2);
    if (group.length > 1) groups.push(group.slice(0, half), group.slice(half));
  }
  return without(entries, dropped);
}
