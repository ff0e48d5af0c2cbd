import { accountUsername } from '../api/accounts.js';
import { DEFAULT_INSTALLATION } from '../api/names.js';
import type { Store } from '../control-plane/store.js';
import { waitFor } from '../common/wait.js';
import type { Impersonated } from '../kube/impersonation.js';
import { RBAC_GROUP } from '../kube/rbac.js';

const OPERATOR = accountUsername(DEFAULT_INSTALLATION.namespace, DEFAULT_INSTALLATION.serviceAccount);

/** Who sets the stage: the lockout guard lets the operator's name past every webhook, and the group past RBAC. */
export const SETUP_USER: Impersonated = { user: OPERATOR, groups: ['system:masters'] };

const NAME = 'webhookset-test';

/**
 * Lets the cases' users write anything. They get no further group, which a webhook would see,
 * and no further verb, which a policy's `authorizer` would.
 */
export async function authorize(store: Store, users: string[]): Promise<void> {
  const names = [...new Set(users)].filter((name) => name !== OPERATOR);
  const head = { apiVersion: `${RBAC_GROUP}/v1`, metadata: { name: NAME } };
  const verbs = ['create', 'update', 'patch', 'delete', 'bind', 'escalate'];
  await store.apply({ ...head, kind: 'ClusterRole', rules: [{ apiGroups: ['*'], resources: ['*'], verbs }] });
  await store.apply({
    ...head,
    kind: 'ClusterRoleBinding',
    roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name: NAME },
    subjects: names.map((name) => ({ apiGroup: RBAC_GROUP, kind: 'User', name })),
  });
  for (const user of names) {
    await waitFor(`RBAC to admit ${user}`, async () => {
      const { object } = await store.api.must({
        method: 'POST',
        path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
        body: { spec: { user, resourceAttributes: { verb: 'escalate', group: NAME, resource: NAME } } },
      });
      return (object as { status?: { allowed: boolean } }).status?.allowed;
    });
  }
}
