import type { Cancel, Clock } from './clock.js';

// A smaller step of the clock notifies no listener, so API servers that are seconds apart cause no work.
const NOTICEABLE = 60_000;
// Half of the time by which a certificate is backdated.
const JUMP = 1_800_000;
const STEADY_AFTER = 60_000;

/**
 * The API server's time, which decides whether a certificate is valid. The monotonic clock carries it from one answer
 * to the next, so a step of this machine's clock does not move it. Before the first answer it is this machine's time.
 */
export class ClusterClock implements Clock {
  /** The API server's time, less the monotonic clock's. */
  private offset?: number;
  private announced = { offset: -Infinity, skew: 0 };
  private jumpedAt = -Infinity;
  private readonly listeners = new Set<() => void>();

  constructor(private readonly local: Clock) {}

  readonly now = (): number =>
    this.offset === undefined ? this.local.now() : Math.round(this.monotonic() + this.offset);
  readonly monotonic = (): number => this.local.monotonic();
  readonly after = (ms: number, callback: () => void): Cancel => this.local.after(ms, callback);

  /** How far this machine's clock is ahead. */
  get skew(): number {
    return this.local.now() - this.now();
  }

  /** Whether the API server's time has just jumped. That happens constantly if several API servers disagree. */
  get unsteady(): boolean {
    return this.monotonic() - this.jumpedAt < STEADY_AFTER;
  }

  /**
   * Takes the Date header of an answer. It was written after `sent`, on the monotonic clock, and cut to whole seconds.
   * So it only bounds the time, and the clock moves no further than into those bounds.
   */
  observe(date: string | undefined, sent: number): void {
    const earliest = Date.parse(date ?? '');
    if (Number.isNaN(earliest)) return;
    const latest = earliest + 1000 + this.monotonic() - sent;
    this.set(Math.min(Math.max(this.now(), earliest), latest));
  }

  set(now: number): void {
    const offset = now - this.monotonic();
    if (Math.abs(offset - (this.offset ?? offset)) > JUMP) this.jumpedAt = this.monotonic();
    this.offset = offset;
    const { skew, announced } = this;
    if (Math.max(Math.abs(offset - announced.offset), Math.abs(skew - announced.skew)) < NOTICEABLE) return;
    this.announced = { offset, skew };
    for (const listener of [...this.listeners]) listener();
  }

  /** Tells of the first answer, and of each answer that shows a step of either clock. */
  readonly onStep = (listener: () => void): Cancel => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };
}
