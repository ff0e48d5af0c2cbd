import { isInteger, parse, stringify } from 'lossless-json';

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

/** Writes a member by a key that a user chose: assigning to `__proto__` would set the prototype. */
export function setOwn(object: object, key: string, value: Json): void {
  if (key !== '__proto__') (object as JsonObject)[key] = value;
  else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

/** A value as the API server returns it, with no undefined members, so that the two compare equal. */
export const asStored = <T>(value: T): T => parseJson(printJson(value)) as T;

/** A deep copy. Unlike structuredClone it also reads a draft. */
export const cloneJson = <T extends Json>(value: T): T =>
  typeof value === 'object' ? asStored(value) : value;

// Spelled out, V8 skips through the text several characters at a time; with \d{16} it stops at each.
const SIXTEEN_DIGITS = new RegExp('\\d'.repeat(16));
const LONG_NUMBER = /(?:^|[:,[])\s*-?\d{16}/;

// Go prints a float in plain digits up to 10^21. Longer ones are no int64, and BigInt is slow on them.
const exactNumber = (digits: string): number | bigint =>
  digits.length <= 22 && isInteger(digits) && !Number.isSafeInteger(Number(digits))
    ? BigInt(digits)
    : Number(digits);

/** JSON.parse rounds above 2^53; the exact parser is slower, so only text with such a number pays for it. */
export function parseJson(text: string): unknown {
  if (!SIXTEEN_DIGITS.test(text) || !LONG_NUMBER.test(text)) return JSON.parse(text);
  return parse(text, null, { parseNumber: exactNumber, onDuplicateKey: ({ newValue }) => newValue });
}

export function printJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // JSON.stringify refuses a bigint.
    return stringify(value) ?? 'null';
  }
}
