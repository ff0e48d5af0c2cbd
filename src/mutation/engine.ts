// The engine behind `defaults` and `mutations`.
import { overlap } from '../api/defaulting.js';
import { rewriteImage } from '../api/mutations/image.js';
import { toLabelValue } from '../api/mutations/label.js';
import { type Action, NAMESPACE_OBJECT, type Step } from '../api/mutations/step.js';
import { holdsAt, isAbsent, member, textOf, type Value } from '../api/mutations/where.js';
import type { Json, JsonObject } from '../common/json.js';
import { EVERY } from '../common/pointer.js';
import type { AdmissionRequest } from '../server/plugin.js';
import { equal, isSameItem, type ListType } from './identity.js';
import { type Edit, walk } from './walk.js';

/** What steps read beside the object. */
export interface Context {
  request: AdmissionRequest;
  namespace?: JsonObject;
  /** For each `item` step. */
  lists?: Map<Step, List>;
}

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
  for (const { ofNamespace, path, passes } of step.tests)
    if (ofNamespace && !holdsAt(context.namespace, path, 0, passes)) return object;
  const edit = editOf(step, object, context);
  return edit ? walk(object, step, edit) : object;
}

function editOf(step: Step, object: JsonObject, context: Context): Edit | undefined {
  const { action, overwrite } = step;
  switch (action.type) {
    case 'remove':
      return () => undefined;
    case 'registry':
      return (current) => (typeof current === 'string' ? rewriteImage(current, action) : current);
    case 'item':
      return itemEdit(step, action, object, context);
    default: {
      const value = action.type === 'value' ? action.value : compute(step, action, object, context);
      if (isAbsent(value)) return undefined;
      return (current) => (isAbsent(current) || (overwrite && !equal(current, value)) ? value : current);
    }
  }
}

function read(source: string[], object: JsonObject, { request, namespace }: Context): Value {
  const [root = ''] = source;
  let value: Value =
    root === 'object' ? object : root === NAMESPACE_OBJECT ? namespace : member(request, root);
  for (let depth = 1; depth < source.length; depth++) value = member(value, source[depth] ?? '');
  return value;
}

function compute(
  { index }: Step,
  action: Extract<Action, { asLabel: boolean }>,
  object: JsonObject,
  context: Context,
): Value {
  if (action.type === 'valueFrom') {
    const value = read(action.source, object, context);
    if (!action.asLabel) return value;
    const text = textOf(value);
    return text && toLabelValue(text);
  }
  let text = '';
  for (const part of action.parts) {
    const value = typeof part === 'string' ? part : textOf(read(part, object, context));
    if (value === undefined) return undefined;
    text += value;
    if (text.length > LONGEST_TEXT)
      throw new Error(`mutations[${index}].template gives more than ${LONGEST_TEXT} characters`);
  }
  return action.asLabel ? toLabelValue(text) : text;
}

function itemEdit(
  step: Step,
  { value: item, first }: Extract<Action, { type: 'item' }>,
  object: JsonObject,
  context: Context,
): Edit {
  const type = context.lists?.get(step) ?? { builtIn: false, renamers: [] };
  return (current, trail) => {
    const list = current ?? [];
    if (!Array.isArray(list)) return current;
    const indexOf = (wanted: Value): number =>
      wanted === undefined ? -1 : list.findIndex((other) => isSameItem(wanted, other, type));
    const extended = (): Json[] => (first ? [item, ...list] : [...list, item]);
    let index = indexOf(item);
    if (index < 0 && list.length > 0 && type.renamers.length > 0) {
      const trial = walk(object, { path: [...trail], lastSelector: -1, tests: [] }, extended);
      const forms = laterForms(trial, [...trail, String(first ? 0 : list.length)], type.renamers, context);
      index = forms.map(indexOf).find((found) => found >= 0) ?? -1;
    }
    if (index < 0) return extended();
    if (!step.overwrite) return current;
    // Kubernetes takes a variable twice in `env`, and the last one wins.
    const kept = type.keys ? list.filter((other, at) => at <= index || !isSameItem(item, other, type)) : list;
    return kept.length === list.length && equal(list[index], item) ? current : kept.with(index, item);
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
