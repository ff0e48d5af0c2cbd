import { type Guard, guardFor, type Installation } from '../../api/guard.js';
import { failOpenName } from '../../api/names.js';
import { DEFAULT_TIMEOUT_SECONDS, sideEffectsOf, type Webhook } from '../../api/webhook.js';
import { type ClientConfig, mutatingConfigurations, validatingConfigurations } from '../../kube/resources.js';
import { modeOf } from '../modes/index.js';
import type { SetTarget } from '../settings.js';
import { guardedConditions, type Manifest, manifestOf, storedRules, storedSelector } from './stored.js';

/** A controller that renews a Lease gives up after 5 s. */
const FAIL_OPEN_TIMEOUT = 3;

/** The entries share one object, so that the API server sees a change of mode or tier whole or not at all. */
export function configurationManifest(
  target: SetTarget,
  { webhook, clientConfig }: { webhook: Webhook; clientConfig: ClientConfig },
  installation: Installation,
  shadowConfig?: ClientConfig,
): Manifest {
  const addresses = { enforced: clientConfig, shadow: shadowConfig };
  const parts = modeOf(webhook)
    .entries(target.set, webhook)
    .map((entry) => ({ ...entry, address: addresses[entry.role], ...guardFor(entry.webhook, installation) }));
  const failingOpen = parts.flatMap((part) =>
    part.failOpenExpression
      ? {
          ...part,
          name: failOpenName(target.set, webhook),
          webhook: asFailingOpen(part.webhook),
          expression: part.failOpenExpression,
        }
      : [],
  );
  const webhooks = [...parts, ...failingOpen].map(entryOf);
  const resource = webhook.type === 'Mutating' ? mutatingConfigurations : validatingConfigurations;
  return manifestOf(target, webhook, resource, { webhooks });
}

const asFailingOpen = (webhook: Webhook): Webhook => ({
  ...webhook,
  failurePolicy: 'Ignore',
  timeoutSeconds: Math.min(webhook.timeoutSeconds ?? FAIL_OPEN_TIMEOUT, FAIL_OPEN_TIMEOUT),
});

interface ConfigurationEntry extends Pick<Guard, 'expression'> {
  name: string;
  webhook: Webhook;
  address: ClientConfig | undefined;
}

function entryOf({ name, webhook, address, expression }: ConfigurationEntry): object {
  return {
    name,
    clientConfig: address,
    rules: storedRules(webhook.rules),
    failurePolicy: webhook.failurePolicy ?? 'Fail',
    matchPolicy: webhook.matchPolicy ?? 'Equivalent',
    namespaceSelector: storedSelector(webhook.namespaceSelector),
    objectSelector: storedSelector(webhook.objectSelector),
    sideEffects: sideEffectsOf(webhook),
    timeoutSeconds: webhook.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS,
    admissionReviewVersions: webhook.admissionReviewVersions ?? ['v1'],
    reinvocationPolicy: webhook.type === 'Mutating' ? (webhook.reinvocationPolicy ?? 'Never') : undefined,
    matchConditions: guardedConditions(webhook, { expression }),
  };
}
