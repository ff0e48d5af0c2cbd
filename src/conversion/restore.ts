import { isDeepStrictEqual } from 'node:util';
import { getOwn, isContainer, isObject, setOwn, type Json, type JsonObject } from '../common/json.js';
import { printPointer } from '../common/pointer.js';
import { RESOURCE_FIELDS } from '../schema/structural.js';
import { type Hashed, matchItems } from './identity.js';
import { type Entry, isList, type KeptField, type KeptList } from './kept.js';
import type { Absent, Origin } from './trail.js';
import { objectAt } from './values.js';

type OriginOf = (list: Json[]) => Origin;

// We write one entry for a list or an object, or two. Each costs its size, so a forged annotation must not name it at will.
const MAX_VISITS = 4;

/** What restoring one object has to remember. */
interface Pass {
  originOf: OriginOf;
  visits: Map<object, number>;
  /** Keys that an object had, and may still have. */
  keys: Map<JsonObject, string[]>;
  /** Values that came out of the annotation. They were kept whole, so no entry of ours reaches into them. */
  restored: Set<Json | undefined>;
  hashed: Hashed;
  absent: Absent;
  /** The last entry that was put back. */
  last?: Entry;
}

// The API server fails a whole list over one changed name.
export const isInBody = ([field]: string[]): boolean =>
  field !== undefined && !RESOURCE_FIELDS.includes(field);

/** Puts kept entries back into an object, except where that would undo an edit. */
export function restore(
  object: JsonObject,
  entries: Entry[],
  originOf: OriginOf,
  reaches = isInBody,
): Absent {
  const pass: Pass = {
    originOf,
    visits: new Map(),
    keys: new Map(),
    restored: new Set(),
    hashed: new Map(),
    absent: new Map(),
  };
  restoreAll(
    object,
    entries.filter(({ path }) => reaches(path)),
    pass,
  );
  return pass.absent;
}

/** Returns the root, which an entry with an empty path replaces. */
function restoreAll(root: Json, entries: Entry[], pass: Pass): Json {
  return entries.reduce<Json>((value, entry, index) => {
    const orphaned = 'follows' in entry && pass.last !== entries[index - 1];
    // A successor stays where the deprecated field that it stands for has lost its parent.
    const next = entries[index + 1];
    const isStranded = next && 'follows' in next && !isObject(anchorOf(follow(value, next.path), next));
    return orphaned || isStranded ? value : restoreEntry(value, entry, pass);
  }, root);
}

function restoreEntry(root: Json, entry: Entry, pass: Pass): Json {
  const way = follow(root, entry.path);
  if (way.some((value) => pass.restored.has(value))) return root;
  const current = way[entry.path.length];
  const visits = isContainer(current) ? (pass.visits.get(current) ?? 0) : 0;
  if (visits === MAX_VISITS) return root;
  if (isContainer(current)) pass.visits.set(current, visits + 1);
  if (isList(entry)) {
    if (!Array.isArray(current)) return root;
    // Fingerprints describe the list as it came, so only its first entry can have them.
    if (visits === 0) restoreItems(current, entry, pass);
    if (entry.omitted) restoreOmitted(current, entry.omitted, pass);
  } else if (entry.absent) {
    const depth = entry.path.length - 1 - (entry.parents ?? 0);
    const parent = way[depth];
    if (!isObject(parent)) return root;
    pass.absent.set(
      parent,
      (pass.absent.get(parent) ?? new Set()).add(printPointer(entry.path.slice(depth))),
    );
  } else if (isUnedited(current, entry)) {
    pass.last = entry;
    if (isContainer(entry.value)) pass.restored.add(entry.value);
    if (entry.path.length === 0) return entry.value === undefined ? root : entry.value;
    if (entry.value === undefined) remove(way, entry, pass);
    else put(way, entry, entry.value);
  }
  return root;
}

const isUnedited = (current: Json | undefined, entry: KeptField): boolean =>
  current === entry.seen ||
  (current !== undefined &&
    (isDeepStrictEqual(current, entry.seen) || isDeepStrictEqual(current, entry.default)));

/** The values on a path, from the root, as far as they exist. Only a list that stands for a single value is entered by index. */
function follow(root: Json, path: string[]): Json[] {
  const way = [root];
  let value: Json | undefined = root;
  for (const key of path) {
    if (Array.isArray(value)) value = key === '0' ? value[0] : undefined;
    else value = isObject(value) ? getOwn(value, key) : undefined;
    if (value === undefined) break;
    way.push(value);
  }
  return way;
}

/** The closest parent that an entry can return to. Any other missing parent was deleted, and takes what it held with it. */
function anchorOf(way: Json[], { path, parents = 0 }: KeptField): Json | undefined {
  const depth = Math.min(way.length, path.length) - 1;
  return depth >= path.length - 1 - parents ? way[depth] : undefined;
}

function put(way: Json[], entry: KeptField, value: Json): void {
  const { path } = entry;
  const last = path.length - 1;
  const depth = Math.min(way.length - 1, last);
  const anchor = anchorOf(way, entry);
  if (isObject(anchor)) setOwn(objectAt(anchor, path.slice(depth, last)), path[last] as string, value);
  else if (Array.isArray(anchor) && depth === last && path[last] === '0') anchor[0] = value;
}

function remove(way: Json[], { path, parents = 0 }: KeptField, pass: Pass): void {
  for (let depth = path.length - 1; depth >= Math.max(path.length - 1 - parents, 0); depth--) {
    const parent = way[depth];
    if (!isObject(parent)) return;
    delete parent[path[depth] as string];
    if (!isEmpty(parent, pass)) return;
  }
}

/** Listing a large map's keys for each of its entries would take quadratic time. */
function isEmpty(object: JsonObject, { keys }: Pass): boolean {
  let left = keys.get(object) ?? [];
  while (left.length > 0 && !Object.hasOwn(object, left.at(-1) as string)) left.pop();
  if (left.length === 0) keys.set(object, (left = Object.keys(object)));
  return left.length === 0;
}

function restoreItems(list: Json[], { ids, keys, items, ordered }: KeptList, pass: Pass): void {
  if (!ids) return;
  const matches = matchItems(ids, ...pass.originOf(list), keys, pass.hashed);
  for (const [index, entries] of items ?? []) {
    const at = matches[index];
    if (at === undefined || at >= list.length) continue;
    list[at] = restoreAll(list[at] as Json, entries, pass);
  }
  if (!ordered) return;
  const order = new Set([...matches, ...list.keys()]);
  const before = list.splice(0);
  for (const at of order) if (at !== undefined && at < before.length) list.push(before[at] as Json);
}

function restoreOmitted(list: Json[], omitted: [index: number, item: Json][], pass: Pass): void {
  const others = list.splice(0).reverse();
  for (const [index, item] of omitted) {
    while (list.length < index && others.length > 0) list.push(others.pop() as Json);
    list.push(item);
  }
  while (others.length > 0) list.push(others.pop() as Json);
  // A path can enter only the first item.
  if (isContainer(list[0]) && list[0] === omitted[0]?.[1]) pass.restored.add(list[0]);
}
