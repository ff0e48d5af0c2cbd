import type { Webhook } from '../../../api/webhook.js';
import { type SetRecord, versionsOf } from '../../state/record.js';
import { configuration } from './configuration.js';
import { conversion } from './conversion.js';
import { injection } from './injection.js';
import type { Kind } from './kind.js';
import { mutatingPolicy } from './mutating-policy.js';
import { validatingPolicy } from './policy.js';

/** The kinds that each controller runs. An edit can move a webhook between the kinds of one list without a gap. */
export const ADMISSION_KINDS: readonly Kind[] = [configuration, validatingPolicy, mutatingPolicy];
export const CONVERSION_KINDS: readonly Kind[] = [conversion];
export const INJECTION_KINDS: readonly Kind[] = [injection];
export const ALL_KINDS: readonly Kind[] = [...ADMISSION_KINDS, ...CONVERSION_KINDS, ...INJECTION_KINDS];

export function kindOf({ type, policy }: Webhook): Kind {
  switch (type) {
    case 'Mutating':
      return policy ? mutatingPolicy : configuration;
    case 'Validating':
      return policy ? validatingPolicy : configuration;
    case 'Conversion':
      return conversion;
    case 'Injection':
      return injection;
  }
}

export const outlivesSet = (webhook: Webhook): boolean => kindOf(webhook).onRemoval === 'release';
export const ownsObjects = (webhook: Webhook): boolean => kindOf(webhook).onRemoval === 'prune';

/** Whether its server ran before the set and goes on after it: we start from the trust that we find, and leave its Secret. */
export const takesOver = (webhook: Webhook): boolean =>
  Boolean(webhook.tls?.adopt) || kindOf(webhook).onRemoval === 'keep';

/** Also takes a webhook that was removed, or whose type has no kind in this release. */
export const nounOf = (webhook: Webhook | undefined): string =>
  ((webhook && kindOf(webhook)) ?? configuration).noun;

export const needsFinalizer = ({ entries }: SetRecord): boolean =>
  entries.flatMap(versionsOf).some(outlivesSet);

/** Whether two versions are registered in the same place, so that one replaces the other. */
export const sameHostObject = (a: Webhook, b: Webhook): boolean =>
  kindOf(a).hostObject?.(a) === kindOf(b).hostObject?.(b);
