// The steps of a `mutations` backend against one kind's schema.
import type { DefaultRule } from '../api/backends.js';
import { overlap } from '../api/defaulting.js';
import { invalidLiteral } from '../api/literals.js';
import { podPathOf } from '../api/mutations/pod.js';
import type { Mutation, WhereTest } from '../api/mutations/schema.js';
import {
  type Action,
  actionField,
  NAMESPACE_OBJECT,
  type Step,
  stepOf,
  targetOf,
  usesPod,
  asDefault,
} from '../api/mutations/step.js';
import { expandPath, expandSource } from '../api/mutations/pointers.js';
import { placeholdersOf, templatesOf } from '../api/mutations/template.js';
import { member, predicateOf, textOf, type Value } from '../api/mutations/where.js';
import { checkedFields } from '../api/syntax.js';
import { isContainer } from '../common/json.js';
import { EVERY, parsePointer, printPointer } from '../common/pointer.js';
import { declaredAt, declaredMember, declaredTypes, isOpen, listKeysOf } from '../schema/declared.js';
import { OBJECT_META } from '../schema/object-meta.js';
import type { Schema } from '../schema/schema.js';
import { warningsFor } from './default-warnings.js';
import {
  limit,
  mistake,
  type Observation,
  observe,
  type Path,
  type Remark,
  type Source,
} from './observation.js';
import { describeMissing, follow, type Followed } from './paths.js';
import { prefillOf } from './prefilled.js';
import { NEVER } from './reach.js';
import { NAMESPACE, reviewRequest } from './shapes.js';
import type { Subject } from './subjects.js';
import { didYouMean, nearest, quote, shorten, some } from '../common/words.js';
import { conflict, misfit, takes } from './values.js';

const STRING: Schema = { type: 'string' };

const withNamespace = (root: Schema): Schema => ({
  ...root,
  properties: {
    ...root.properties,
    [NAMESPACE_OBJECT]: { ...NAMESPACE, properties: { ...NAMESPACE.properties, metadata: OBJECT_META } },
  },
});

interface Scope {
  subject: Subject;
  podPath?: string[];
  mutation: Mutation;
  step: Step;
  /** All of the webhook's steps. */
  steps: Step[];
  source: (field: Path, text?: string) => Source;
}

/** A source of `valueFrom` or `template`. */
interface Copied extends Followed {
  pointer: string;
}

const warning = (message?: string): Remark | undefined =>
  message ? { problem: () => message, severity: 'warning' } : undefined;
const hasProblem = (observations: Observation[]): boolean => observations.some(({ problem }) => problem);
const isScalar = ({ type }: Schema): boolean => type !== 'array' && type !== 'object';

export function checkMutations(mutations: Mutation[], subject: Subject): Observation[] {
  const podPath = subject.endpoint && podPathOf(subject.endpoint.kind);
  const steps = mutations.map((mutation, index) => stepOf(mutation, index, podPath));
  return steps.flatMap((step, index) => {
    const source = (field: Path, text = ''): Source => ({ path: ['mutations', index, ...field], text });
    return checkStep({ subject, podPath, mutation: mutations[index] as Mutation, step, steps, source });
  });
}

function checkStep(scope: Scope): Observation[] {
  const { subject, podPath, mutation, step, source } = scope;
  const { type } = step.action;
  const purpose = type === 'remove' || type === 'registry' ? 'find' : 'create';
  const target = follow(source(['path'], mutation.path), subject.schema, { purpose, subject });
  const copied = sourcesOf(scope);
  const own = [target, ...copied].flatMap(({ observations }) => observations);
  if (target.schema)
    own.push(
      observe(
        source([actionField(mutation, step)]),
        'value',
        undefined,
        mismatch(scope, target.schema, copied),
      ),
    );
  if (target.schema?.items && step.action.type === 'item')
    own.push(...checkItem(scope, step.action, target.schema));
  if (!hasProblem(own) && purpose === 'create') own.push(...sharedWarnings(scope, copied));
  if (!hasProblem(own) && type === 'remove') {
    const doubt = impossibleKey(step.path, subject) ?? requiredField(scope);
    own.push(observe(source(['path']), 'removal', undefined, warning(doubt)));
  }

  const tests = (mutation.where ?? []).map((test, index) => checkTest(scope, test, index));
  const skipped = subject.endpoint && !podPath && usesPod(mutation);
  if (tests.some(({ rulesOut }) => rulesOut === 'kind')) limit(own, NEVER);
  else if (skipped || tests.some(({ rulesOut }) => rulesOut)) for (const seen of own) seen.harmless = true;
  return [...own, ...tests.flatMap(({ observations }) => observations)];
}

