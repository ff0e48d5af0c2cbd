// A function that reads a config or a cache may give another value by the time that an object comes back, and the API
// server's watch cache holds a converted object for as long as nobody writes it. The new value would then pass for an
// edit. So such a conversion also keeps a copy of the original and of its result, which tell the two apart.
import { isDeepStrictEqual } from 'node:util';
import { getOwn, isObject, type JsonObject } from '../../common/json.js';
import { LAST_APPLIED } from '../../kube/resources.js';
import { type Entry, type Kept, type KeptField, printKept, roomBeside } from '../kept.js';
import { mapOf, takeMaps } from '../metadata.js';

export const isCopy = (entry: Entry): entry is KeptField => 'was' in entry || 'gave' in entry;

function contentOf({ apiVersion, kind, ...object }: JsonObject): JsonObject {
  const { [LAST_APPLIED]: applied, ...annotations } = mapOf(object, 'annotations') ?? {};
  return { ...object, metadata: { annotations, labels: mapOf(object, 'labels') ?? {} } };
}

/** An entry for each top-level field, so that a status can be left out by its path. */
export function copyEntries(original: JsonObject, result: JsonObject): Entry[] {
  const [before, after] = [contentOf(original), contentOf(result)];
  return Object.keys({ ...before, ...after })
    .sort()
    .map((field) => {
      const [was, gave = null] = [getOwn(before, field), getOwn(after, field)];
      return isDeepStrictEqual(was, gave) ? { path: [field], was } : { path: [field], was, gave };
    });
}

const UNCOPIED: Entry = { path: [], uncopied: true, code: true };

export const lacksCopy = (kept: Kept): boolean => [...kept.values()].flat().some((one) => 'uncopied' in one);

/** A read must not fail for want of room, so copies then give way to a mark, by which the protection refuses writes. */
export function printWithCopies(kept: Kept, annotations: JsonObject): string {
  const copied = [...kept].filter(([, entries]) => entries.some(isCopy));
  if (copied.length === 0) return printKept(kept, annotations);
  try {
    const text = printKept(kept, annotations);
    // The other half is for the annotations that clients add.
    if (Buffer.byteLength(text) <= roomBeside(annotations) / 2) return text;
  } catch {
    // If the copies are not to blame, it throws again below.
  }
  const marked = new Map(kept);
  for (const [name, entries] of copied)
    marked.set(name, [...entries.filter((one) => !isCopy(one)), UNCOPIED]);
  return printKept(marked, annotations);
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
