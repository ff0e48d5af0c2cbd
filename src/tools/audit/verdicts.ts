import { parseShadowWarning, type ShadowWarning, type Verdict } from '../../api/shadow.js';
import { isHosted } from '../../api/webhook.js';
import { some } from '../../common/words.js';
import { denialIn, denialsInWarnings, isOverQuota } from '../../admission/denials.js';
import type { ApiAnswer } from '../../kube/answer.js';
import { describeHook, type Hook, isCalled, mutates, STEPS } from './hooks.js';
import { mayReach, type Reach } from './reach.js';

// Reads one webhook's verdict out of the answer to a dry run, which all the cluster's webhooks had a part in.

export interface Judgement {
  verdict: Verdict;
  /** In our words, which never hold a part of the object. */
  message?: string;
  /** In the words of a webhook or the API server, which may. */
  detail?: string;
  /** An `Allow` that an ignored failure would look the same as. */
  unconfirmed?: boolean;
  /** How what was judged differs from what is stored. */
  caveat?: string;
}

/** A hook that may have seen the request. `shadow` is undefined if that is not known. */
export interface Sighting {
  hook: Hook;
  reach: Reach;
  shadow: boolean | undefined;
}

/** What ended a request before it had passed admission. */
export interface Stop {
  /** The hooks that the refusal's name fits. None if it is the API server's own. */
  by: Hook[];
  code: number;
  verdict: 'Deny' | 'Error';
  detail: string;
}

const MOST_WARNING_TEXT = 4096;

export const unknown = (message: string, detail?: string): Judgement => ({
  verdict: 'Error',
  message,
  detail,
});

export const allowed = ({ failsOpen }: Hook): Judgement => ({ verdict: 'Allow', unconfirmed: failsOpen });

/** Undefined if the request passed every webhook. */
export function stopIn({ refusal }: ApiAnswer, hooks: Hook[]): Stop | undefined {
  if (!refusal) return undefined;
  const { code, reason, message } = refusal;
  const denial = denialIn(message);
  if (!denial && (reason === 'AlreadyExists' || isOverQuota(message))) return undefined;
  if (!denial || denial.by === 'conversion') return { by: [], code, verdict: 'Error', detail: message };
  const { name, binding, failed, detail } = denial;
  const by = hooks.filter(
    (one) =>
      one.name === name &&
      isCalled(one) === (denial.by === 'webhook') &&
      (!binding || one.binding === binding),
  );
  return { by, code, verdict: failed ? 'Error' : 'Deny', detail };
}

/** Whether Kubernetes refused the object itself, as Pod Security or a LimitRange does, and not its sender. */
export const isBuiltInRefusal = (answer: ApiAnswer): boolean => {
  const { code = 0, message = '' } = answer.refusal ?? {};
  const forWebhooks = denialIn(message) !== undefined || isOverQuota(message);
  return (
    [403, 422].includes(code) &&
    !forWebhooks &&
    !/ cannot (create resource|set blockOwnerDeletion)/.test(message)
  );
};

const SEVERITY: Verdict[] = ['Allow', 'Mutate', 'Error', 'Deny'];
const severityOf = ({ verdict, unconfirmed }: Judgement): number =>
  SEVERITY.indexOf(verdict) + (unconfirmed ? 0.5 : 0);

export const worstOf = <T extends Judgement>(judgements: T[]): T | undefined =>
  judgements.toSorted((a, b) => severityOf(b) - severityOf(a))[0];

/** Whether the operator answers for it. */
export const acknowledges = ({ hook, shadow }: Sighting): boolean =>
  isCalled(hook) && Boolean(shadow || (hook.owner && isHosted(hook.owner.webhook)));

const speaksInWarnings = (sighting: Sighting): boolean =>
  acknowledges(sighting) || Boolean(sighting.hook.actions?.includes('Warn'));

/** What the operator says of a webhook that it answers for. One that is reinvoked says it twice. */
export const acknowledgementOf = ({ owner }: Hook, { warnings }: ApiAnswer): ShadowWarning | undefined =>
  worstOf(
    warnings.flatMap((one) => parseShadowWarning(one) ?? []).filter((one) => one.webhook === owner?.id),
  );

