import { isDeepStrictEqual } from 'node:util';
import { getOwn, isContainer, type Json } from '../../../common/json.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { fieldOf, itemsOf } from '../../../schema/structural.js';

/** `before` is absent for an addition, and `after` for a loss. */
export interface Difference {
  path: string[];
  before?: Json;
  after?: Json;
}

/** An object that declares no fields, such as `selfSigned: {}`, says something by being there. */
const isMarker = (schema: CrdSchema = {}): boolean =>
  schema.type === 'object' &&
  Object.keys(schema.properties ?? {}).length === 0 &&
  !schema.additionalProperties &&
  !schema['x-kubernetes-preserve-unknown-fields'];

/** What a client would see changed. Null, an empty list or object, and a field's default are as good as absent. */
export function differences(
  before: Json | undefined,
  after: Json | undefined,
  schema: CrdSchema | undefined,
  path: string[] = [],
): Difference[] {
  if (isDeepStrictEqual(before, after ?? schema?.default) || isDeepStrictEqual(before, after)) return [];
  const [old, current] = [before ?? undefined, after ?? schema?.default];
  const present = [old, current].filter((value) => value !== undefined);
  const isList = Array.isArray(present[0]);
  const isComparable = present.every((value) => isContainer(value) && Array.isArray(value) === isList);
  const isResized = isList && (old as Json[] | undefined)?.length !== (current as Json[] | undefined)?.length;
  if (!isComparable || isMarker(schema) || (isResized && present.some((list) => (list as Json[]).length > 0)))
    return present.length > 0 ? [{ path, before, after: current }] : [];
  return [...new Set(present.flatMap((value) => Object.keys(value as object)))].flatMap((key) =>
    differences(
      getOwn((old ?? {}) as object, key),
      getOwn((current ?? {}) as object, key),
      isList ? schema && itemsOf(schema) : fieldOf(schema, key),
      [...path, key],
    ),
  );
}
