import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { GROUP } from '../api/webhookset.js';
import { endOfString, isObject, type Json, type JsonObject, parseJson, printJson } from '../common/json.js';
import { type Allowance, AllowanceSpent } from './allowance.js';

// Objects in users' clusters hold this format for ever: add to it, but change no meaning.
// docs/conversion.md describes it.

export const KEPT_ANNOTATION = `${GROUP}/conversion-data`;
const FORMAT = 1;

interface KeptAt {
  path: string[];
  /** Written by a conversion with code, and put back after that code has run. */
  code?: true;
}

/** A field that the other version cannot hold. */
export interface KeptField extends KeptAt {
  /** Absent for an object that only the conversion made. */
  value?: Json;
  /** What comes back in its place if nobody edits it. Absent: nothing. */
  seen?: Json;
  /** What the API server's defaulting may put in its place. */
  default?: Json;
  /** How many of its closest parents the other version lacks, so that nobody can have deleted them. */
  parents?: number;
  /** The field had no value, and gets no constant. */
  absent?: true;
  /** It returns only if the entry before it does. */
  follows?: true;
  /** A whole top-level field as it was, for `code/original.ts`. It is never put back as it is. */
  was?: Json;
  /** That field in the result, if it differs. Null: nothing. */
  gave?: Json;
  /** It stands for a copy that had no room. Its path is empty, so no release puts it back. */
  uncopied?: true;
}

/** What the other version cannot hold of a list. */
export interface KeptList extends KeptAt {
  /** A fingerprint for each item that the other version got. */
  ids?: number[][];
  /** The fields that fingerprints are limited to, where the list has keys. */
  keys?: string[];
  /** Entries for the item at an index of `ids`, with paths relative to it. */
  items?: [index: number, entries: Entry[]][];
  /** The other version lost the order of `ids`. */
  ordered?: true;
  /** Whole items that the other version did not get. */
  omitted?: [index: number, item: Json][];
}

export type Entry = KeptField | KeptList;

/** Entries by the version that they belong to. */
export type Kept = Map<string, Entry[]>;

export const isList = (entry: Entry): entry is KeptList => 'ids' in entry || 'omitted' in entry;

/** Leaves entries out at any depth. A list that is left out keeps the entries of its items. */
export function without(entries: Entry[], dropped: ReadonlySet<Entry>): Entry[] {
  return entries.flatMap((entry): Entry[] => {
    if (!isList(entry)) return dropped.has(entry) ? [] : [entry];
    const { path, code, ids, keys } = entry;
    const { ordered, omitted } = dropped.has(entry) ? ({} as KeptList) : entry;
    const items = entry.items
      ?.map(([index, ofItem]): [number, Entry[]] => [index, without(ofItem, dropped)])
      .filter(([, ofItem]) => ofItem.length > 0);
    const identified = items?.length || ordered ? { ids, keys, items, ordered } : undefined;
    return identified || omitted ? [{ path, code, ...identified, omitted }] : [];
  });
}

/** The API server's limit on the keys and values of an object's annotations, together. */
export const ANNOTATIONS_LIMIT = 256 * 1024;
const COMPRESS_ABOVE = 32 * 1024;
const MAX_INFLATED = 8 * 1024 * 1024;
/** The most that DEFLATE yields for one character of base64. */
const MAX_RATIO = 774;
const MAX_DEPTH = 500;
/** The most keys that an entry names. A list with more is recognised by its items' content. */
export const MAX_KEYS = 64;

const isArrayOf = (value: unknown, test: (item: unknown) => boolean): boolean =>
  Array.isArray(value) && value.every(test);
const isText = (value: unknown): boolean => typeof value === 'string';
const isCount = (value: unknown): boolean => Number.isInteger(value) && (value as number) >= 0;
const isFingerprint = (value: unknown): boolean => isArrayOf(value, isCount);
const isKeys = (value: unknown): boolean =>
  Array.isArray(value) &&
  value.every(isText) &&
  (value.length <= MAX_KEYS || new Set(value).size === value.length);
const isIndexed = (pair: unknown): pair is [number, Json] =>
  Array.isArray(pair) && pair.length === 2 && isCount(pair[0]);
const isItem = (pair: unknown, depth: number): boolean =>
  isIndexed(pair) && isArrayOf(pair[1], (entry) => isEntry(entry, depth - 1));

// Written out because it runs for every object of a list, where a zod schema costs more than the conversion.
function isEntry(entry: unknown, depth: number): boolean {
  if (!isObject(entry) || !isArrayOf(entry.path, isText)) return false;
  // An entry that may create its parents could nest the object too deeply to print.
  const below = depth - (entry.path as string[]).length;
  return (
    (below >= 0 || !entry.parents) &&
    (entry.parents === undefined || isCount(entry.parents)) &&
    (entry.ids === undefined || isArrayOf(entry.ids, isFingerprint)) &&
    (entry.keys === undefined || isKeys(entry.keys)) &&
    (entry.items === undefined || isArrayOf(entry.items, (pair) => isItem(pair, below))) &&
    (entry.omitted === undefined || isArrayOf(entry.omitted, isIndexed))
  );
}

