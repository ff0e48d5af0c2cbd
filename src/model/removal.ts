import { isAdmission, type Webhook } from '../api/webhook.js';
import { type SetRecord, versionsOf } from './record-format.js';

// What the other controllers need to know of a webhook's removal. Exactly one of the first three holds.

/** The operator created the webhook's objects, and it or the garbage collector deletes them. */
export const ownsObjects: (webhook: Webhook) => boolean = isAdmission;

/**
 * The webhook's objects are someone else's and go on working, so what the operator wrote there stays, and so does the
 * Secret.
 */
export const isLeftInPlace = ({ type }: Webhook): boolean => type === 'Injection';

/**
 * Its object is someone else's, and our part is undone once that is safe. Until then the set has a finalizer, and
 * what the webhook needs has no owner. This is also the safe answer for a type that only a newer release knows.
 */
export const outlivesSet = (webhook: Webhook): boolean => !ownsObjects(webhook) && !isLeftInPlace(webhook);

/**
 * Whether the webhook's server ran before the set and outlives it. The operator then keeps the CAs that it finds, and
 * leaves the Secret behind.
 */
export const takesOver = (webhook: Webhook): boolean => Boolean(webhook.tls?.adopt) || isLeftInPlace(webhook);

export const needsFinalizer = ({ entries }: SetRecord): boolean =>
  entries.some((entry) => versionsOf(entry).some(outlivesSet));
