import { isDeepStrictEqual } from 'node:util';
import { isObject, setOwn, type Json, type JsonObject } from '../../common/json.js';
import type { Schema } from '../../schema/schema.js';
import { firstOfList, intoList, listToList, listToMap, mapToList } from './collections.js';
import { destination, type Move, movesOf, reverse, type Rule } from './rules.js';
import { translation } from './scalars.js';
import { canBe, fieldNames, fieldOf, holds, itemsOf, otherFields, schemaAt } from './shapes.js';
import { type Convert, type Sides, type Slot, type Trail, unchanged } from './trail.js';
import { isBelow, objectAt, samePath, valueAt } from './values.js';

// Compiles two schemas and the rules between them into one function. It visits only the parts of an
// object in which the versions differ, and shares the rest with its result.

/** Stands in where a CRD has lost a field that a rule names. */
const UNKNOWN: Schema = { 'x-kubernetes-preserve-unknown-fields': true };

/** Puts a value at its place under `root`, which need not be under its parent's. */
type Place = (value: Json, root: JsonObject, trail: Trail) => void;

/** A field that a keyed list has on one side and that is the map's key on the other. */
interface KeyField {
  inSource?: string;
  inTarget?: string;
}

/** The plan for a resource, or for one member of a list or map in it. */
export function planFor(sides: Sides, rules: Rule[], key: KeyField = {}): Convert {
  if (rules.length === 0 && !key.inSource && !key.inTarget) return fit(sides);
  // Held in a box, the value itself can move like any field: from /hosts/* to /hosts/*/name.
  const boxed = (schema: Schema): Schema => ({ type: 'object', properties: { '': schema } });
  const source = boxed(sides.source);
  const target = boxed(sides.target);
  const moves = movesOf(rules).map((move) => ({ ...move, from: ['', ...move.from], to: ['', ...move.to] }));
  const backwards = moves.map(reverse);
  const claimed = [...moves.map(({ to }) => to), ...(key.inTarget ? [['', key.inTarget]] : [])];

  /** The target's schema for a source path, unless it has none or the place belongs to another field. */
  function counterpart(path: string[]): Schema | undefined {
    const to = destination(moves, path);
    if (key.inTarget && samePath(to, ['', key.inTarget])) return undefined;
    return samePath(destination(backwards, to), path) ? schemaAt(target, to) : undefined;
  }

  function place(path: string[], parents: number): Place {
    const to = destination(moves, path);
    const here = schemaAt(source, path) ?? UNKNOWN;
    const there = counterpart(path);
    const involved = new Set([
      ...moves.filter(({ from }) => isBelow(from, path)).map(({ from }) => from[path.length] as string),
      ...claimed.filter((other) => there && isBelow(other, to)).map((other) => other[to.length] as string),
      ...(path.length === 1 && key.inSource ? [key.inSource] : []),
    ]);
    if (involved.size === 0) {
      const move = moves.find(({ from }) => samePath(from, path));
      const slot = { ...(there && slotFor({ source: here, target: there }, move)), parents };
      const [parent, name] = [to.slice(0, -1), to.at(-1) as string];
      return (value, root, trail) => {
        const converted = trail.convert(value, slot);
        if (converted !== undefined) setOwn(objectAt(root, parent), name, converted);
      };
    }

    const shared = there && canBe(there, 'object') ? there : undefined;
    const lacking = shared || path.length === 1 ? 0 : parents + 1;
    const places = new Map([...involved].map((name) => [name, place([...path, name], lacking)]));
    if (path.length === 1 && key.inSource) places.set(key.inSource, () => {});
    const copy = fieldCopier(here, shared, lacking);
    return (value, root, trail) => {
      if (!isObject(value) || (!shared && Object.keys(value).length === 0)) {
        return void trail.convert(value, { parents });
      }
      const converted = shared ? objectAt(root, to) : {};
      for (const name of Object.keys(value)) {
        const placeField = places.get(name);
        if (placeField) {
          trail.path.push(name);
          placeField(value[name] as Json, root, trail);
          trail.path.pop();
        } else {
          copy(name, value, converted, trail);
        }
      }
    };
  }

  const made = sharedParents(moves, source);
  const placeValue = place([''], 0);
  return (value, trail) => {
    const root: JsonObject = {};
    const mark = trail.entries.length;
    placeValue(value, root, trail);
    for (const { from, to } of made) {
      if (isObject(valueAt(value, from)) || valueAt(root, to) === undefined) continue;
      const parents = parentsOf(from).filter((path) => !isObject(valueAt(value, path))).length;
      trail.entries.splice(mark, 0, {
        path: [...trail.path, ...from],
        seen: {},
        ...(parents && { parents }),
      });
    }
    return root[''];
  };
}

const parentsOf = (path: string[]): string[][] => path.slice(1).map((_, index) => path.slice(0, index + 1));

