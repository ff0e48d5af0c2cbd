import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../common/group.js';
import { isObject, type Json, type JsonObject, setOwn, valueAt } from '../common/json.js';
import { EVERY, printPointer } from '../common/pointer.js';
import type { Schema } from '../schema/schema.js';
import { canBe, itemsOf, otherFields, schemaAt } from '../schema/structural.js';
import { firstOfList, intoList, listToMap, mapToList } from './collections.js';
import { byType, fieldCopier, fit, isEdit, passesEmptied, type Place, plainSlot } from './fit.js';
import {
  type Fill,
  giveConstant,
  guardDeprecated,
  readDeprecated,
  type Scope,
  takeConstant,
} from './gaps.js';
import { deprecatedSide, type KeyField, Layout } from './layout.js';
import { destination, isMove, type Move, movesOf, reverse, type Rule } from './rules.js';
import { isExact, translation } from './scalars.js';
import { carrier, inheritedDefault, UNKNOWN } from './shapes.js';
import { type Convert, type Sides, type Slot, Trail, unchanged } from './trail.js';
import { isBelow, objectAt, samePath, startsWith } from './values.js';

// Compiles two schemas and the rules between them into one function. It visits only the parts of an
// object in which the versions differ, and shares the rest with its result.

// Held in a box, the value itself can move like any field: from /hosts/* to /hosts/*/name.
const boxed = (schema: Schema): Schema => ({ type: 'object', properties: { '': schema } });
const inBox = <R extends Rule>(rule: R): R => ({ ...rule, from: ['', ...rule.from], to: ['', ...rule.to] });

function layoutOf({ source, target }: Sides, moves: Rule[], { inSource, inTarget }: KeyField): Layout {
  return new Layout({ source: boxed(source), target: boxed(target) }, moves, {
    source: inSource === undefined ? undefined : ['', inSource],
    target: inTarget === undefined ? undefined : ['', inTarget],
  });
}

