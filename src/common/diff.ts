import { isDeepStrictEqual } from 'node:util';
import { getOwn, isContainer, type Json, printJson } from './json.js';
import { printPointer } from './pointer.js';

/** `before` is absent for an addition, and `after` for a removal. */
export interface Change {
  path: string;
  before?: Json;
  after?: Json;
}

export function changesBetween(
  before: Json | undefined,
  after: Json | undefined,
  path: string[] = [],
): Change[] {
  if (isDeepStrictEqual(before, after)) return [];
  if (!isContainer(before) || !isContainer(after) || Array.isArray(before) !== Array.isArray(after)) {
    return [{ path: printPointer(path), before, after }];
  }
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key) =>
    changesBetween(getOwn(before, key), getOwn(after, key), [...path, key]),
  );
}

export const changeLines = ({ path, before, after }: Change): string[] => [
  ...(before === undefined ? [] : [`- ${path}: ${printJson(before)}`]),
  ...(after === undefined ? [] : [`+ ${path}: ${printJson(after)}`]),
];
