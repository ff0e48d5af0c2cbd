import type { ConditionType, Finding } from '../api/reasons.js';
import type { Status, WebhookStatus } from '../api/status.js';

/** A field that is present and undefined is removed; one that is absent is someone else's, and stays. */
export interface WebhookReport {
  fields?: Partial<Omit<WebhookStatus, 'name' | 'conditions'>>;
  /** A null removes the condition. An undefined leaves it as it is. */
  conditions?: Partial<Record<ConditionType, Finding | null>>;
  /** A Warning Event that comes from no condition. It is recorded once while it stays the same. */
  warning?: Finding;
}

/** One reconciler's part of a set's status. */
export interface Report {
  /** The generation that was observed. */
  generation: number;
  set?: Partial<Pick<Status, 'caSecretName' | 'caExpiry' | 'rotation' | 'lastHandledRotateCA'>>;
  webhooks: Record<string, WebhookReport>;
  /** The report lists every webhook of the set. */
  complete?: boolean;
  /** Another report is about to follow. */
  interim?: boolean;
}
