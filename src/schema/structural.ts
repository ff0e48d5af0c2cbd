// What a CRD's schema keeps at each place, by the API server's rules for pruning.
import { EVERY } from '../common/pointer.js';
import type { Schema } from './schema.js';

const ANYTHING: Schema = { 'x-kubernetes-preserve-unknown-fields': true, nullable: true };

/** Every resource has these, whatever its schema says, and a conversion may not move them. */
export const RESOURCE_FIELDS = ['apiVersion', 'kind', 'metadata'];

export const isUntyped = (schema: Schema): boolean => !schema.type && !schema['x-kubernetes-int-or-string'];
export const canBe = (schema: Schema, type: Schema['type']): boolean =>
  schema.type === type || isUntyped(schema);

export const asResource = (schema: Schema): Schema => ({ ...schema, 'x-kubernetes-embedded-resource': true });

export const fieldNames = (schema: Schema): string[] => [
  ...Object.keys(schema.properties ?? {}),
  ...(schema['x-kubernetes-embedded-resource'] ? RESOURCE_FIELDS : []),
];

/** The schema of the fields that `properties` does not name; undefined where they are pruned. */
export function otherFields(schema: Schema): Schema | undefined {
  if (!canBe(schema, 'object')) return undefined;
  if (typeof schema.additionalProperties === 'object') return schema.additionalProperties;
  if (schema.additionalProperties) return { nullable: true };
  return schema['x-kubernetes-preserve-unknown-fields'] ? ANYTHING : undefined;
}

export function fieldOf(schema: Schema | undefined, key: string): Schema | undefined {
  if (!schema) return undefined;
  if (schema['x-kubernetes-embedded-resource'] && RESOURCE_FIELDS.includes(key)) return ANYTHING;
  return schema.properties && Object.hasOwn(schema.properties, key)
    ? schema.properties[key]
    : otherFields(schema);
}

export function itemsOf(schema: Schema): Schema | undefined {
  if (!canBe(schema, 'array')) return undefined;
  return schema.items ?? (schema['x-kubernetes-preserve-unknown-fields'] ? ANYTHING : undefined);
}

/** What `*` stands for: a list's items or a map's values. */
export const membersOf = (schema: Schema): Schema | undefined => itemsOf(schema) ?? otherFields(schema);

export const schemaAt = (root: Schema | undefined, path: readonly string[]): Schema | undefined =>
  path.reduce((schema, key) => (schema && key === EVERY ? membersOf(schema) : fieldOf(schema, key)), root);

/** The fields that identify the items of a list, if its schema declares them. */
export const listKeys = (schema: Schema): string[] | undefined => schema['x-kubernetes-list-map-keys'];
