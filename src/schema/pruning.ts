import { isObject, type Json } from '../common/json.js';
import { EVERY } from '../common/pointer.js';
import type { Schema } from './schema.js';
import { canBe, fieldOf, itemsOf, otherFields } from './structural.js';

/** A copy without what the API server prunes. */
export function pruned(value: Json, schema: Schema): Json {
  if (Array.isArray(value)) return value.map((item) => pruned(item, itemsOf(schema) ?? {}));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, member]) => {
      const field = fieldOf(schema, key);
      return field && (member !== null || field.nullable) ? [[key, pruned(member, field)]] : [];
    }),
  );
}

/** The fields that `from` can hold and `to` prunes. */
export function prunedFields(from: Schema | undefined, to: Schema | undefined, path = ''): string[] {
  if (!from || from === to) return [];
  if (!to) return [path];
  const names = new Set([from, to].flatMap(({ properties = {} }) => Object.keys(properties)));
  const items = itemsOf(to);
  return [
    ...[...names].flatMap((name) => prunedFields(fieldOf(from, name), fieldOf(to, name), `${path}/${name}`)),
    ...(canBe(to, 'object') ? prunedFields(otherFields(from), otherFields(to), `${path}/${EVERY}`) : []),
    ...(items ? prunedFields(itemsOf(from), items, `${path}/${EVERY}`) : []),
  ];
}
