import { isDeepStrictEqual } from 'node:util';
import type { Cancel, Clock } from '../common/clock.js';
import { FailureLog } from '../common/failure-log.js';
import type { Logger } from '../common/logger.js';

const RETRY = 5000;

export interface Check<V> {
  /** A failure that someone should hear of is a value too. A rejection is only logged, and retried. */
  run(previous: V | undefined, signal: AbortSignal, repeats: number): Promise<V>;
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
  private failures?: FailureLog;

  constructor(
    public check: Check<V>,
    private readonly options: { clock: Clock; logger: Logger },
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
    let value: V;
    try {
      value = await this.check.run(this.value, this.stopped.signal, this.repeats);
    } catch (error) {
      (this.failures ??= new FailureLog(this.options)).add('A check failed', error);
      return this.schedule(RETRY);
    }
    const changed = !isDeepStrictEqual(value, this.value);
    this.repeats = changed ? 1 : this.repeats + 1;
    this.value = value;
    this.schedule(this.check.delay(value, this.repeats));
    if (changed) for (const listener of [...this.listeners]) listener();
  }

  private schedule(delay: number | undefined): void {
    if (delay === undefined || this.stopped.signal.aborted) return;
    this.cancel = this.options.clock.after(delay, () => void this.refresh());
  }
}
