import { createHash } from 'node:crypto';
import { printJson } from './json.js';

/** Ten hex digits that stand for a value. Derived names contain them, so this can never change. */
export const digest = (value: unknown): string =>
  createHash('sha256').update(printJson(value)).digest('hex').slice(0, 10);
