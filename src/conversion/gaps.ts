import { isDeepStrictEqual } from 'node:util';
import { copyOf, getOwn, isObject, type Json, type JsonObject, setOwn, valueAt } from '../common/json.js';
import { defaulted } from '../schema/defaults.js';
import { schemaAt } from '../schema/structural.js';
import type { Entry, KeptField } from './kept.js';
import type { Layout } from './layout.js';
import { type Convert, Trail } from './trail.js';
import { objectAt, samePath } from './values.js';

// Constants and deprecated fields give a value to a field that has none. Each leaves a note where the way back
// would otherwise show a value that nobody set.

/** What a plan has made of one resource, or of one member of a list or map. Paths start in the box. */
export interface Converted {
  source: JsonObject;
  target: JsonObject;
  trail: Trail;
  /** How many entries the trail had before. */
  mark: number;
}

export type Fill = (converted: Converted) => void;

export interface Scope {
  layout: Layout;
  /** What the way back makes of a value at a path in the target. */
  back: (path: string[], value: Json) => Json | undefined;
}

const put = (root: JsonObject, path: string[], value: Json): void =>
  setOwn(path.length > 1 ? objectAt(root, path.slice(0, -1)) : root, path.at(-1) as string, value);

const keptPath = (trail: Trail, path: string[]): string[] => [...trail.path, ...path.slice(1)];

function entryAt({ trail, mark }: Converted, path: string[]): KeptField | undefined {
  if (trail.entries.length === mark) return undefined;
  const wanted = keptPath(trail, path);
  return trail.entries.findLast((entry, index) => index >= mark && samePath(entry.path, wanted));
}

const drop = (entries: Entry[], entry: Entry): unknown => entries.splice(entries.lastIndexOf(entry), 1);

/** Takes away what the way back puts at a path that the source left empty, with the parents made for it. */
function removal({ source, trail }: Converted, path: string[], seen: Json | undefined): KeptField {
  let parents = 0;
  while (parents < path.length - 2 && !isObject(valueAt(source, path.slice(0, -1 - parents)))) parents++;
  return { path: keptPath(trail, path), ...(seen !== undefined && { seen }), ...(parents && { parents }) };
}

/** Whether a path is empty, and nothing but objects is on the way to it. */
function isFree(root: Json | undefined, path: string[]): boolean {
  let value = root;
  for (const key of path) {
    if (!isObject(value)) return false;
    value = getOwn(value, key);
    if (value === undefined) return true;
  }
  return false;
}

/** Into the side that has a constant. Like a default, it makes no parent that the other version could have had. */
export function giveConstant({ layout, back }: Scope, path: string[], constant: Json): Fill {
  const { reversed } = layout;
  const depth = path.length - 1 - reversed.lackingParents(path, 1);
  const [parentPath, rest] = [path.slice(0, depth), path.slice(depth)];
  const origin = reversed.sameField(path);
  const seen = origin && back(path, constant);
  return (converted) => {
    const { source, target, trail, mark } = converted;
    const parent = valueAt(target, parentPath);
    // A value that the target cannot hold must not read as the constant.
    if (!isObject(parent) || !isFree(parent, rest) || (origin && valueAt(source, origin) !== undefined))
      return;
    const note = origin && seen !== undefined ? removal(converted, origin, seen) : undefined;
    if (note) trail.entries.splice(mark, 0, note);
    if (!trail.restores) return put(parent, rest, copyOf(constant));
    // Kept data returns first.
    trail.finishers.push(() => {
      if (isFree(parent, rest) && !trail.staysAbsent(parent, rest)) put(parent, rest, copyOf(constant));
      else if (note) trail.retract(note);
    });
  };
}

