import { hash } from 'node:crypto';
import { printJson } from './json.js';

/** Ten hex digits that stand for a value. Derived names contain them, so this can never change. */
export const digest = (value: unknown): string => hash('sha256', printJson(value)).slice(0, 10);
