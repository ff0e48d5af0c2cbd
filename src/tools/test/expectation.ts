import { getOwn, isObject, type Json } from '../../common/json.js';
import { printPointer } from '../../common/pointer.js';
import { type Change, changeLines } from '../../common/diff.js';
import type { Expectation } from './suite.js';
import type { CaseVerdict } from './verdict.js';

/** The lines of a diff, with `-` for what was expected and `+` for what happened. None if the case passes. */
export function differences({ denied, contains, warning }: Expectation, verdict: CaseVerdict): string[] {
  const expected = denied === undefined ? '- allowed' : `- denied: ${denied}`;
  if (verdict.outcome === 'error') return [expected, `+ error: ${verdict.message}`];

  const lines: string[] = [];
  if (verdict.outcome === 'denied') {
    if (denied === undefined || !verdict.message.includes(denied))
      lines.push(expected, `+ denied: ${verdict.message}`);
  } else if (denied !== undefined) lines.push(expected, '+ allowed');
  else if (contains) lines.push(...missingFrom(verdict.object, contains).flatMap(mismatchLines));

  if (warning !== undefined && !verdict.warnings.some((one) => one.includes(warning))) {
    const seen = verdict.warnings.map((one) => `+ warning: ${one}`);
    lines.push(`- warning: ${warning}`, ...(seen.length > 0 ? seen : ['+ no warning']));
  }
  return lines;
}

const mismatchLines = (change: Change): string[] => [
  ...(change.before === null ? [`- ${change.path} is absent`] : changeLines({ ...change, after: undefined })),
  ...(change.after === undefined
    ? [`+ ${change.path} is absent`]
    : changeLines({ ...change, before: undefined })),
];

/**
 * Where `actual` does not contain `expected`. A map may have more fields, and a list more items
 * around the expected ones. Null stands for an absent field, and an empty list for one with no items.
 */
export function missingFrom(actual: Json | undefined, expected: Json, path: string[] = []): Change[] {
  const mismatch = [{ path: printPointer(path), before: expected, after: actual }];
  if (Array.isArray(expected)) {
    const items = actual ?? [];
    if (!Array.isArray(items) || (expected.length === 0 && items.length > 0)) return mismatch;
    let found = 0;
    for (const item of items)
      if (found < expected.length && missingFrom(item, expected[found] ?? null).length === 0) found++;
    if (found === expected.length) return [];
    if (items.length !== expected.length) return mismatch;
    return expected.flatMap((item, index) => missingFrom(items[index], item, [...path, String(index)]));
  }
  if (!isObject(expected)) return (actual ?? null) === expected ? [] : mismatch;
  const fields = Object.entries(expected);
  const map = actual ?? (fields.length > 0 ? {} : undefined);
  if (!isObject(map)) return mismatch;
  return fields.flatMap(([key, value]) => missingFrom(getOwn(map, key), value, [...path, key]));
}
