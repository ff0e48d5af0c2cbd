import { isContainer, isObject, type Json, type JsonObject, jsonType } from '../common/json.js';
import { EVERY, printPointer } from '../common/pointer.js';
import { missingIn } from './proof/objects/constraints.js';
import { type Violation, violations } from './proof/objects/violations.js';
import { typesOf } from './shapes.js';
import type { CrdSchema } from '../schema/schema.js';
import { fieldOf } from '../schema/structural.js';

/** The values of the wrong type, and the required fields that are absent. */
function misfits(schema: CrdSchema, value: Json, path: string[]): Pick<Violation, 'path' | 'keyword'>[] {
  if (value === null) return [];
  if (!typesOf(schema).includes(jsonType(value))) return [{ path, keyword: 'type' }];
  const missing = isObject(value) ? missingIn(schema, value) : [];
  const members = isContainer(value) ? (Object.entries(value) as [string, Json][]) : [];
  return [
    ...missing.map((name) => ({ path: [...path, name], keyword: 'required' })),
    ...members.flatMap(([key, member]) => {
      const inner = Array.isArray(value) ? schema.items : fieldOf(schema, key);
      const step = Object.hasOwn(schema.properties ?? {}, key) ? key : EVERY;
      return inner ? misfits(inner, member, [...path, step]) : [];
    }),
  ];
}

/**
 * What a schema is sure to refuse of an object, apart from its CEL rules. A rewrite does not show this: the API server
 * lets an invalid value stay while it is unchanged, and refuses only a later edit or a restore.
 */
export const invalidFields = (object: JsonObject, schema: CrdSchema): string[] =>
  [...misfits(schema, object, []), ...violations(schema, object)].map(
    ({ path, keyword }) => `${printPointer(path) || 'the object'} (${keyword})`,
  );
