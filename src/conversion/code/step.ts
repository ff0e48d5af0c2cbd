import { isDeepStrictEqual } from 'node:util';
import {
  copyOf,
  getOwn,
  isContainer,
  isObject,
  type Json,
  type JsonObject,
  printJson,
} from '../../common/json.js';
import type { Version } from '../../schema/custom.js';
import type { Schema } from '../../schema/schema.js';
import { RESOURCE_FIELDS } from '../../schema/structural.js';
import { type Entry, KEPT_ANNOTATION, type KeptField } from '../kept.js';
import { Layout } from '../layout.js';
import { isMetadataEntry, mapOf, METADATA_MAPS, takeMaps } from '../metadata.js';
import { isInBody, restore } from '../restore.js';
import { pairings, reverse, type Rule } from '../rules.js';
import type { Step } from '../step.js';
import { isMixOf, withoutConflicts } from './conflicts.js';
import { difference } from './difference.js';
import { type ConvertFunction, Direction, type Vacancy } from './direction.js';
import { copyEntries, isCopy, originalIn, resultIn } from './original.js';
import { Place } from './places.js';

// Nobody can tell what a function carries. So an object is converted there and back, and what differs is kept.

export interface VersionCode {
  toHub?: ConvertFunction;
  fromHub?: ConvertFunction;
  /** They read a config or a cache, so their results change with time. */
  varies?: boolean;
}

interface Leg {
  from: Version;
  to: Version;
  rules: Rule[];
  towardsHub: boolean;
}

/** What the search for conflicts may convert for one object, in bytes. A small object gets thousands of tries. */
const SEARCH_BUDGET = 4 * 2 ** 20;
const MIN_TRIES = 8;

const isRestorable = (path: string[]): boolean => isInBody(path) || isMetadataEntry(path);

export function codeStep({ from, to, rules, towardsHub }: Leg, code: VersionCode): Step {
  const spoke = towardsHub ? from : to;
  const direction = (a: Version, b: Version, its: Rule[], name: 'toHub' | 'fromHub'): Direction =>
    new Direction(a, b, its, `${name} of ${spoke.name}`, code[name]);
  const forth = direction(from, to, rules, towardsHub ? 'toHub' : 'fromHub');
  const back = direction(to, from, rules.map(reverse), towardsHub ? 'fromHub' : 'toHub');
  const layout = new Layout({ source: withMaps(from.schema), target: withMaps(to.schema) }, pairings(rules));
  const [here, there] = [new Place(layout), new Place(layout.reversed)];

  /** Puts back as much as leaves the source's meaning alone. */
  function restoreInto(plain: JsonObject, entries: Entry[], source: JsonObject): JsonObject {
    const restored = (chosen: Entry[]): JsonObject => patched(plain, chosen, there);
    const seenBack = (object: JsonObject): JsonObject => back.defaulted(back.convert(object));
    const [written, bare] = [back.defaulted(source), seenBack(plain)];
    const fits = (chosen: Entry[]): boolean => {
      try {
        return isMixOf(seenBack(restored(chosen)), written, bare);
      } catch {
        // The kept data may be forged, and a function that chokes on it must not fail a list.
        return false;
      }
    };
    const maxTries = (): number => Math.max(SEARCH_BUDGET / printJson([source, entries]).length, MIN_TRIES);
    const result = restored(fits(entries) ? entries : withoutConflicts(entries, fits, maxTries()));

    // Someone set a value that this version cannot hold. An older one returns only if it is what gave that value.
    const refilled = forth.vacancies(source).filter(({ path }) => !has(plain, path) && has(result, path));
    const explained = new Set(
      refilled.length > 0 ? forth.vacancies(back.convert(result)).map(printJson) : [],
    );
    for (const vacancy of refilled) if (!explained.has(printJson(vacancy))) vacate(result, vacancy);
    return result;
  }

  /** Restores as if the client had read the original just now, and then made its edits. */
  function restoreFromCopy(
    plain: JsonObject,
    copies: KeptField[],
    source: JsonObject,
  ): JsonObject | undefined {
    try {
      const original = originalIn(copies, plain);
      const [then, now] = [comparable(resultIn(copies, source)), back.convert(original)];
      const drift = difference(
        { original: comparable(now), returned: then, defaulted: back.defaulted(then) },
        here,
      );
      const edited = drift.length > 0 ? patched(source, drift, here) : source;
      const entries = lostOnTrip(original, now, [back, forth], there);
      return restoreInto(edited === source ? plain : forth.convert(edited), entries, edited);
    } catch {
      // The copy may be forged, or refer to something that is gone.
      return undefined;
    }
  }

  return (object, returning = []) => {
    const source = asCodeSees(object);
    const copies = returning.filter(isCopy);
    const byCode = returning.filter((one) => one.code && !isCopy(one));
    const byRules = returning.filter((one) => !one.code);
    const plain = forth.convert(source, byRules.length > 0 ? byRules : undefined);
    const converted =
      (copies.length > 0 ? restoreFromCopy(plain, copies, source) : undefined) ??
      (byCode.length > 0 ? restoreInto(plain, byCode, source) : plain);

    const entries = lostOnTrip(source, converted, [forth, back], here);
    if (code.varies) entries.push(...copyEntries(source, plain));
    return {
      converted: withMetadataOf(object, converted),
      entries: entries.map((entry) => ({ ...entry, code: true })),
    };
  };
}

