import { type Clock, sleep } from '../common/clock.js';

export interface HeadroomOptions {
  clock: Clock;
  /** How long the event loop has been at work so far, in milliseconds. Waiting for a core counts. */
  busyTime: () => number;
  /** How many calls the process has had to answer so far. */
  callCount: () => number;
}

const BUSY_SHARE = 0.4;
const CALLS_EXPECTED_FOR = 1000;
// Idle time that may be saved up, so that a small edit hardly pauses.
const CREDIT = 100;
// However many calls there are, reconciling goes on.
const LONGEST_PAUSE = 50;

/** While calls come in, makes lasting background work pause, so that they find the event loop free. */
export class Headroom {
  private last = { at: 0, busy: 0, calls: 0 };
  private lastCall = -Infinity;
  private idleTimeOwed = -CREDIT;

  constructor(private readonly options: HeadroomOptions) {}

  /** Await this before each piece of background work. */
  async leave(): Promise<void> {
    const { clock, busyTime, callCount } = this.options;
    const [before, now] = [this.last, { at: clock.monotonic(), busy: busyTime(), calls: callCount() }];
    this.last = now;
    if (now.calls > before.calls) this.lastCall = now.at;
    const owed = this.idleTimeOwed + (now.busy - before.busy) / BUSY_SHARE - (now.at - before.at);
    const expected = now.at - this.lastCall < CALLS_EXPECTED_FOR;
    this.idleTimeOwed = expected ? Math.min(Math.max(owed, -CREDIT), LONGEST_PAUSE) : -CREDIT;
    if (this.idleTimeOwed >= 1) await sleep(clock, this.idleTimeOwed);
  }
}
