import type { Webhook } from '../../../api/webhook.js';
import { type FormName, formNameOf } from '../../../model/registration/forms.js';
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

/** The cluster may lack its API, so it is looked for only where it is used. */
export const isOptional = (kind: Kind): boolean => kind === mutatingPolicy;
