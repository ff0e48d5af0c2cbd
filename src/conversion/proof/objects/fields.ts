import { getOwn, isContainer, type Json } from '../../../common/json.js';
import { EVERY } from '../../../common/pointer.js';
import type { CrdSchema } from '../../../schema/schema.js';

/** The fields that a schema declares, with `*` for the items of a list or map. */
export function childrenOf({
  properties = {},
  items,
  additionalProperties,
}: CrdSchema): [string, CrdSchema][] {
  const members = items ?? additionalProperties;
  return typeof members === 'object' ? [[EVERY, members]] : Object.entries(properties);
}

/** The paths of the declared fields, the outer ones first. */
export const pathsOf = (schema: CrdSchema): string[][] =>
  childrenOf(schema)
    .flatMap(([key, child]) => [[key], ...pathsOf(child).map((path) => [key, ...path])])
    .sort((a, b) => a.length - b.length);

/** The paths of the declared fields that declare none themselves. */
export function leavesOf(schema: CrdSchema, path: string[] = []): string[][] {
  const children = childrenOf(schema);
  return children.length === 0 ? [path] : children.flatMap(([key, child]) => leavesOf(child, [...path, key]));
}

/** Whether a value has anything at a path. */
export function has(value: Json | undefined, [key, ...rest]: string[]): boolean {
  if (key === undefined || !isContainer(value)) return key === undefined && value !== undefined;
  const members = key === EVERY ? (Object.values(value) as Json[]) : [getOwn(value, key)];
  return members.some((member) => has(member, rest));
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
