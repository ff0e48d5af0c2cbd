// Follows a step's path. Nothing is changed in place: an edit copies the lists and maps on its way and shares the
// rest, so the same object comes back exactly if nothing changed.
import type { Step } from '../api/mutations/step.js';
import { holdsAt, isAbsent, type Value } from '../api/mutations/where.js';
import { getOwn, isContainer, isObject, type Json, type JsonObject, setOwn } from '../common/json.js';
import { EVERY } from '../common/pointer.js';
import { shallowCopy } from '../server/draft.js';
import type { Meter } from './meter.js';

/** The value to put at the end of a path, or undefined for none. `trail` holds the keys that led there. */
export type Edit = (current: Value, trail: string[]) => Value;

type Route = Pick<Step, 'path' | 'lastSelector' | 'tests'> & { meter?: Meter };

/** Edits each field that the path leads to and the tests on the object allow. */
export const walk = (object: JsonObject, route: Route, edit: Edit): JsonObject =>
  visit(object, route, edit, []) as JsonObject;

function visit(node: Value, route: Route, edit: Edit, trail: string[]): Value {
  const depth = trail.length;
  for (const test of route.tests)
    if (test.shared === depth && !test.ofNamespace && !holdsAt(node, test, depth, route.meter)) return node;
  const segment = route.path[depth];
  if (segment === undefined) return edit(node, trail);

  const parent = isAbsent(node) && depth > route.lastSelector ? {} : node;
  route.meter?.spend(isContainer(parent) ? Object.keys(parent).length + 1 : 1);
  if (Array.isArray(parent)) return visitItems(parent, segment, route, edit, trail);
  if (!isObject(parent)) return node;
  if (segment !== EVERY) return visitMember(parent, parent, segment, route, edit, trail) ?? node;
  let copy: JsonObject | undefined;
  for (const key of Object.keys(parent))
    copy = visitMember(parent, copy ?? parent, key, route, edit, trail) ?? copy;
  return copy ?? node;
}

/** Returns `into` with the edited member, or undefined if that has not changed. Only `parent` itself is copied. */
function visitMember(
  parent: JsonObject,
  into: JsonObject,
  key: string,
  route: Route,
  edit: Edit,
  trail: string[],
): JsonObject | undefined {
  const current = getOwn(parent, key);
  trail.push(key);
  const edited = visit(current, route, edit, trail);
  trail.pop();
  if (edited === current) return undefined;
  const copy = into !== parent ? into : (shallowCopy(parent) as JsonObject);
  if (edited === undefined) delete copy[key];
  else setOwn(copy, key, edited);
  return copy;
}

function visitItems(list: Json[], segment: string, route: Route, edit: Edit, trail: string[]): Json[] {
  let result: Json[] | undefined;
  for (let index = 0; index < list.length; index++) {
    const item = list[index] as Json;
    trail.push(String(index));
    let edited: Value = item;
    if (segment === EVERY) edited = visit(item, route, edit, trail);
    // No item is removed by its index: each pass would remove another.
    else if (segment === trail.at(-1)) edited = visit(item, route, edit, trail) ?? item;
    trail.pop();
    if (edited !== item) result ??= list.slice(0, index);
    if (edited !== undefined) result?.push(edited);
  }
  return result ?? list;
}
