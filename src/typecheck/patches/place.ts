// A place in the object that a patch writes to, and what the schema says of it.
import { EVERY, printPointer } from '../../common/pointer.js';
import { declaredMember, elementsOf, isOpen, suggestField } from '../../schema/declared.js';
import type { Schema } from '../../schema/schema.js';
import * as types from '../cel/types.js';
import type { Remark } from '../observation.js';
import { didYouMean, nearest, quote, shorten, some } from '../../common/words.js';

export interface Place {
  /** Absent where no schema says what it holds. */
  schema?: Schema;
  /** With `*` for the items of a list. */
  path: string[];
}

export const nameOf = ({ path }: Place): string => shorten(printPointer(path)) || 'the object';

export const itemOf = ({ schema, path }: Place): Place => ({
  schema: schema && elementsOf(schema),
  path: [...path, EVERY],
});

export function fieldOf(parent: Place, name: string): Place & { remark?: Remark } {
  const { schema } = parent;
  const child = {
    schema: schema && declaredMember(schema, name),
    path: [...parent.path, name],
  };
  if (!schema || child.schema) return child;
  if (isOpen(schema))
    return { ...child, remark: { unchecked: `${nameOf(child)} has no schema`, inherent: true } };
  const problem = (): string => {
    if (schema.type === 'object')
      return `undefined field ${quote(name)} in ${nameOf(parent)}${didYouMean(suggestField(schema, name)?.join('/'))}`;
    const key = parent.path.at(-1) ?? '';
    const hint = key.includes('.') ? `; for a key with a slash, write ${quote(`${key}~1${name}`)}` : '';
    return `undefined field ${quote(name)}: ${nameOf(parent)} is of type ${types.show(types.typeOf(schema))}${hint}`;
  };
  return {
    ...child,
    remark: { problem, missing: schema.type === 'object' ? { parent: schema, name } : undefined },
  };
}

/** The CEL types that have an obvious form in JSON. Any other is left to the API server. */
const JSON_TYPES: Record<string, string | undefined> = {
  string: 'string',
  bool: 'boolean',
  int: 'number',
  uint: 'number',
  double: 'number',
  list: 'array',
  map: 'object',
  object: 'object',
};

function jsonTypesOf(schema: Schema): string[] | undefined {
  if (schema['x-kubernetes-int-or-string']) return ['string', 'number'];
  return schema.type && [schema.type === 'integer' ? 'number' : schema.type];
}

/** Why a value of this type cannot stand there. */
export function misfit(place: Place, type: types.Type): string | undefined {
  const { schema = {} } = place;
  const taken = jsonTypesOf(schema);
  const given = types.membersOf(type).map(({ name }) => JSON_TYPES[name]);
  if (taken && given.every((one) => one && !taken.includes(one)))
    return `${nameOf(place)} takes ${types.show(types.typeOf(schema))}, not ${types.show(type)}`;
  const allowed = schema.enum?.filter((value) => typeof value === 'string');
  // The API server gives an empty string the field's default.
  if (!allowed || !type.constant || allowed.includes(type.constant)) return undefined;
  const hint = didYouMean(nearest(type.constant, allowed));
  return `${nameOf(place)} takes one of ${shorten(some(allowed, 6), 200)}, not ${quote(type.constant)}${hint}`;
}

/** Whether server-side apply replaces it as a whole, which an apply configuration may not do. */
export function isAtomic({ schema, path }: Place): boolean {
  if (schema?.type !== 'array') return schema?.['x-kubernetes-map-type'] === 'atomic';
  const listType = schema['x-kubernetes-list-type'];
  if (listType) return listType === 'atomic';
  // Our own schema of a custom resource's metadata has no list types.
  return !schema['x-kubernetes-patch-merge-key'] && !path.includes('metadata');
}

/** The fields without which an item cannot be merged into this list. */
export const keysOf = ({ schema }: Place): string[] =>
  (schema?.['x-kubernetes-list-map-keys'] ?? []).filter((key) => schema?.items?.required?.includes(key));
