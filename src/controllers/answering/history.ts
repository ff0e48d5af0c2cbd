import { answered, type Calls, ended, mostFailed, sumOfCalls } from '../../admission/calls.js';

export const READ_EVERY = 20_000;
/** A minute, and room for readings that come late. */
const WINDOW = 60_000 + READ_EVERY / 2;
export const QUIET_TIME = 300_000;

/** - `quiet`: it was failing, and has had no call for five minutes. */
export type CallVerdict = 'failing' | 'recovered' | 'quiet';

/** The recent calls to one webhook. Times are monotonic. */
export class CallHistory {
  private recent: { since: number; calls: Calls }[] = [];
  private lastCall: number;

  /** Calls count only if they are known to have come after `notBefore`. */
  constructor(
    now: number,
    private readonly notBefore = -Infinity,
  ) {
    this.lastCall = now;
  }

  /** Adds what one API server counted between two readings. */
  add(calls: Calls, since: number, now: number): void {
    if (since <= this.notBefore || ended(calls) === 0) return;
    this.recent.push({ since, calls });
    this.lastCall = now;
  }

  /** `failing` is what the status says. Undefined if the calls give no reason to change that. */
  judge(failing: boolean, now: number): CallVerdict | undefined {
    this.recent = this.recent.filter(({ since }) => now - since <= WINDOW);
    // The failures of a backend that has recovered must not count against it again.
    if (failing && this.recent.at(-1)?.calls.failed === 0) this.recent = this.recent.slice(-1);
    const calls = sumOfCalls(this.recent.map((one) => one.calls));
    if (mostFailed(calls)) return 'failing';
    if (!failing) return undefined;
    if (answered(calls) > calls.failed) return 'recovered';
    return now - this.lastCall >= QUIET_TIME ? 'quiet' : undefined;
  }
}