/** The plan for a resource, or for one member of a list or map in it. */
export function planFor(sides: Sides, rules: Rule[], key: KeyField = {}): Convert {
  if (rules.length === 0 && !key.inSource && !key.inTarget) return fit(sides);
  const moves = movesOf(rules).map(inBox);
  const layout = layoutOf(sides, moves, key);
  const { source, target } = layout.sides;
  const fillers = rules.filter((rule) => !isMove(rule) && !rule.from.includes(EVERY)).map(inBox);
  // On its other side, a constant's path may lead into a single value, which has to move whole.
  const pathsIn = (schema: Schema, end: 'from' | 'to'): string[][] =>
    [...moves, ...fillers.filter((rule) => schemaAt(schema, rule[end]))].map((rule) => rule[end]);
  // Each of these is visited by itself, so that its parents are the result's own and it gets an entry of its own.
  const singled = pathsIn(source, 'from');
  const claimed = [...pathsIn(target, 'to'), ...(key.inTarget ? [['', key.inTarget]] : [])];

  function place(path: string[], parents: number, homePath?: string[]): Place {
    const to = layout.destination(path);
    const nearby = homePath !== undefined && isBelow(to, homePath);
    const way = nearby ? to.slice(homePath.length) : to;
    const here = schemaAt(source, path) ?? UNKNOWN;
    const there = layout.counterpart(path);
    const involved = new Set([
      ...singled.filter((from) => isBelow(from, path)).map((from) => from[path.length] as string),
      ...claimed.filter((other) => there && isBelow(other, to)).map((other) => other[to.length] as string),
      ...(path.length === 1 && key.inSource ? [key.inSource] : []),
    ]);
    if (involved.size === 0) {
      const move = moves.find(({ from }) => samePath(from, path));
      const slot = { ...(there && slotFor({ source: here, target: there }, move)), parents };
      const [parent, name] = [way.slice(0, -1), way.at(-1) as string];
      // Left missing, the parent would get its default, and this field a value that nobody gave it.
      const needsParent = there && inheritedDefault(target, to) !== undefined;
      return (value, root, home, trail) => {
        const converted = trail.convert(value, slot);
        const start = nearby ? home : root;
        if (converted !== undefined) return setOwn(objectAt(start, parent), name, converted);
        if (needsParent) objectAt(start, parent);
        if (slot.replaces?.(value)) trail.vacant.push([start, way, value]);
      };
    }

    const shared = there && canBe(there, 'object') ? there : undefined;
    const lacking = shared || path.length === 1 ? 0 : parents + 1;
    const places = new Map(
      [...involved].map((name) => [name, place([...path, name], lacking, shared && to)]),
    );
    if (path.length === 1 && key.inSource) places.set(key.inSource, () => {});
    const copy = fieldCopier(here, shared, { parents: lacking, places });
    const selfContained = moves.every((move) => startsWith(move.from, path) === startsWith(move.to, to));
    const emptied =
      shared &&
      nearby &&
      way.length === 1 &&
      selfContained &&
      passesEmptied({ source: here, target: shared });
    return (value, root, home, trail) => {
      if (value === null && emptied) return setOwn(home, way[0] as string, null);
      if (!isObject(value) || (!shared && Object.keys(value).length === 0)) {
        return void trail.convert(value, { parents });
      }
      copy(value, shared ? objectAt(nearby ? home : root, way) : home, trail, root);
    };
  }

  const makers = [...moves, ...fillers.filter(({ deprecated }) => deprecated)];
  const made = sharedParents(makers, layout);
  const keepParents = parentKeeper(makers, layout);
  const fills = fillers.length > 0 ? fillsFor({ layout, back: wayBack(sides, rules, key) }, fillers) : [];
  const placeValue = place([''], 0);
  return (value, trail) => {
    const root: JsonObject = {};
    const mark = trail.entries.length;
    placeValue(value, root, root, trail);
    if (fills.length > 0) {
      const converted = { source: { '': value }, target: root, trail, mark };
      for (const fill of fills) fill(converted);
    }
    for (const { from, to } of made) {
      if (isObject(valueAt(value, from)) || (valueAt(root, to) ?? null) === null) continue;
      const parents = parentsOf(from).filter((path) => !isObject(valueAt(value, path))).length;
      trail.entries.splice(mark, 0, {
        path: [...trail.path, ...from],
        seen: {},
        ...(parents && { parents }),
      });
    }
    if (trail.restores) keepParents(value, root, trail);
    return root[''];
  };
}

/**
 * Kept data can remove a parent that a move made. Unless a move out of it has carried a value, the way back will not
 * make it again. It must then stay, or what is kept from inside it has no place to return to.
 */
function parentKeeper(makers: Rule[], layout: Layout): (value: Json, root: JsonObject, trail: Trail) => void {
  const parents = [
    ...sharedParents(makers, layout).map(({ from, to }) => ({ inSource: from, inTarget: to })),
    ...sharedParents(makers.map(reverse), layout.reversed).map(({ from, to }) => ({
      inSource: to.slice(1),
      inTarget: ['', ...from],
    })),
  ].map((parent) => ({
    ...parent,
    moves: makers.filter(({ from }) => startsWith(from.slice(1), parent.inSource)),
  }));
  return (value, root, trail) => {
    const carried = ({ from, to }: Rule): boolean =>
      valueAt(value, from.slice(1)) !== undefined && valueAt(root, to) !== undefined;
    for (const { inSource, inTarget, moves } of parents) {
      const parent = valueAt(value, inSource);
      if (!isObject(parent) || Object.keys(parent).length === 0 || !isObject(valueAt(root, inTarget)))
        continue;
      trail.finishers.push(() => {
        if (valueAt(root, inTarget) === undefined && !moves.some(carried)) objectAt(root, inTarget);
      });
    }
  };
}

function wayBack({ source, target }: Sides, rules: Rule[], key: KeyField): Scope['back'] {
  const backwards = rules.filter(isMove).map(reverse);
  const places = movesOf(backwards).map(inBox);
  const sides = { source: target, target: source };
  const plan = planFor(sides, backwards, { inSource: key.inTarget, inTarget: key.inSource });
  return (path, value) => {
    const alone = path.slice(1).reduceRight<Json>((inner, name) => ({ [name]: inner }), value);
    return valueAt(plan(alone, new Trail()), destination(places, path).slice(1));
  };
}

