import type { Cancel, Clock } from '../common/clock.js';

export interface Expiring {
  /** On the monotonic clock. */
  readonly expiresAt: number;
  expire(): void;
}

const TICK_MS = 25;

/** One timer for all calls. Most end within a millisecond, and a timer each adds a twentieth to their cost. */
export class Deadlines {
  private readonly open = new Set<Expiring>();
  private ticking?: Cancel;

  constructor(private readonly clock: Clock) {}

  add(call: Expiring): void {
    this.open.add(call);
    this.ticking ??= this.clock.after(TICK_MS, this.tick);
  }

  delete(call: Expiring): void {
    this.open.delete(call);
  }

  clear(): void {
    this.open.clear();
  }

  private readonly tick = (): void => {
    const now = this.clock.monotonic();
    for (const call of this.open) if (call.expiresAt <= now && this.open.delete(call)) call.expire();
    this.ticking = this.open.size > 0 ? this.clock.after(TICK_MS, this.tick) : undefined;
  };
}
