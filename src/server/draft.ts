import { type Container, isContainer } from '../common/json.js';
import { childPointer } from '../common/pointer.js';
import type { PatchOperation } from '../kube/client.js';

// Registered, because a plugin that wraps `defaultsPlugin` has its own copy of this module.
const COPY = Symbol.for('webhookset.dev/draft-copy');

/**
 * A copy of `original` that is made as it is read, one level at a time. What a handler never looks at is
 * neither copied nor compared, so a call costs what it touches, however large or deep the object is.
 */
export function draftOf<T extends object>(original: T): T {
  return new Proxy(shallowCopy(original) as Container, new CopyOnRead(original as Container)) as T;
}

/** A draft, or any part of one. */
export const isDraft = (value: unknown): boolean => isContainer(value) && value[COPY] !== undefined;

/** What a draft holds, to read without copying more. A member that was never read is still the original's own. */
export const contentOf = <T>(value: T): T => (isContainer(value) ? ((value[COPY] as T) ?? value) : value);

export function shallowCopy(original: object): object {
  if (Array.isArray(original)) return (original as unknown[]).slice();
  // V8 is slow to add a key to a spread copy, but only a spread keeps `__proto__` as a key.
  return Object.hasOwn(original, '__proto__') ? { ...original } : Object.assign({}, original);
}

class CopyOnRead implements ProxyHandler<Container> {
  constructor(private readonly original: Container) {}

  get(copy: Container, key: string | symbol): unknown {
    if (key === COPY) return copy;
    const value = copy[key];
    const shared = isContainer(value) && value === this.original[key] && Object.hasOwn(copy, key);
    return shared ? (copy[key] = draftOf(value)) : value;
  }

  // What a proxy does anyway, but V8 takes a slow path without the trap.
  set(copy: Container, key: string | symbol, value: unknown): boolean {
    copy[key] = value;
    return true;
  }
}

/** The JSON Patch that turns `original` into `draft`. */
export function patchOf(original: object, draft: object): PatchOperation[] {
  const patch: PatchOperation[] = [];
  compare(original, draft, '', patch);
  return patch;
}

function compare(before: unknown, after: unknown, path: string, patch: PatchOperation[]): void {
  const copy = contentOf(after);
  if (Array.isArray(before) && Array.isArray(copy)) compareLists(before, copy, path, patch);
  else if (isMap(before) && isMap(copy)) compareMaps(before, copy, path, patch);
  else patch.push({ op: 'replace', path, value: copy });
}

// A Date, say, is printed as a string and not by its members.
const isMap = (value: unknown): value is Container =>
  isContainer(value) && !Array.isArray(value) && typeof value.toJSON !== 'function';

function compareMaps(before: Container, after: Container, path: string, patch: PatchOperation[]): void {
  for (const key of Object.keys(before)) {
    const value = Object.hasOwn(after, key) ? after[key] : undefined;
    if (value === undefined) patch.push({ op: 'remove', path: childPointer(path, key) });
    else if (value !== before[key]) compare(before[key], value, childPointer(path, key), patch);
  }
  for (const key of Object.keys(after)) {
    if (!Object.hasOwn(before, key) && after[key] !== undefined)
      patch.push({ op: 'add', path: childPointer(path, key), value: after[key] });
  }
}

function compareLists(before: unknown[], after: unknown[], path: string, patch: PatchOperation[]): void {
  // Without their common end, an item that is put first is one operation, and not an edit of every other.
  let [had, has] = [before.length, after.length];
  for (; had > 0 && has > 0 && before[had - 1] === after[has - 1]; had--) has--;
  for (let index = 0; index < has; index++) {
    const value = after[index] ?? null;
    if (index >= had) patch.push({ op: 'add', path: childPointer(path, index), value });
    else if (value !== before[index]) compare(before[index], value, childPointer(path, index), patch);
  }
  for (let index = had - 1; index >= has; index--)
    patch.push({ op: 'remove', path: childPointer(path, index) });
}
