import type { Discovery } from '../../../kube/discovery.js';
import { hasCode } from '../../../kube/transport.js';
import { dryRunPolicies } from '../../../model/registration/policy.js';
import type { Run } from '../../../runtime/reconciler.js';
import { readSet } from '../../objects/ownership.js';
import { attempt, Problem } from '../../objects/problem.js';
import type { Kind, ObserveTarget } from './kind.js';
import { observeOwned } from './owned.js';
import {
  MUTATING_APIS,
  MUTATING_POLICY,
  POLICY_GROUP,
  type PolicyApi,
} from '../../../model/registration/policy-apis.js';
import { desirePolicy, findUnserved, notServed, resourcesOf, unknownParamKind } from './policy.js';

const NOT_SERVED = notServed({ kind: MUTATING_POLICY });

/** A MutatingAdmissionPolicy and its binding, in the newest version that the cluster serves. */
export const mutatingPolicy: Kind = {
  async validate(run, context, target, webhook) {
    const { value: api, failure } = await attempt(run, () => watchedApi(run, context.discovery, target));
    if (!api) return failure ?? NOT_SERVED;
    return unknownParamKind(run, context, webhook);
  },

  async dryRunManifests({ discovery, settings }, target, { webhook }) {
    const [api] = await servedApis(discovery);
    return dryRunPolicies(required(api), target, webhook, settings);
  },

  async observe(run, { discovery }, target, versions) {
    // Many clusters lack this API, and many roles the right to it, so only a set that uses it asks.
    if (versions.length === 0 && !target.everyKind && !(await isSpecified(run, target))) return [];
    const api = await watchedApi(run, discovery, target).catch((error: unknown) => {
      // Only the webhook that is registered this way fails for want of that right.
      const registered = target.webhook !== undefined && versions.length > 0;
      if (registered || !hasCode(error, 403)) throw error;
      return undefined;
    });
    return api && observeOwned(run, target, mutatingPolicy, resourcesOf(api, 'Mutating'));
  },

  precheck: async ({ run, context, target }) => ({
    obstacle: (await watchedApi(run, context.discovery, target)) ? undefined : NOT_SERVED,
  }),

  async desired(scope, { webhook }) {
    const api = await watchedApi(scope.run, scope.context.discovery, scope.target);
    return desirePolicy(scope, required(api), webhook);
  },
};

function required(api: PolicyApi | undefined): PolicyApi {
  if (!api) throw new Problem(NOT_SERVED.reason, NOT_SERVED.message);
  return api;
}

async function isSpecified(run: Run, target: ObserveTarget): Promise<boolean> {
  const { webhooks = [] } = (await readSet(run, target))?.spec ?? {};
  return webhooks.some(({ name, policy }) => policy?.mutations && name === (target.webhook ?? name));
}

export async function servedApis(discovery: Discovery): Promise<PolicyApi[]> {
  const served = await Promise.all(
    MUTATING_APIS.map(({ policies }) => discovery.resourceOf(policies.apiVersion, MUTATING_POLICY)),
  );
  return MUTATING_APIS.filter((_, index) => served[index]);
}

/** The newest version that answers. Another run starts when the cluster serves other versions. */
async function watchedApi(
  run: Run,
  discovery: Discovery,
  target: ObserveTarget,
): Promise<PolicyApi | undefined> {
  run.follow(`api ${POLICY_GROUP}`, (wake) => discovery.subscribe(POLICY_GROUP, wake));
  // Discovery may be behind, or the API servers may differ during an upgrade.
  for (const api of await servedApis(discovery)) if (!(await findUnserved(run, target, api))) return api;
  return undefined;
}
