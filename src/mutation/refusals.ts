// Steps that are each well formed, and are refused for what they would do under a webhook's rules.
import { isObject } from '../common/json.js';
import { refusedLiterals } from '../api/literals.js';
import type { MatchRule } from '../api/matching.js';
import { podListKeys, podPathsFor } from '../api/mutations/pod.js';
import type { Mutation } from '../api/mutations/schema.js';
import type { Remark } from '../manifests/diagnostic.js';
import { unsettled } from './settling.js';
import { asDefault, type Step, stepOf } from '../api/mutations/step.js';

interface Mutating {
  rules?: MatchRule[];
  mutations?: Mutation[];
  matchConditions?: unknown[];
}

function withKnownKeys(step: Step, rules: MatchRule[]): Step {
  const { action, path } = step;
  if (action.type !== 'item' || !isObject(action.value)) return step;
  return { ...step, action: { ...action, knownKeys: podListKeys(rules, path) } };
}

export function refusedSteps({ rules = [], mutations = [], matchConditions }: Mutating): Remark[] {
  for (const podPath of mutations.length > 0 ? podPathsFor(rules) : []) {
    const steps = mutations.map((mutation, index) => stepOf(mutation, index, podPath));
    const refusals = refusedLiterals({ rules, defaults: steps.map(asDefault), matchConditions }).flatMap(
      ({ index, field, message }): Remark[] => {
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