/** A constant is for what no deprecated field gives a value, and one that has it leaves a deprecated field unread. */
function fillsFor(scope: Scope, rules: Rule[]): Fill[] {
  const { layout } = scope;
  const reader = ({ sides }: Layout, rule: Rule): Convert => {
    const [source = UNKNOWN, target] = [schemaAt(sides.source, rule.from), schemaAt(sides.target, rule.to)];
    return (target && slotFor({ source, target }, { ...rule, members: [] }).convert) ?? (() => undefined);
  };
  const deprecatedIn = (side: keyof Sides): Rule[] =>
    rules.filter((rule) => rule.deprecated && deprecatedSide(layout, rule) === side);
  const constantsOf = (side: 'from' | 'to', fill: typeof giveConstant): Fill[] =>
    rules.flatMap((rule) =>
      rule.constant?.side === side ? [fill(scope, rule[side], rule.constant.value)] : [],
    );
  return [
    ...deprecatedIn('source').map((rule) => readDeprecated(scope, rule.from, rule.to, reader(layout, rule))),
    ...constantsOf('to', giveConstant),
    ...constantsOf('from', takeConstant),
    ...[...groupBy(deprecatedIn('target'), ({ from }) => printPointer(from)).values()].map((group) => {
      const olds = group.map((rule) => ({ path: rule.to, read: reader(layout.reversed, reverse(rule)) }));
      return guardDeprecated(scope, group[0].from, olds);
    }),
  ];
}

const parentsOf = (path: string[]): string[][] => path.slice(1).map((_, index) => path.slice(0, index + 1));

/** Parents that a move may have to make, and that the way back would leave behind, empty. Outermost first. */
function sharedParents(rules: Rule[], layout: Layout): Rule[] {
  const parents = new Map(rules.flatMap(({ to }) => parentsOf(to)).map((to) => [JSON.stringify(to), to]));
  const { reversed } = layout;
  return [...parents.values()]
    .map((to) => ({ to, from: reversed.destination(to) }))
    .filter(({ to, from }) => {
      const schema = from.length > 1 ? reversed.counterpart(to) : undefined;
      return schema && canBe(schema, 'object');
    })
    .map(({ to, from }) => ({ to, from: from.slice(1) }))
    .sort((a, b) => a.from.length - b.from.length);
}

function slotFor(sides: Sides, move?: Move): Slot {
  if (!move) return plainSlot(sides);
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
  return { convert: convert(), fallback, replaces: isEdit(source) };
}

function defaultInSource({ source, target }: Sides, move: Move, value: Json): Json | undefined {
  const back = (one: Json | undefined, from = UNKNOWN, to = UNKNOWN): Json | undefined =>
    one === undefined ? undefined : (translation(reverse(move), from, to) ?? ((same) => same))(one);
  if (move.as === 'List') return Array.isArray(value) ? back(value[0], target.items, source) : undefined;
  if (move.as !== 'Scalar') return back(value, target, source);
  const item = back(value, target, source.items);
  return item === undefined ? undefined : [item];
}

/** One value under a rule. One that would come back as another, such as "007" or a value that others map to, is kept too. */
function translated(sides: Sides, rule: Rule): Convert {
  const { source, target } = sides;
  const forth = translation(rule, source, target);
  const back = translation(reverse(rule), target, source);
  const [inTarget, inSource] = [carrier(target), carrier(source)];
  if (!forth || !back) {
    const convert = fit(sides);
    return convert === unchanged ? (value) => (inTarget(value) ? value : undefined) : convert;
  }
  const exact = isExact(rule, target);
  return (value, trail) => {
    const converted = forth(value);
    if (converted === undefined || !inTarget(converted)) return undefined;
    const seen = exact ? value : back(converted);
    if (seen === undefined || !inSource(seen)) return undefined;
    if (seen !== value && !(Array.isArray(seen) && isDeepStrictEqual(seen, value)))
      trail.keep({ value, seen });
    return converted;
  };
}
