import { configurationName } from '../../../api/names.js';
import { type Finding, finding } from '../../../api/reasons.js';
import type { Webhook } from '../../../api/webhook.js';
import type { Resource } from '../../../kube/resources.js';
import { modeOf } from '../../../model/modes/index.js';
import { type Pair, policyAndBinding } from '../../../model/registration/policy.js';
import type { Run } from '../../../runtime/reconciler.js';
import { paramsReadiness } from '../../backend/params.js';
import type { Context } from '../../context.js';
import type { DesiredObject, Scope } from './kind.js';
import { pinParamInformer } from './param-informer.js';
import type { PolicyApi } from '../../../model/registration/policy-apis.js';
import { desirePair } from './policy-pair.js';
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
