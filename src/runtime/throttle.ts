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

  /** Resolves when it is this caller's turn. One that has aborted by then takes no turn. */
  wait(signal: AbortSignal): Promise<void> {
    return this.line(async () => {
      const left = this.opensAt - this.clock.monotonic();
      if (left > 0) await sleep(this.clock, left, signal);
      if (!signal.aborted) this.opensAt = this.clock.monotonic() + this.gap;
    });
  }
}
