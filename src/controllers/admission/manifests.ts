import type { Policy } from '../../api/backends.js';
import { type Guard, guardFor, type Installation } from '../../api/guard.js';
import { GUARD_CONDITION, type MatchRule, type Selector } from '../../api/matching.js';
import { configurationName, qualifiedName } from '../../api/names.js';
import type { Webhook } from '../../api/webhook.js';
import { asStored } from '../../common/json.js';
import {
  admissionPolicies,
  type KubeObject,
  mutatingConfigurations,
  policyBindings,
  type Resource,
  validatingConfigurations,
} from '../../kube/resources.js';
import type { SetTarget } from '../context.js';
import { metadataFor } from '../objects/ownership.js';
import type { Address } from '../state/address.js';

// Every default and omission here is the API server's own, so that what we read back equals what we want.

interface Selecting {
  namespaceSelector?: Selector;
}

export interface AdmissionObject extends KubeObject {
  webhooks?: (Selecting & { clientConfig?: Address & { caBundle?: string } })[];
  spec?: { matchConstraints?: Selecting };
}

export interface Manifest {
  resource: Resource;
  object: AdmissionObject;
}

/** The part of a configuration or policy that holds its namespaceSelector. */
export const selectingPart = (object: AdmissionObject): Selecting | undefined =>
  object.webhooks?.[0] ?? object.spec?.matchConstraints;

const unlessEmpty = <T extends object>(value: T | undefined): T | undefined =>
  value && Object.keys(value).length > 0 ? value : undefined;

const storedSelector = ({ matchLabels, matchExpressions }: Selector = {}): Selector => ({
  matchLabels: unlessEmpty(matchLabels),
  matchExpressions: unlessEmpty(
    matchExpressions?.map((term) => ({ ...term, values: unlessEmpty(term.values) })),
  ),
});

const storedRules = (rules: MatchRule[] = []): MatchRule[] | undefined =>
  unlessEmpty(rules.map((rule) => ({ scope: '*', ...rule })));

const guardedConditions = (
  { matchConditions = [] }: Webhook,
  { expression }: Guard,
): Webhook['matchConditions'] =>
  unlessEmpty([...matchConditions, ...(expression ? [{ name: GUARD_CONDITION, expression }] : [])]);

function webhookEntry(set: string, webhook: Webhook, guard: Guard, clientConfig: Address): object {
  return {
    name: qualifiedName(set, webhook),
    clientConfig,
    rules: storedRules(webhook.rules),
    failurePolicy: webhook.failurePolicy ?? 'Fail',
    matchPolicy: webhook.matchPolicy ?? 'Equivalent',
    namespaceSelector: storedSelector(webhook.namespaceSelector),
    objectSelector: storedSelector(webhook.objectSelector),
    sideEffects: webhook.sideEffects ?? 'None',
    timeoutSeconds: webhook.timeoutSeconds ?? 10,
    admissionReviewVersions: webhook.admissionReviewVersions ?? ['v1'],
    reinvocationPolicy: webhook.type === 'Mutating' ? (webhook.reinvocationPolicy ?? 'Never') : undefined,
    matchConditions: guardedConditions(webhook, guard),
  };
}

function policySpec(webhook: Webhook, policy: Policy, guard: Guard): object {
  const { matchLabels, matchExpressions = [] } = webhook.namespaceSelector ?? {};
  const exempt = {
    key: 'kubernetes.io/metadata.name',
    operator: 'NotIn' as const,
    values: guard.excludedNamespaces,
  };
  return {
    failurePolicy: webhook.failurePolicy ?? 'Fail',
    matchConstraints: {
      matchPolicy: webhook.matchPolicy ?? 'Equivalent',
      namespaceSelector: storedSelector({
        matchLabels,
        matchExpressions: exempt.values.length > 0 ? [...matchExpressions, exempt] : matchExpressions,
      }),
      objectSelector: storedSelector(webhook.objectSelector),
      resourceRules: storedRules(webhook.rules),
      excludeResourceRules: storedRules(guard.excludedRules),
    },
    matchConditions: guardedConditions(webhook, guard),
    paramKind: policy.paramKind,
    variables: unlessEmpty(policy.variables),
    validations: unlessEmpty(
      policy.validations?.map((one) => ({ ...one, message: one.message || undefined })),
    ),
    auditAnnotations: unlessEmpty(policy.auditAnnotations),
  };
}

const bindingSpec = (policyName: string, { paramRef, validationActions = ['Deny'] }: Policy): object => ({
  policyName,
  validationActions,
  paramRef: paramRef && {
    parameterNotFoundAction: 'Deny',
    ...paramRef,
    selector: paramRef.selector && storedSelector(paramRef.selector),
  },
});

/** The objects that register an admission webhook, in the order to write them. */
export function manifestsFor(
  target: SetTarget,
  webhook: Webhook,
  clientConfig: Address,
  installation: Installation,
): Manifest[] {
  const guard = guardFor(webhook, installation);
  const name = configurationName(target.set, webhook);
  const metadata = metadataFor(target, { name, webhook: webhook.name });
  const manifest = (resource: Resource, body: object): Manifest => ({
    resource,
    object: asStored({ metadata, ...body }),
  });
  if (webhook.policy) {
    return [
      manifest(admissionPolicies, { spec: policySpec(webhook, webhook.policy, guard) }),
      manifest(policyBindings, { spec: bindingSpec(name, webhook.policy) }),
    ];
  }
  const resource = webhook.type === 'Mutating' ? mutatingConfigurations : validatingConfigurations;
  return [manifest(resource, { webhooks: [webhookEntry(target.set, webhook, guard, clientConfig)] })];
}
