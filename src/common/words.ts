/** Edits between two words, with a swap of neighbours counting as one. */
function distance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  const at = (i: number, j: number): number => rows[i]?.[j] ?? Infinity;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : Infinity;
      row.push(
        Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]), swap),
      );
    }
  }
  return at(a.length, b.length);
}

const LONGEST_WORD = 64;

/** The candidate that `word` is likeliest to be a misspelling of. Case costs nothing. */
export function nearest(
  word: string,
  candidates: Iterable<string>,
  edits = Math.min(Math.ceil(word.length / 4), 3),
): string | undefined {
  if (word.length > LONGEST_WORD) return undefined;
  let best: { candidate?: string; edits: number } = { edits: edits + 1 };
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= best.edits) continue;
    const found = distance(word.toLowerCase(), candidate.toLowerCase());
    if (found < best.edits) best = { candidate, edits: found };
  }
  return best.candidate;
}

export const shorten = (text: string, length = 60): string =>
  text.length > length ? `${text.slice(0, length - 3).replace(/[\ud800-\udbff]$/, '')}...` : text;

export const quote = (text: string): string => `'${shorten(text)}'`;

export const didYouMean = (suggestion: string | undefined): string =>
  suggestion === undefined ? '' : `; did you mean ${quote(suggestion)}?`;

/** The first few of a list, and how many more there are. */
export const some = (items: readonly string[], count = 3): string =>
  items.slice(0, count).join(', ') + (items.length > count ? ` and ${items.length - count} more` : '');
