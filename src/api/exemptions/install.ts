import type { MatchRule } from '../matching.js';
import { allows, inApiGroup, seesDeletions, type Target } from '../reach.js';
import {
  type Exemption,
  type Installation,
  NAMESPACES,
  type Requests,
  wildcardExemption,
} from './exemption.js';

const RBAC = inApiGroup('rbac.authorization.k8s.io', 'clusterroles', 'clusterrolebindings');
/** The cluster-scoped kinds that the install has, beside its CRD and Namespace. */
const INSTALLED: Target[] = [...RBAC, ['scheduling.k8s.io', 'priorityclasses']];
/** The roles and bindings beside `webhookset`. Helm 4 applies each at every upgrade, changed or not. */
const GRANTS = [
  'webhookset-secrets',
  'webhookset-restart',
  'webhookset-unique-ingress-host',
  'webhookset-tenant-admin',
  'webhookset-tenant-view',
];
const ROLE_BINDINGS: Target = ['rbac.authorization.k8s.io', 'rolebindings'];

const DELETING: Requests = { operations: ['DELETE'] };
// No prefix: anyone could choose such a name for a role or a binding of their own.
const OURS: Requests[] = [{ names: ['webhookset'] }, { resources: RBAC, names: GRANTS }];

/** kubectl and Helm have to install, upgrade and uninstall the operator while its own webhooks are down. */
export function installExemptions(rules: MatchRule[], installation: Installation): Exemption[] {
  const { namespace } = installation;
  const writes = rules.filter(
    ({ operations }) => allows(operations, 'CREATE') || allows(operations, 'UPDATE'),
  );
  const deletions = rules.filter(seesDeletions);
  const ownNamespace = { resources: [NAMESPACES], namespaces: [namespace] };
  const installed = { resources: INSTALLED, anyOf: OURS };
  return [
    // Finalizing a deleted Namespace is an update, and it cannot be created again before that.
    ...wildcardExemption(writes, `creating and updating Namespace ${namespace}`, {
      ...ownNamespace,
      except: DELETING,
    }),
    ...wildcardExemption(deletions, `deleting Namespace ${namespace}`, { ...ownNamespace, ...DELETING }),
    ...wildcardExemption(writes, "applying the operator's roles, bindings and priority class", {
      ...installed,
      operations: ['CREATE', 'UPDATE'],
      bindsOnly: installation,
    }),
    ...wildcardExemption(deletions, "deleting the operator's roles, bindings and priority class", {
      ...installed,
      ...DELETING,
    }),
    // A hardened install has these in other namespaces.
    ...wildcardExemption(rules, "the operator's rolebindings", {
      resources: [ROLE_BINDINGS],
      names: GRANTS,
      anyOf: [DELETING, { bindsOnly: installation }],
    }),
  ];
}
