import { guardFor, type Installation } from '../../api/guard.js';
import { configurationName, workloadPolicyName } from '../../api/names.js';
import type { Policy } from '../../api/policy.js';
import type { Webhook } from '../../api/webhook.js';
import { modeOf } from '../modes/index.js';
import type { ParamLookup } from '../modes/mode.js';
import type { SetTarget } from '../settings.js';
import type { PolicyApi } from './policy-apis.js';
import {
  guardedConditions,
  type Manifest,
  manifestOf,
  storedRules,
  storedSelector,
  unlessEmpty,
} from './stored.js';

export type Pair = [policy: Manifest, binding: Manifest];

/** Returns a webhook for each policy that `webhook` registers. */
export async function policyWebhooksOf(
  set: string,
  webhook: Webhook,
  lookup: ParamLookup,
): Promise<Webhook[]> {
  const own = modeOf(webhook).policies(set, webhook, lookup);
  if (!webhook.policy?.workloads) return own;
  // This is loaded on first use, as it needs the CEL parser.
  const { workloadWebhookOf } = await import('../../admission/workloads/policy.js');
  return own.flatMap((one) => [
    one,
    { ...workloadWebhookOf(one), configurationName: workloadPolicyName(configurationName(set, one)) },
  ]);
}

/**
 * The dry run leaves out the paramRef, which the API server would validate against a policy that does not exist yet.
 */
export async function dryRunPolicies(
  api: PolicyApi,
  target: SetTarget,
  webhook: Webhook,
  installation: Installation,
): Promise<Manifest[]> {
  const unbound = { ...webhook, policy: { ...webhook.policy, paramRef: undefined } };
  const webhooks = await policyWebhooksOf(target.set, unbound, 'unsure');
  return webhooks.flatMap((one) => policyAndBinding(api, target, one, installation));
}

export function policyAndBinding(
  api: PolicyApi,
  target: SetTarget,
  webhook: Webhook,
  installation: Installation,
): Pair {
  const { policy = {} } = webhook;
  const spec = { ...sharedSpec(webhook, policy, installation), ...api.policyFields(webhook) };
  const binding = {
    policyName: configurationName(target.set, webhook),
    paramRef: storedParamRef(policy),
    ...api.bindingFields(webhook),
  };
  return [
    manifestOf(target, webhook, api.policies, { spec }),
    manifestOf(target, webhook, api.bindings, { spec: binding }),
  ];
}

function sharedSpec(webhook: Webhook, policy: Policy, installation: Installation): object {
  const guard = guardFor(webhook, installation);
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
      excludeResourceRules: storedRules([...(policy.excludeRules ?? []), ...guard.excludedRules]),
    },
    matchConditions: guardedConditions(webhook, guard),
    paramKind: policy.paramKind,
    variables: unlessEmpty(policy.variables),
  };
}

const storedParamRef = ({ paramRef }: Policy): Policy['paramRef'] =>
  paramRef && {
    parameterNotFoundAction: 'Deny',
    ...paramRef,
    selector: paramRef.selector && storedSelector(paramRef.selector),
  };
