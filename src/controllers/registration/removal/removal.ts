import type { Finding } from '../../../api/reasons.js';
import type { Webhook } from '../../../api/webhook.js';
import type { WebhookSet } from '../../../api/webhookset.js';
import type { WebhookReport } from '../../../model/report.js';
import type { DesiredObject, Registration, Scope } from '../kinds/kind.js';
import type { Inputs } from '../plan.js';
import type { WebhookState } from '../webhook-state.js';

/** One run's view of a webhook. `versions` are those that its reconciler's kinds register. */
export interface Pass extends Scope, WebhookState, Pick<Inputs, 'versions' | 'registrations'> {
  now: number;
  onDeleted: (registration: Registration) => void;
}

/** What a reconciler does about registrations that are no longer wanted. The steps are in the order of a run. */
export interface Removal {
  /** Whether the reconciler has work in this set. */
  attends(set: WebhookSet): boolean;
  /** Resolves to a report if the webhook is switched off, which ends the run. */
  disable?(pass: Pass, current: Webhook | undefined): Promise<WebhookReport | undefined>;
  /** Removes what the written objects replace. Resolves to the reason why that has to wait, if it has to. */
  replace?(
    pass: Pass,
    webhook: Webhook,
    written: DesiredObject[],
    confirm: () => Promise<unknown>,
  ): Promise<Finding | undefined>;
  /** Undoes what only removed versions need, and calls `maintain` for one that has to stay. */
  release?(
    pass: Pass,
    current: Webhook | undefined,
    maintain: (live: Webhook) => Promise<unknown>,
  ): Promise<WebhookReport['conditions']>;
}

/** Undoes nothing: the objects go on working. */
export const keeping: Removal = { attends: ({ metadata }) => !metadata.deletionTimestamp };
