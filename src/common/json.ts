import { randomBytes } from 'node:crypto';

/** JSON as Kubernetes holds it: an int64 that a double cannot hold is a bigint. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

export type Container = Record<string | symbol, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** A list or a map. */
export const isContainer = (value: unknown): value is Container =>
  typeof value === 'object' && value !== null;

/** Reads a member by a key that a user chose: `constructor` is absent until someone sets it. */
export const getOwn = (object: object, key: string): Json | undefined =>
  Object.hasOwn(object, key) ? (object as JsonObject)[key] : undefined;

/** The value at a path of fields. */
export function valueAt(root: unknown, path: readonly string[]): Json | undefined {
  let value = root as Json | undefined;
  for (const key of path) value = isObject(value) ? getOwn(value, key) : undefined;
  return value;
}

/** The name of a value's type in a schema. Null counts as an object. */
export function jsonType(value: Json): string {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'bigint' || Number.isInteger(value)) return 'integer';
  return Array.isArray(value) ? 'array' : typeof value;
}

/** Writes a member by a key that a user chose: assigning to `__proto__` would set the prototype. */
export function setOwn(object: object, key: string, value: Json): void {
  if (key !== '__proto__') (object as JsonObject)[key] = value;
  else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

/** A copy with another value at a path, or with none. It shares all that is not on the way. */
export function withValueAt(root: Json | undefined, [key, ...rest]: readonly string[], value?: Json): Json {
  if (key === undefined) return value ?? null;
  const copy = Array.isArray(root) ? [...root] : { ...(isObject(root) && root) };
  if (rest.length === 0 && value === undefined) delete (copy as JsonObject)[key];
  else setOwn(copy, key, withValueAt(getOwn(copy, key), rest, value));
  return copy;
}

/** A value as the API server returns it, with no undefined members, so that the two compare equal. */
export const asStored = <T>(value: T): T => parseJson(printJson(value)) as T;

/** A deep copy. Unlike structuredClone it also reads a draft. */
export const cloneJson = <T extends Json>(value: T): T =>
  typeof value === 'object' ? asStored(value) : value;

/** A deep copy of plain JSON, several times faster than printing and parsing it. */
export function copyOf<T extends Json>(value: T): T {
  if (Array.isArray(value)) return value.map(copyOf) as T;
  if (!isObject(value)) return value;
  const copy: JsonObject = { ...value };
  for (const key in copy) if (typeof copy[key] === 'object') setOwn(copy, key, copyOf(copy[key]));
  return copy as T;
}

// Shorter ones are mostly names and UIDs, which few objects have in common.
const SHARED_FROM = 64;

/** Replaces each long string, down to `depth` levels, with the one copy that V8 keeps of a text that is used as a key. */
export function shareStrings(value: unknown, depth = 8): void {
  if (!isContainer(value) || depth === 0) return;
  const members = value as Record<string | number, unknown>;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const member = members[key];
    if (typeof member !== 'string') shareStrings(member, depth - 1);
    else if (member.length >= SHARED_FROM) members[key] = asKey(member);
  }
}

function asKey(text: string): string {
  // With no prototype it is a hash table, so V8 makes no hidden class that would keep the text.
  const table = Object.create(null) as Record<string, true>;
  table[text] = true;
  return Object.keys(table)[0] as string;
}

// Spelled out, V8 skips through the text several characters at a time; with \d{16} it stops at each.
const SIXTEEN_DIGITS = new RegExp('\\d'.repeat(16));
const LONG_NUMBER = /(?:^|[:,[])\s*-?\d{16}/;

// Go prints a float in plain digits up to 10^21. Longer ones are no int64, and BigInt is slow on them.
const QUOTE_OR_LONG_INTEGER = /"|(?<![\d.eE+-])-?[1-9]\d{15,20}(?![\d.eE]|\s*:)/g;
const [QUOTE, BACKSLASH] = Buffer.from('"\\');

// A bigint passes through V8's JSON as a string with this in front. It is random, so that no text can pose as one.
const BIGINT_MARK = randomBytes(12).toString('base64url');
const MARKED_BIGINT = new RegExp(`"${BIGINT_MARK}(-?\\d+)"`, 'g');

/** The index after the JSON string that opens at `start`. */
export function endOfString(text: string, start: number): number {
  let index = text.indexOf('"', start + 1);
  if (index < 0) return text.length;
  if (text.charCodeAt(index - 1) !== BACKSLASH) return index + 1;
  for (index = start + 1; index < text.length && text.charCodeAt(index) !== QUOTE; index++)
    if (text.charCodeAt(index) === BACKSLASH) index++;
  return index + 1;
}

function markBigints(text: string): string {
  const tokens = new RegExp(QUOTE_OR_LONG_INTEGER);
  let [marked, copied] = ['', 0];
  for (let token; (token = tokens.exec(text));) {
    if (token[0] === '"') tokens.lastIndex = endOfString(text, token.index);
    else if (!Number.isSafeInteger(Number(token[0]))) {
      marked += `${text.slice(copied, token.index)}"${BIGINT_MARK}${token[0]}"`;
      copied = tokens.lastIndex;
    }
  }
  return marked + text.slice(copied);
}

/** Turns marked strings back into bigints. JSON.parse with a reviver would cost several times as much. */
function reviveBigints(value: unknown): unknown {
  if (typeof value === 'string')
    return value.startsWith(BIGINT_MARK) ? BigInt(value.slice(BIGINT_MARK.length)) : value;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) value[index] = reviveBigints(value[index]);
  } else if (isContainer(value)) for (const key in value) value[key] = reviveBigints(value[key]);
  return value;
}

/** JSON.parse rounds above 2^53. Only text with such a number pays for keeping it exact. */
export function parseJson(text: string): unknown {
  const marked = SIXTEEN_DIGITS.test(text) && LONG_NUMBER.test(text) ? markBigints(text) : text;
  return marked.length === text.length ? JSON.parse(text) : reviveBigints(JSON.parse(marked));
}

/** Copies only the lists and maps that lead to a bigint. */
function withMarkedBigints(value: unknown): unknown {
  if (typeof value === 'bigint') return `${BIGINT_MARK}${value}`;
  if (!isContainer(value) || typeof value.toJSON === 'function') return value;
  let copy: Container | undefined;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const marked = withMarkedBigints(value[key]);
    if (marked === value[key]) continue;
    copy ??= (Array.isArray(value) ? value.slice() : { ...value }) as Container;
    copy[key] = marked;
  }
  return copy ?? value;
}

export function printJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // JSON.stringify refuses a bigint.
    return JSON.stringify(withMarkedBigints(value)).replace(MARKED_BIGINT, '$1');
  }
}