/** Parents that a move may have to make, and that the way back would leave behind, empty. Outermost first. */
function sharedParents(moves: Move[], source: Schema): Rule[] {
  const parents = new Map(moves.flatMap(({ to }) => parentsOf(to)).map((to) => [JSON.stringify(to), to]));
  return [...parents.values()]
    .map((to) => ({ to, from: destination(moves.map(reverse), to) }))
    .filter(({ to, from }) => {
      const schema = from.length > 1 ? schemaAt(source, from) : undefined;
      return schema && canBe(schema, 'object') && samePath(destination(moves, from), to);
    })
    .map(({ to, from }) => ({ to, from: from.slice(1) }))
    .sort((a, b) => a.from.length - b.from.length);
}

function slotFor(sides: Sides, move?: Move): Slot {
  if (!move) return { convert: fit(sides), fallback: sides.target.default };
  const { source, target } = sides;
  const fallback = target.default === undefined ? undefined : defaultInSource(sides, move, target.default);
  const within = (from = UNKNOWN, to?: Schema, key?: KeyField): Convert =>
    to ? planFor({ source: from, target: to }, move.members, key) : () => undefined;
  const single = (from = UNKNOWN, to?: Schema): Convert =>
    to ? translated({ source: from, target: to }, move) : () => undefined;

  const { key = '' } = move;
  const convert = (): Convert => {
    switch (move.as) {
      case 'List':
        return intoList(single(source, itemsOf(target)));
      case 'Scalar':
        return firstOfList(single(itemsOf(source), target));
      case 'Map':
        return listToMap(within(itemsOf(source), otherFields(target), { inSource: key }), key);
      case 'KeyedList':
        return mapToList(within(otherFields(source), itemsOf(target), { inTarget: key }), key);
      default:
        return move.members.length > 0 ? byType(sides, within) : single(source, target);
    }
  };
  return { convert: convert(), fallback };
}

function defaultInSource({ source, target }: Sides, move: Move, value: Json): Json | undefined {
  const back = (one: Json | undefined, from = UNKNOWN, to = UNKNOWN): Json | undefined =>
    one === undefined ? undefined : (translation(reverse(move), from, to) ?? ((same) => same))(one);
  if (move.as === 'List') return Array.isArray(value) ? back(value[0], target.items, source) : undefined;
  if (move.as !== 'Scalar') return back(value, target, source);
  const item = back(value, target, source.items);
  return item === undefined ? undefined : [item];
}

/** One value under a rule. A translation that does not come back the same, such as "007", is kept too. */
function translated(sides: Sides, rule: Rule): Convert {
  const { source, target } = sides;
  const forth = translation(rule, source, target);
  const back = translation(reverse(rule), target, source);
  if (!forth || !back) {
    const convert = fit(sides);
    return (value, trail) => (holds(target, value) ? convert(value, trail) : undefined);
  }
  return (value, trail) => {
    const converted = forth(value);
    if (converted === undefined || !holds(target, converted)) return undefined;
    const seen = back(converted);
    if (seen === undefined || !holds(source, seen)) return undefined;
    if (seen !== value) trail.keep({ value, seen });
    return converted;
  };
}

/** A value that no rule reaches into: whatever of it the target can hold stays where it is. */
function fit(sides: Sides): Convert {
  if (isDeepStrictEqual(sides.source, sides.target)) return unchanged;
  return byType(sides, (source = UNKNOWN, target) => (target ? fit({ source, target }) : () => undefined));
}

type PlanMember = (source: Schema | undefined, target: Schema | undefined) => Convert;

function byType(sides: Sides, planMember: PlanMember): Convert {
  const { source, target } = sides;
  const both = (type: Schema['type']): boolean => canBe(source, type) && canBe(target, type);
  const list = both('array') ? listToList(planMember(itemsOf(source), itemsOf(target)), sides) : undefined;
  const copy = both('object') ? fieldCopier(source, target, 0, planMember) : undefined;
  return (value, trail) => {
    // What the source's own schema rejects would not get back in.
    if (!holds(target, value) || !holds(source, value)) return undefined;
    if (value === null || typeof value !== 'object') return value;
    if (Array.isArray(value)) return list?.(value, trail);
    const converted: JsonObject = {};
    for (const name of Object.keys(value)) copy?.(name, value, converted, trail);
    return converted;
  };
}

type CopyField = (name: string, from: JsonObject, to: JsonObject, trail: Trail) => void;

function fieldCopier(
  source: Schema,
  target: Schema | undefined,
  parents: number,
  planMember?: PlanMember,
): CopyField {
  const slots = new Map<string, Slot>();
  for (const name of [...fieldNames(source), ...(target ? fieldNames(target) : [])]) {
    const [here, there] = [fieldOf(source, name), fieldOf(target, name)];
    if (here && there && !slots.has(name)) slots.set(name, slotFor({ source: here, target: there }));
  }
  const [here, there] = [otherFields(source), target && otherFields(target)];
  const rest: Slot =
    here && there
      ? { convert: planMember?.(here, there) ?? fit({ source: here, target: there }) }
      : { parents };
  return (name, from, to, trail) => {
    const slot = slots.get(name) ?? rest;
    const value = from[name] as Json;
    const converted = slot.convert === unchanged ? value : trail.field(name, value, slot);
    if (converted !== undefined) setOwn(to, name, converted);
  };
}
