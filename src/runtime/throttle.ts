import pLimit from 'p-limit';
import { type Clock, sleep } from '../common/clock.js';

/** Lets one caller through every `gap` milliseconds, in order. For work that can wait, however much there is of it. */
export class Throttle {
  private readonly line = pLimit(1);
  private opensAt = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly gap: number,
  ) {}

  /** Resolves when it is this caller's turn. One that aborts or runs out of `patience` goes at once, and takes no turn. */
  async wait(signal: AbortSignal, patience = Infinity): Promise<void> {
    const gone = new AbortController();
    const turn = this.line(async () => {
      const left = this.opensAt - this.clock.monotonic();
      if (left > 0) await sleep(this.clock, left, gone.signal);
      if (!gone.signal.aborted) this.opensAt = this.clock.monotonic() + this.gap;
    });
    const impatience = sleep(this.clock, patience, gone.signal);
    const leave = (): void => gone.abort();
    if (signal.aborted) leave();
    signal.addEventListener('abort', leave, { signal: gone.signal });
    await Promise.race([turn, impatience]);
    leave();
  }
}
