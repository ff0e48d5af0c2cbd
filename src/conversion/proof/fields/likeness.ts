import { memoize } from '../../../common/memo.js';
import { nearest } from '../../../common/words.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { membersOf } from '../../../schema/structural.js';

/** They say how a value is written, and not what it is. */
const FILLERS = new Set([
  'second',
  'sec',
  'duration',
  'byte',
  'name',
  'value',
  'ref',
  'list',
  'config',
  'the',
]);
const SYNONYMS = new Map([
  ['size', 'replica'],
  ['count', 'replica'],
  ['instance', 'replica'],
  ['milli', 'ms'],
  ['millisecond', 'ms'],
]);
const LONGEST_TEXT = 400;

/** The words of a name or a sentence, in lower case and in the singular. */
export const wordsOf = (text: string): string[] =>
  (text.slice(0, LONGEST_TEXT).match(/\p{Lu}{2,}s?(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{Lu}|\d+/gu) ?? []).map(
    (word) =>
      word
        .toLowerCase()
        .replace(/ies$/, 'y')
        .replace(/(?<=ss)es$|(?<=..[^s])s$/, ''),
  );

/** The words that tell what the field at a path holds. */
export function meaningOf(path: string[]): string[] {
  const words = [...new Set(path.flatMap(wordsOf))];
  const telling = words.filter((word) => !FILLERS.has(word));
  return (telling.length > 0 ? telling : words).map((word) => SYNONYMS.get(word) ?? word);
}

/** Also an abbreviation or another spelling. */
const isSameWord = (a: string, b: string): boolean =>
  a === b ||
  (a[0] === b[0] &&
    Math.min(a.length, b.length) >= 3 &&
    (a.startsWith(b) || b.startsWith(a) || (a.length >= 5 && nearest(a, [b], 1) !== undefined)));

const sharedWords = (a: string[], b: string[]): number =>
  a.filter((word) => b.some((other) => isSameWord(word, other))).length;

/** 1 for the same words, and less the more words one name adds. 0 if each has a word that the other lacks. */
export function nameLikeness(a: string[], b: string[]): number {
  const [inB, inA] = [sharedWords(a, b), sharedWords(b, a)];
  return inB === a.length || inA === b.length ? (inA + inB) / (a.length + b.length || 1) : 0;
}

function overlap(a: Set<string>, b: Set<string>): number {
  let shared = 0;
  for (const one of a) if (b.has(one)) shared++;
  return (2 * shared) / (a.size + b.size);
}

// Go's convention starts a description with the field's name, which is what changed.
const describedBy = memoize(
  ({ description = '' }: CrdSchema) => new Set(wordsOf(description.replace(/^\S+/, ''))),
);

/** Undefined unless both have a description. */
export const descriptionLikeness = (a: CrdSchema, b: CrdSchema): number | undefined =>
  describedBy(a).size >= 3 && describedBy(b).size >= 3 ? overlap(describedBy(a), describedBy(b)) : undefined;

export const fieldsIn = memoize(
  (schema: CrdSchema) => new Set(Object.keys(schema.properties ?? membersOf(schema)?.properties ?? {})),
);

/** Undefined unless both are objects with fields, or collections of such. */
export const structureLikeness = (a: CrdSchema, b: CrdSchema): number | undefined =>
  fieldsIn(a).size > 0 && fieldsIn(b).size > 0 ? overlap(fieldsIn(a), fieldsIn(b)) : undefined;
