// The API server's words for what a webhook or a policy did to a request.

export interface Denial {
  by: 'webhook' | 'ValidatingPolicy' | 'MutatingPolicy' | 'conversion';
  /** Of the webhook's entry, of the policy, or of the kind that was to be converted. */
  name: string;
  binding?: string;
  /** It gave no verdict: the call failed, or an expression did. */
  failed: boolean;
  /** The webhook's or the policy's own words, or the error. */
  detail: string;
  /** The message without the resource and the name of the object. */
  text: string;
}

// Each is anchored, because a denial, or the name of an object, may quote any of the others.
const FORBIDDEN = /^\S+(?: "(?:[^"\\]|\\.)*")? is forbidden: (.*)$/s;
const WEBHOOK_DENIAL = /^admission webhook "([^"]+)" denied the request(?:: (.*)| without explanation)$/s;
const WEBHOOK_FAILURE = /^[^"]*(?:failed calling|admission) webhook "([^"]+)"/;
const CONVERSION_FAILURE = /conversion webhook for (.*?) failed/;
const POLICY_DENIAL =
  /^(ValidatingAdmissionPolicy|policy) '([^']+)'(?: with binding '([^']+)')? denied request: (.*)$/s;
const POLICY_WARNING =
  /^Validation failed for ValidatingAdmissionPolicy '([^']+)' with binding '([^']+)': (.*)$/s;
const POLICY_ERROR =
  /^(\[?expression '.*' resulted in error: |\[?compilation (error|failed)|failed to configure (policy|binding)|validation failed due to running out of cost budget|failed messageExpression)/s;

const forbiddenFor = (message: string): string => FORBIDDEN.exec(message)?.[1] ?? '';

/** Undefined if the refusal is the API server's own. */
export function denialIn(message: string): Denial | undefined {
  const [, denier, denial = 'denied without explanation'] = WEBHOOK_DENIAL.exec(message) ?? [];
  if (denier) return { by: 'webhook', name: denier, failed: false, detail: denial, text: message };

  // A mutating policy's failure comes without the name of the object.
  const [text = '', kind, name, binding, detail = ''] =
    POLICY_DENIAL.exec(forbiddenFor(message) || message) ?? [];
  // A mutating policy has no way to deny but to fail.
  if (name && kind === 'policy') return { by: 'MutatingPolicy', name, binding, failed: true, detail, text };
  if (name) return { by: 'ValidatingPolicy', name, binding, failed: POLICY_ERROR.test(detail), detail, text };

  const failure = { failed: true, detail: message, text: message };
  const [, called] = WEBHOOK_FAILURE.exec(message) ?? [];
  if (called) return { by: 'webhook', name: called, ...failure };
  const [, converted] = CONVERSION_FAILURE.exec(message) ?? [];
  return converted ? { by: 'conversion', name: converted, ...failure } : undefined;
}

/** What the policies whose binding has the action `Warn` would have denied. */
export const denialsInWarnings = (warnings: string[]): Denial[] =>
  warnings.flatMap((text) => {
    const [, name, binding, detail = ''] = POLICY_WARNING.exec(text) ?? [];
    return name
      ? { by: 'ValidatingPolicy', name, binding, failed: POLICY_ERROR.test(detail), detail, text }
      : [];
  });

/** Quota is the last step of admission, so such a request has passed every webhook. */
export const isOverQuota = (message: string): boolean =>
  /^(exceeded quota|failed quota|status unknown for quota):/.test(forbiddenFor(message));

export const cannotImpersonate = (message: string): boolean =>
  /^User ".*" cannot impersonate /.test(forbiddenFor(message));
