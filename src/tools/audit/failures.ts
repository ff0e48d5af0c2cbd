import { describeError } from '../../kube/answer.js';
import type { AuditApi } from './api.js';
import { type Counters, countersIn, countsBetween, isFailure } from '../../admission/counters.js';
import type { Hook } from './hooks.js';
import { type Judgement, unknown } from './verdicts.js';

/** Tells consent from a failure that failurePolicy Ignore let pass. */
export class IgnoredFailures {
  /** By the start time of the API server that was read, as a cluster may have several. */
  private readonly readings = new Map<number, Counters>();

  constructor(private readonly api: AuditApi) {}

  /** Resolves to a test of whether a webhook's silence since the last call is in doubt. */
  async read(): Promise<(hooks: Hook[]) => Judgement | undefined> {
    const silence = 'its silence may be an ignored failure';
    try {
      const metrics = await this.api.metrics();
      const server = Number(/^process_start_time_seconds (\S+)$/m.exec(metrics)?.[1]);
      const counters = countersIn(metrics);
      const failures = countsBetween(this.readings.get(server), counters).filter(isFailure);
      const failed = new Set(failures.map(({ name }) => name));
      this.readings.set(server, counters);
      return (hooks) =>
        hooks.some(({ name }) => failed.has(name))
          ? unknown(`${silence}: the API server counted some during the audit`)
          : undefined;
    } catch (error) {
      const doubt = unknown(
        `${silence}, and the API server's /metrics cannot be read: ${describeError(error)}`,
      );
      return () => doubt;
    }
  }
}
