import pLimit from 'p-limit';
import { MAX_MESSAGE } from '../../api/status.js';
import { API_VERSION, KIND } from '../../api/webhookset.js';
import { type Clock, timestamp } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import type { Logger } from '../../common/logger.js';
import type { Client } from '../../kube/client.js';
import { events } from '../../kube/resources.js';
import type { SetTarget } from '../context.js';

export interface Announcement {
  type: 'Normal' | 'Warning';
  controller: string;
  reason: string;
  message: string;
}

const BACKLOG = 500;

/** Records Events on sets, one at a time and behind all real work. They are best effort: the log has them all. */
export class Events {
  private readonly line = pLimit(1);

  constructor(private readonly options: { client: Client; clock: Clock; logger: Logger; identity: string }) {}

  record({ set, uid }: SetTarget, { type, controller, reason, message }: Announcement): void {
    const { client, clock, logger, identity } = this.options;
    if (this.line.pendingCount >= BACKLOG) return;
    const now = timestamp(clock.now());
    const event = {
      // Events of a cluster-scoped object live in the default namespace.
      metadata: { name: `${set}.${crypto.randomUUID()}`, namespace: 'default' },
      involvedObject: { apiVersion: API_VERSION, kind: KIND, name: set, uid },
      type,
      reason,
      message: message.slice(0, MAX_MESSAGE),
      source: { component: controller },
      reportingComponent: controller,
      reportingInstance: identity,
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.line(() => client.create(events, event)).catch((error: unknown) => {
      logger.debug('Could not record an Event', { set, error: messageOf(error) });
    });
  }

  stop(): void {
    this.line.clearQueue();
  }
}
