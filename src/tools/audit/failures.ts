import { type AuditApi, describeError } from './api.js';
import type { Hook } from './hooks.js';
import { type Judgement, unknown } from './verdicts.js';

// Under failurePolicy Ignore a failure looks like consent. Only the API server's counters tell them apart.

const FAILURES = [
  'apiserver_admission_webhook_fail_open_count{',
  'apiserver_admission_match_condition_evaluation_errors_total{',
  // A validating policy's `allow` is counted only after an error.
  'apiserver_validating_admission_policy_check_total{enforcement_action="allow"',
  'apiserver_mutating_admission_policy_check_total{(?!error_type="no_error")',
];
const SERIES = new RegExp(
  `^(?=${FAILURES.join('|').replaceAll('{', '\\{')}).*[{,](?:name|policy)="([^"]*)".* (\\S+)$`,
  'gm',
);

/** The failures of each webhook and policy, by name. */
export function failuresIn(metrics: string): Map<string, number> {
  const counts = new Map<string, number>();
  for (const [, name = '', value] of metrics.matchAll(SERIES))
    counts.set(name, (counts.get(name) ?? 0) + Number(value));
  return counts;
}

export class IgnoredFailures {
  /** By the start time of the API server that was read, as a cluster may have several. */
  private readonly readings = new Map<number, Map<string, number>>();

  constructor(private readonly api: AuditApi) {}

  /** Resolves to a test of whether a webhook's silence since the last call is in doubt. */
  async read(): Promise<(hooks: Hook[]) => Judgement | undefined> {
    const silence = 'its silence may be an ignored failure';
    try {
      const metrics = await this.api.metrics();
      const server = Number(/^process_start_time_seconds (\S+)$/m.exec(metrics)?.[1]);
      const [before, after] = [this.readings.get(server), failuresIn(metrics)];
      this.readings.set(server, after);
      return (hooks) =>
        hooks.some(({ name }) => (after.get(name) ?? 0) > (before?.get(name) ?? 0))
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
