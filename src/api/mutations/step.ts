// A step or a default, parsed once for the engine, the type check and the check that steps settle.
import { isDeepStrictEqual } from 'node:util';
import { type Json, withValueAt } from '../../common/json.js';
import { EVERY, parsePointer, printPointer, selectsItems } from '../../common/pointer.js';
import type { DefaultRule } from '../backends.js';
import { overlap } from '../defaulting.js';
import { canonicalPrefix, type Rewrite } from './image.js';
import { toLabelValue } from './label.js';
import { POD } from './pod.js';
import type { Mutation, WhereTest } from './schema.js';
import { expandPath, expandSource } from './pointers.js';
import { parseTemplate, sourcePointersOf, stringsIn } from './template.js';
import { predicateOf, textOf, type Value } from './where.js';

export const NAMESPACE_OBJECT = 'namespaceObject';

/** Text, and the sources of what goes between. */
export type Parts = (string | string[])[];

/** A string of a value that is filled in. Null holds its place. */
export interface Fill {
  at: string[];
  parts: Parts;
}

/** A source is a path into the request. `knownKeys` are a list's own, where they are known without its schema. */
export type Action =
  | { type: 'value'; value: Json; fills: Fill[] }
  | { type: 'valueFrom'; source: string[]; asLabel: boolean }
  | { type: 'template'; parts: Parts; asLabel: boolean }
  | { type: 'item'; value: Json; fills: Fill[]; keys?: string[]; knownKeys?: string[]; first: boolean }
  | ({ type: 'registry' } & Rewrite)
  | { type: 'remove' };

export interface Test extends Pick<WhereTest, 'operator' | 'values'> {
  /** Into the object or, with `ofNamespace`, into its namespace. */
  path: string[];
  ofNamespace: boolean;
  /** How many segments of `path` lead to the same item as the step's own. */
  shared: number;
  passes: (value: Value) => boolean;
}

export interface Step {
  /** Its place as written. */
  index: number;
  path: string[];
  /** The last segment that selects items, or -1. Nothing up to it is ever created. */
  lastSelector: number;
  overwrite: boolean;
  /** It acts even where that makes the object invalid. */
  enforces: boolean;
  action: Action;
  tests: Test[];
  /** The paths in the object itself that it copies from. */
  sources: string[][];
}

const readPointersOf = (mutation: Mutation): string[] => [
  ...sourcePointersOf(mutation),
  ...(mutation.where ?? []).map(({ path }) => path),
];

export const readsNamespace = (mutation: Mutation): boolean =>
  readPointersOf(mutation).some((pointer) => parsePointer(pointer)[0] === NAMESPACE_OBJECT);

export const usesPod = (mutation: Mutation): boolean =>
  [mutation.path, ...readPointersOf(mutation)].some((pointer) => parsePointer(pointer).includes(POD));

const partsOf = (template: string, podPath?: string[]): Parts =>
  parseTemplate(template).parts.map((part) =>
    typeof part === 'string' ? part : expandSource(part.pointer, podPath),
  );

function literalOf(
  written: Json,
  { templates }: Mutation,
  podPath?: string[],
): { value: Json; fills: Fill[] } {
  let value = written;
  const fills: Fill[] = [];
  for (const { at, text } of templates ? stringsIn(written) : []) {
    const parts = partsOf(text, podPath);
    const plain = parts.every((part) => typeof part === 'string');
    if (!plain) fills.push({ at, parts });
    if (text.includes('$')) value = withValueAt(value, at, plain ? parts.join('') : null);
  }
  return { value, fills };
}

function actionOf(mutation: Mutation, podPath?: string[]): Action {
  const { valueFrom, template, registry, remove, keys, position, format } = mutation;
  const { value = null, item = null } = mutation as { value?: Json; item?: Json };
  const asLabel = format === 'Label';
  if (remove) return { type: 'remove' };
  if (registry) return { type: 'registry', from: canonicalPrefix(registry.from), to: registry.to };
  if (item !== null)
    return { type: 'item', ...literalOf(item, mutation, podPath), keys, first: position === 'First' };
  if (valueFrom !== undefined)
    return { type: 'valueFrom', source: expandSource(valueFrom, podPath), asLabel };
  const text = mutation.templates && typeof value === 'string' ? value : template;
  if (text !== undefined) return { type: 'template', parts: partsOf(text, podPath), asLabel };
  return {
    type: 'value',
    ...literalOf(asLabel ? toLabelValue(textOf(value) ?? '') : value, mutation, podPath),
  };
}

function testOf(written: WhereTest, stepPath: string[], podPath?: string[]): Test {
  const { operator, values } = written;
  const full = expandPath(written.path, podPath);
  const ofNamespace = full[0] === NAMESPACE_OBJECT;
  const fork = full.findIndex((segment, depth) => segment !== stepPath[depth]);
  const shared = ofNamespace ? 0 : (fork < 0 ? full : full.slice(0, fork)).lastIndexOf(EVERY) + 1;
  const path = ofNamespace ? full.slice(1) : full;
  return { operator, values, path, ofNamespace, shared, passes: predicateOf(written) };
}

export function stepOf(mutation: Mutation, index: number, podPath?: string[]): Step {
  const path = expandPath(mutation.path, podPath);
  return {
    index,
    path,
    lastSelector: path.findLastIndex(selectsItems),
    overwrite: Boolean(mutation.overwrite && !mutation.remove),
    enforces: mutation.overwrite ?? false,
    action: actionOf(mutation, podPath),
    tests: (mutation.where ?? []).map((test) => testOf(test, path, podPath)),
    sources: sourcePointersOf(mutation)
      .map((pointer) => expandSource(pointer, podPath))
      .flatMap(([root, ...rest]) => (root === 'object' ? [rest] : [])),
  };
}

/** The field that holds the step's action, as written. */
export const actionField = ({ value }: Mutation, { action }: Step): string =>
  (value ?? undefined) === undefined ? action.type : 'value';

/** What the step writes: its path or, for `item`, an item of that list. */
export const targetOf = ({ path, action }: Step): string[] =>
  action.type === 'item' ? [...path, EVERY] : path;

/** Whether `step` changes items of the list at `path`, as against adding or removing them. */
export const actsInside = (step: Step, path: string[]): boolean =>
  overlap(step.path, path) && step.path.length > path.length + Number(step.action.type === 'remove');

/** The default that writes the same field, for the checks that the two backends share. */
export function asDefault(step: Step): DefaultRule {
  const { action, overwrite } = step;
  const path = printPointer(targetOf(step));
  if (action.type === 'valueFrom') return { path, overwrite, valueFrom: printPointer(action.source) };
  if ('value' in action) return { path, overwrite, value: action.value };
  return { path, overwrite: overwrite || action.type !== 'template' };
}

export const sameSubject = (a: Test, b: Test): boolean =>
  a.ofNamespace === b.ofNamespace && a.shared === b.shared && isDeepStrictEqual(a.path, b.path);

const rejectsAll = (test: Test, { operator, values = [] }: Test): boolean =>
  operator === 'DoesNotExist' ? !test.passes(undefined) : operator === 'In' && !values.some(test.passes);

/** The tests of `a` that hold for no value for which those of `b` do. */
export const opposedTests = (a: Step, b: Step): Test[] =>
  a.tests.filter((x) => b.tests.some((y) => sameSubject(x, y) && (rejectsAll(x, y) || rejectsAll(y, x))));