/** A copy of an object, with the entries put back wherever it is unedited. */
function patched(base: JsonObject, entries: Entry[], place: Place): JsonObject {
  const object = copyOf(comparable(base));
  const schemas = itemSchemas(object, place);
  restore(object, entries, (list) => [list, schemas.get(list)], isRestorable);
  const fixed = Object.entries(base).filter(([name]) => RESOURCE_FIELDS.includes(name));
  const result = copyOf<JsonObject>({ ...object, ...Object.fromEntries(fixed) });
  takeMaps(result, object);
  return result;
}

/** The entries that `source` needs in order to come back from `converted`. */
function lostOnTrip(
  source: JsonObject,
  converted: JsonObject,
  [forth, back]: [Direction, Direction],
  place: Place,
): Entry[] {
  const original = comparable(source);
  const returned = comparable(back.convert(converted));
  if (isDeepStrictEqual(original, returned)) return [];
  return difference(
    { original, returned, defaulted: comparable(back.convert(forth.defaulted(converted))) },
    place,
  );
}

/** Labels and annotations are compared one by one, like the fields of any map. */
function withMaps(schema: Schema): Schema {
  const map: Schema = { type: 'object', additionalProperties: { type: 'string' } };
  const metadata: Schema = { type: 'object', properties: { labels: map, annotations: map } };
  return { ...schema, properties: { ...schema.properties, metadata } };
}

const comparable = ({ apiVersion, kind, ...object }: JsonObject): JsonObject => ({
  ...object,
  metadata: Object.fromEntries(METADATA_MAPS.map((map) => [map, mapOf(object, map) ?? {}])),
});

/** Without the kept data, and without managedFields, which are often most of an object and would be copied each time. */
function asCodeSees(object: JsonObject): JsonObject {
  if (!isObject(object.metadata)) return object;
  const { managedFields, ...metadata } = object.metadata;
  const { [KEPT_ANNOTATION]: kept, ...annotations } = mapOf(object, 'annotations') ?? {};
  if (Object.keys(annotations).length > 0) metadata.annotations = annotations;
  else delete metadata.annotations;
  return { ...object, metadata };
}

function withMetadataOf(object: JsonObject, converted: JsonObject): JsonObject {
  if (!isObject(object.metadata)) return converted;
  const { labels, annotations, ...rest } = object.metadata;
  const metadata: JsonObject = { ...(converted.metadata as JsonObject), ...rest };
  const kept = mapOf(object, 'annotations')?.[KEPT_ANNOTATION];
  if (kept !== undefined)
    metadata.annotations = { ...mapOf(converted, 'annotations'), [KEPT_ANNOTATION]: kept };
  return { ...converted, metadata };
}

/** For each list in a value, the schema that its items' fingerprints were taken with. */
function itemSchemas(
  value: Json,
  place: Place,
  found = new Map<Json[], Schema | undefined>(),
): Map<Json[], Schema | undefined> {
  if (Array.isArray(value)) {
    found.set(value, place.otherItems);
    for (const item of value) itemSchemas(item, place.item, found);
  } else if (isObject(value)) {
    for (const name of Object.keys(value)) itemSchemas(value[name] as Json, place.field(name), found);
  }
  return found;
}

const at = (root: Json, path: string[]): Json | undefined =>
  path.reduce<Json | undefined>((value, key) => (isContainer(value) ? getOwn(value, key) : undefined), root);

const has = (root: Json, path: string[]): boolean => at(root, path) !== undefined;

function vacate(root: Json, { path }: Vacancy): void {
  const parent = at(root, path.slice(0, -1));
  if (isObject(parent)) delete parent[path.at(-1) as string];
}
