import { type Guard, guardFor, type Installation } from '../../../api/guard.js';
import { failOpenName } from '../../../api/names.js';
import { sideEffectsOf, type Webhook } from '../../../api/webhook.js';
import {
  type ClientConfig,
  mutatingConfigurations,
  validatingConfigurations,
} from '../../../kube/resources.js';
import { modeOf } from '../../../model/modes/index.js';
import { shadowAddress } from '../../backend/shadow.js';
import type { SetTarget } from '../../context.js';
import type { Candidate, Kind, Manifest } from './kind.js';
import { guardedConditions, storedRules, storedSelector } from '../../../model/registration/stored.js';
import { desireOwned, manifestOf, observeOwned } from './owned.js';

/** A controller that renews a Lease gives up after 5 s. */
const FAIL_OPEN_TIMEOUT = 3;

/** A MutatingWebhookConfiguration or ValidatingWebhookConfiguration for one webhook. */
export const configuration: Kind = {
  dryRunManifests: ({ settings }, target, candidate) =>
    Promise.resolve([
      configurationManifest(
        target,
        candidate,
        settings,
        shadowAddress(target.set, candidate.webhook, settings),
      ),
    ]),

  observe: (run, _, target) =>
    observeOwned(run, target, configuration, [
      [mutatingConfigurations, 'Mutating'],
      [validatingConfigurations, 'Validating'],
    ]),

  async desired(scope, candidate) {
    const { context, target } = scope;
    return [
      await desireOwned(
        scope,
        configurationManifest(target, candidate, context.settings, candidate.shadowConfig),
      ),
    ];
  },
};

/** The entries share one object, so that the API server sees a change of mode or tier whole or not at all. */
export function configurationManifest(
  target: SetTarget,
  { webhook, clientConfig }: Candidate,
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
    timeoutSeconds: webhook.timeoutSeconds ?? 10,
    admissionReviewVersions: webhook.admissionReviewVersions ?? ['v1'],
    reinvocationPolicy: webhook.type === 'Mutating' ? (webhook.reinvocationPolicy ?? 'Never') : undefined,
    matchConditions: guardedConditions(webhook, { expression }),
  };
}