function sourcesOf({ subject, mutation, step, source }: Scope): Copied[] {
  const { valueFrom } = mutation;
  const request = withNamespace(reviewRequest(subject.schema));
  const use = { purpose: 'copy', subject } as const;
  if (valueFrom !== undefined)
    return [{ pointer: valueFrom, ...follow(source(['valueFrom'], valueFrom), request, use) }];
  return templatesOf(mutation).flatMap((template) =>
    placeholdersOf(template).map((part) => ({
      pointer: part.pointer,
      ...follow(source([actionField(mutation, step)], template), request, { ...use, part }),
    })),
  );
}

/** Why the action does not fit the field. */
function mismatch(
  { mutation, step: { action } }: Scope,
  target: Schema,
  copied: Copied[],
): Remark | undefined {
  const described = `${shorten(mutation.path)} is of type ${declaredTypes(target).join(' or ')}`;
  const whole = copied.find(({ schema }) => schema && !isScalar(schema));
  const notText = whole && `${shorten(whole.pointer)} is a list or a map, not text`;
  const literalMisfit = (
    { value, fills }: Extract<Action, { fills: unknown }>,
    schema: Schema,
  ): Remark | undefined =>
    misfit(value, schema, []) ??
    mistake(notText ?? fills.map(({ at }) => conflict(STRING, declaredAt(schema, at) ?? {})).find(Boolean));
  switch (action.type) {
    case 'remove':
      return undefined;
    case 'registry':
      return takes(target, 'string')
        ? undefined
        : mistake(`registry needs an image reference, but ${described}`);
    case 'value':
      return literalMisfit(action, target);
    case 'item':
      if (!takes(target, 'array')) return mistake(`item needs a list, but ${described}`);
      return literalMisfit(action, target.items ?? {});
    default: {
      const [first] = copied;
      if (action.type === 'valueFrom' && !action.asLabel)
        return mistake(first?.schema && conflict(first.schema, target));
      return mistake(notText ?? conflict(STRING, target));
    }
  }
}

function impossibleKey(path: string[], { endpoint }: Subject): string | undefined {
  const invalid = invalidLiteral({ path: printPointer(path) }, checkedFields(endpoint));
  const hint = path.at(-1)?.includes(EVERY) ? '. In a path, * stands only for a whole key' : '';
  return invalid && `no object has this key: ${invalid.message}${hint}`;
}

function requiredField({ subject, step: { path, enforces } }: Scope): string | undefined {
  const name = path.at(-1) ?? '';
  const required = declaredAt(subject.schema, path.slice(0, -1))?.required?.includes(name);
  return required && declaredAt(subject.schema, path)?.default === undefined
    ? `${quote(name)} is required, so ${enforces ? 'the API server refuses the object' : 'the step is skipped'}`
    : undefined;
}

/** The fields that the schema declares and the value lacks, at any depth. */
function absentFields(value: Value, schema: Schema = {}): string[][] {
  if (!isContainer(value)) return [];
  return Object.keys(Array.isArray(value) ? value : (schema.properties ?? {})).flatMap((key) => {
    const child = member(value, key);
    if (child === undefined) return [[key]];
    return absentFields(child, declaredAt(schema, [key])).map((rest) => [key, ...rest]);
  });
}

function checkItem(
  { subject, step, steps, source }: Scope,
  { value: item, keys }: Extract<Action, { type: 'item' }>,
  list: Schema,
): Observation[] {
  const { items = {} } = list;
  const lacking = absentFields(item, items).filter(
    (field) =>
      declaredAt(items, field)?.default === undefined &&
      !steps.some(
        ({ path }) => path.length > step.path.length && overlap(path, [...targetOf(step), ...field]),
      ),
  );
  // The schema leaves a container's image optional, and the API server does not.
  const ofPod = subject.endpoint?.plural === 'pods' && /^(initC|c)ontainers$/.test(step.path.at(-1) ?? '');
  const required = [...(items.required ?? []), ...(ofPod ? ['image'] : [])].find((name) =>
    lacking.some((field) => field.join() === name),
  );
  const filledLater =
    (keys ?? listKeysOf(list, step.path)) === undefined
      ? lacking.find((field) => prefillOf([...targetOf(step), ...field], subject))?.join('.')
      : undefined;
  const doubt = required
    ? `the item lacks the required field ${quote(required)}, so the API server refuses the object`
    : filledLater &&
      `the API server fills in ${quote(filledLater)}, so the next request gets the item again; set that field, or keys`;
  return [
    observe(source(['item']), 'fields', undefined, warning(doubt)),
    ...(keys ?? []).map((key, index) => {
      const known = declaredMember(items, key) !== undefined || isOpen(items);
      const problem = known ? undefined : describeMissing(items, key, 'the item');
      return observe(source(['keys', index]), 'key', undefined, mistake(problem));
    }),
  ];
}

