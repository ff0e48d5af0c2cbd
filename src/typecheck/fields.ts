import type { Schema } from '../schema/schema.js';
import { asResource } from './shapes.js';
import { nearest } from '../common/words.js';

const propertiesOf = (schema: Schema): Record<string, Schema> =>
  (schema['x-kubernetes-embedded-resource'] ? asResource(schema) : schema).properties ?? {};

export function declaredField(schema: Schema, name: string): Schema | undefined {
  const properties = propertiesOf(schema);
  return Object.hasOwn(properties, name) ? properties[name] : undefined;
}

/** The schema of a map's values. */
export const valuesOf = ({ additionalProperties: values }: Schema): Schema | undefined =>
  typeof values === 'object' ? values : undefined;

/** Whether fields that it does not declare are kept. */
export const isOpen = (schema: Schema): boolean =>
  Boolean(schema['x-kubernetes-preserve-unknown-fields']) ||
  schema.additionalProperties === true ||
  (!schema.type && !schema['x-kubernetes-int-or-string']);

const SEARCH_DEPTH = 4;

/** A field with a similar name, or else the way to one of this very name further down. */
export function suggestField(schema: Schema, name: string): string[] | undefined {
  const similar = nearest(name, Object.keys(propertiesOf(schema)));
  if (similar !== undefined) return [similar];
  let level = [{ schema, way: [] as string[] }];
  for (let depth = 0; depth < SEARCH_DEPTH; depth++) {
    level = level.flatMap(({ schema, way }) =>
      Object.entries(schema.properties ?? {}).flatMap(([key, child]) =>
        child.properties ? { schema: child, way: [...way, key] } : [],
      ),
    );
    const found = level.find((candidate) => declaredField(candidate.schema, name));
    if (found) return [...found.way, name];
  }
  return undefined;
}

/** The JSON types that a schema takes. Empty if it takes all. */
export function typesOf(schema: Schema): string[] {
  if (schema.format === 'quantity') return ['string', 'number'];
  if (schema['x-kubernetes-int-or-string']) return ['integer', 'string'];
  return schema.type ? [schema.type] : [];
}
