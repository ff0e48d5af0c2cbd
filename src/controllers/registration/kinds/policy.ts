import type { Finding } from '../../../api/reasons.js';
import { admissionPolicies, policyBindings } from '../../../kube/resources.js';
import { policyManifests } from '../../../model/registration/policy.js';
import type { Run } from '../../../runtime/reconciler.js';
import type { SetTarget } from '../../context.js';
import type { Kind } from './kind.js';
import { listOwned, observeOwned } from './owned.js';
import { VALIDATING_API } from '../../../model/registration/policy-apis.js';
import { API_RECHECK, desirePolicy, notServed, unknownParamKind, withoutParamRef } from './policy-parts.js';

/** A ValidatingAdmissionPolicy and its binding. */
export const validatingPolicy: Kind = {
  validate: async (run, context, target, webhook) =>
    (await apiUnavailable(run, target)) ?? unknownParamKind(run, context, webhook),

  dryRunManifests: ({ settings }, target, { webhook }) =>
    Promise.resolve(policyManifests(VALIDATING_API, target, withoutParamRef(webhook), settings)),

  // Bindings come first, so that deleting in this order never leaves one without its policy.
  observe: (run, _, target) =>
    observeOwned(run, target, validatingPolicy, [
      [policyBindings, 'Validating'],
      [admissionPolicies, 'Validating'],
    ]),

  precheck: async ({ run, target }) => ({ obstacle: await apiUnavailable(run, target) }),

  desired: (scope, { webhook }) => desirePolicy(scope, VALIDATING_API, webhook),
};

async function apiUnavailable(run: Run, target: SetTarget): Promise<Finding | undefined> {
  for (const resource of [admissionPolicies, policyBindings]) {
    if (await listOwned(run, target, resource)) continue;
    run.again(API_RECHECK);
    return notServed(resource);
  }
  return undefined;
}
