import { guardFor, type Installation } from '../../../api/guard.js';
import { configurationName } from '../../../api/names.js';
import type { Policy } from '../../../api/policy.js';
import { type Finding, finding } from '../../../api/reasons.js';
import type { Webhook } from '../../../api/webhook.js';
import type { Resource } from '../../../kube/resources.js';
import { modeOf } from '../../../model/modes/index.js';
import type { Run } from '../../../runtime/reconciler.js';
import { paramsReadiness } from '../../backend/params.js';
import type { Context, SetTarget } from '../../context.js';
import type { DesiredObject, Manifest, Scope } from './kind.js';
import {
  guardedConditions,
  storedRules,
  storedSelector,
  unlessEmpty,
} from '../../../model/registration/stored.js';
import { manifestOf } from './owned.js';
import { pinParamInformer } from './param-informer.js';
import type { PolicyApi } from '../../../model/registration/policy-apis.js';
import { desirePair, type Pair } from './policy-pair.js';
import { readParamLookup } from './shadow-params.js';

// What validating and mutating policies share.

export const API_RECHECK = 3000;
export const CHECKING = finding('Progressing', 'Checking this version.');

export const notServed = ({ kind }: Pick<Resource, 'kind'>): Finding =>
  finding(
    'APIUnavailable',
    `The cluster does not serve ${kind}. Switch that API on, or choose another backend.`,
  );

/** Asked before the dry run, whose refusal of an unknown kind speaks only of permissions. */
export function unknownParamKind(run: Run, context: Context, { policy }: Webhook): Finding | undefined {
  if (!policy?.paramKind) return undefined;
  const found = paramsReadiness(run, context, { paramKind: policy.paramKind });
  return found?.reason === 'ParamsResolved' ? undefined : (found ?? CHECKING);
}

/** For a dry run: the API server validates a binding's paramRef against its policy, which does not exist yet. */
export const withoutParamRef = (webhook: Webhook): Webhook => ({
  ...webhook,
  policy: { ...webhook.policy, paramRef: undefined },
});

export async function desirePolicy(scope: Scope, api: PolicyApi, webhook: Webhook): Promise<DesiredObject[]> {
  const paramKind = webhook.policy?.paramKind;
  if (paramKind) await pinParamInformer(scope.run, scope.context, api, paramKind);
  const lookup = await readParamLookup(scope.run, scope.context, webhook);
  const { target, context } = scope;
  const pairs = modeOf(webhook)
    .policies(target.set, webhook, lookup)
    .map((one) => {
      const pairNamed = (name: string): Pair =>
        policyAndBinding(api, target, { ...one, configurationName: name }, context.settings);
      return desirePair(scope, configurationName(target.set, one), pairNamed);
    });
  return (await Promise.all(pairs)).flat();
}

export const policyManifests = (
  api: PolicyApi,
  target: SetTarget,
  webhook: Webhook,
  installation: Installation,
): Manifest[] =>
  modeOf(webhook)
    .policies(target.set, webhook, 'unsure')
    .flatMap((one) => policyAndBinding(api, target, one, installation));

function policyAndBinding(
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
