// A step's pointers as paths.
import { EVERY, parsePointer } from '../../common/pointer.js';
import { POD } from './pod.js';

/** `podPath` is what `/$pod` stands for. Without one it is an ordinary key, as it is in `defaults`. */
export function expandPath(pointer: string, podPath?: string[]): string[] {
  const path = parsePointer(pointer);
  return podPath && path[0] === POD ? [...podPath, ...path.slice(1)] : path;
}

/** In a source, `/$pod` is short for `/object/$pod`. */
export function expandSource(pointer: string, podPath?: string[]): string[] {
  const source = parsePointer(pointer);
  const [root = '', next] = source;
  if (podPath && root === POD) return ['object', ...podPath, ...source.slice(1)];
  const ofObject = next === POD && ['object', 'oldObject'].includes(root);
  return podPath && ofObject ? [root, ...podPath, ...source.slice(2)] : source;
}

/** Why a source names no one value for each field of the path. */
export function unsharedStar(sourcePointer: string, pathPointer: string): string | undefined {
  const [root, ...source] = expandSource(sourcePointer, [POD]);
  const path = parsePointer(pathPointer);
  const starred = source.slice(0, source.lastIndexOf(EVERY) + 1);
  const shared = starred.every((key, depth) => root === 'object' && key === path[depth]);
  return shared && root !== EVERY
    ? undefined
    : `${sourcePointer} has a * that the path does not share; up to its last *, a source must be /object and then the step's path`;
}
