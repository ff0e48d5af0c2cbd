/** `undefined` is "cannot tell". */
export type Ternary = boolean | undefined;

// As in CEL, one term can decide whatever the others are, and what is no boolean decides nothing.

export const allOf = (terms: unknown[]): Ternary =>
  terms.includes(false) ? false : terms.every((term) => term === true) || undefined;
export const not = (term: unknown): Ternary => (typeof term === 'boolean' ? !term : undefined);
export const anyOf = (terms: unknown[]): Ternary => not(allOf(terms.map(not)));
