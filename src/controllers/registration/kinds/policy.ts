import { configurationName } from '../../../api/names.js';
import { CHECKING, type Finding, finding } from '../../../api/reasons.js';
import type { Webhook, WebhookType } from '../../../api/webhook.js';
import type { Resource } from '../../../kube/resources.js';
import {
  dryRunPolicies,
  type Pair,
  policyAndBinding,
  policyWebhooksOf,
} from '../../../model/registration/policy.js';
import type { Run } from '../../../runtime/reconciler.js';
import { paramsReadiness } from '../../backend/params.js';
import type { Context, SetTarget } from '../../context.js';
import type { DesiredObject, Kind, Scope } from './kind.js';
import { listOwned, observeOwned } from './owned.js';
import { pinParamInformer } from './param-informer.js';
import { type PolicyApi, VALIDATING_API } from '../../../model/registration/policy-apis.js';
import { desirePair } from './policy-pair.js';
import { readParamLookup } from './shadow-params.js';

const API_RECHECK = 3000;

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

export async function desirePolicy(scope: Scope, api: PolicyApi, webhook: Webhook): Promise<DesiredObject[]> {
  const { run, context, target } = scope;
  const paramKind = webhook.policy?.paramKind;
  if (paramKind) await pinParamInformer(run, context, api, paramKind);
  const lookup = await readParamLookup(run, context, webhook);
  const pairs = (await policyWebhooksOf(target.set, webhook, lookup)).map((one) => {
    const pairNamed = (name: string): Pair =>
      policyAndBinding(api, target, { ...one, configurationName: name }, context.settings);
    return desirePair(scope, configurationName(target.set, one), pairNamed);
  });
  return (await Promise.all(pairs)).flat();
}

/** Bindings come first, so that deleting in this order never leaves one without its policy. */
export const resourcesOf = (
  { bindings, policies }: PolicyApi,
  type: WebhookType,
): [Resource, WebhookType][] => [
  [bindings, type],
  [policies, type],
];

/** The first of the API's resources that does not answer. Another run looks again. */
export async function findUnserved(
  run: Run,
  target: SetTarget,
  api: PolicyApi,
): Promise<Finding | undefined> {
  for (const resource of [api.policies, api.bindings]) {
    if (await listOwned(run, target, resource)) continue;
    run.again(API_RECHECK);
    return notServed(resource);
  }
  return undefined;
}

/** A ValidatingAdmissionPolicy and its binding. */
export const validatingPolicy: Kind = {
  validate: async (run, context, target, webhook) =>
    (await findUnserved(run, target, VALIDATING_API)) ?? unknownParamKind(run, context, webhook),
  dryRunManifests: ({ settings }, target, { webhook }) =>
    dryRunPolicies(VALIDATING_API, target, webhook, settings),
  observe: (run, _, target) =>
    observeOwned(run, target, validatingPolicy, resourcesOf(VALIDATING_API, 'Validating')),
  precheck: async ({ run, target }) => ({ obstacle: await findUnserved(run, target, VALIDATING_API) }),
  desired: (scope, { webhook }) => desirePolicy(scope, VALIDATING_API, webhook),
};
