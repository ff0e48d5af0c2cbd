import { groupBy } from '../../common/group.js';
import type { Json } from '../../common/json.js';
import { fingerprint } from '../identity.js';

// Comparing one item with every other would take quadratic time.
const MAX_CANDIDATES = 16;

/**
 * For each item that came back from the other version, the index of the original. The other version may have
 * lost fields, items and their order. Undefined if more items came back than there were.
 */
export function align(original: Json[], returned: Json[], keys?: string[]): number[] | undefined {
  if (returned.length > original.length) return undefined;
  const before = original.map((item) => new Set(fingerprint(item, undefined, keys)));
  const after = returned.map((item) => fingerprint(item, undefined, keys));
  const shared = (id: number[], index: number): number =>
    id.filter((hash) => before[index]?.has(hash)).length;
  if (after.every((id, index) => shared(id, index) === id.length)) return [...after.keys()];

  const holders = groupBy(
    before.flatMap((hashes, index) => [...hashes].map((hash) => ({ hash, index }))).reverse(),
    ({ hash }) => hash,
  );
  const taken = new Set<number>();
  const matches = after.map((id) => {
    const [rarest = []] = id
      .map((hash) => holders.get(hash) ?? [])
      .filter(({ length }) => length > 0)
      .sort((a, b) => a.length - b.length);
    while (taken.has(rarest.at(-1)?.index ?? -1)) rarest.pop();
    const [best] = rarest
      .slice(-MAX_CANDIDATES)
      .map(({ index }) => index)
      .filter((index) => !taken.has(index))
      .sort((a, b) => shared(id, b) - shared(id, a) || a - b);
    if (best !== undefined) taken.add(best);
    return best;
  });
  // What came back with every field changed is paired in order.
  const left = [...original.keys()].filter((index) => !taken.has(index)).reverse();
  return matches.map((match) => match ?? (left.pop() as number));
}
