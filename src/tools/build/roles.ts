import type { Installation } from '../../api/guard.js';
import { groupBy } from '../../common/group.js';
import { RBAC_GROUP, type Role, type RoleBinding } from '../../kube/rbac.js';
import type { PluginFacts } from '../../plugins/facts.js';

/** A ClusterRole with a plugin's rights, bound to the operator. Those in one namespace have their own, bound only there. */
export function rolesFor(
  { name: plugin, rbac = [] }: PluginFacts,
  operator: Installation,
): (Role | RoleBinding)[] {
  const apiVersion = `${RBAC_GROUP}/v1`;
  return [...groupBy(rbac, ({ namespace = '' }) => namespace)].flatMap(([namespace, rules]) => {
    const name = `webhookset-plugin-${plugin}${namespace && `:${namespace}`}`;
    const role: Role = {
      apiVersion,
      kind: 'ClusterRole',
      metadata: { name },
      rules: rules.map(({ namespace, ...rule }) => rule),
    };
    const binding: RoleBinding = {
      apiVersion,
      kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
      metadata: namespace ? { name, namespace } : { name },
      roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', name: operator.serviceAccount, namespace: operator.namespace }],
    };
    return [role, binding];
  });
}
