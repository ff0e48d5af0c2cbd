import { getOwn, isContainer, type Json } from '../../common/json.js';
import { EVERY, isIndex } from '../../common/pointer.js';
import type { WhereTest } from './schema.js';

export type Value = Json | undefined;

export const isAbsent = (value: Value): value is null | undefined => value === undefined || value === null;

/** An item of a list or a member of a map. */
export const member = (parent: unknown, key: string): Value =>
  isContainer(parent) && (!Array.isArray(parent) || isIndex(key)) ? getOwn(parent, key) : undefined;

/** Takes each literal part at its first place, which is enough for `*` and never backtracks. */
export function globOf(pattern: string): (text: string) => boolean {
  const [head = '', ...middle] = pattern.split('*');
  const tail = middle.pop();
  if (tail === undefined) return (text) => text === head;
  return (text) => {
    if (!text.startsWith(head) || !text.endsWith(tail)) return false;
    let end = head.length;
    for (const part of middle) {
      const start = text.indexOf(part, end);
      if (start < 0) return false;
      end = start + part.length;
    }
    return end <= text.length - tail.length;
  };
}

/** A number or a boolean counts as it is printed. A list or a map is no text. */
export const textOf = (value: Value): string | undefined =>
  value === undefined || typeof value === 'object' ? undefined : String(value);

export function predicateOf({ operator, values = [] }: WhereTest): (value: Value) => boolean {
  const listed = new Set<string | undefined>(values);
  const globs = values.map(globOf);
  const predicates: Record<typeof operator, (value: Value) => boolean> = {
    In: (value) => listed.has(textOf(value)),
    NotIn: (value) => !listed.has(textOf(value)),
    NoneIn: (value) => !(Array.isArray(value) ? value : [value]).some((one) => listed.has(textOf(one))),
    Exists: (value) => !isAbsent(value),
    DoesNotExist: isAbsent,
    Matches(value) {
      const text = textOf(value);
      return text !== undefined && globs.some((matches) => matches(text));
    },
  };
  return predicates[operator];
}

interface Tested extends Pick<WhereTest, 'operator' | 'values'> {
  path: string[];
  passes: (value: Value) => boolean;
}

const costOf = ({ operator, values = [] }: Tested, value: Value): number =>
  (typeof value === 'string' || Array.isArray(value) ? value.length + 1 : 1) *
  (operator === 'Matches' ? values.length : 1);

/**
 * Whether some value at the test's path passes, from its segment `depth` on. For `NoneIn`, all must.
 * Under a `*` with no items, the field is absent.
 */
export function holdsAt(
  node: Value,
  test: Tested,
  depth: number,
  meter?: { spend(units: number): void },
): boolean {
  const segment = test.path[depth];
  meter?.spend(segment === undefined ? costOf(test, node) : 1);
  if (segment === undefined) return test.passes(node);
  if (segment !== EVERY) return holdsAt(member(node, segment), test, depth + 1, meter);
  const items = isContainer(node) ? (Object.values(node) as Json[]) : [];
  meter?.spend(items.length);
  if (items.length === 0) return test.passes(undefined);
  return items[test.operator === 'NoneIn' ? 'every' : 'some']((item) =>
    holdsAt(item, test, depth + 1, meter),
  );
}
