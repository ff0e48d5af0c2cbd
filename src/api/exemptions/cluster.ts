import type { MatchRule } from '../matching.js';
import { inApiGroup, type Target } from '../reach.js';
import {
  anyResourceExemption,
  CONFIG_MAPS,
  CONTROL_PLANE,
  controller,
  type Exemption,
  LEASES,
  wildcardExemption,
} from './exemption.js';

export const NODE_LEASES = 'kube-node-lease';
export const CSI_NODES: Target = ['storage.k8s.io', 'csinodes'];

const JOINING: Target[] = [
  ['', 'nodes'],
  ['certificates.k8s.io', 'certificatesigningrequests'],
];
const REVIEWS: Target[] = [
  ...inApiGroup('authentication.k8s.io', 'tokenreviews', 'selfsubjectreviews'),
  ...inApiGroup(
    'authorization.k8s.io',
    'subjectaccessreviews',
    'localsubjectaccessreviews',
    'selfsubjectaccessreviews',
    'selfsubjectrulesreviews',
  ),
];

/** A cluster cannot keep its nodes or check a credential without these. */
export const VITAL = [...JOINING, ...REVIEWS];

const mayBeBuiltIn = (group: string): boolean => !group.includes('.') || group.endsWith('.k8s.io');

/** What a cluster writes for itself when an API server starts or a node joins. */
export const clusterExemptions = (rules: MatchRule[]): Exemption[] => [
  ...JOINING.flatMap((target) => wildcardExemption(rules, target[1], { resources: [target] })),
  ...wildcardExemption(rules, 'token and access reviews', { resources: REVIEWS }),
  ...wildcardExemption(rules, `leases in ${NODE_LEASES}`, { resources: [LEASES], namespaces: [NODE_LEASES] }),
  // The API server's own writes pass through admission. It exits if it cannot create its bootstrap roles, and fails
  // a request whose quota or IPAddress it cannot record. Each release adds to them, so no kinds are listed.
  ...anyResourceExemption(
    rules.filter(({ apiGroups }) => apiGroups.some(mayBeBuiltIn)),
    'requests by system:apiserver',
    { by: { users: ['system:apiserver'] } },
  ),
  // A kubelet stays NotReady until it has its CSINode.
  ...wildcardExemption(rules, "the control plane's writes to csinodes", {
    resources: [CSI_NODES],
    by: CONTROL_PLANE,
  }),
  // The API server creates admin, edit and view without rules.
  ...wildcardExemption(rules, 'the aggregation of clusterroles', {
    resources: [['rbac.authorization.k8s.io', 'clusterroles']],
    by: controller('clusterrole-aggregation-controller'),
  }),
  ...wildcardExemption(rules, "the controller manager's writes to servicecidrs", {
    resources: [['networking.k8s.io', 'servicecidrs']],
    by: controller('service-cidrs-controller'),
  }),
  // `kubeadm join` waits for its token's signature.
  ...wildcardExemption(rules, 'signing ConfigMap kube-public/cluster-info', {
    namespaces: ['kube-public'],
    resources: [CONFIG_MAPS],
    names: ['cluster-info'],
    by: controller('bootstrap-signer'),
  }),
];
