// The engine behind `defaults` and `mutations`.
import { overlap } from '../api/defaulting.js';
import { rewriteImage } from '../api/mutations/image.js';
import { toLabelValue } from '../api/mutations/label.js';
import { type Action, type Fill, NAMESPACE_OBJECT, type Parts, type Step } from '../api/mutations/step.js';
import { holdsAt, isAbsent, member, textOf, type Value } from '../api/mutations/where.js';
import { type Json, type JsonObject, withValueAt } from '../common/json.js';
import { EVERY } from '../common/pointer.js';
import type { AdmissionRequest } from '../server/plugin.js';
import { equal, isSameItem, type ListType } from './identity.js';
import type { Meter } from './meter.js';
import { addsVariable, firstPlaceFor } from './variables.js';
import { type Edit, walk } from './walk.js';

/** What steps read beside the object. */
export interface Context {
  request: AdmissionRequest;
  namespace?: JsonObject;
  /** For each `item` step. */
  lists?: Map<Step, List>;
  gate?: Gate;
  meter?: Meter;
}

/** Asked before each write, with the value or item. Returns what is written instead, or undefined to skip it. */
export type Gate = (step: Step, trail: string[], value: Json) => Json | undefined;

export interface List extends ListType {
  /** The steps that act inside an item, if any of them can change what identifies it. */
  renamers: Step[];
}

// All annotations of an object together may hold this much.
const LONGEST_TEXT = 256 * 1024;

/** Runs each step once. */
export function runPass(steps: Step[], object: JsonObject, context: Context): JsonObject {
  let result = object;
  for (const step of steps) result = runStep(step, result, context);
  return result;
}

/** Repeats the steps until a pass changes nothing, so that a second call changes nothing either. */
export function settle(steps: Step[], object: JsonObject, context: Context): JsonObject {
  let result = runPass(steps, object, context);
  if (result === object) return result;
  for (let passes = 0; passes <= 2 * steps.length; passes++) {
    const next = runPass(steps, result, context);
    if (equal(next, result)) return result;
    result = next;
  }
  const restless = steps.filter((step) => runStep(step, result, context) !== result);
  throw new Error(`${restless.map(({ index }) => `mutations[${index}]`).join(', ')} did not settle`);
}

function runStep(step: Step, object: JsonObject, context: Context): JsonObject {
  const { namespace, meter } = context;
  for (const test of step.tests) if (test.ofNamespace && !holdsAt(namespace, test, 0, meter)) return object;
  const edit = editOf(step, object, context);
  if (!meter) return walk(object, step, edit);
  return walk(object, { ...step, meter }, (current, trail) => {
    if (step.action.type === 'item' || step.action.type === 'registry') meter.weigh(current);
    const edited = edit(current, trail);
    if (edited !== current) meter.weigh(trail);
    return edited;
  });
}

const gated = (step: Step, trail: string[], value: Json, { gate }: Context): Value =>
  gate ? gate(step, trail, value) : value;

function editOf(step: Step, object: JsonObject, context: Context): Edit {
  const { action, overwrite } = step;
  switch (action.type) {
    case 'remove':
      return (current, trail) =>
        current === undefined || gated(step, trail, null, context) === undefined ? current : undefined;
    case 'registry':
      return (current, trail) => {
        const image = typeof current === 'string' ? rewriteImage(current, action) : undefined;
        return image === undefined || image === current
          ? current
          : (gated(step, trail, image, context) ?? current);
      };
    case 'item':
      return itemEdit(step, action, object, context);
    default:
      return (current, trail) => {
        if (!overwrite && !isAbsent(current)) return current;
        const value = valueOf(step, trail, object, context);
        return isAbsent(value) || equal(current, value)
          ? current
          : (gated(step, trail, value, context) ?? current);
      };
  }
}

