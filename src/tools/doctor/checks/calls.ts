import {
  answered,
  type CallReading,
  type Calls,
  counterKey,
  ended,
  mostFailed,
  sumOfCalls,
} from '../../../admission/calls.js';
import { DEFAULT_TIMEOUT_SECONDS } from '../../../api/webhook.js';
import { groupBy } from '../../../common/group.js';
import { some } from '../../../common/words.js';
import { SYSTEM_LABEL } from '../../../manifests/ownership.js';
import { type Fault, isOutage, outage, warning } from '../findings.js';
import { type AdmissionCaller, entriesOf, isMutating, serviceKey } from '../inventory.js';

const FAILED_SHARE = 0.05;
const SLOW_SECONDS = 0.5;
const FEWEST_CALLS = 3;

/** What one API server has counted. */
export interface CountedCalls {
  sinceStart: CallReading['calls'];
  /** During the examination. */
  latest?: CallReading['calls'];
}

const keyOf = (caller: AdmissionCaller): string => counterKey(isMutating(caller), caller.webhook.name);

export const callsTo = (caller: AdmissionCaller, counted: CallReading['calls'] | undefined): Calls =>
  sumOfCalls(entriesOf(caller).map(({ name }) => counted?.get(counterKey(isMutating(caller), name))));

const share = (calls: Calls): string => `${calls.failed} of ${ended(calls)} calls`;

function failing(caller: AdmissionCaller, total: Calls, latest: Calls): Fault | undefined {
  const fix =
    "Read the backend's log, and check that the control plane gets an answer within timeoutSeconds.";
  if (total.failed < FEWEST_CALLS) return undefined;
  if (answered(total) === 0)
    return outage(
      caller,
      'CallsFailing',
      `All ${total.failed} calls since the API server started have failed`,
      fix,
    );
  if (latest.failed > answered(latest) && (mostFailed(latest) || answered(latest) === 0))
    return outage(caller, 'CallsFailing', `${share(latest)} failed just now`, fix);
  const recovered = answered(latest) > 0 && latest.failed === 0;
  if (recovered || total.failed < FAILED_SHARE * ended(total)) return undefined;
  const why = `${share(total)} since the API server started have failed. Its counters do not say when.`;
  return warning(caller, 'CallsFailing', why, fix);
}

function slow(caller: AdmissionCaller, calls: Calls): Fault | undefined {
  // The time of answers and failures is counted together, so each failure is taken to have run into the timeout.
  const mean =
    (calls.seconds - calls.failed * (caller.webhook.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS)) /
    answered(calls);
  if (answered(calls) < FEWEST_CALLS || mean < SLOW_SECONDS) return undefined;
  const why = `Its ${answered(calls)} answers since the API server started took ${mean.toFixed(1)} s on average. Every request that it matches waits for it.`;
  return warning(
    caller,
    'SlowWebhook',
    why,
    "Check the backend's CPU and what it calls, or narrow the rules.",
  );
}

/** CallsFailing and SlowWebhook. A webhook whose failure one of `others` explains gets no CallsFailing. */
export function checkCalls(callers: AdmissionCaller[], counted: CountedCalls, others: Fault[]): Fault[] {
  const explained = new Set(others.filter(isOutage).map(({ webhook }) => webhook));
  // The operator calls its system webhook to find out whether that fails.
  const judged = callers.filter(({ object }) => !object.metadata.labels?.[SYSTEM_LABEL]);
  return [...groupBy(judged, keyOf).values()].flatMap((namesakes) => {
    const isExplained = namesakes.some(({ webhook }) => explained.has(webhook));
    const configurations = some(namesakes.map(({ object }) => object.metadata.name));
    return namesakes.flatMap((caller) => {
      const total = callsTo(caller, counted.sinceStart);
      const { service, url } = caller.clientConfig;
      const faults = [
        isExplained ? undefined : failing(caller, total, callsTo(caller, counted.latest)),
        slow(caller, total),
      ].flatMap((fault) => fault ?? []);
      return faults.map((fault): Fault =>
        namesakes.length === 1
          ? { ...fault, cause: service ? serviceKey(service) : url }
          : {
              ...fault,
              severity: 'warning',
              cause: keyOf(caller),
              why: `${fault.why} The API server counts the webhooks of this name in ${configurations} as one.`,
            },
      );
    });
  });
}