/** The warnings that a default in the step's place would get. */
function sharedWarnings(
  { subject, podPath, mutation, step, steps, source }: Scope,
  copied: Copied[],
): Observation[] {
  const { action } = step;
  const { valueFrom, ...rule } = asDefault(step);
  const cases: [DefaultRule, Schema?][] = [[rule]];
  if ('asLabel' in action && !action.asLabel) {
    for (const { pointer, schema } of copied)
      cases.push([{ ...rule, valueFrom: printPointer(expandSource(pointer, podPath)) }, schema]);
    // With the shortest text in each place, only the template's own characters can be at fault.
    if (action.type === 'template')
      cases.push([
        { ...rule, value: action.parts.map((part) => (typeof part === 'string' ? part : 'x')).join('') },
      ]);
  }
  const all = steps.map(asDefault);
  const intoLabel = step.path.at(-2) === 'labels' && 'asLabel' in action;
  return cases.flatMap(([one, schema]) =>
    warningsFor(one, all, subject, schema).map(({ field, problem, ...remark }) =>
      observe(source([field === 'path' ? field : actionField(mutation, step)]), 'warning', undefined, {
        ...remark,
        problem:
          problem && intoLabel && field !== 'path'
            ? () => `${problem()}. With format: Label, so does a label`
            : problem,
      }),
    ),
  );
}

interface Tested {
  observations: Observation[];
  /** The test holds for no object of this kind: it names other kinds, or needs a field that this one lacks. */
  rulesOut?: 'kind' | 'field';
}

function checkTest({ subject, podPath, source }: Scope, test: WhereTest, index: number): Tested {
  const passes = predicateOf(test);
  const root = parsePointer(test.path)[0] === NAMESPACE_OBJECT ? withNamespace({}) : subject.schema;
  const { schema, observations } = follow(source(['where', index, 'path'], test.path), root, {
    purpose: 'find',
    subject,
  });
  if (!schema)
    return { observations, rulesOut: hasProblem(observations) && !passes(undefined) ? 'field' : undefined };
  const remark = mistake(impossibleValue(test, schema));
  const doubt = warning(impossibleKey(expandPath(test.path, podPath), subject));
  observations.push(
    observe(source(['where', index, 'path']), 'key', undefined, doubt),
    observe(source(['where', index, 'values']), 'values', undefined, remark && { ...remark, harmless: true }),
  );
  const otherKind = test.path === '/kind' && subject.endpoint && !passes(subject.endpoint.kind.kind);
  return { observations, rulesOut: otherKind ? 'kind' : undefined };
}

function impossibleValue({ path, operator, values = [] }: WhereTest, field: Schema): string | undefined {
  const schema = operator === 'NoneIn' ? (field.items ?? field) : field;
  if (values.length === 0) return undefined;
  if (!isScalar(schema))
    return `${operator} compares text, but ${shorten(path)} is of type ${schema.type}; end the path with * or a field`;
  if (operator === 'Matches') return undefined;
  const notInteger = schema.type === 'integer' ? values.find((one) => !/^-?\d+$/.test(one)) : undefined;
  if (notInteger !== undefined) return `${shorten(path)} is an integer, and never ${quote(notInteger)}`;
  const allowed =
    schema.type === 'boolean' ? ['true', 'false'] : schema.enum?.flatMap((one) => textOf(one) ?? []);
  const stray = allowed && values.find((one) => !allowed.includes(one));
  if (!allowed || stray === undefined) return undefined;
  return `${shorten(path)} is one of ${shorten(some(allowed, 6), 200)}, and never ${quote(stray)}${didYouMean(nearest(stray, allowed))}`;
}
