// Steps that are each well formed, and are refused for what they would do under a webhook's rules.
import { isObject } from '../common/json.js';
import { printPointer } from '../common/pointer.js';
import type { DefaultRule } from '../api/backends.js';
import { refusedLiterals } from '../api/literals.js';
import type { MatchRule } from '../api/matching.js';
import { podListKeys, podPathsFor } from '../api/mutations/pod.js';
import type { Mutation } from '../api/mutations/schema.js';
import { unsettled } from './settling.js';
import { type Step, stepOf, targetOf } from '../api/mutations/step.js';

interface Mutating {
  rules?: MatchRule[];
  mutations?: Mutation[];
  matchConditions?: unknown[];
}

export interface Refusal {
  path: (string | number)[];
  message: string;
}

/** The default that writes the same field, for the checks that the two backends share. */
export function asDefault(step: Step): DefaultRule {
  const { action, overwrite } = step;
  const path = printPointer(targetOf(step));
  if (action.type === 'valueFrom') return { path, overwrite, valueFrom: printPointer(action.source) };
  if ('value' in action) return { path, overwrite, value: action.value };
  return { path, overwrite: overwrite || action.type !== 'template' };
}

function withKnownKeys(step: Step, rules: MatchRule[]): Step {
  const { action, path } = step;
  if (action.type !== 'item' || !isObject(action.value)) return step;
  return { ...step, action: { ...action, knownKeys: podListKeys(rules, path) } };
}

export function refusedSteps({ rules = [], mutations = [], matchConditions }: Mutating): Refusal[] {
  for (const podPath of mutations.length > 0 ? podPathsFor(rules) : []) {
    const steps = mutations.map((mutation, index) => stepOf(mutation, index, podPath));
    const refusals = refusedLiterals({ rules, defaults: steps.map(asDefault), matchConditions }).flatMap(
      ({ index, field, message }): Refusal[] => {
        const type = steps[index]?.action.type;
        // An invalid key is never there to remove, which does no harm.
        if (type === 'remove') return [];
        return [{ path: ['mutations', index, field === 'value' && type === 'item' ? type : field], message }];
      },
    );
    const found = unsettled(steps.map((step) => withKnownKeys(step, rules)));
    if (found) refusals.push({ path: ['mutations', found.index], message: found.message });
    if (refusals.length > 0) return refusals;
  }
  return [];
}
