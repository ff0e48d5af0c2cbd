import type { Webhook } from '../../api/webhook.js';

/** Whether the answer to a call counts, or is only recorded. */
export type CallRole = 'enforced' | 'shadow';

/** A plain path at which the operator answers for a webhook. */
export interface Mount {
  role: CallRole;
  path: string;
}

/** A share of a webhook's requests, as an entry of its configuration. */
export interface EntryDraft {
  name: string;
  role: CallRole;
  webhook: Webhook;
}

/**
 * How the API server finds a policy's params. Under `Fail`, trouble with them denies whatever the binding says.
 * - `unsure`: it may not know their kind. A CRD can be deleted, and is unknown for up to 30 s after its creation and
 *   after each start of an API server (kubernetes/kubernetes#122658).
 * - `perNamespace`: it looks in the request's namespace, and a cluster-scoped request has none.
 */
export type ParamLookup = 'sure' | 'unsure' | 'perNamespace';

/** All that a webhook's `mode` decides about how it is registered and routed. In each list, what enforces comes first. */
export interface Mode {
  entries(set: string, webhook: Webhook): EntryDraft[];
  /** The webhooks whose policies make up this one. */
  policies(set: string, webhook: Webhook, lookup: ParamLookup): Webhook[];
  /** The policy that status names. */
  policyName(set: string, webhook: Webhook): string;
  mounts(set: string, webhook: Webhook): Mount[];
  /** What tells this stage of a rollout from the others. Empty outside a rollout. */
  stage(webhook: Webhook): unknown[];
  /** Whether it is enforced anywhere. */
  enforces(webhook: Webhook): boolean;
  /** Whether the edit from `live` to `next` is registered without waiting for a backend. */
  eases(live: Webhook, next: Webhook, sameBackend: boolean): boolean;
  registeredMessage(webhook: Webhook): string;
}
