import { type Criteria, criteriaOfEntry, criteriaOfPolicy } from '../../admission/match.js';
import type { Webhook } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { MUTATING_APIS, type PolicyApi, VALIDATING_API } from '../../model/registration/policy-apis.js';
import {
  type AdmissionPolicy,
  type KubeObject,
  mutatingConfigurations,
  type PolicyBinding,
  validatingConfigurations,
  type WebhookConfiguration,
} from '../../kube/resources.js';
import type { Served } from '../../kube/served.js';
import { creatorOf, webhookOf } from '../../manifests/ownership.js';
import { apiVersionOf } from '../../schema/catalog.js';
import type { AuditApi } from './api.js';

/** The steps of admission, in their order. A request that one step refuses reaches no later one. */
export const STEPS = ['MutatingPolicy', 'MutatingWebhook', 'ValidatingPolicy', 'ValidatingWebhook'] as const;
export type Step = (typeof STEPS)[number];

/**
 * An entry of a webhook configuration, or a policy with one of its bindings, whoever registered it. An audit goes by
 * these and not by the spec, as they hold the guard, the exceptions and the two halves of a canary.
 */
export interface Hook extends Criteria {
  step: Step;
  /** What denials and metrics call it. */
  name: string;
  binding?: string;
  /** The webhook of a set that it belongs to. `id` is `SET/NAME`. */
  owner?: { id: string; webhook: Webhook };
  /** Its failures let a request pass. */
  failsOpen: boolean;
  /** What a failed validation of a policy does. */
  actions?: string[];
  /** It cannot tell an object from a copy under another name. */
  ignoresName?: boolean;
}

export const mutates = ({ step }: Hook): boolean => step.startsWith('Mutating');
export const isCalled = ({ step }: Hook): boolean => step.endsWith('Webhook');
export const describeHook = (hook: Hook): string =>
  hook.owner?.id ?? `${isCalled(hook) ? 'webhook' : 'policy'} ${hook.name}`;

function ownerOf(object: KubeObject, sets: WebhookSet[]): Hook['owner'] {
  const set = sets.find(({ metadata }) => metadata.name === creatorOf(object));
  const webhook = set?.spec.webhooks.find(({ name }) => name === webhookOf(object));
  return set && webhook && { id: `${set.metadata.name}/${webhook.name}`, webhook };
}

export const hooksOfConfigurations = (
  step: Step,
  configurations: WebhookConfiguration[],
  sets: WebhookSet[],
): Hook[] =>
  configurations.flatMap((configuration) =>
    (configuration.webhooks ?? []).map((entry) => ({
      step,
      name: entry.name,
      owner: ownerOf(configuration, sets),
      ...criteriaOfEntry(entry),
      failsOpen: entry.failurePolicy === 'Ignore',
    })),
  );

// Any use of the object, its metadata or the request other than to select a field that is not the name.
const MAY_READ_NAME =
  /\b(object(?!\.\??(?!metadata\b)\w|\.\??metadata\.\??(?!name\b)\w)|request(?!\.\??(?!name\b)\w))\b/;

function ignoresName({ mutations = [], variables = [] }: NonNullable<AdmissionPolicy['spec']>): boolean {
  const patches = mutations.flatMap((one) => one.jsonPatch ?? one.applyConfiguration ?? []);
  return ![...patches, ...variables].some(({ expression }) => MAY_READ_NAME.test(expression));
}

export const hooksOfPolicies = (
  step: Step,
  policies: AdmissionPolicy[],
  bindings: PolicyBinding[],
  sets: WebhookSet[],
): Hook[] =>
  bindings.flatMap((binding) => {
    const { policyName: name = '', validationActions } = binding.spec ?? {};
    const spec = policies.find(({ metadata }) => metadata.name === name)?.spec;
    if (!spec) return [];
    return {
      step,
      name,
      binding: binding.metadata.name,
      owner: ownerOf(binding, sets),
      ...criteriaOfPolicy({ spec }, binding),
      failsOpen: spec.failurePolicy === 'Ignore',
      // With only audit annotations there is no verdict to miss.
      actions: spec.validations?.length ? validationActions : undefined,
      ignoresName: step === 'MutatingPolicy' && ignoresName(spec),
    };
  });

export async function readHooks(api: AuditApi, served: Served[], sets: WebhookSet[]): Promise<Hook[]> {
  const isServed = ({ policies: { apiVersion, plural } }: PolicyApi): boolean =>
    served.some(
      (one) => apiVersionOf(one) === apiVersion && one.endpoints.some((at) => at.plural === plural),
    );
  const ofPolicies = async (step: Step, versions: PolicyApi[]): Promise<Hook[]> => {
    const newest = versions.find(isServed);
    if (!newest) return [];
    return hooksOfPolicies(step, await api.list(newest.policies), await api.list(newest.bindings), sets);
  };
  const configurations = [
    ['MutatingWebhook', mutatingConfigurations],
    ['ValidatingWebhook', validatingConfigurations],
  ] as const;
  const lists = await Promise.all([
    ofPolicies('MutatingPolicy', MUTATING_APIS),
    ofPolicies('ValidatingPolicy', [VALIDATING_API]),
    ...configurations.map(async ([step, resource]) =>
      hooksOfConfigurations(step, await api.list<KubeObject>(resource), sets),
    ),
  ]);
  return lists.flat();
}
