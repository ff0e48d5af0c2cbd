import { overlap } from '../api/defaulting.js';
import type { DefaultRule } from '../api/backends.js';
import type { Mutation } from '../api/mutations/schema.js';
import { actsInside, type Step, stepOf, targetOf, usesPod } from '../api/mutations/step.js';
import { holdsAt } from '../api/mutations/where.js';
import type { CheckedField } from '../api/syntax.js';
import { isObject } from '../common/json.js';
import { memoize } from '../common/memo.js';
import { EVERY } from '../common/pointer.js';
import { declaredAt, listKeysOf } from '../schema/declared.js';
import type { Schema } from '../schema/schema.js';
import { copiedSyntax, type FieldRule, parentsAtRisk, requiredFields } from './conflicts/fields.js';
import { type List, runPass, settle } from './engine.js';
import { inOrder, needsRepeating } from './order.js';
import { addsVolume } from './own-volumes.js';

/** The steps for the kinds that hold their pod in one place. */
export interface Program {
  steps: Step[];
  /** One pass is enough for steps that leave each other alone. */
  run: typeof runPass;
  /** An item that is a map is identified with the help of its schema. */
  needsSchema: boolean;
  /** A step could leave out a field that the schema requires. */
  wantsSchema: boolean;
  /** A step could write an annotation that must agree with a security profile. */
  writesProfiles: boolean;
  writesResources: boolean;
  volumeSteps: Step[];
  requiredRules(schema: Schema): FieldRule[];
  syntaxRules(fields: CheckedField[]): FieldRule[];
  listsOf(schema: Schema | undefined, builtIn: boolean): Map<Step, List>;
}

const NO_SCHEMA: Schema = {};

/** In a Pod or its workload, these maps require no field. */
const PLAIN = [
  'spec',
  'jobTemplate',
  'template',
  'metadata',
  'labels',
  'annotations',
  'nodeSelector',
  'resources',
  'limits',
  'requests',
  'securityContext',
  'capabilities',
];

const RESOURCES = [
  ['resourceClaims'],
  ['containers', EVERY, 'resources'],
  ['initContainers', EVERY, 'resources'],
];

function mayWrite(step: Step, field: string[]): boolean {
  const { action } = step;
  const target = targetOf(step);
  const test = { operator: 'Exists', path: field, passes: (value: unknown) => value !== undefined } as const;
  // A literal that replaces something also removes what it lacks.
  return (
    overlap(target, field) &&
    (step.overwrite || !('value' in action) || holdsAt(action.value, test, target.length))
  );
}

/** Without a `podPath`, the steps that speak of `/$pod` are left out. */
export function compileMutations(mutations: Mutation[], podPath?: string[]): Program {
  const steps = inOrder(
    mutations.flatMap((mutation, index) =>
      podPath || !usesPod(mutation) ? stepOf(mutation, index, podPath) : [],
    ),
  );
  return programOf(steps, needsRepeating(steps) ? settle : runPass, podPath);
}

export const compileDefaults = (defaults: DefaultRule[], podPath?: string[]): Program =>
  programOf(inOrder(defaults.map((one, index) => stepOf(one, index))), runPass, podPath);

function programOf(steps: Step[], run: Program['run'], podPath?: string[]): Program {
  const isPlain =
    (step: Step) =>
    (parent: string[]): boolean =>
      podPath !== undefined && step.action.type !== 'remove' && PLAIN.includes(parent.at(-1) ?? '');
  const ofBuiltIn = memoize((schema: Schema) => listsIn(steps, schema, true));
  const ofCustom = memoize((schema: Schema) => listsIn(steps, schema, false));
  return {
    steps,
    run,
    needsSchema: steps.some(({ action }) => action.type === 'item' && isObject(action.value)),
    wantsSchema: steps.some((step) => !parentsAtRisk(step).every(isPlain(step))),
    writesProfiles: steps.some(
      ({ path }) => overlap(path, ['metadata', 'annotations']) && /^\*$|security/.test(path[2] ?? EVERY),
    ),
    writesResources: RESOURCES.some((field) =>
      steps.some((step) => mayWrite(step, [...(podPath ?? []), 'spec', ...field])),
    ),
    volumeSteps: steps.filter(addsVolume),
    requiredRules: memoize((schema: Schema) => requiredFields(steps, schema)),
    syntaxRules: memoize((fields: CheckedField[]) => copiedSyntax(steps, fields)),
    listsOf: (schema, builtIn) => (builtIn ? ofBuiltIn : ofCustom)(schema ?? NO_SCHEMA),
  };
}

function listsIn(steps: Step[], schema: Schema, builtIn: boolean): Map<Step, List> {
  const lists = new Map<Step, List>();
  for (const step of steps) {
    const { action, path } = step;
    if (action.type !== 'item') continue;
    const list = declaredAt(schema, path);
    const keys = isObject(action.value) ? (action.keys ?? listKeysOf(list, path)) : undefined;
    const identifying = (keys ?? [EVERY]).map((key) => [...targetOf(step), key]);
    const inside = steps.filter((other) => actsInside(other, path));
    const renamed = inside.some((other) => identifying.some((field) => overlap(other.path, field)));
    lists.set(step, { keys, items: list?.items, builtIn, renamers: renamed ? inside : [] });
  }
  return lists;
}
