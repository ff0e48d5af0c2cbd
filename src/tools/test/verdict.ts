import { denialIn, denialsInWarnings } from '../../admission/denials.js';
import type { JsonObject } from '../../common/json.js';
import type { ApiAnswer } from '../../kube/answer.js';

/** An `error` is neither a yes nor a no of a webhook, so no case can expect it. */
export type CaseVerdict =
  | { outcome: 'allowed'; object: JsonObject; warnings: string[] }
  | { outcome: 'denied'; message: string; warnings: string[] }
  | { outcome: 'error'; message: string };

export const failed = (message: string): CaseVerdict => ({ outcome: 'error', message });

export function verdictOf({ object, refusal, warnings }: ApiAnswer): CaseVerdict {
  const broken = denialsInWarnings(warnings).find((one) => one.failed);
  if (broken) return failed(`a policy could not be evaluated: ${broken.text}`);
  if (!refusal) return { outcome: 'allowed', object: object as unknown as JsonObject, warnings };

  const { code, reason, message } = refusal;
  const denial = denialIn(message);
  if (denial?.failed === false) return { outcome: 'denied', message: denial.text, warnings };
  if (denial?.by.endsWith('Policy')) return failed(`a policy could not be evaluated: ${denial.text}`);
  if (reason === 'AlreadyExists')
    return failed(`${message}; give the object another name, or use operation UPDATE`);
  if (code >= 500 && denial) return failed(`a call failed: ${message}`);
  return failed(`the API server refused the request, and no webhook denied it: ${message}`);
}
