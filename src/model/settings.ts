import type { Installation } from '../api/guard.js';
import type { ModuleLimits } from '../common/budget.js';

/** How the API server reaches hosted webhooks. */
export interface Settings extends Installation {
  /** The port that the webhook server listens on. */
  webhookPort: number;
  /** Set for an operator outside the cluster. */
  external?: { host: string; port: number };
  /** The webhook server refuses an admission review that comes with no client certificate of `--client-ca`. */
  verifiesCallers?: boolean;
  /** Milliseconds for which a replica goes on answering after it has handed in its heartbeat. */
  drainTime?: number;
  /** Milliseconds that the API servers get to learn of a new kind of params. */
  paramKindDelay?: number;
  /** Absent where `plugin.code` does not run. */
  moduleLimits?: ModuleLimits;
}

export interface SetTarget {
  set: string;
  uid: string;
}