/** What a step sets or adds at the end of `trail`. It is absent if a source is. */
export function valueOf(step: Step, trail: string[], object: JsonObject, context: Context): Value {
  const { action } = step;
  context.meter?.weigh(action);
  if ('value' in action && action.fills.length === 0) return action.value;
  const read = (source: string[]): Value => {
    const root = source[0] ?? '';
    let value: Value =
      root === 'object'
        ? object
        : root === NAMESPACE_OBJECT
          ? context.namespace
          : member(context.request, root);
    for (let depth = 1; depth < source.length; depth++) {
      const key = source[depth] ?? '';
      value = member(value, key === EVERY ? (trail[depth - 1] ?? key) : key);
    }
    context.meter?.weigh(value);
    return value;
  };
  if ('value' in action) return filledIn(step, action.value, action.fills, read);
  if (!('asLabel' in action)) return undefined;
  const value = action.type === 'valueFrom' ? read(action.source) : textFrom(step, action.parts, read);
  if (!action.asLabel) return value;
  const text = textOf(value);
  return text && toLabelValue(text);
}

type Reader = (source: string[]) => Value;

function textFrom({ index }: Step, parts: Parts, read: Reader, room = LONGEST_TEXT): string | undefined {
  let text = '';
  for (const part of parts) {
    const value = typeof part === 'string' ? part : textOf(read(part));
    if (value === undefined) return undefined;
    text += value;
    if (text.length > room)
      throw new Error(`mutations[${index}].template gives more than ${LONGEST_TEXT} characters`);
  }
  return text;
}

function filledIn(step: Step, literal: Json, fills: Fill[], read: Reader): Value {
  let [value, room] = [literal, LONGEST_TEXT];
  for (const { at, parts } of fills) {
    const text = textFrom(step, parts, read, room);
    if (text === undefined) return undefined;
    room -= text.length;
    value = withValueAt(value, at, text);
  }
  return value;
}

const UNKNOWN_LIST: List = { builtIn: false, renamers: [] };

function itemEdit(
  step: Step,
  { first }: Extract<Action, { type: 'item' }>,
  object: JsonObject,
  context: Context,
): Edit {
  const type = context.lists?.get(step) ?? UNKNOWN_LIST;
  return (current, trail) => {
    const list = current ?? [];
    const item = valueOf(step, trail, object, context);
    if (!Array.isArray(list) || isAbsent(item)) return current;
    const indexOf = (wanted: Value): number =>
      wanted === undefined ? -1 : list.findIndex((other) => isSameItem(wanted, other, type));
    const place = !first ? list.length : addsVariable(step) ? firstPlaceFor(item, list) : 0;
    let index = indexOf(item);
    if (index < 0 && list.length > 0 && type.renamers.length > 0) {
      const route = { path: [...trail], lastSelector: -1, tests: [], meter: context.meter };
      const trial = walk(object, route, () => list.toSpliced(place, 0, item));
      const forms = laterForms(trial, [...trail, String(place)], type.renamers, {
        ...context,
        gate: undefined,
      });
      index = forms.map(indexOf).find((found) => found >= 0) ?? -1;
    }
    if (index < 0) {
      const added = gated(step, trail, item, context);
      return added === undefined ? current : list.toSpliced(place, 0, added);
    }
    if (!step.overwrite) return current;
    // Kubernetes takes a variable twice in `env`, and the last one wins.
    const kept = type.keys ? list.filter((other, at) => at <= index || !isSameItem(item, other, type)) : list;
    if (kept.length === list.length && equal(list[index], item)) return current;
    if (gated(step, trail, item, context) === undefined) return current;
    const last = addsVariable(step) ? firstPlaceFor(item, kept) - 1 : index;
    return kept.toSpliced(index, 1).toSpliced(Math.max(index, last), 0, item);
  };
}

/** What other steps make of the item at `path`, pass by pass. It may be in the list already in one of these forms. */
function laterForms(object: JsonObject, path: string[], renamers: Step[], context: Context): Value[] {
  const confined = renamers
    .filter((step) => overlap(step.path, path))
    .map((step) => ({
      ...step,
      path: step.path.map((key, depth) => (key === EVERY ? (path[depth] ?? key) : key)),
    }));
  let trial = object;
  // A pass in which no further step acts is the last that matters.
  return confined.map(() => path.reduce<Value>(member, (trial = runPass(confined, trial, context))));
}
