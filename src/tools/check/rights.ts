// Whether the operator will have the rights that a plugin needs.
import * as z from 'zod';
import { accountGroups, accountUsername } from '../../api/accounts.js';
import type { Installation } from '../../api/guard.js';
import { DEFAULT_INSTALLATION } from '../../api/names.js';
import { CRD_NAME } from '../../api/webhookset.js';
import { messageOf } from '../../common/errors.js';
import {
  grants,
  isAllowed,
  lackingRules,
  type PolicyRule,
  RBAC_GROUP,
  type RbacUser,
} from '../../kube/rbac.js';
import { crds } from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import type { Remark } from '../../manifests/diagnostic.js';
import type { PluginFacts } from '../../plugins/facts.js';
import { lacksRights } from '../../plugins/rights.js';
import { installation as shippedManifests } from '../../sandbox/install.js';
import type { TargetApi } from './surroundings.js';

export interface RightsChecker extends Pick<TargetApi, 'objects' | 'cluster'> {
  installation: Installation;
  /** Where the installed package is, with the operator's own roles. */
  packageRoot: string;
}

const words = z.array(z.string()).optional();
const named = z.object({ kind: z.string(), name: z.string(), namespace: z.string().optional() });

/** A role or a binding. One that does not fit grants nothing, as the API server refuses it. */
const rbacObject = z.object({
  apiVersion: z.literal(`${RBAC_GROUP}/v1`),
  kind: z.string(),
  metadata: z.object({ name: z.string(), namespace: z.string().optional() }),
  rules: z
    .array(
      z.object({
        verbs: z.array(z.string()),
        apiGroups: words,
        resources: words,
        resourceNames: words,
        nonResourceURLs: words,
      }),
    )
    .default([]),
  roleRef: named.optional(),
  subjects: z.array(named).default([]),
});

export const userOf = ({ namespace, serviceAccount }: Installation): RbacUser => ({
  user: accountUsername(namespace, serviceAccount),
  groups: accountGroups(namespace),
});

/** What the roles and bindings among `objects` give the operator. */
export function rulesBoundIn(objects: object[], operator: Installation): PolicyRule[] {
  const { user, groups } = userOf(operator);
  const parsed = objects.flatMap((object) => rbacObject.safeParse(object).data ?? []);
  const namespaceOf = ({ kind, metadata }: (typeof parsed)[number]): string | undefined =>
    kind.startsWith('Cluster') ? undefined : (metadata.namespace ?? 'default');
  return parsed.flatMap((binding) => {
    const namespace = namespaceOf(binding);
    const isBound = binding.subjects.some(({ kind, name, namespace: its = namespace ?? '' }) =>
      kind === 'Group'
        ? groups.includes(name)
        : user === (kind === 'ServiceAccount' ? accountUsername(its, name) : name),
    );
    const role = parsed.findLast(
      (one) =>
        one.kind === binding.roleRef?.kind &&
        one.metadata.name === binding.roleRef.name &&
        (namespaceOf(one) ?? namespace) === namespace,
    );
    return isBound && role ? role.rules.map((rule) => ({ ...rule, namespace })) : [];
  });
}

/** Undefined if there is no cluster with an operator to ask about, or the user may not ask. */
async function lackingInCluster(
  rules: PolicyRule[],
  inFiles: PolicyRule[],
  { cluster, installation }: RightsChecker,
): Promise<PolicyRule[] | undefined> {
  try {
    if (!cluster || !(await cluster.client.get(crds, CRD_NAME, undefined, { metadataOnly: true }))) return;
    return await lackingRules(
      rules,
      (right) =>
        inFiles.some((rule) => grants(rule, right)) || isAllowed(cluster.client, right, userOf(installation)),
    );
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
  }
}

async function shippedRules({ packageRoot, installation }: RightsChecker): Promise<PolicyRule[]> {
  const objects = (await shippedManifests(packageRoot)).map(({ object }) => object);
  return rulesBoundIn(objects, DEFAULT_INSTALLATION).map((rule) => ({
    ...rule,
    namespace: rule.namespace && installation.namespace,
  }));
}

/** An error where the cluster refuses a right. Without its word, a warning: the role may be applied from elsewhere. */
export async function rightsRemarks(
  { name, client, rbac = [] }: PluginFacts,
  isBuiltIn: boolean,
  checker: RightsChecker,
): Promise<Remark[]> {
  const path = ['plugin'];
  const message = `plugin ${name} wants a client and has no rbac, so nothing checks that the operator has the rights for it`;
  const remarks: Remark[] = client === 'Undeclared' ? [{ path, severity: 'note', message }] : [];
  if (rbac.length === 0) return remarks;
  const advice = isBuiltIn
    ? 'Install the operator with its option'
    : 'webhookset build --rbac prints a role to pass with -f';
  try {
    const inFiles = rulesBoundIn(checker.objects, checker.installation);
    const refused = await lackingInCluster(rbac, inFiles, checker);
    if (refused?.length) remarks.push({ path, message: `${lacksRights(name, refused)}. ${advice}` });
    // The role of a built-in plugin comes with the operator, and is in nobody's files.
    if (refused || isBuiltIn) return remarks;
    const known = [...inFiles, ...(await shippedRules(checker))];
    const lacking = await lackingRules(rbac, (right) => known.some((rule) => grants(rule, right)));
    if (lacking.length === 0) return remarks;
    const message = `${lacksRights(name, lacking)} in a default install with these files. ${advice}`;
    return [...remarks, { path, severity: 'warning', message }];
  } catch (error) {
    const message = `the rights of plugin ${name} were not checked: ${messageOf(error)}`;
    return [...remarks, { path, severity: 'unchecked', message }];
  }
}
