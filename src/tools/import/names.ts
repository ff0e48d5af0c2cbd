import { digest } from '../../common/digest.js';
import { groupBy } from '../../common/group.js';

const MAX_LABEL = 63;

const wordsOf = (text = ''): string[] => text.toLowerCase().match(/[a-z0-9]+/g) ?? [];

const withDigest = (name: string, of: unknown): string =>
  `${name.slice(0, MAX_LABEL - digest(of).length - 1).replace(/-+$/, '')}-${digest(of)}`;

/**
 * A DNS label for each list of parts. It is the first part, and where that is not enough, the words of each further
 * part that tell it from the others. So a name does not depend on its place in the input.
 */
export function distinctNames(all: string[][]): string[] {
  const items = all.map((parts, index) => ({ parts, index, name: wordsOf(parts[0]).join('-') || 'webhook' }));
  const clashes = (): (typeof items)[] =>
    [...groupBy(items, ({ name }) => name).values()].filter((group) => group.length > 1);

  for (let part = 1; all.some(({ length }) => part < length); part++) {
    for (const group of clashes()) {
      const shared = (word: string): boolean =>
        group.every(({ parts }) => wordsOf(parts[part]).includes(word));
      for (const item of group)
        item.name = [item.name, ...wordsOf(item.parts[part]).filter((word) => !shared(word))].join('-');
    }
  }
  for (const item of items) if (item.name.length > MAX_LABEL) item.name = withDigest(item.name, item.parts);
  for (const item of clashes().flat()) item.name = withDigest(item.name, [item.parts, item.index]);
  return items.map(({ name }) => name);
}
