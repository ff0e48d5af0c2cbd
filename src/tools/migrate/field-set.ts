import { isObject, type Json, printJson } from '../../common/json.js';
import type { FieldsV1 } from '../../kube/resources.js';
import type { Schema } from '../../schema/schema.js';
import { fieldOf, listKeys, otherFields } from '../../schema/structural.js';

/** The keys from the root to one owned node. */
export type FieldPath = string[];

/** An item of a list. It has a `name` where the other version holds it in a map. */
export interface Item {
  index: number;
  value: Json;
  name?: string;
}

export type Step = string | Item;

export interface Member {
  step: Step;
  key: string;
  value: Json;
  schema: Schema;
}

const SELF = '.';

export const isLeaf = (node: FieldsV1): boolean => Object.keys(node).length === 0;
export const isOwned = (node: FieldsV1): boolean => SELF in node || isLeaf(node);
export const childrenOf = (node: FieldsV1): [string, FieldsV1][] =>
  Object.entries(node).filter(([key]) => key !== SELF);

export const pathsOf = (node: FieldsV1 = {}): FieldPath[] =>
  childrenOf(node).flatMap(([key, child]) => [
    ...(isOwned(child) ? [[key]] : []),
    ...pathsOf(child).map((path) => [key, ...path]),
  ]);

export function fieldsOf(paths: FieldPath[]): FieldsV1 {
  const root: FieldsV1 = {};
  const owned = paths.map((path) => path.reduce((node, key) => (node[key] ??= {}), root));
  for (const node of owned) if (!isLeaf(node)) node[SELF] = {};
  return root;
}

/** A CRD's schema says nothing of metadata. Its other fields are scalars, or maps of them. */
const METADATA: Schema = {
  type: 'object',
  'x-kubernetes-preserve-unknown-fields': true,
  properties: {
    finalizers: { type: 'array', 'x-kubernetes-list-type': 'set' },
    ownerReferences: {
      type: 'array',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['uid'],
      items: { type: 'object', 'x-kubernetes-map-type': 'atomic' },
    },
  },
};

/** The schema one step down. A map's key may stand for a list's item, and a scalar for a list that was made of it. */
export function schemaBelow(schema: Schema, step: Step): Schema | undefined {
  if (schema.type === 'array') return schema.items;
  if (typeof step !== 'string') return schema.type === 'object' ? otherFields(schema) : schema;
  return step === 'metadata' && schema['x-kubernetes-embedded-resource'] ? METADATA : fieldOf(schema, step);
}

/** Whether a value of this type has one set of owners for all that is in it. */
export function isAtomic(schema: Schema, type = schema.type): boolean {
  if (type === 'array') return (schema['x-kubernetes-list-type'] ?? 'atomic') === 'atomic';
  if (type === 'object') return schema['x-kubernetes-map-type'] === 'atomic';
  return type !== undefined || schema['x-kubernetes-int-or-string'] === true;
}

export function membersOf(parent: Json, schema: Schema): Member[] {
  const member = (step: Step, key: string, value: Json): Member => ({
    step,
    key,
    value,
    schema: schemaBelow(schema, step) ?? {},
  });
  if (isObject(parent))
    return Object.entries(parent).map(([name, value]) => member(name, `f:${name}`, value));
  if (!Array.isArray(parent)) return [];
  const keys = listKeys(schema)?.toSorted();
  const keyOf = (item: Json): string =>
    keys && isObject(item)
      ? `k:${printJson(Object.fromEntries(keys.map((key) => [key, item[key]])))}`
      : `v:${printJson(item)}`;
  return parent.map((value, index) => member({ index, value }, keyOf(value), value));
}
