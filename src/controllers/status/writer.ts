import { isDeepStrictEqual } from 'node:util';
import { outlookOf } from '../../api/reasons.js';
import type { Status } from '../../api/status.js';
import { timestamp } from '../../common/clock.js';
import type { Client } from '../../kube/client.js';
import { Reconciler, type ReconcilerOptions, type Run } from '../../runtime/reconciler.js';
import type { SetTarget } from '../context.js';
import { allSets, webhookSets } from '../shared/objects.js';
import type { Events } from './events.js';
import type { Report } from './report.js';
import { conditionOf, summarize } from './summary.js';

export interface Reporter {
  controller: string;
}

/** Long enough to gather a burst of reports into one write, and longer for a status that is dearer to write. */
const restFor = (webhooks: number): number => 25 + 3 * webhooks;

/** Writes what this replica's reconcilers report about one set, in batches. */
export class StatusWriter {
  private readonly reports = new Map<Reporter, Report>();
  private readonly reconciler: Reconciler;
  private size = 1;

  constructor(
    private readonly target: SetTarget,
    private readonly options: ReconcilerOptions & { client: Client; events: Events },
  ) {
    this.reconciler = new Reconciler((run) => this.write(run), {
      ...options,
      rest: () => restFor(this.size),
    });
  }

  report(reporter: Reporter, report: Report): void {
    if (isDeepStrictEqual(report, this.reports.get(reporter))) return;
    this.reports.set(reporter, report);
    this.reconciler.trigger();
  }

  /** What it wrote stays, for the next holder to replace. */
  withdraw(reporter: Reporter): void {
    this.reports.delete(reporter);
  }

  stop(): void {
    this.reconciler.stop();
  }

  private async write(run: Run): Promise<void> {
    const set = await run.get(allSets, this.target.set);
    if (set?.metadata.uid !== this.target.uid || this.reports.size === 0) return;
    this.size = set.spec.webhooks.length;
    const reports = new Map(this.reports);
    const summary = summarize(set, [...reports.values()], timestamp(this.options.clock.now()));
    const status = JSON.parse(JSON.stringify(summary)) as Status;
    if (isDeepStrictEqual(status, set.status)) return;
    await this.options.client.patch(
      webhookSets,
      set,
      [{ op: 'add', path: '/status', value: status }],
      'status',
    );
    this.warnOfNewTrouble(reports, set.status);
  }

  private warnOfNewTrouble(reports: Map<Reporter, Report>, before: Status | undefined): void {
    const entries = new Map(before?.webhooks?.map((entry) => [entry.name, entry]));
    for (const [{ controller }, { webhooks }] of reports) {
      for (const [webhook, { conditions = {} }] of Object.entries(webhooks)) {
        for (const [type, found] of Object.entries(conditions)) {
          if (!found || !['waiting', 'stalled'].includes(outlookOf(found.reason))) continue;
          if (conditionOf(entries.get(webhook), type)?.reason === found.reason) continue;
          const { reason, message } = found;
          this.options.logger.warn(message, { controller, webhook, reason });
          this.options.events.record(this.target, {
            type: 'Warning',
            controller,
            reason,
            message: `Webhook ${webhook}: ${message}`,
          });
        }
      }
    }
  }
}
