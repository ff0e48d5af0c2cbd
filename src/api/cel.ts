// Builds CEL expressions on an admission request.

// A JSON string is a CEL string, so no name can break out of one.
export const literal = (value: string | string[]): string => JSON.stringify(value);
export const all = (...terms: string[]): string => `(${terms.join(' && ')})`;
export const any = (...terms: string[]): string => `(${terms.join(' || ')})`;

// Reading an absent field is an error, and an error denies the request.
export const field = (name: string): string => `(has(request.${name}) ? request.${name} : "")`;
export const inNamespaces = (names: string[]): string => `${field('namespace')} in ${literal(names)}`;
export const isUser = (...names: string[]): string => `${field('userInfo.username')} in ${literal(names)}`;
