import type { JsonObject } from '../../common/json.js';
import { type Answer, reasonOf } from '../../control-plane/api.js';

/** An `error` is neither a yes nor a no of a webhook, so no case can expect it. */
export type Verdict =
  | { outcome: 'allowed'; object: JsonObject; warnings: string[] }
  | { outcome: 'denied'; message: string; warnings: string[] }
  | { outcome: 'error'; message: string };

const WEBHOOK_DENIAL = /^admission webhook "[^"]+" denied the request/;
// The resource and the object's name come first, and are no part of the denial.
const POLICY_DENIAL =
  /^\S+(?: "(?:[^"\\]|\\.)*")? is forbidden: (ValidatingAdmissionPolicy '[^']+'(?: with binding '[^']+')? denied request: (.*))$/s;
const POLICY_WARNING =
  /^Validation failed for ValidatingAdmissionPolicy '[^']+' with binding '[^']+': (.*)$/s;
export const POLICY_ERROR =
  /^(\[?expression '.*' resulted in error: |\[?compilation (error|failed)|failed to configure (policy|binding)|validation failed due to running out of cost budget|failed messageExpression)/s;
const FAILED_CALL = /failed calling webhook|conversion webhook for .* failed/;

export const failed = (message: string): Verdict => ({ outcome: 'error', message });

export function verdictOf(answer: Answer): Verdict {
  const { warnings } = answer;
  const broken = warnings.find((warning) => POLICY_ERROR.test(POLICY_WARNING.exec(warning)?.[1] ?? ''));
  if (broken) return failed(`a policy could not be evaluated: ${broken}`);
  if (answer.ok) return { outcome: 'allowed', object: answer.body, warnings };

  const message = reasonOf(answer);
  if (WEBHOOK_DENIAL.test(message)) return { outcome: 'denied', message, warnings };
  const [, denial, cause = ''] = POLICY_DENIAL.exec(message) ?? [];
  if (denial && POLICY_ERROR.test(cause)) return failed(`a policy could not be evaluated: ${denial}`);
  if (denial) return { outcome: 'denied', message: denial, warnings };
  if (answer.body.reason === 'AlreadyExists')
    return failed(`${message}; give the object another name, or use operation UPDATE`);
  if (answer.code >= 500 && FAILED_CALL.test(message)) return failed(`a call failed: ${message}`);
  return failed(`the API server refused the request, and no webhook denied it: ${message}`);
}
