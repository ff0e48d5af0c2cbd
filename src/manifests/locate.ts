import { type Document, isMap, isNode, isScalar, isSeq, type Pair, type Scalar, type YAMLMap } from 'yaml';
import { memoize } from '../common/memo.js';
import type { Path } from './diagnostic.js';

const startOf = (node: unknown): number | undefined => (isNode(node) ? node.range?.[0] : undefined);

// Indexed, because every key of a large map may have a finding, and a search for each would be quadratic.
const pairsByKey = memoize(
  ({ items }: YAMLMap) => new Map(items.map((pair) => [isScalar(pair.key) && pair.key.source, pair])),
);

function pairIn(node: unknown, key: string): Pair | undefined {
  if (isSeq(node)) return node.items.map((item) => pairIn(item, key)).find(Boolean);
  if (!isMap(node)) return undefined;
  const pairs = pairsByKey(node);
  return pairs.get(key) ?? pairIn(pairs.get('<<')?.value, key);
}

/** The offset in `source` of a field, or of the closest parent that is there. Aliases must be resolved. */
export function offsetOf(document: Document, source: string, path: Path, within?: number): number {
  let node: unknown = document.contents;
  let offset = startOf(node) ?? 0;
  for (const key of path) {
    const pair = isMap(node) ? pairIn(node, String(key)) : undefined;
    const child = isSeq(node) ? node.items[Number(key)] : pair?.value;
    if (!pair && !child) return offset;
    offset = startOf(pair?.key ?? child) ?? offset;
    node = child;
  }
  return within !== undefined && isScalar(node) ? offsetInScalar(node, source, within) : offset;
}

/** Quoting and folding add to a scalar's text and change its white space, but keep the rest in order. */
function offsetInScalar({ range, type, value }: Scalar, source: string, within: number): number {
  const [start = 0, end = 0] = range ?? [];
  let at = type === 'PLAIN' ? start - 1 : type?.startsWith('BLOCK') ? source.indexOf('\n', start) : start;
  for (const unit of String(value)
    .slice(0, within + 1)
    .replace(/\s/g, '')
    .split('')) {
    at = source.indexOf(unit, at + 1);
    if (at < 0 || at >= end) return start;
  }
  return Math.max(at, start);
}
