import { type Calls, sumOfCalls } from '../../admission/calls.js';
import type { Finding } from '../../api/reasons.js';
import type { WebhookStatus } from '../../api/status.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { type Cancel, type Clock, timestamp } from '../../common/clock.js';
import { FailureLog } from '../../common/failure-log.js';
import { groupBy } from '../../common/group.js';
import { asStored } from '../../common/json.js';
import type { Cache } from '../../kube/cache.js';
import type { Client } from '../../kube/client.js';
import {
  mutatingConfigurations,
  validatingConfigurations,
  type WebhookConfiguration,
} from '../../kube/resources.js';
import { webhookSets } from '../../kube/sets.js';
import type { Settings } from '../../model/settings.js';
import { conditionOf, startsAfresh, summarize, webhookStatusOf } from '../../model/summary.js';
import { Reconciler, type ReconcilerOptions, type Run } from '../../runtime/reconciler.js';
import { allSets, intent } from '../objects/ownership.js';
import { readRecord } from '../state/record.js';
import type { Events } from '../status/events.js';
import { ANSWERING, asCalled, blame, type CalledWebhook } from './called.js';
import { CallHistory, type CallVerdict, QUIET_TIME, READ_EVERY } from './history.js';
import { CallReadings } from './readings.js';

export interface CallWatcherOptions extends ReconcilerOptions {
  sets: Cache<WebhookSet>;
  settings: Settings;
  events: Events;
  /** For the times in the status. `clock` paces the readings. */
  clusterClock: Clock;
  /** Whether this replica is the one that reads. */
  isReader(): boolean;
}

export interface WebhookCalls {
  set: string;
  webhook: string;
  calls: Calls;
}

type JudgedWebhook = CalledWebhook & { entry: WebhookStatus; verdict: CallVerdict };

/** A change of the condition. A null removes it. */
interface Change {
  set: string;
  /** The status that was judged. */
  entry: WebhookStatus;
  condition: Finding | null;
}

const idOf = (set: string, webhook: string): string => `${set} ${webhook}`;
const reasonOf = (entry: WebhookStatus): string | undefined => conditionOf(entry, 'Answering')?.reason;

/**
 * Keeps the condition Answering, from the API server's own counters. A probe cannot tell that a backend shakes hands
 * and then fails every call. It writes only when calls start or stop failing, so a healthy webhook costs no write.
 */
export class CallWatcher {
  private readonly client: Client;
  private readonly readings: CallReadings;
  private readonly failures: FailureLog;
  private readonly reconciler: Reconciler;
  private readonly unsubscribe: Cancel;
  private readonly histories = new Map<string, CallHistory>();
  /** When each webhook last started afresh, for as long as a reading may reach back before that. */
  private readonly freshSince = new Map<string, number>();
  private counted = new Map<string, WebhookCalls>();
  private nextReading = -Infinity;

  constructor(private readonly options: CallWatcherOptions) {
    this.client = options.caches.client;
    this.readings = new CallReadings(this.client.transport, options.clock);
    this.failures = new FailureLog(options);
    this.unsubscribe = options.sets.subscribe((current, previous) => this.notice(current, previous));
    this.reconciler = new Reconciler((run) => this.reconcile(run), options);
  }

  /** What this replica has seen the API servers count. Empty unless it is the reader. */
  totals(): WebhookCalls[] {
    return [...this.counted.values()].filter(({ set, webhook }) =>
      webhookStatusOf(this.options.sets.get(set), webhook),
    );
  }

  stop(): void {
    this.unsubscribe();
    this.reconciler.stop();
  }

  private notice(current: WebhookSet | undefined, previous: WebhookSet | undefined): void {
    const same = current?.metadata.uid === previous?.metadata.uid ? current : undefined;
    for (const entry of previous?.status?.webhooks ?? []) {
      if (previous && startsAfresh(entry, webhookStatusOf(same, entry.name)))
        this.forgetCalls(idOf(previous.metadata.name, entry.name));
    }
  }

  private forgetCalls(id: string): void {
    this.histories.delete(id);
    this.freshSince.set(id, this.options.clock.monotonic());
  }

  private async reconcile(run: Run): Promise<void> {
    const { clock } = this.options;
    const now = clock.monotonic();
    if (now < this.nextReading) return run.again(this.nextReading - now);
    for (const [id, time] of this.freshSince) if (now - time > QUIET_TIME) this.freshSince.delete(id);

    const called = await this.calledWebhooks(run);
    // With no webhook, the next one gets a reading as soon as it is accepted, and so before its first call.
    if (called.length > 0) this.nextReading = now + READ_EVERY;
    if (called.length > 0 && this.options.isReader()) await this.follow(called);
    else {
      this.readings.forget();
      this.histories.clear();
      this.counted.clear();
    }
    run.again(now + READ_EVERY - clock.monotonic());
  }