const [QUOTE, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('",[]{}');

/** How deeply JSON text nests and about how many values it has, for far less than parsing it costs. */
function measure(json: string): { depth: number; values: number } {
  let [level, depth, values] = [0, 0, 0];
  for (let index = 0; index < json.length; index++) {
    const code = json.charCodeAt(index);
    if (code === QUOTE) index = endOfString(json, index) - 1;
    else if (code === COMMA) values++;
    else if (code === CLOSE_LIST || code === CLOSE_MAP) level--;
    else if (code === OPEN_LIST || code === OPEN_MAP) {
      depth = Math.max(depth, ++level);
      values++;
    }
  }
  return { depth, values };
}

/** Undefined for text that is not in this format: anyone who can edit the object can put anything there. */
export function readKept(text: string, allowance: Allowance): Kept | undefined {
  // Deep nesting would overflow the stack when the response is printed.
  const parse = (json: string, maxDepth: number): unknown => {
    if (json.length <= 2 * maxDepth) return parseJson(json);
    const { depth, values } = measure(json);
    allowance.charge(text.length, json.length, depth > maxDepth ? 0 : values);
    return depth > maxDepth ? undefined : parseJson(json);
  };
  try {
    const data = parse(text, MAX_DEPTH + 1);
    if (!isObject(data) || data.format !== FORMAT) return undefined;
    const versions =
      typeof data.deflated === 'string' ? parse(inflate(data.deflated, allowance), MAX_DEPTH) : data.versions;
    if (!isObject(versions)) return undefined;
    const kept: Kept = new Map();
    for (const [version, entries] of Object.entries(versions)) {
      if (Array.isArray(entries))
        kept.set(version, entries.filter((entry) => isEntry(entry, MAX_DEPTH)) as unknown as Entry[]);
    }
    return kept;
  } catch (error) {
    if (error instanceof AllowanceSpent) throw error;
    return undefined;
  }
}

function inflate(base64: string, allowance: Allowance): string {
  try {
    return inflateRawSync(Buffer.from(base64, 'base64'), { maxOutputLength: MAX_INFLATED }).toString();
  } catch (error) {
    // A stream can go wrong at its very end, when the work is done.
    allowance.charge(base64.length, Math.min(base64.length * MAX_RATIO, MAX_INFLATED), 0);
    throw error;
  }
}

const UNHELD = 'the fields that the target version cannot hold';
const TOO_DEEP = `${UNHELD} nest deeper than the ${MAX_DEPTH} levels that can be kept`;

/** Throws for an entry whose path, through any list items, is too long for every replica to read back. */
export function requireReadable(entries: Entry[], depth = MAX_DEPTH): void {
  for (const entry of entries) {
    const below = depth - entry.path.length;
    if (below < 0) throw new Error(TOO_DEEP);
    if (isList(entry)) for (const [, ofItem] of entry.items ?? []) requireReadable(ofItem, below - 1);
  }
}

/** How many bytes the kept data may have. */
export function roomBeside(annotations: JsonObject): number {
  let room = ANNOTATIONS_LIMIT - KEPT_ANNOTATION.length;
  for (const [key, value] of Object.entries(annotations)) {
    if (key !== KEPT_ANNOTATION && typeof value === 'string') room -= key.length + Buffer.byteLength(value);
  }
  return room;
}

/** Throws where it would not fit beside the other annotations, or not be read back: failing beats losing data. */
export function printKept(kept: Kept, annotations: JsonObject): string {
  const room = roomBeside(annotations);
  // Sorted, so that an unchanged object is stored unchanged whichever way it was converted.
  let versions = '';
  for (const name of kept.size > 1 ? [...kept.keys()].sort() : kept.keys()) {
    versions += `${versions ? ',' : '{'}${JSON.stringify(name)}:${printJson(kept.get(name))}`;
  }
  versions += '}';
  if (versions.length > 2 * MAX_DEPTH && measure(versions).depth > MAX_DEPTH) throw new Error(TOO_DEEP);
  const plain = `{"format":${FORMAT},"versions":${versions}}`;
  const size = Buffer.byteLength(plain);
  if (size <= Math.min(room, COMPRESS_ABOVE)) return plain;
  const deflated = `{"format":${FORMAT},"deflated":"${deflateRawSync(versions).toString('base64')}"}`;
  if (size <= Math.min(room, deflated.length)) return plain;
  if (deflated.length <= room && size <= MAX_INFLATED) return deflated;
  const excess =
    size > MAX_INFLATED
      ? `${size} bytes, but at most ${MAX_INFLATED} can be kept`
      : `${deflated.length} bytes compressed, but its annotations have room for ${Math.max(room, 0)}`;
  throw new Error(
    `${UNHELD} take ${excess}; the largest is ${largest(kept)}: shorten it, or add it to every version`,
  );
}

const largest = (kept: Kept): string | undefined =>
  [...kept]
    .flatMap(([version, entries]) =>
      entries.map((entry) => ({
        name: `${entry.path.join('.')} of ${version}`,
        size: printJson(entry).length,
      })),
    )
    .sort((a, b) => b.size - a.size)[0]?.name;
