import { overlap } from '../api/defaulting.js';
import type { Mutation } from '../api/mutations/schema.js';
import { actsInside, type Step, stepOf, targetOf, usesPod } from '../api/mutations/step.js';
import { isObject } from '../common/json.js';
import { memoize } from '../common/memo.js';
import { EVERY } from '../common/pointer.js';
import { declaredAt, listKeysOf } from '../schema/declared.js';
import type { Schema } from '../schema/schema.js';
import { type List, runPass, settle } from './engine.js';
import { inOrder, needsRepeating } from './order.js';

/** The steps for the kinds that hold their pod in one place. */
export interface Program {
  steps: Step[];
  /** One pass is enough for steps that leave each other alone. */
  run: typeof runPass;
  /** An item that is a map is identified with the help of its schema. */
  needsSchema: boolean;
  listsOf(schema: Schema | undefined, builtIn: boolean): Map<Step, List>;
}

const NO_SCHEMA: Schema = {};

/** Without a `podPath`, the steps that speak of `/$pod` are left out. */
export function compile(mutations: Mutation[], podPath?: string[]): Program {
  const steps = inOrder(
    mutations.flatMap((mutation, index) =>
      podPath || !usesPod(mutation) ? stepOf(mutation, index, podPath) : [],
    ),
  );
  const ofBuiltIn = memoize((schema: Schema) => listsIn(steps, schema, true));
  const ofCustom = memoize((schema: Schema) => listsIn(steps, schema, false));
  return {
    steps,
    run: needsRepeating(steps) ? settle : runPass,
    needsSchema: steps.some(({ action }) => action.type === 'item' && isObject(action.value)),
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