  private async calledWebhooks(run: Run): Promise<CalledWebhook[]> {
    const called: CalledWebhook[] = [];
    for (const { metadata } of await run.list(allSets, { select: intent })) {
      const stored = await readRecord(run, { set: metadata.name, uid: metadata.uid }, this.options.settings);
      for (const { current } of stored?.record.entries ?? []) {
        const one = current && asCalled(metadata.name, current);
        if (one) called.push(one);
      }
    }
    return called;
  }

  private async follow(called: CalledWebhook[]): Promise<void> {
    const interval = await this.readings.next().catch((error: unknown) => {
      this.failures.add("Could not read the API server's /metrics, so failing calls go unnoticed", error);
      return undefined;
    });
    const [totals, counted] = [this.counted, new Map<string, WebhookCalls>()];
    const verdicts = called.flatMap((one) => {
      const { set, webhook, keys } = one;
      const id = idOf(set, webhook.name);
      const calls = sumOfCalls(keys.map((key) => interval?.calls.get(key)));
      const total = sumOfCalls([totals.get(id)?.calls, calls]);
      counted.set(id, { set, webhook: webhook.name, calls: total });
      const entry = webhookStatusOf(this.options.sets.get(set), webhook.name);
      const verdict = entry?.route && this.judge(id, entry, interval && { since: interval.since, calls });
      if (!verdict || (verdict === 'failing' && reasonOf(entry) === 'CallsFailing')) return [];
      return { ...one, entry, verdict };
    });
    this.counted = counted;
    for (const id of this.histories.keys()) if (!counted.has(id)) this.histories.delete(id);
    for (const [set, changes] of groupBy(await this.changesFor(verdicts), (change) => change.set))
      await this.write(set, changes).catch((error: unknown) => {
        // The next reading comes to the same verdict.
        this.failures.add('Could not write the condition Answering', error, { set });
      });
  }

  private async changesFor(verdicts: JudgedWebhook[]): Promise<Change[]> {
    // Other people's configurations are not cached, and matter only now.
    const lists = new Map<string, WebhookConfiguration[]>();
    const changes: Change[] = [];
    for (const { verdict, entry, ...one } of verdicts) {
      const { type } = one.webhook;
      const resource = type === 'Mutating' ? mutatingConfigurations : validatingConfigurations;
      if (verdict === 'failing' && !lists.has(type))
        lists.set(type, (await this.client.list({ resource })).items);
      const conditions = { failing: blame(one, lists.get(type) ?? []), recovered: ANSWERING, quiet: null };
      const condition = conditions[verdict];
      if (condition?.reason === reasonOf(entry)) continue;
      // The failures so far may be those of a namesake that has just gone.
      const doubtful = verdict === 'failing' && reasonOf(entry) === 'NotChecked';
      if (doubtful) this.forgetCalls(idOf(one.set, entry.name));
      changes.push({ set: one.set, entry, condition: doubtful ? null : condition });
    }
    return changes;
  }

  private judge(
    id: string,
    entry: WebhookStatus,
    latest: { since: number; calls: Calls } | undefined,
  ): CallVerdict | undefined {
    const now = this.options.clock.monotonic();
    const history = this.histories.get(id) ?? new CallHistory(now, this.freshSince.get(id));
    this.histories.set(id, history);
    if (latest) history.add(latest.calls, latest.since, now);
    return history.judge((conditionOf(entry, 'Answering')?.status ?? 'True') !== 'True', now);
  }

  private async write(name: string, judged: Change[]): Promise<void> {
    const { sets, events, logger, clusterClock } = this.options;
    const set = sets.get(name);
    const changes = judged.filter(({ entry }) => !startsAfresh(entry, webhookStatusOf(set, entry.name)));
    if (!set || changes.length === 0) return;
    const webhooks = Object.fromEntries(
      changes.map(({ entry, condition }) => [entry.name, { conditions: { Answering: condition } }]),
    );
    const report = { generation: set.metadata.generation, webhooks };
    const value = asStored(summarize(set, [report], timestamp(clusterClock.now())));
    await this.client.patch(webhookSets, set, [{ op: 'add', path: '/status', value }], 'status');
    for (const { entry, condition } of changes) {
      if (condition?.reason !== 'CallsFailing') continue;
      const { reason, message } = condition;
      logger.warn(message, { set: name, webhook: entry.name, reason });
      events.record(
        { set: name, uid: set.metadata.uid },
        {
          type: 'Warning',
          controller: 'webhookset-controller',
          reason,
          message: `Webhook ${entry.name}: ${message}`,
        },
      );
    }
  }
}
