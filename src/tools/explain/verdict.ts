import { denialIn, isOverQuota } from '../../admission/denials.js';
import type { ChainTrace } from './chain.js';
import type { Comparison } from './comparison.js';
import { type ExplainedObject, type ExplainedStep, isBlocking, WHOLE_OBJECT } from './report.js';

type Judgement = Pick<ExplainedObject, 'verdict' | 'message' | 'steps'>;

export interface Evidence extends Pick<ChainTrace, 'steps' | 'refusal'> {
  /** Absent if the cluster gave no verdict. */
  comparison?: Comparison;
  /** Whether --with played a part, so that the cluster's verdict is on another chain. */
  edited: boolean;
  /** Whether the edited chain leaves another spec than the cluster's. */
  reshaped: boolean;
  /** The names of the links that could not be asked, and that fail closed. */
  unasked: string[];
  /** Whether the cluster may have links that could not be listed. */
  unlisted: boolean;
}

/** The cluster has the last word on its own chain, and may know of a link that could not be asked from here. */
export function judge({
  steps: traced,
  refusal,
  comparison,
  edited,
  reshaped,
  unasked,
  unlisted,
}: Evidence): Judgement {
  const said = comparison?.refusal?.message;
  const denial = said === undefined ? undefined : denialIn(said);
  const steps = traced.map((step): ExplainedStep => {
    if (step.result !== 'Unknown' || step.name !== denial?.name) return step;
    return {
      ...step,
      result: denial.failed ? 'Failed' : 'Denied',
      message: `the cluster says: ${denial.detail}`,
    };
  });
  const blocker = steps.find(isBlocking);
  const disagrees = comparison?.unexplained.includes(WHOLE_OBJECT);

  if (comparison && !edited && said === undefined)
    return {
      steps,
      verdict: 'Allowed',
      ...(disagrees && { message: 'the cluster allows it, unlike these steps' }),
    };
  // Only the cluster knows its quotas. Unless --with changes the object, they hold for the edited chain too.
  const holds = !edited || (isOverQuota(said ?? '') && !reshaped);
  if (said !== undefined && (disagrees || (!denial && !blocker && holds))) {
    const failed = denial ? denial.failed : (comparison?.refusal?.code ?? 0) >= 500;
    return { steps, verdict: failed ? 'Failed' : 'Denied', message: `the cluster says: ${said}` };
  }
  const message = refusal && `the API server says: ${refusal.message}`;
  if (blocker) return { steps, verdict: blocker.result === 'Denied' ? 'Denied' : 'Failed', message };
  if (refusal) return { steps, verdict: refusal.code >= 500 ? 'Failed' : 'Denied', message };
  if (unasked.length > 0)
    return { steps, verdict: 'Failed', message: `${unasked.join(', ')} could not be asked` };
  if (unlisted && !comparison)
    return {
      steps,
      verdict: 'Failed',
      message: "no verdict: neither the whole chain nor the cluster's own dry run could be seen",
    };
  return { steps, verdict: 'Allowed' };
}
