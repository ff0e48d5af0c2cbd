import type { Policy } from '../../../api/policy.js';
import { CRD_NAME, GROUP } from '../../../api/webhookset.js';
import { digest } from '../../../common/digest.js';
import { crds, type Resource } from '../../../kube/resources.js';
import { hasCode } from '../../../kube/transport.js';
import { PIN_LABEL } from '../../../manifests/ownership.js';
import type { Run } from '../../../runtime/reconciler.js';
import { parseApiVersion } from '../../../schema/catalog.js';
import type { Context } from '../../context.js';
import type { PolicyApi } from '../../../model/registration/policy-apis.js';

type ParamKind = NonNullable<Policy['paramKind']>;

const MATCHES_NOTHING = {
  resourceRules: [
    { apiGroups: [GROUP], apiVersions: ['*'], operations: ['CONNECT'], resources: ['nothing'] },
  ],
};

/**
 * When the last binding for a built-in paramKind goes, the API server stops that kind's informer and cannot start it
 * again: until it restarts, later policies read the params as they were (kubernetes/kubernetes#130887). So each such
 * kind gets a policy and a binding that match nothing, belong to no set, and go with the WebhookSet CRD.
 * Validating and mutating policies keep their informers apart, so each type has its own pair.
 */
export async function pinParamInformer(
  run: Run,
  context: Context,
  api: PolicyApi,
  paramKind: ParamKind,
): Promise<void> {
  // A CRD's informer restarts well, and a policy that outlived its CRD would keep the API server retrying.
  if (!(await isBuiltIn(run, context, paramKind))) return;
  const name = `webhookset-params-${paramKind.kind.toLowerCase()}-${digest([paramKind.apiVersion, paramKind.kind])}`;
  await ensure(run, context, api.policies, name, {
    paramKind,
    failurePolicy: 'Ignore',
    matchConstraints: MATCHES_NOTHING,
    ...api.policyFields({ policy: api.noOp }),
  });
  await ensure(run, context, api.bindings, name, {
    policyName: name,
    ...api.bindingFields({ policy: api.noOp }),
  });
}

export async function isBuiltIn(
  run: Run,
  { discovery }: Context,
  { apiVersion, kind }: ParamKind,
): Promise<boolean> {
  const { group } = parseApiVersion(apiVersion);
  if (!group.includes('.')) return true;
  const served = group.endsWith('.k8s.io') && (await discovery.resourceOf(apiVersion, kind));
  if (!served) return false;
  return !(await run.get({ resource: crds, metadataOnly: true }, `${served.resource.plural}.${group}`));
}

async function ensure(
  run: Run,
  { client }: Context,
  resource: Resource,
  name: string,
  spec: object,
): Promise<void> {
  if (await run.get({ resource, labelSelector: PIN_LABEL }, name)) return;
  const { uid } = (await client.get(crds, CRD_NAME, undefined, { metadataOnly: true }))?.metadata ?? {};
  if (!uid) return;
  const ownerReferences = [{ apiVersion: crds.apiVersion, kind: crds.kind, name: CRD_NAME, uid }];
  const object = { metadata: { name, labels: { [PIN_LABEL]: 'true' }, ownerReferences }, spec };
  await client.create(resource, object).catch((error: unknown) => {
    // Another webhook with the same paramKind was first.
    if (!hasCode(error, 409)) throw error;
  });
}
