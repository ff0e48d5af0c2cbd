import { cloneJson, type Json, type JsonObject, setOwn } from '../../../common/json.js';
import { EVERY } from '../../../common/pointer.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { fieldOf, listKeys, otherFields } from '../../../schema/structural.js';
import { allowsItself, identityIn } from './constraints.js';
import type { Random } from './random.js';
import { scalarsOf } from './scalars.js';

export interface Wish {
  /** Paths that should have a value. */
  paths?: string[][];
  /** How many more values to add by chance, at most. */
  extras: number;
}

/** Bounds a schema whose lists must be long, or whose constraints no try meets. */
const MOST_VALUES = 5000;
const TRIES = 4;
const MAP_KEYS = ['a', 'b', 'c', 'example.com/d'];

const below = (paths: string[][], key: string): string[][] =>
  paths.filter(([first]) => first === key).map((path) => path.slice(1));

/** A value that a schema allows, apart from its CEL rules. Undefined if none was found. */
export function generate(root: CrdSchema, random: Random, { paths = [], extras }: Wish): Json | undefined {
  const density = 0.4 + 0.5 * random.next();
  const addsExtra = (): boolean => random.chance(density) && extras-- > 0;
  let values = 0;

  function valueOf(schema: CrdSchema, wanted: string[][]): Json | undefined {
    if (schema.nullable && wanted.length === 0 && random.chance(0.1)) return null;
    if (schema.enum || (schema.type !== 'object' && schema.type !== 'array')) {
      values++;
      const value = random.deal(scalarsOf(schema));
      return value === undefined ? undefined : cloneJson(value);
    }
    for (let tries = 0; tries < TRIES && ++values < MOST_VALUES; tries++) {
      const value = schema.type === 'array' ? listOf(schema, wanted) : objectOf(schema, wanted);
      if (allowsItself(schema, value)) return value;
    }
    return undefined;
  }

  function sizeOf(wanted: string[][], least: number | bigint = 0, most: number | bigint = Infinity): number {
    let size = Math.max(Number(least), Math.min(wanted.length, 1));
    while (size < 3 && addsExtra()) size++;
    return Math.min(size, Number(most), MOST_VALUES);
  }

  function listOf(schema: CrdSchema, wanted: string[][]): Json[] {
    const ofItems = below(wanted, EVERY);
    const keys = (listKeys(schema) ?? []).map((key) => [key]);
    const size = sizeOf(ofItems, schema.minItems, schema.maxItems);
    const items = new Map<string | number, Json>();
    for (let tries = 0; items.size < size && tries < size * TRIES && values < MOST_VALUES; tries++) {
      const item = valueOf(schema.items ?? {}, [...keys, ...(items.size === 0 ? ofItems : [])]);
      const identity = item === undefined ? undefined : (identityIn(schema, item) ?? tries);
      if (identity !== undefined && !items.has(identity)) items.set(identity, item as Json);
    }
    return [...items.values()];
  }

  function objectOf(schema: CrdSchema, wanted: string[][]): JsonObject {
    const { minProperties = 0, maxProperties = Infinity, allOf = [], anyOf = [], oneOf = [] } = schema;
    const isWanted = (name: string): boolean => wanted.some(([first]) => first === name);
    const choose = (branches: CrdSchema[]): CrdSchema =>
      random.shuffled(branches).find(({ required }) => required?.some(isWanted)) ??
      random.pick(branches) ??
      {};
    const needed = new Set(
      [schema, ...allOf, choose(anyOf), choose(oneOf)].flatMap((one) => one.required ?? []),
    );
    const rivals = new Set(oneOf.flatMap((one) => one.required ?? []));

    const object: JsonObject = schema['x-kubernetes-embedded-resource']
      ? { apiVersion: 'example.com/v1', kind: 'Example' }
      : {};
    let size = 0;
    const add = (name: string, ofField: string[][]): void => {
      const isForbidden = schema.not?.required?.every(
        (other) => other === name || Object.hasOwn(object, other),
      );
      if (isForbidden || Object.hasOwn(object, name)) return;
      const field = fieldOf(schema, name);
      // An embedded resource's metadata has a schema that the CRD does not show.
      const isMetadata = name === 'metadata' && schema['x-kubernetes-embedded-resource'];
      const value = field && (isMetadata ? { name: 'example' } : valueOf(field, ofField));
      if (value === undefined) return;
      setOwn(object, name, value);
      size++;
    };
    for (const name of needed) add(name, below(wanted, name));
    const optional = random
      .shuffled(Object.keys(schema.properties ?? {}))
      .filter((name) => !rivals.has(name));
    for (const name of optional.filter(isWanted)) if (size < maxProperties) add(name, below(wanted, name));
    for (const name of optional)
      if (size < minProperties || (size < maxProperties && addsExtra())) add(name, []);
    if (!otherFields(schema)) return object;

    const ofEntries = below(wanted, EVERY);
    const keys = random.shuffled(MAP_KEYS);
    const entries = sizeOf(ofEntries, minProperties, maxProperties) - size;
    for (let index = 0; index < entries && values < MOST_VALUES; index++)
      add(keys[index] ?? `key${index}`, index === 0 ? ofEntries : []);
    return object;
  }

  return valueOf(root, paths);
}
