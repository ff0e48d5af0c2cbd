// How the API server's calls to each admission webhook ended, from its /metrics.

import { labelsIn } from './counters.js';

/** A call that its requester gave up on is in none of the three outcomes. */
export interface Calls {
  allowed: number;
  denied: number;
  /** No answer, or one that could not be used, under either failurePolicy. */
  failed: number;
  /** The time that the API server waited for all of them. */
  seconds: number;
}

export const NO_CALLS: Readonly<Calls> = { allowed: 0, denied: 0, failed: 0, seconds: 0 };

export const answered = ({ allowed, denied }: Calls): number => allowed + denied;
export const ended = (calls: Calls): number => answered(calls) + calls.failed;

export const mostFailed = (calls: Calls): boolean => calls.failed >= 3 && calls.failed > answered(calls);

const plus = (a: Calls, b: Calls, sign = 1): Calls => ({
  allowed: a.allowed + sign * b.allowed,
  denied: a.denied + sign * b.denied,
  failed: a.failed + sign * b.failed,
  seconds: a.seconds + sign * b.seconds,
});

export const sumOfCalls = (all: (Calls | undefined)[]): Calls =>
  all.reduce<Calls>((sum, calls) => (calls ? plus(sum, calls) : sum), NO_CALLS);

/** The API server does not count by configuration, so entries of one type and name share their counters. */
export const counterKey = (mutating: boolean, name: string): string =>
  `${mutating ? 'mutating' : 'validating'} ${name}`;

/** What one API server has counted since it started. */
export interface CallReading {
  /** In seconds, as printed. It tells the API servers behind one address apart, and one from its next life. */
  started: string | undefined;
  /** By `counterKey`. */
  calls: Map<string, Calls>;
}

const SERIES =
  /^apiserver_admission_webhook_(request_total|rejection_count|fail_open_count|admission_duration_seconds_sum)(\{.*\}) (\S+)$/gm;
const STARTED = /^process_start_time_seconds (\S+)$/m;

function fieldOf(metric: string, labels: ReturnType<typeof labelsIn>): keyof Calls | undefined {
  // A call that failed open or was cancelled is not `rejected` either, but it has the code of its error.
  if (metric === 'request_total')
    return labels.code === '200' && labels.rejected === 'false' ? 'allowed' : undefined;
  if (metric === 'rejection_count') return labels.error_type === 'no_error' ? 'denied' : 'failed';
  return metric === 'fail_open_count' ? 'failed' : 'seconds';
}

/** Takes the text in pieces, because with a thousand webhooks it has many megabytes. */
export async function readCalls(metrics: AsyncIterable<string> | Iterable<string>): Promise<CallReading> {
  const reading: CallReading = { started: undefined, calls: new Map() };
  let unfinished = '';
  for await (const piece of metrics) {
    const text = unfinished + piece;
    const lines = text.slice(0, text.lastIndexOf('\n') + 1);
    unfinished = text.slice(lines.length);
    reading.started ??= STARTED.exec(lines)?.[1];
    for (const [, metric = '', series = '', value] of lines.matchAll(SERIES)) {
      const labels = labelsIn(series);
      const field = fieldOf(metric, labels);
      if (!field) continue;
      const key = counterKey(labels.type === 'admit', labels.name ?? '');
      const calls = reading.calls.get(key) ?? { ...NO_CALLS };
      calls[field] += Number(value);
      reading.calls.set(key, calls);
    }
  }
  return reading;
}

/** The calls between two readings. Undefined unless both are from one life of one API server. */
export function callsBetween(before: CallReading, after: CallReading): Map<string, Calls> | undefined {
  if (after.started === undefined || after.started !== before.started) return undefined;
  const between = new Map<string, Calls>();
  for (const key of new Set([...before.calls.keys(), ...after.calls.keys()])) {
    const calls = plus(after.calls.get(key) ?? NO_CALLS, before.calls.get(key) ?? NO_CALLS, -1);
    // Two API servers can start at the same moment.
    if (Math.min(calls.allowed, calls.denied, calls.failed, calls.seconds) < 0) return undefined;
    if (ended(calls) > 0) between.set(key, calls);
  }
  return between;
}
