import { isDeepStrictEqual } from 'node:util';
import { type Json, type JsonObject, setOwn } from '../common/json.js';
import type { Schema } from '../schema/schema.js';
import { canBe, fieldNames, fieldOf, itemsOf, otherFields } from '../schema/structural.js';
import { listToList } from './collections.js';
import { carrier, shareType, UNKNOWN } from './shapes.js';
import { type Convert, type Sides, type Slot, type Trail, unchanged } from './trail.js';

/** A value that no rule reaches into: whatever of it the target can hold stays where it is. */
export function fit(sides: Sides): Convert {
  if (isDeepStrictEqual(sides.source, sides.target)) return unchanged;
  return byType(sides, (source = UNKNOWN, target) => (target ? fit({ source, target }) : () => undefined));
}

/** A default is nobody's edit. Nor is null or an empty list, which a client may write for a field that it did not set. */
export const isEdit =
  (source: Schema) =>
  (value: Json): boolean =>
    Array.isArray(value)
      ? value.length > 0 && !isDeepStrictEqual(value, source.default)
      : typeof value !== 'object' && value !== source.default;

export const plainSlot = (sides: Sides): Slot => ({
  convert: fit(sides),
  fallback: sides.target.default,
  // With no type in common these are two fields of one name, and each keeps its value.
  replaces: shareType(sides.source, sides.target) ? isEdit(sides.source) : undefined,
});

/**
 * Server-side apply turns an object that it has emptied into null. Keeping that would leave an annotation,
 * which the API server takes as a reason to put the removed fields back.
 */
export const passesEmptied = ({ source, target }: Sides): boolean =>
  [source, target].every(({ type, nullable }) => type === 'object' && !nullable);

type PlanMember = (source: Schema | undefined, target: Schema | undefined) => Convert;

export function byType(sides: Sides, planMember: PlanMember): Convert {
  const { source, target } = sides;
  const both = (type: Schema['type']): boolean => canBe(source, type) && canBe(target, type);
  const list = both('array') ? listToList(planMember(itemsOf(source), itemsOf(target)), sides) : undefined;
  const copy = both('object') ? fieldCopier(source, target, { planMember }) : undefined;
  const [inTarget, inSource] = [carrier(target), carrier(source)];
  const emptied = passesEmptied(sides);
  return (value, trail) => {
    if (value === null && emptied) return null;
    // What the source's own schema rejects would not get back in.
    if (!inTarget(value) || !inSource(value)) return undefined;
    if (value === null || typeof value !== 'object') return value;
    if (Array.isArray(value)) return list?.(value, trail);
    const converted: JsonObject = {};
    copy?.(value, converted, trail, converted);
    return converted;
  };
}

/** Puts a value at its place under `root`. That is mostly in `home`, which its parent became. */
export type Place = (value: Json, root: JsonObject, home: JsonObject, trail: Trail) => void;

type CopyFields = (from: JsonObject, to: JsonObject, trail: Trail, root: JsonObject) => void;

interface Copying {
  /** How many of the fields' closest parents the target lacks. */
  parents?: number;
  planMember?: PlanMember;
  /** For the fields that rules concern. */
  places?: Map<string, Place>;
}

export function fieldCopier(
  source: Schema,
  target: Schema | undefined,
  { parents = 0, planMember, places }: Copying,
): CopyFields {
  const slots = new Map<string, Slot | Place>(places);
  for (const name of [...fieldNames(source), ...(target ? fieldNames(target) : [])]) {
    const [here, there] = [fieldOf(source, name), fieldOf(target, name)];
    if (here && there && !slots.has(name)) slots.set(name, plainSlot({ source: here, target: there }));
  }
  const [here, there] = [otherFields(source), target && otherFields(target)];
  const rest: Slot =
    here && there
      ? {
          convert: planMember?.(here, there) ?? fit({ source: here, target: there }),
          replaces: shareType(here, there) ? isEdit(here) : undefined,
        }
      : { parents };
  return (from, to, trail, root) => {
    // V8 reads a member without a search only in the loop that names it.
    for (const name in from) {
      const value = from[name] as Json;
      const slot = slots.get(name) ?? rest;
      if (typeof slot === 'function') {
        trail.path.push(name);
        slot(value, root, to, trail);
        trail.path.pop();
        continue;
      }
      const converted = slot.convert === unchanged ? value : trail.field(name, value, slot);
      if (converted !== undefined) setOwn(to, name, converted);
      else if (slot.replaces?.(value)) trail.vacant.push([to, [name], value]);
    }
  };
}
