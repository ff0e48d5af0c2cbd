import type { ConditionType } from '../api/reasons.js';
import type { WebhookType } from '../api/webhook.js';
import type { ClusterClock } from '../common/cluster-clock.js';
import type { Logger } from '../common/logger.js';
import type { Client } from '../kube/client.js';
import type { Discovery } from '../kube/discovery.js';
import type { Settings, SetTarget } from '../model/settings.js';
import type { Reconcile } from '../runtime/reconciler.js';
import type { Named } from '../runtime/registry.js';
import type { Turns } from '../runtime/turns.js';
import type { Prober } from './backend/prober.js';
import type { Reachability } from './backend/reachability.js';
import type { HandlerFailures } from './hosting/failures.js';
import type { Serving } from './hosting/serving.js';
import type { Report } from '../model/report.js';

export type { Settings, SetTarget };

/** What all reconcilers of one operator share. */
export interface Environment {
  settings: Settings;
  identity: string;
  clock: ClusterClock;
  discovery: Discovery;
  /** For polls that several reconcilers share, so under no Lease. */
  reader: Pick<Client, 'get' | 'list'>;
  serving: Serving;
  handlerFailures: HandlerFailures;
  reachability: Reachability;
  prober: Prober;
  turns: Turns;
}

/** What one reconciler works with. */
export interface Context extends Environment {
  /** The set's name. Sets take turns at probes and API requests. */
  set: string;
  /** Refuses to send once the Lease is lost. */
  client: Client;
  logger: Logger;
  /** Replaces this reconciler's part of the set's status. */
  report: (report: Report) => void;
  /** Logs, and records an Event on the set. */
  recordEvent: (reason: string, message: string, type?: 'Normal' | 'Warning') => void;
}

export interface WebhookTarget extends SetTarget {
  webhook: string;
}

interface Described extends Named {
  description: string;
  /** The condition that shows a failed request of this controller. */
  condition: ConditionType;
}

/** Runs under the set's Lease. */
export interface SetController extends Described {
  scope: 'set';
  create(context: Context, target: SetTarget): Reconcile;
}

/** Runs once for each webhook of its types, under that webhook's Lease. */
export interface WebhookController extends Described {
  scope: 'webhook';
  types: readonly WebhookType[];
  /** Does not make a replica a candidate for the Lease by itself. */
  auxiliary?: boolean;
  create(context: Context, target: WebhookTarget): Reconcile;
}

export type Controller = SetController | WebhookController;
