import { isDeepStrictEqual } from 'node:util';
import { type Finding, categoryOf } from '../../api/reasons.js';
import type { Status } from '../../api/status.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { timestamp } from '../../common/clock.js';
import { asStored } from '../../common/json.js';
import type { Cache } from '../../kube/cache.js';
import type { Client } from '../../kube/client.js';
import { Reconciler, type ReconcilerOptions, type Run } from '../../runtime/reconciler.js';
import type { SetTarget } from '../context.js';
import { webhookSets } from '../../kube/sets.js';
import { allSets } from '../objects/ownership.js';
import type { Events } from './events.js';
import { Pruning } from './pruning.js';
import type { Report } from '../../model/report.js';
import { conditionOf, summarize, webhookStatusOf } from '../../model/summary.js';

export interface Reporter {
  controller: string;
}

/** The least time between two writes, in milliseconds. It grows with the size of the status. */
const restFor = (webhooks: number): number => 10 + 3 * webhooks;

/**
 * How long progress updates are batched. Failures, and the status that ends a change, are written at once.
 * One status write costs the API server as much as a dozen new objects, so the time grows with the sets in progress.
 */
const batchTime = (sets: WebhookSet[]): number =>
  Math.min(Math.max(5000, 2000 * sets.filter(isInProgress).length), 60_000);

const isInProgress = ({ metadata, status }: WebhookSet): boolean =>
  status?.observedGeneration !== metadata.generation ||
  status.rotation !== undefined ||
  conditionOf(status, 'Ready')?.reason === 'Progressing';

const findingsOf = ({ webhooks }: Report): { webhook: string; type: string; found: Finding }[] =>
  Object.entries(webhooks).flatMap(([webhook, { conditions = {} }]) =>
    Object.entries(conditions).flatMap(([type, found]) => (found ? [{ webhook, type, found }] : [])),
  );

const isFailure = ({ reason }: { reason: string }): boolean =>
  ['waiting', 'stalled'].includes(categoryOf(reason));

/** Whether another report will follow soon. That is not expected of a webhook whose stored status is a failure. */
function isInterim(report: Report, { metadata: { generation }, status }: WebhookSet): boolean {
  if (report.generation < generation) return true;
  const pending = [
    ...(report.interim ? Object.keys(report.webhooks) : []),
    ...findingsOf(report).flatMap(({ webhook, found }) => (found.reason === 'Progressing' ? [webhook] : [])),
  ];
  return pending.some((webhook) => {
    const ready = conditionOf(webhookStatusOf({ status }, webhook), 'Ready');
    return !ready || ready.observedGeneration < generation || !isFailure(ready);
  });
}

/** Whether a backend answers whose certificate is not reported yet. That follows within a handshake. */
function awaitsServedCertificate(reports: Report[], { status }: WebhookSet): boolean {
  const entries = reports.flatMap(({ webhooks }) => Object.entries(webhooks));
  const unseen = new Set(
    entries.flatMap(([name, { fields = {} }]) =>
      'certificateExpiry' in fields && !fields.servedCertificateExpiry ? [name] : [],
    ),
  );
  for (const entry of status?.webhooks ?? [])
    if (conditionOf(entry, 'BackendReady')?.reason === 'Answering') unseen.delete(entry.name);
  return entries.some(
    ([name, { conditions }]) => unseen.has(name) && conditions?.BackendReady?.reason === 'Answering',
  );
}

/**
 * Whether another replica has yet to report on an accepted webhook. The set's holder writes after it: no earlier write
 * could say Ready, and each would make the other's conflict.
 */
function awaitsOtherReplica(reports: Report[], { metadata, status }: WebhookSet): boolean {
  const accepted = Object.entries(reports.find(({ complete }) => complete)?.webhooks ?? {})
    .filter(([, { conditions }]) => conditions?.Accepted?.reason === 'Accepted')
    .map(([name]) => name);
  const reported = new Set([
    ...reports.flatMap(findingsOf).flatMap(({ webhook, type }) => (type === 'Registered' ? [webhook] : [])),
    ...(status?.webhooks ?? [])
      .filter((entry) => conditionOf(entry, 'Registered')?.observedGeneration === metadata.generation)
      .map(({ name }) => name),
  ]);
  return accepted.some((name) => !reported.has(name));
}

type Warning = Reporter & Finding & { webhook: string };

/** Writes what this replica's reconcilers report about one set, in batches. */
export class StatusWriter {
  private readonly reports = new Map<Reporter, Report>();
  private readonly reconciler: Reconciler;
  private size = 1;
  private writes = 0;
  private readonly pruning = new Pruning();

  constructor(
    private readonly target: SetTarget,
    private readonly options: ReconcilerOptions & {
      client: Client;
      events: Events;
      sets: Pick<Cache<WebhookSet>, 'list'>;
    },
  ) {
    this.reconciler = new Reconciler((run) => this.write(run), {
      ...options,
      rest: () => restFor(this.size),
    });
  }

  report(reporter: Reporter, report: Report): void {
    const before = this.reports.get(reporter);
    if (isDeepStrictEqual(report, before)) return;
    for (const [webhook, { warning }] of Object.entries(report.webhooks)) {
      if (warning && !isDeepStrictEqual(warning, before?.webhooks[webhook]?.warning))
        this.warn({ ...reporter, webhook, ...warning });
    }
    this.reports.set(reporter, report);
    this.reconciler.trigger();
  }

  /** What it wrote stays, for the next holder to replace. */
  withdraw(reporter: Reporter): void {
    this.reports.delete(reporter);
    this.reconciler.trigger();
  }

  stop(): void {
    this.reconciler.stop();
  }

  private async write(run: Run): Promise<void> {
    const { client, clock } = this.options;
    const set = await run.get(allSets, this.target.set);
    if (set?.metadata.uid !== this.target.uid || this.reports.size === 0) return;
    this.size = set.spec.webhooks.length;
    const reports = [...this.reports.values()];
    const failures = this.newFailures(set.status);
    const interim =
      failures.length === 0 &&
      (reports.some((report) => isInterim(report, set)) ||
        awaitsOtherReplica(reports, set) ||
        awaitsServedCertificate(reports, set));
    if (interim && !run.elapsed(`batch ${this.writes}`, batchTime(this.options.sets.list()))) return;

    const status = asStored(summarize(set, reports, timestamp(clock.now())));
    if (isDeepStrictEqual(status, set.status) || (await this.pruning.wouldRepeat(run, status, set.status)))
      return;
    const stored = await client.patch(
      webhookSets,
      set,
      [{ op: 'add', path: '/status', value: status }],
      'status',
    );
    if (this.pruning.record(status, stored.status)) run.again(0);
    this.writes++;
    for (const warning of failures) this.warn(warning);
  }

  private warn({ controller, webhook, reason, message }: Warning): void {
    const { events, logger } = this.options;
    logger.warn(message, { controller, webhook, reason });
    events.record(this.target, {
      type: 'Warning',
      controller,
      reason,
      message: `Webhook ${webhook}: ${message}`,
    });
  }

  private newFailures(stored: Status | undefined): Warning[] {
    const entries = new Map(stored?.webhooks?.map((entry) => [entry.name, entry]));
    return [...this.reports].flatMap(([{ controller }, report]) =>
      findingsOf(report)
        .filter(({ found }) => isFailure(found))
        .filter(
          ({ webhook, type, found }) => conditionOf(entries.get(webhook), type)?.reason !== found.reason,
        )
        .map(({ webhook, found }) => ({ controller, webhook, ...found })),
    );
  }
}
