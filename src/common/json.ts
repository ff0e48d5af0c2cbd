import { isInteger, parse, stringify } from 'lossless-json';

/** JSON as Kubernetes holds it: an int64 that a double cannot hold is a bigint. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const LONG_NUMBER = /[:,[]\s*-?\d{16}/;

const exactNumber = (digits: string): number | bigint =>
  isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits);

/** JSON.parse rounds above 2^53; the exact parser is slower, so only text with such a number pays for it. */
export function parseJson(text: string): unknown {
  return LONG_NUMBER.test(text) ? parse(text, null, exactNumber) : JSON.parse(text);
}

export function printJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // JSON.stringify refuses a bigint.
    return stringify(value) ?? 'null';
  }
}
