/** In a path, this segment stands for every item of a list or map. */
export const EVERY = '*';

export const isIndex = (segment: string): boolean => /^(0|[1-9]\d*)$/.test(segment);
export const selectsItems = (segment: string): boolean => segment === EVERY || isIndex(segment);

/** The segments of a JSON Pointer (RFC 6901). */
export const parsePointer = (pointer: string): string[] =>
  pointer
    .split('/')
    .slice(1)
    .map((segment) => segment.replaceAll('~1', '/').replaceAll('~0', '~'));

export const escapeKey = (key: string): string => key.replaceAll('~', '~0').replaceAll('/', '~1');

/** The pointer to a member of what `parent` points to. */
export const childPointer = (parent: string, key: string | number): string =>
  // Most keys need no escape, and looking is cheaper than replacing.
  typeof key === 'string' && (key.includes('~') || key.includes('/'))
    ? `${parent}/${escapeKey(key)}`
    : `${parent}/${key}`;

export const printPointer = (segments: readonly (string | number)[]): string =>
  segments.reduce(childPointer, '');
