// What a schema declares. For the other fields that the API server keeps, see structural.ts.
import { getOwn } from '../common/json.js';
import { EVERY } from '../common/pointer.js';
import { nearest } from '../common/words.js';
import { withObjectMeta } from './object-meta.js';
import type { CrdSchema, Schema } from './schema.js';
import { isUntyped } from './structural.js';

const propertiesOf = (schema: Schema): Record<string, Schema> =>
  (schema['x-kubernetes-embedded-resource'] ? withObjectMeta(schema) : schema).properties ?? {};

export function declaredField(schema: Schema, name: string): Schema | undefined {
  const properties = propertiesOf(schema);
  return Object.hasOwn(properties, name) ? properties[name] : undefined;
}

/** The schema of a map's values. */
export const valuesOf = ({ additionalProperties: values }: Schema): Schema | undefined =>
  typeof values === 'object' ? values : undefined;

/** A declared field, or a value of a map. */
export const declaredMember = (schema: Schema, name: string): Schema | undefined =>
  declaredField(schema, name) ?? valuesOf(schema);

/** The items of a list, or the values of a map. */
export const elementsOf = (schema: Schema): Schema | undefined => schema.items ?? valuesOf(schema);

/** The schema at a path in which `*` and numbers select items. */
export const declaredAt = (root: Schema | undefined, path: string[]): Schema | undefined =>
  path.reduce(
    (schema, key) =>
      schema &&
      (schema.items ?? (getOwn(schema.properties ?? {}, key) as Schema | undefined) ?? valuesOf(schema)),
    root,
  );

/** One level down, with `*` for the elements of a list or map. */
export function childrenOf(schema: Schema): [string, CrdSchema][] {
  const elements = elementsOf(schema);
  const fields = Object.entries(schema.properties ?? {});
  return elements ? [...fields, [EVERY, elements]] : fields;
}

/** The paths of the declared fields, the outer ones first. */
export const pathsOf = (schema: Schema): string[][] =>
  childrenOf(schema)
    .flatMap(([key, child]) => [[key], ...pathsOf(child).map((path) => [key, ...path])])
    .sort((a, b) => a.length - b.length);

/** The paths of the declared fields that declare none themselves. */
export function leavesOf(schema: Schema, path: string[] = []): string[][] {
  const children = childrenOf(schema);
  return children.length === 0 ? [path] : children.flatMap(([key, child]) => leavesOf(child, [...path, key]));
}

/** Whether fields that it does not declare are kept. */
export const isOpen = (schema: Schema): boolean =>
  Boolean(schema['x-kubernetes-preserve-unknown-fields']) ||
  schema.additionalProperties === true ||
  isUntyped(schema);

const SEARCH_DEPTH = 4;

/** The path of a field with a similar name, or else of a deeper field with the same name. */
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
export function declaredTypes(schema: Schema): string[] {
  if (schema.format === 'quantity') return ['string', 'number'];
  if (schema['x-kubernetes-int-or-string']) return ['integer', 'string'];
  return schema.type ? [schema.type] : [];
}

/** The fields that identify an item of the list at `path`. Undefined if only the whole item does. */
export function listKeysOf(list: Schema | undefined, path: string[]): string[] | undefined {
  const mergeKey = list?.['x-kubernetes-patch-merge-key'];
  // Kubernetes declares tolerations atomic.
  const conventional = path.at(-1) === 'tolerations' ? ['key', 'effect'] : undefined;
  return list?.['x-kubernetes-list-map-keys'] ?? (mergeKey === undefined ? conventional : [mergeKey]);
}