function policyWarningOf({ hook, shadow }: Sighting, { warnings }: ApiAnswer): Judgement | undefined {
  const denials = denialsInWarnings(warnings).filter(({ binding }) => binding === hook.binding);
  if (denials.length === 0) return undefined;
  const detail = denials.map((one) => one.detail).join('; ');
  if (denials.every(({ failed }) => failed)) return unknown('it could not be evaluated', detail);
  return { verdict: 'Deny', message: shadow === false ? 'it only warns' : undefined, detail };
}

export function hiddenBy({ by, code, verdict, detail }: Stop): Judgement {
  if (by.length === 0) {
    const cause =
      code === 0 ? 'the API server did not answer' : `the dry run was refused with status ${code}`;
    return unknown(`not judged: ${cause}`, detail);
  }
  const names = [...new Set(by.map(describeHook))].join(' or ');
  return unknown(
    `not judged: ${names} ${verdict === 'Deny' ? 'denied the request' : 'failed'}, which hides it`,
  );
}

/** Whether a hook's verdict is in the answer, if it has one, though the request was stopped. */
function hasRun(sighting: Sighting, { by }: Stop): boolean {
  const { hook } = sighting;
  const lead = (other: Hook): number => STEPS.indexOf(other.step) - STEPS.indexOf(hook.step);
  // The hooks of a validating step all run. Their warnings are all returned, but only one denial.
  const heard = !mutates(hook) && speaksInWarnings(sighting);
  return by.length > 0 && by.every((other) => lead(other) > 0 || (lead(other) === 0 && heard));
}

/**
 * `compare` if only the object that admission returns can tell. Undefined if the hook has not seen the request,
 * and was not meant to.
 */
export function judge(sighting: Sighting, answer: ApiAnswer, stop?: Stop): Judgement | 'compare' | undefined {
  const { hook, reach, shadow } = sighting;
  if (stop?.by.includes(hook) && stop.by.every(({ owner }) => owner?.id === hook.owner?.id))
    return stop.verdict === 'Deny'
      ? { verdict: 'Deny', detail: stop.detail }
      : unknown('it failed', stop.detail);
  const acknowledged = acknowledgementOf(hook, answer);
  if (acknowledged) return { verdict: acknowledged.verdict, detail: acknowledged.message };
  const warned = policyWarningOf(sighting, answer);
  if (warned) return warned;

  if (!mayReach(reach)) return undefined;
  if (stop && !hasRun(sighting, stop)) return hiddenBy(stop);
  if (shadow === undefined) return unknown('not judged: its namespace cannot be read, which enforceIn needs');
  if (speaksInWarnings(sighting) && [...answer.warnings.join('')].length >= MOST_WARNING_TEXT)
    return unknown(
      'not judged: the answer has so many warnings that the API server may have dropped its one',
    );
  // Its match conditions are false, unless the call failed.
  if (acknowledges(sighting) && reach === 'maybe') return allowed(hook);
  if (shadow && isCalled(hook))
    return unknown('the shadow did not answer. Is the operator running, and can the API server reach it?');
  if (mutates(hook)) return 'compare';
  if (hook.actions?.every((action) => action === 'Audit'))
    return unknown('not judged: with validationActions [Audit], only the audit log has its verdict');
  return allowed(hook);
}

export interface Changes {
  paths: string[];
  /** Those among them that Kubernetes' own admission may have made. */
  builtIn: string[];
}

/** A change is a hook's own only if nothing else can have made it. */
export function attribute(hook: Hook, { paths, builtIn }: Changes, others: Hook[]): Judgement {
  if (paths.length === 0) return allowed(hook);
  const own = paths.filter((path) => !builtIn.includes(path));
  const rivals = own.length > 0 ? [...new Set(others.map(describeHook))] : ["Kubernetes' own admission"];
  if (rivals.length === 0) return { verdict: 'Mutate', detail: `changes ${some(own, 10)}` };
  return unknown(
    `cannot tell its changes from those of ${some(rivals)}; mode Shadow can`,
    `changed: ${some(paths, 10)}`,
  );
}
