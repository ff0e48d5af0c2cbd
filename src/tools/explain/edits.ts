import { isDeepStrictEqual } from 'node:util';
import type { Change } from '../../common/diff.js';
import { getOwn, isObject, type Json, printJson } from '../../common/json.js';
import { printPointer } from '../../common/pointer.js';

// A diff that follows the items of a list as they shift, so that a container put in front is one change.

/** A change, and its field by the keys of list items in place of their indexes. The item's own key may change. */
export interface Edit extends Change {
  was: string[];
  is: string[];
}

interface Place {
  path: (string | number)[];
  was: string[];
  is: string[];
}

const NAMED = 'name=';
const keyOf = (item: Json): string =>
  isObject(item) && typeof item.name === 'string' ? NAMED + item.name : printJson(item);

/** The value at an edit's `was` or `is`. */
export const valueByKeys = (root: Json | undefined, keys: string[]): Json | undefined =>
  keys.reduce(
    (node: Json | undefined, key) =>
      Array.isArray(node)
        ? node.find((item) => keyOf(item) === key)
        : isObject(node)
          ? getOwn(node, key)
          : undefined,
    root,
  );

const inside = ({ path, was, is }: Place, at: string | number, from: string, to = from): Place => ({
  path: [...path, at],
  was: [...was, from],
  is: [...is, to],
});

const editAt = ({ path, was, is }: Place, before?: Json, after?: Json): Edit => ({
  path: printPointer(path),
  before,
  after,
  was,
  is,
});

/** A removed item has its old index, and any other its new one. */
function itemEdits(before: Json[], after: Json[], place: Place): Edit[] {
  const [old, next] = [before.map(keyOf), after.map(keyOf)];
  const lastIndexes = (keys: string[]): Map<string, number> => new Map(keys.map((key, at) => [key, at]));
  const [lastOld, lastNext] = [lastIndexes(old), lastIndexes(next)];
  const edits: Edit[] = [];
  for (let [i, j] = [0, 0]; i < old.length || j < next.length;) {
    const [from = '', to = ''] = [old[i], next[j]];
    const gone = i < old.length && (lastNext.get(from) ?? -1) < j;
    const fresh = j < next.length && (lastOld.get(to) ?? -1) < i;
    const replaced = gone && fresh && !from.startsWith(NAMED) && !to.startsWith(NAMED);
    if (from === to || replaced) edits.push(...editsAt(before[i++], after[j], inside(place, j++, from, to)));
    else if (gone) edits.push(editAt(inside(place, i, from), before[i++]));
    else edits.push(editAt(inside(place, j, to), undefined, after[j++]));
  }
  return edits;
}

function editsAt(before: Json | undefined, after: Json | undefined, place: Place): Edit[] {
  if (isDeepStrictEqual(before, after)) return [];
  // A map or list that comes or goes is told by its members, as it would be if it had been there and empty.
  const empty: Json = Array.isArray(before ?? after) ? [] : {};
  const [from = empty, to = empty] = [before, after];
  const edits =
    Array.isArray(from) && Array.isArray(to)
      ? itemEdits(from, to, place)
      : isObject(from) && isObject(to)
        ? [...new Set([...Object.keys(from), ...Object.keys(to)])].flatMap((key) =>
            editsAt(getOwn(from, key), getOwn(to, key), inside(place, key, key)),
          )
        : [];
  return edits.length > 0 ? edits : [editAt(place, before, after)];
}

export const editsBetween = (before: Json, after: Json): Edit[] =>
  editsAt(before, after, { path: [], was: [], is: [] });

export const changeOf = ({ path, before, after }: Edit): Change => ({ path, before, after });
