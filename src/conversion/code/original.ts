// A function that reads a config or a cache may give another value by the time that an object comes back, and the API
// server's watch cache holds a converted object for as long as nobody writes it. The new value would then pass for an
// edit. So such a conversion also keeps a copy of the original and of its result, which tell the two apart.
import { isDeepStrictEqual } from 'node:util';
import { getOwn, isObject, type JsonObject, printJson } from '../../common/json.js';
import { LAST_APPLIED } from '../../kube/resources.js';
import { type Entry, hasRoomForCopy, type KeptField } from '../kept.js';
import { mapOf, takeMaps } from '../metadata.js';

export const isCopy = (entry: Entry): entry is KeptField => 'was' in entry || 'gave' in entry;

function contentOf({ apiVersion, kind, ...object }: JsonObject): JsonObject {
  const { [LAST_APPLIED]: applied, ...annotations } = mapOf(object, 'annotations') ?? {};
  return { ...object, metadata: { annotations, labels: mapOf(object, 'labels') ?? {} } };
}

/** An entry for each top-level field, so that a status can be left out by its path. None if the object is too large. */
export function copyEntries(original: JsonObject, result: JsonObject): Entry[] {
  const [before, after] = [contentOf(original), contentOf(result)];
  const entries = Object.keys({ ...before, ...after })
    .sort()
    .map((field) => {
      const [was, gave = null] = [getOwn(before, field), getOwn(after, field)];
      return isDeepStrictEqual(was, gave) ? { path: [field], was } : { path: [field], was, gave };
    });
  return hasRoomForCopy(printJson(entries), mapOf(original, 'annotations') ?? {}) ? entries : [];
}

function assembled(fields: [string, KeptField['was']][], like: JsonObject): JsonObject {
  const copy = Object.fromEntries(fields.filter(([, value]) => (value ?? null) !== null)) as JsonObject;
  const { apiVersion, kind, metadata } = like;
  const object = {
    ...copy,
    apiVersion,
    kind,
    metadata: isObject(metadata) ? { ...metadata } : {},
  } as JsonObject;
  takeMaps(object, copy);
  return object;
}

/** The original, with the type and identity of `like`. */
export const originalIn = (copies: KeptField[], like: JsonObject): JsonObject =>
  assembled(
    copies.map(({ path: [field = ''], was }) => [field, was]),
    like,
  );

/** What the original was converted to at the time. */
export const resultIn = (copies: KeptField[], like: JsonObject): JsonObject =>
  assembled(
    copies.map(({ path: [field = ''], was, gave = was }) => [field, gave]),
    like,
  );