/** Out of the side that has a constant: that value needs no keeping, and its absence does. */
export function takeConstant({ layout }: Scope, path: string[], constant: Json): Fill {
  const parents = layout.lackingParents(path, 1);
  const parentPath = path.slice(0, -1 - parents);
  const place = layout.sameField(path);
  return (converted) => {
    const { source, target, trail, mark } = converted;
    const value = valueAt(source, path);
    // While the target has a value of its own there, the constant is not given.
    const isTaken = (): boolean => place !== undefined && valueAt(target, place) !== undefined;
    if (value !== undefined) {
      const entry = entryAt(converted, path);
      if (!entry || entry.default !== undefined || !isDeepStrictEqual(value, constant)) return;
      if (place) trail.finishers.push(() => isTaken() || trail.retract(entry));
      else drop(trail.entries, entry);
    } else if (isObject(valueAt(source, parentPath))) {
      const note: KeptField = { path: keptPath(trail, path), absent: true, ...(parents && { parents }) };
      trail.entries.splice(mark, 0, note);
      trail.finishers.push(() => isTaken() && trail.retract(note));
    }
  };
}

/** Out of the side that has a deprecated field, which is kept like any field with no counterpart. */
export function readDeprecated({ layout, back }: Scope, from: string[], to: string[], read: Convert): Fill {
  const successor = layout.reversed.destination(to);
  const schema = schemaAt(layout.sides.target, to);
  return (converted) => {
    const { source, target, trail, mark } = converted;
    const old = valueAt(source, from);
    if (old === undefined || !isFree(target, to)) return;
    const value = read(copyOf(old), new Trail());
    if (value === undefined) return;
    const current = valueAt(source, successor);
    if (current !== undefined) {
      // An empty successor is no edit by itself. Beside the old field it is: an older value would displace both.
      const isEmpty = current === null || (Array.isArray(current) && current.length === 0);
      if (isEmpty) trail.vacant.push([target, to, current]);
      return;
    }
    const note = removal(converted, successor, back(to, copyOf(value)));
    const stored = defaulted(value, schema);
    if (!isDeepStrictEqual(stored, value)) note.default = back(to, stored);
    put(target, to, copyOf(value));
    // What was kept for this place went with the successor, and must not change what the old field says.
    if (trail.restores) trail.finishers.push(() => put(target, to, value));
    const entry = entryAt(converted, from);
    if (entry) drop(trail.entries, entry);
    // An edit in the other version goes to the successor, and must not leave the old value beside it.
    trail.entries.splice(mark, 0, note, ...(entry ? [{ ...entry, follows: true as const }] : []));
  };
}

/** A deprecated field in the target, and what the source makes of its value. */
export interface OldField {
  path: string[];
  read: Convert;
}

/** Into the side that has deprecated fields for one field. None may return in place of a value that was removed or changed. */
export function guardDeprecated({ layout }: Scope, from: string[], olds: OldField[]): Fill {
  const { reversed } = layout;
  const successor = layout.destination(from);
  const schema = schemaAt(layout.sides.source, from);
  // A label is in the source too, and is kept for it.
  const twins = olds.map(({ path }) => reversed.counterpart(path) && reversed.destination(path));
  return (converted) => {
    const { source, target, trail } = converted;
    const [written, carried] = [valueAt(source, from), valueAt(target, successor)];
    const entry = entryAt(converted, from);
    const hidden = twins.map((twin) => {
      const value = twin && valueAt(source, twin);
      return twin && value !== undefined ? { path: keptPath(trail, twin), value } : undefined;
    });
    trail.entries.push(...hidden.filter((one) => one !== undefined));
    const isWritten = (value: Json): boolean =>
      written !== undefined && isDeepStrictEqual(defaulted(value, schema), defaulted(written, schema));
    trail.finishers.push(() => {
      // Once one field gives the value, those after it are not read.
      let settled = false;
      for (const [index, { path, read }] of olds.entries()) {
        const isRead = !settled && valueAt(target, successor) === undefined;
        const old = isRead ? valueAt(target, path) : undefined;
        const value = old === undefined ? undefined : read(copyOf(old), new Trail());
        if (value !== undefined && !isWritten(value)) {
          delete (valueAt(target, path.slice(0, -1)) as JsonObject)[path.at(-1) as string];
          if (carried !== undefined) put(target, successor, carried);
          continue;
        }
        if (value !== undefined) {
          settled = true;
          if (entry) trail.retract(entry);
        }
        if (hidden[index]) trail.retract(hidden[index]);
      }
    });
  };
}
