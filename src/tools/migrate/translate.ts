import { isDeepStrictEqual } from 'node:util';
import {
  isContainer,
  isObject,
  type Json,
  type JsonObject,
  parseJson,
  printJson,
} from '../../common/json.js';
import { memoize } from '../../common/memo.js';
import type { FieldsV1 } from '../../kube/resources.js';
import type { Schema } from '../../schema/schema.js';
import { listKeys } from '../../schema/structural.js';
import {
  childrenOf,
  type FieldPath,
  isAtomic,
  isLeaf,
  isOwned,
  type Member,
  membersOf,
  schemaBelow,
  type Step,
} from './field-set.js';
import { destinationOf, originOf, type Route, valueAt } from './route.js';

export interface Translation {
  /** As the storage version has it. */
  object: JsonObject;
  route: Route;
  /** The old version's schema, unless the CRD has lost it. */
  source: Schema | undefined;
  target: Schema;
}

/** A list's owned items: the fields that identify them (none in a set), and the items by those fields' values. */
interface ItemIndex {
  keys: string[] | undefined;
  items: Map<string, FieldsV1>;
}

/** As text, since a rule may turn a number into a string. */
const identity = (values: (Json | undefined)[]): string =>
  printJson(values.map((value) => (typeof value === 'object' ? value : value?.toString())));

const indexOf = memoize((list: FieldsV1): ItemIndex => {
  const index: ItemIndex = { keys: undefined, items: new Map() };
  for (const [key, item] of childrenOf(list)) {
    if (!/^[kv]:/.test(key)) continue;
    const id = parseJson(key.slice(2)) as Json;
    const keyed = key.startsWith('k') && isObject(id);
    if (keyed) index.keys ??= Object.keys(id);
    index.items.set(identity(keyed ? (index.keys ?? []).map((name) => id[name]) : [id]), item);
  }
  return index;
});

/**
 * The fields of the storage version that come from `fields`. It goes through the object and asks where each field came
 * from, so the result names only what exists, in the shape that this version's schema gives it.
 * The nodes of `fields` that found a successor are added to `carried`.
 */
export function translate(
  fields: FieldsV1,
  { object, route, source, target }: Translation,
  carried: Set<FieldsV1>,
): FieldPath[] {
  const valueOf = (origin: Step[]): Json | undefined => valueAt(object, destinationOf(route, origin));

  function childAt(node: FieldsV1, origin: Step[]): FieldsV1 | undefined {
    const step = origin.at(-1) as Step;
    const name = typeof step === 'string' ? step : step.name;
    const { keys, items } = indexOf(node);
    if (items.size === 0) return name === undefined ? undefined : node[`f:${name}`];
    const values = (): (Json | undefined)[] =>
      keys?.map((key) => valueOf([...origin, key])) ?? [valueOf(origin)];
    const item = items.get(identity(name === undefined ? values() : [name]));
    // An item's keys go with it, also where one becomes the key of a map.
    for (const key of keys ?? []) if (item?.[`f:${key}`]) carried.add(item[`f:${key}`] as FieldsV1);
    return item;
  }

  function nodeAt(origin: Step[]): FieldsV1 | undefined {
    let [node, schema] = [fields as FieldsV1 | undefined, source];
    let whole = false;
    for (const [depth, step] of origin.entries()) {
      if (!node) return undefined;
      whole ||= schema !== undefined && isAtomic(schema) && isLeaf(node);
      if (!whole) node = childAt(node, origin.slice(0, depth + 1));
      schema = schema && schemaBelow(schema, step);
      // The owner of a whole list never saw the fields that only the new version gives its items.
      if (whole && !schema) return undefined;
    }
    return node;
  }

  function owns(path: Step[], value: Json): boolean {
    const origin = originOf(route, path);
    const node = origin && nodeAt(origin);
    if (!node || (isContainer(value) && !isOwned(node))) return false;
    if (isLeaf(node) || !isContainer(value)) carried.add(node);
    return true;
  }

  /** As in Kubernetes, whoever owned a part of what becomes atomic owns all of it. */
  const ownsPart = (path: Step[], { value, schema }: Member): boolean =>
    [
      owns(path, value),
      ...membersOf(value, schema).map((part) => ownsPart([...path, part.step], part)),
    ].includes(true);

  const visit = (parent: Json, schema: Schema, above: Step[]): FieldPath[] =>
    membersOf(parent, schema).flatMap((member) => {
      const { step, key, value } = member;
      const path = [...above, step];
      const type = Array.isArray(value) ? 'array' : isObject(value) ? 'object' : 'string';
      if (isAtomic(member.schema, type)) return ownsPart(path, member) ? [[key]] : [];
      const itself = owns(path, value) ? [[], ...(listKeys(schema) ?? []).map((name) => [`f:${name}`])] : [];
      return [...itself, ...visit(value, member.schema, path)].map((below) => [key, ...below]);
    });

  return visit(object, target, []);
}

/**
 * The values of the storage version that have no place in the old one, and are not defaults. Code may have made them of
 * a field that had an owner, such as the tag of an image that was one string, and no rule says of which.
 */
export function madeFields({ object, route, source, target }: Translation): FieldPath[] {
  const wasThere = (path: Step[]): boolean =>
    originOf(route, path)?.reduce<Schema | undefined>((at, step) => at && schemaBelow(at, step), source) !==
    undefined;
  const visit = (parent: Json, above: Schema, steps: Step[], keys: string[] = []): FieldPath[] =>
    membersOf(parent, above).flatMap(({ step, key, value, schema }) => {
      // A key has no owner apart from its item.
      if (keys.some((name) => name === step)) return [];
      const path = [...steps, step];
      if (isContainer(value) && !isAtomic(schema))
        return visit(value, schema, path, listKeys(above)).map((below) => [key, ...below]);
      return wasThere(path) || isDeepStrictEqual(value, schema.default) ? [] : [[key]];
    });
  const { metadata, ...body } = object;
  return source ? visit(body, target, []) : [];
}
