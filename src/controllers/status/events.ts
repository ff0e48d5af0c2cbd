import { MAX_MESSAGE } from '../../api/status.js';
import { isDerivedName, sourceOf } from '../../api/tenants/names.js';
import { TENANT_SET_KIND } from '../../api/tenants/set.js';
import { API_VERSION, KIND, type WebhookSet } from '../../api/webhookset.js';
import { type Clock, timestamp } from '../../common/clock.js';
import { FailureLog } from '../../common/failure-log.js';
import type { Logger } from '../../common/logger.js';
import type { Cache } from '../../kube/cache.js';
import type { Client } from '../../kube/client.js';
import { events } from '../../kube/resources.js';
import { Queue } from '../../runtime/queue.js';
import type { SetTarget } from '../context.js';

export interface SetEvent {
  type: 'Normal' | 'Warning';
  controller: string;
  reason: string;
  message: string;
}

const BACKLOG = 500;
const GAP = 100;

/** With a namespace, it is a NamespacedWebhookSet. */
type EventSubject = SetTarget & { namespace?: string };

type Pending = EventSubject & SetEvent & { time: string };

const TOPIC = ['uid', 'controller', 'type', 'reason'] as const;

interface EventsOptions {
  client: Client;
  clock: Clock;
  logger: Logger;
  identity: string;
  sets?: Pick<Cache<WebhookSet>, 'get'>;
}

/** Records Events on sets, ten a second at most. They are best effort: the log has them all. */
export class Events {
  private readonly backlog: Pending[] = [];
  private readonly queue: Queue;
  private readonly failures: FailureLog;

  constructor(private readonly options: EventsOptions) {
    const { clock, logger } = options;
    this.failures = new FailureLog(options);
    this.queue = new Queue(() => this.writeNext(), {
      clock,
      logger,
      rest: () => GAP,
    });
  }

  /** Merges the Event into a queued one of the same set and reason, if the message fits. */
  record(target: EventSubject, setEvent: SetEvent): void {
    const subject = this.subjectOf(target);
    if (!subject) return;
    const incoming = { ...subject, ...setEvent, time: timestamp(this.options.clock.now()) };
    const waiting = this.backlog.find(
      (other) =>
        TOPIC.every((key) => other[key] === incoming[key]) &&
        other.message.length + incoming.message.length < MAX_MESSAGE,
    );
    if (waiting) waiting.message += ` ${incoming.message}`;
    else if (this.backlog.length < BACKLOG) this.backlog.push(incoming);
    this.queue.trigger();
  }

  stop(): void {
    this.queue.stop();
  }

  /** The Events of a derived set go to its tenant alone: the default namespace may be another tenant's. */
  private subjectOf(target: EventSubject): EventSubject | undefined {
    if (target.namespace || !isDerivedName(target.set)) return target;
    const set = this.options.sets?.get(target.set);
    const source = set && sourceOf(set);
    return source ? { set: source.name, uid: source.uid ?? '', namespace: source.namespace } : set && target;
  }

  private async writeNext(): Promise<void> {
    const { client, identity } = this.options;
    const next = this.backlog.shift();
    if (!next) return;
    if (this.backlog.length > 0) this.queue.trigger();
    const { set, uid, namespace, type, controller, reason, message, time } = next;
    const event = {
      // Events of a cluster-scoped object live in the default namespace.
      metadata: { name: `${set}.${crypto.randomUUID()}`, namespace: namespace ?? 'default' },
      involvedObject: {
        apiVersion: API_VERSION,
        kind: namespace ? TENANT_SET_KIND : KIND,
        namespace,
        name: set,
        uid,
      },
      type,
      reason,
      message: message.slice(0, MAX_MESSAGE),
      source: { component: controller },
      reportingComponent: controller,
      reportingInstance: identity,
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    await client.create(events, event).catch((error: unknown) => {
      this.failures.add('Could not record an Event', error, { set });
    });
  }
}
