import { type Budget, MIB } from '../common/budget.js';

export interface Limits {
  /** The largest AdmissionReview. */
  admissionBytes: number;
  /** The largest ConversionReview, which can hold a whole list. */
  conversionBytes: number;
  /** The memory that calls in flight share. One more large call may run beside them. */
  inFlightBytes: number;
  /** Past this many connections, a new one replaces an idle one. */
  connections: number;
  /** JSON nested this deep is refused. */
  depth: number;
  /** The time for a call that names no `?timeout=`, from its headers to its answer. */
  callMs: number;
  /** How long a connection may stay idle. */
  idleMs: number;
  /** How long a drain waits for calls in flight, once it has stopped listening. */
  finishMs: number;
}

/** Those that do not depend on the container. */
export const DEFAULT_LIMITS = {
  // Two objects of 3 MiB in which Go has escaped every character to six.
  admissionBytes: 40 * MIB,
  // Where the API server's own parser stops.
  depth: 10_000,
  callMs: 10_000,
  // The API server keeps a connection for 90 s, and never retries a POST that meets a closing one.
  idleMs: 120_000,
  finishMs: 15_000,
} as const;

const CONNECTION_BYTES = 64 * 1024;

export function limitsWithin({ bodies }: Budget): Limits {
  return {
    ...DEFAULT_LIMITS,
    // Its answer may then take all of `bodies`.
    conversionBytes: (bodies * 3) / 4,
    inFlightBytes: bodies / 2,
    connections: bodies / CONNECTION_BYTES,
  };
}

const LONGEST_TIMEOUT_SECONDS = 30;

/** A little under the caller's timeout, so that it hears why the call failed. */
export function deadlineOf(url: string, { callMs }: Limits): number {
  const seconds = Number(/[?&]timeout=(\d+)s(?:&|$)/.exec(url)?.[1]);
  return seconds ? Math.min(seconds, LONGEST_TIMEOUT_SECONDS) * 900 : callMs;
}

/** Where a string that is open at `start` ends. If it does not: the length, or one more after a last backslash. */
export function closingQuote(json: Buffer, start: number): number {
  const QUOTE = 0x22;
  const BACKSLASH = 0x5c;
  const { length } = json;
  let at = start;
  for (; at < length; at++) {
    const byte = json[at];
    if (byte === QUOTE) break;
    if (byte === BACKSLASH) at++;
  }
  return at;
}

/** Counts brackets before parsing: JSON.parse would spend seconds and gigabytes on megabytes of them. */
export function nestsTo(limit: number, json: Buffer): boolean {
  const { length } = json;
  if (length < limit) return false;
  // Not at the top level, where a bundler makes them variables that are read anew for each byte.
  const QUOTE = 0x22;
  const OPEN_LIST = 0x5b;
  const CLOSE_LIST = 0x5d;
  const OPEN_MAP = 0x7b;
  const CLOSE_MAP = 0x7d;
  for (let at = 0, depth = 0; at < length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      at = closingQuote(json, at + 1);
    } else if (byte === OPEN_LIST || byte === OPEN_MAP) {
      if (++depth >= limit) return true;
    } else if (byte === CLOSE_LIST || byte === CLOSE_MAP) {
      depth--;
    }
  }
  return false;
}
