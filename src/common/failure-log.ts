import type { Clock } from './clock.js';
import { messageOf } from './errors.js';
import type { LogFields, Logger } from './logger.js';

const WARN_EVERY = 60_000;
const MOST_CAUSES = 5;

/** The failures of something that is retried. Each cause is a warning once a minute, and its repeats are debug lines. */
export class FailureLog {
  private readonly warnedAt = new Map<string, number>();

  constructor(private readonly options: { clock: Clock; logger: Logger }) {}

  add(message: string, error: unknown, fields?: LogFields): void {
    const { clock, logger } = this.options;
    const [cause, now] = [messageOf(error), clock.monotonic()];
    for (const [other, time] of this.warnedAt) if (now - time >= WARN_EVERY) this.warnedAt.delete(other);
    const warn = !this.warnedAt.has(cause) && this.warnedAt.size < MOST_CAUSES;
    if (warn) this.warnedAt.set(cause, now);
    logger[warn ? 'warn' : 'debug'](message, { ...fields, error: cause });
  }
}
