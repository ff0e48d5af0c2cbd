import { type Finding, finding, type Reason } from '../../api/reasons.js';
import { messageOf } from '../../common/errors.js';
import { hasCode } from '../../kube/transport.js';
import { isOutdated } from '../../runtime/queue.js';
import type { Run } from '../../runtime/reconciler.js';

/** An error with a cause outside the operator. It is not retried: a watch triggers a run when the cause changes. */
export class Problem extends Error {
  constructor(
    readonly reason: Reason,
    message: string,
  ) {
    super(message);
  }
}

export function explain(error: unknown): Finding {
  if (error instanceof Problem) return finding(error.reason, error.message);
  if (hasCode(error, 403)) {
    return finding(
      'Forbidden',
      `The operator was refused: ${error.message}. Grant it that access, or change the set.`,
    );
  }
  return finding('RequestFailed', `A request to the API server failed, and is retried: ${messageOf(error)}`);
}

const RETRY = 5000;

/** Keeps the failure of one webhook's step from stopping its siblings. */
export async function attempt<T>(
  run: Run,
  step: () => Promise<T>,
): Promise<{ value?: T; failure?: Finding }> {
  try {
    return { value: await step() };
  } catch (error) {
    if (isOutdated(error)) {
      run.retry(error, 100);
      return { failure: finding('Progressing', 'Catching up with a change.') };
    }
    if (!(error instanceof Problem)) run.retry(error, RETRY);
    return { failure: explain(error) };
  }
}
