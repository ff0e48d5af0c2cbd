import { setImmediate as nextTurn } from 'node:timers/promises';
import { backoff, type Cancel, type Clock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { FailureLog } from '../common/failure-log.js';
import type { LogFields, Logger } from '../common/logger.js';
import { hasCode, retryAfterOf } from '../kube/transport.js';

export interface QueueObserver {
  waiting(depth: number): void;
  finished(seconds: number, failed: boolean): void;
}

export interface QueueOptions {
  clock: Clock;
  logger: Logger;
  observer?: QueueObserver;
  /** The least time between two runs, so that a burst of changes costs one. */
  rest?: () => number;
  /** Resolves when a run may start. Default: on the next turn of the event loop. */
  turn?: () => Promise<void>;
  /** While true, no run waits for `turn`, and one that began earlier is interrupted. */
  urgent?: () => boolean;
}

/** The cache was stale. That is no failure, and the next run reads the current object. */
export class Outdated extends Error {}

export const isOutdated = (error: unknown): boolean => error instanceof Outdated || hasCode(error, 409);

const FIRST_RETRY = 20;
const LONGEST_RETRY = 15_000;
// A stale cache catches up sooner, so conflicts in every run for this long have another cause.
const LASTING = { runs: 5, ms: 10_000 };

/** The work queue of one reconciler: one run at a time, triggers merged, failures retried with backoff. */
export class Queue {
  private state: 'idle' | 'waiting' | 'busy' | 'stopped' = 'idle';
  private wanted = false;
  private failures = 0;
  private timer?: { due: number; cancel: Cancel };
  private cancelRest?: Cancel;
  private interruption?: AbortController;
  private readonly log: FailureLog;
  /** The runs in a row that met a conflict, and whether the present one did. */
  private conflicts?: { since: number; runs: number; again: boolean };

  constructor(
    private readonly work: () => Promise<void>,
    private readonly options: QueueOptions,
  ) {
    this.log = new FailureLog(options);
  }

  get stopped(): boolean {
    return this.state === 'stopped';
  }

  /** Aborts when the present run should give way to an urgent one. */
  get interrupted(): AbortSignal | undefined {
    return this.interruption?.signal;
  }

  trigger(): void {
    if (this.stopped) return;
    this.setWanted(true);
    const urgent = this.options.urgent?.();
    if (urgent) this.interruption?.abort(new Outdated('something urgent has come up'));
    if (this.state === 'busy' || (this.state === 'waiting' && !urgent)) return;
    this.state = 'waiting';
    // On a later turn, so that the changes of this one cost one run.
    const turn = urgent ? nextTurn : (this.options.turn ?? nextTurn);
    void turn().then(() => this.runOnce());
  }

  /** The earliest request wins. A run forgets the requests made before it. */
  triggerAfter(ms: number): void {
    const due = this.options.clock.monotonic() + ms;
    if (this.stopped || (this.timer && this.timer.due <= due)) return;
    this.timer?.cancel();
    this.timer = { due, cancel: this.options.clock.after(Math.max(ms, 1), () => this.trigger()) };
  }

  /** Logs the failure of a run or of one of its steps. A conflict is a warning only once it lasts. */
  logFailure(error: unknown, fields?: LogFields): void {
    const { clock, logger } = this.options;
    if (this.stopped) return;
    if (isOutdated(error)) {
      const { since, runs } = (this.conflicts = {
        since: clock.monotonic(),
        runs: 0,
        ...this.conflicts,
        again: true,
      });
      if (runs < LASTING.runs || clock.monotonic() - since < LASTING.ms)
        return logger.debug('Will retry', { ...fields, error: messageOf(error) });
    }
    this.log.add('Will retry', error, fields);
  }

  stop(): void {
    this.state = 'stopped';
    this.timer?.cancel();
    this.cancelRest?.();
  }

  private async runOnce(): Promise<void> {
    const { clock, observer, rest, urgent } = this.options;
    if (this.state !== 'waiting') return;
    this.state = 'busy';
    this.setWanted(false);
    this.timer?.cancel();
    this.timer = undefined;
    if (urgent && !urgent()) this.interruption = new AbortController();
    const started = clock.monotonic();
    try {
      await this.work();
      this.failures = 0;
    } catch (error) {
      if (this.stopped) return;
      const retryInMs = Math.max(backoff(++this.failures, FIRST_RETRY, LONGEST_RETRY), retryAfterOf(error));
      this.logFailure(error, { retryInMs });
      this.triggerAfter(retryInMs);
    }
    this.interruption = undefined;
    if (this.stopped) return;
    const { conflicts } = this;
    this.conflicts = conflicts?.again ? { ...conflicts, runs: conflicts.runs + 1, again: false } : undefined;
    observer?.finished((clock.monotonic() - started) / 1000, this.failures > 0);
    if (rest) this.cancelRest = clock.after(rest(), () => this.becomeIdle());
    else this.becomeIdle();
  }

  private becomeIdle(): void {
    this.state = 'idle';
    if (this.wanted) this.trigger();
  }

  private setWanted(wanted: boolean): void {
    if (wanted !== this.wanted) this.options.observer?.waiting(Number(wanted));
    this.wanted = wanted;
  }
}
