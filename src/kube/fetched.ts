import type { Clock } from '../common/clock.js';
import { FailureLog } from '../common/failure-log.js';
import type { Logger } from '../common/logger.js';

// After a failure, the next fetch waits this long, however many callers ask.
const RETRY_AFTER = 1000;

/** A value that is fetched when it is first wanted, once for all callers, and kept until it expires. */
export class Fetched<T> {
  /** The last value that arrived, expired or not. */
  last?: { value: T };
  private attempt?: Promise<T>;
  private failing = false;
  private retryAt = Infinity;
  private readonly failures: FailureLog;

  constructor(
    private readonly fetch: (previous: T | undefined) => Promise<T>,
    private readonly clock: Clock,
    logger: Logger,
  ) {
    this.failures = new FailureLog({ clock, logger });
  }

  /** While fetching fails, answers with the last value, and makes nobody wait for the retries. */
  async get(): Promise<T> {
    if (this.clock.monotonic() >= this.retryAt) this.expire();
    const attempt = (this.attempt ??= this.start());
    if (this.failing && this.last) return this.last.value;
    try {
      return await attempt;
    } catch (error) {
      if (this.last) return this.last.value;
      throw error;
    }
  }

  expire(): void {
    this.attempt = undefined;
    this.retryAt = Infinity;
  }

  /** Fetches again, and rejects if that fails. */
  refresh(): Promise<T> {
    this.expire();
    return (this.attempt = this.start());
  }

  private start(): Promise<T> {
    const attempt = this.fetch(this.last?.value);
    // If the value expired while this fetch was in flight, the answer may be from before the change.
    attempt.then(
      (value) => {
        if (this.attempt !== attempt) return;
        this.last = { value };
        this.failing = false;
      },
      (error: unknown) => {
        if (this.attempt !== attempt) return;
        // With no last value, the callers get the error.
        if (this.last) this.failures.add('Discovery failed; using its last answer', error);
        this.failing = true;
        this.retryAt = this.clock.monotonic() + RETRY_AFTER;
      },
    );
    return attempt;
  }
}
