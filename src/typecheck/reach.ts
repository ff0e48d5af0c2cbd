/** Whether a request of one kind can get to a place in an expression. */
export const NEVER = 0;
/** Only past a guard that may tell kinds apart, and that we could not follow. */
export const DOUBTFUL = 1;
export const POSSIBLE = 2;
export type Reach = number;

/** What is known of a condition: how surely each of its two outcomes can happen. */
export interface Truth {
  yes: Reach;
  no: Reach;
}

export const EITHER: Truth = { yes: POSSIBLE, no: POSSIBLE };
export const UNFOLLOWED: Truth = { yes: DOUBTFUL, no: DOUBTFUL };

export const always = (value: boolean): Truth =>
  value ? { yes: POSSIBLE, no: NEVER } : { yes: NEVER, no: POSSIBLE };

export const not = ({ yes, no }: Truth): Truth => ({ yes: no, no: yes });

export const allOf = (parts: Truth[]): Truth =>
  parts.reduce((a, b) => ({ yes: Math.min(a.yes, b.yes), no: Math.max(a.no, b.no) }), always(true));

export const anyOf = (parts: Truth[]): Truth => not(allOf(parts.map(not)));

/**
 * The reach of each part of a conjunction. CEL forgives an error in one part when any other is false,
 * so a guard protects what stands before it too.
 */
export function guardedByOthers(parts: Truth[]): Reach[] {
  const [lowest = POSSIBLE, next = POSSIBLE] = parts.map(({ yes }) => yes).sort();
  return parts.map(({ yes }) => (yes === lowest ? next : lowest));
}
