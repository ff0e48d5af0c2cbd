import { isAdmission, type Webhook } from '../api/webhook.js';
import { type SetRecord, versionsOf } from './record-format.js';

// What the other controllers need to know of a webhook's removal. Exactly one of the first three holds.

/** We created its objects, and we or the garbage collector delete them. */
export const ownsObjects: (webhook: Webhook) => boolean = isAdmission;

/** Its objects are someone else's and go on working, so our part and the webhook's Secret stay. */
export const isLeftInPlace = ({ type }: Webhook): boolean => type === 'Injection';

/**
 * Its object is someone else's, and our part is undone once that is safe. Until then the set has a finalizer, and
 * what the webhook needs has no owner. This is also the safe answer for a type that only a newer release knows.
 */
export const outlivesSet = (webhook: Webhook): boolean => !ownsObjects(webhook) && !isLeftInPlace(webhook);

/** Whether its server ran before the set and goes on after it: we start from the trust that we find, and leave its Secret. */
export const takesOver = (webhook: Webhook): boolean => Boolean(webhook.tls?.adopt) || isLeftInPlace(webhook);

export const needsFinalizer = ({ entries }: SetRecord): boolean =>
  entries.some((entry) => versionsOf(entry).some(outlivesSet));
