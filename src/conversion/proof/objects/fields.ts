import { getOwn, isContainer, type Json } from '../../../common/json.js';
import { EVERY } from '../../../common/pointer.js';

/** Whether a value has anything at a path. */
export function has(value: Json | undefined, [key, ...rest]: string[]): boolean {
  if (key === undefined || !isContainer(value)) return key === undefined && value !== undefined;
  const members = key === EVERY ? (Object.values(value) as Json[]) : [getOwn(value, key)];
  return members.some((member) => has(member, rest));
}

/** What a value has at a path, apart from null, lists and objects. */
export function scalarsAt(value: Json | undefined, [key, ...rest]: string[]): Json[] {
  if (!isContainer(value)) return key === undefined && value !== undefined && value !== null ? [value] : [];
  if (key === undefined) return [];
  const members = key === EVERY ? (Object.values(value) as Json[]) : [getOwn(value, key)];
  return members.flatMap((member) => scalarsAt(member, rest));
}

/** A copy of a value, with another in place of each that it has at a path. Undefined removes them. */
export function replaced(value: Json, [key, ...rest]: string[], other: Json | undefined): Json {
  if (!isContainer(value)) return value;
  const members = (Object.entries(value) as [string, Json][]).flatMap(([name, member]): [string, Json][] => {
    const next =
      key !== EVERY && key !== name ? member : rest.length > 0 ? replaced(member, rest, other) : other;
    return next === undefined ? [] : [[name, next]];
  });
  return Array.isArray(value) ? members.map(([, item]) => item) : Object.fromEntries(members);
}

export const without = (value: Json, path: string[]): Json => replaced(value, path, undefined);
