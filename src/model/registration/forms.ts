import { guardFor, type Installation } from '../../api/guard.js';
import { targetName } from '../../api/injection.js';
import { configurationName } from '../../api/names.js';
import { MAX_EXEMPTIONS, type WebhookStatus } from '../../api/status.js';
import type { Webhook } from '../../api/webhook.js';
import { backendName } from '../../manifests/injection-targets.js';
import { modeOf } from '../modes/index.js';

export type StatusFields = Pick<WebhookStatus, 'configurationName' | 'crd' | 'injected' | 'exemptions'>;

/** What a webhook registers, and under which name. The `Kind` of the same name reads and writes it. */
export interface Form {
  /** What messages call it. */
  noun: string;
  /** Milliseconds from a write until the API server acts on it. */
  pickupTime: number;
  /** The object that the webhook is written into, if that belongs to someone else. */
  hostObject?(webhook: Webhook): string | undefined;
  /**
   * What only one webhook may use, such as a CRD or a configuration's name: its name in messages, and the field that
   * chooses it.
   */
  exclusive?(set: string, webhook: Webhook): { name: string; field: keyof Webhook };
  statusFields(set: string, webhook: Webhook, installation: Installation): StatusFields;
  /** The message of the condition Registered, once it is true. */
  registeredMessage(webhook: Webhook): string;
}

/** One entry too many would make the API server refuse the status of the whole set. */
function withinLimit(exemptions: string[]): string[] {
  if (exemptions.length <= MAX_EXEMPTIONS) return exemptions;
  const shown = exemptions.slice(0, MAX_EXEMPTIONS - 1);
  return [...shown, `and ${exemptions.length - shown.length} more`];
}

const admissionForm = (noun: string, pickupTime: number, nameOf: typeof configurationName): Form => ({
  noun,
  pickupTime,
  exclusive: (set, webhook) => ({
    name: `the ${webhook.type.toLowerCase()} ${noun} ${configurationName(set, webhook)}`,
    field: 'configurationName',
  }),
  statusFields(set, webhook, installation) {
    const { exemptions } = guardFor(webhook, installation);
    return {
      configurationName: nameOf(set, webhook),
      exemptions: exemptions.length > 0 ? withinLimit(exemptions) : undefined,
    };
  },
  registeredMessage: (webhook) => modeOf(webhook).registeredMessage(webhook),
});

// The API server compiles changed policies once a second.
export const POLICY_PICKUP = 1200;

const policy = admissionForm('policy', POLICY_PICKUP, (set, webhook) =>
  modeOf(webhook).policyName(set, webhook),
);

const FORMS = {
  configuration: admissionForm('configuration', 0, configurationName),
  validatingPolicy: {
    ...policy,
    registeredMessage: (webhook) =>
      policy.registeredMessage(webhook) +
      (webhook.policy?.workloads ? ' A second policy judges the templates of workloads.' : ''),
  },
  mutatingPolicy: policy,
  conversion: {
    noun: 'conversion',
    pickupTime: 0,
    hostObject: ({ crd }) => crd,
    exclusive: (_, { crd }) => ({ name: `CRD ${crd}`, field: 'crd' }),
    statusFields: (_, { crd }) => ({ crd }),
    registeredMessage: ({ crd }) => `The API server converts ${crd} through it.`,
  },
  injection: {
    noun: 'injection',
    pickupTime: 0,
    hostObject: (webhook) => `the callers of ${backendName(webhook)}`,
    statusFields: () => ({}),
    registeredMessage: ({ into = [] }) => `Its caBundle is in ${into.map(targetName).join(', ')}.`,
  },
} satisfies Record<string, Form>;

export type FormName = keyof typeof FORMS;

export function formNameOf({ type, policy }: Webhook): FormName {
  if (type === 'Conversion') return 'conversion';
  if (type === 'Injection') return 'injection';
  if (!policy) return 'configuration';
  return type === 'Mutating' ? 'mutatingPolicy' : 'validatingPolicy';
}

export const formOf = (webhook: Webhook): Form => FORMS[formNameOf(webhook)];

/** What messages call a webhook's registration. `webhook` is undefined if it was removed. */
export const nounOf = (webhook: Webhook | undefined): string =>
  (webhook ? formOf(webhook) : FORMS.configuration).noun;

/** Whether two versions are registered in the same place, so that one replaces the other. */
export const sameHostObject = (a: Webhook, b: Webhook): boolean =>
  formOf(a).hostObject?.(a) === formOf(b).hostObject?.(b);
