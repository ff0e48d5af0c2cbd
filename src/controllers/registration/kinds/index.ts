import type { Webhook } from '../../../api/webhook.js';
import { type FormName, formNameOf } from '../../../model/registration/forms.js';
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

const KINDS: Record<FormName, Kind> = {
  configuration,
  validatingPolicy,
  mutatingPolicy,
  conversion,
  injection,
};

export const kindOf = (webhook: Webhook): Kind => KINDS[formNameOf(webhook)];

export const outlivesSet = (webhook: Webhook): boolean => kindOf(webhook).onRemoval === 'release';
export const ownsObjects = (webhook: Webhook): boolean => kindOf(webhook).onRemoval === 'prune';

/** Whether its server ran before the set and goes on after it: we start from the trust that we find, and leave its Secret. */
export const takesOver = (webhook: Webhook): boolean =>
  Boolean(webhook.tls?.adopt) || kindOf(webhook).onRemoval === 'keep';

export const needsFinalizer = ({ entries }: SetRecord): boolean =>
  entries.flatMap(versionsOf).some(outlivesSet);
