import { isDeepStrictEqual } from 'node:util';
import { getOwn, isObject, setOwn, type Json, type JsonObject } from '../../common/json.js';
import { matchItems } from './identity.js';
import { type Entry, isList, type KeptField, type KeptList } from './kept.js';
import { RESOURCE_FIELDS } from './shapes.js';
import type { Origin } from './trail.js';
import { objectAt } from './values.js';

type OriginOf = (list: Json[]) => Origin;

/** Puts kept entries back into an object, except where that would undo an edit. */
export function restore(object: JsonObject, entries: Entry[], originOf: OriginOf): void {
  for (const entry of entries) {
    // The API server fails a whole list over one changed name.
    const [field] = entry.path;
    if (field !== undefined && !RESOURCE_FIELDS.includes(field)) restoreEntry(object, entry, originOf);
  }
}

/** Returns the root, which an entry with an empty path replaces. */
function restoreEntry(root: Json, entry: Entry, originOf: OriginOf): Json {
  const current = follow(root, entry.path, entry.path.length);
  if (isList(entry)) {
    if (Array.isArray(current)) restoreList(current, entry, originOf);
  } else if (isUnedited(current, entry)) {
    if (entry.path.length === 0) return entry.value === undefined ? root : entry.value;
    if (entry.value === undefined) remove(root, entry);
    else put(root, entry, entry.value);
  }
  return root;
}

const isUnedited = (current: Json | undefined, entry: KeptField): boolean =>
  current === entry.seen ||
  (current !== undefined &&
    isDeepStrictEqual(current, entry.seen === undefined ? entry.default : entry.seen));

/** Only a list that stands for a single value is entered by index. */
function follow(root: Json, path: string[], length: number): Json | undefined {
  let value: Json | undefined = root;
  for (let index = 0; index < length; index++) {
    const key = path[index] as string;
    if (Array.isArray(value)) value = key === '0' ? value[0] : undefined;
    else value = isObject(value) ? getOwn(value, key) : undefined;
  }
  return value;
}

function put(root: Json, { path, parents = 0 }: KeptField, value: Json): void {
  const last = path.length - 1;
  let depth = last;
  let anchor = follow(root, path, depth);
  // Any other missing parent was deleted, and takes what it held with it.
  while (anchor === undefined && depth > last - parents) anchor = follow(root, path, --depth);
  if (isObject(anchor)) setOwn(objectAt(anchor, path.slice(depth, last)), path[last] as string, value);
  else if (Array.isArray(anchor) && depth === last && path[last] === '0') anchor[0] = value;
}

function remove(root: Json, { path, parents = 0 }: KeptField): void {
  for (let depth = path.length - 1; depth >= Math.max(path.length - 1 - parents, 0); depth--) {
    const parent = follow(root, path, depth);
    if (!isObject(parent)) return;
    delete parent[path[depth] as string];
    if (Object.keys(parent).length > 0) return;
  }
}

function restoreList(
  list: Json[],
  { ids, keys, items, ordered, omitted }: KeptList,
  originOf: OriginOf,
): void {
  if (ids) {
    const matches = matchItems(ids, ...originOf(list), keys);
    for (const [index, entries] of items ?? []) {
      const at = matches[index];
      if (at === undefined || at >= list.length) continue;
      for (const entry of entries) list[at] = restoreEntry(list[at] as Json, entry, originOf);
    }
    if (ordered) {
      const order = new Set([...matches, ...list.keys()]);
      const before = list.splice(0);
      for (const at of order) if (at !== undefined && at < before.length) list.push(before[at] as Json);
    }
  }
  if (!omitted) return;
  const others = list.splice(0).reverse();
  for (const [index, item] of omitted) {
    while (list.length < index && others.length > 0) list.push(others.pop() as Json);
    list.push(item);
  }
  while (others.length > 0) list.push(others.pop() as Json);
}
