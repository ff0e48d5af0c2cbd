import { isDeepStrictEqual } from 'node:util';
import type { Cancel, Clock } from '../common/clock.js';

export interface Check<V> {
  /** Must not reject: a failure is a value too. */
  run(previous: V | undefined, signal: AbortSignal): Promise<V>;
  /** When to check again after `repeats` equal results in a row; undefined for never. */
  delay(value: V, repeats: number): number | undefined;
}

/** Keeps checking something that cannot be watched, off the reconcilers' queues. */
export class Poll<V = unknown> {
  /** Undefined until the first check ends. */
  value: V | undefined;
  readonly first: Promise<void>;
  private readonly listeners = new Set<() => void>();
  private readonly stopped = new AbortController();
  private cancel?: Cancel;
  private repeats = 0;

  constructor(
    private readonly check: Check<V>,
    private readonly clock: Clock,
  ) {
    this.first = this.refresh();
  }

  subscribe(listener: () => void): Cancel {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  stop(): void {
    this.stopped.abort();
    this.cancel?.();
  }

  private async refresh(): Promise<void> {
    const value = await this.check.run(this.value, this.stopped.signal);
    if (this.stopped.signal.aborted) return;
    const changed = !isDeepStrictEqual(value, this.value);
    this.repeats = changed ? 1 : this.repeats + 1;
    this.value = value;
    const delay = this.check.delay(value, this.repeats);
    if (delay !== undefined) this.cancel = this.clock.after(delay, () => void this.refresh());
    if (changed) for (const listener of [...this.listeners]) listener();
  }
}
