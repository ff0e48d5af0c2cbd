import type { Addressee, Attributes } from '../../admission/attributes.js';
import { accountGroups, accountUsername } from '../../api/accounts.js';

// The writes that a cluster needs in order to recover. All of them are to version v1.

export interface Write {
  operation: string;
  group: string;
  /** With its subresource, as in a rule. */
  resource: string;
  /** Absent for a cluster-scoped object. */
  namespace?: string;
}

type User = NonNullable<Attributes['userInfo']>;

export interface VitalWrite extends Write {
  /** Who makes it. That differs between clusters. */
  users: User[];
  /** What happens without it. */
  effect: string;
  /** It hinders a repair, but takes nothing down. */
  minor?: boolean;
}

export const SYSTEM_NAMESPACE = 'kube-system';
export const NODE_LEASES = 'kube-node-lease';

const user = (username: string | undefined, ...groups: string[]): User => ({
  ...(username && { username }),
  groups: [...groups, 'system:authenticated'],
});
const MANAGER = user('system:kube-controller-manager');
const SCHEDULER = [user('system:kube-scheduler')];
const KUBELET = [user(undefined, 'system:nodes')];
const API_SERVER = [{ username: 'system:apiserver' }];
const ANYONE = [{}];

/** A controller has its own account only under --use-service-account-credentials. */
const controller = (name: string): User[] => [
  MANAGER,
  {
    username: accountUsername(SYSTEM_NAMESPACE, `${name}-controller`),
    groups: accountGroups(SYSTEM_NAMESPACE),
  },
];

type Row = [operation: string, group: string, resource: string, users: User[], effect: string];

const writes = (common: Partial<VitalWrite>, ...rows: Row[]): VitalWrite[] =>
  rows.map(([operation, group, resource, users, effect]) => ({
    ...common,
    ...{ operation, group, resource, users, effect },
  }));

/** What brings the pods of a namespace back behind their Services. */
export const workloadWrites = (namespace: string): VitalWrite[] => [
  ...writes(
    { namespace },
    ['CREATE', '', 'pods', controller('replicaset'), 'no pod there can be replaced'],
    ['CREATE', '', 'pods/binding', SCHEDULER, 'no pod there can be scheduled'],
    ['UPDATE', '', 'pods/status', KUBELET, 'no pod there can become ready'],
    [
      'UPDATE',
      'discovery.k8s.io',
      'endpointslices',
      controller('endpointslice'),
      'no new pod there gets traffic',
    ],
  ),
  ...writes(
    { namespace, minor: true },
    ['CREATE', 'apps', 'replicasets', controller('deployment'), 'no fix can be rolled out there'],
    ['UPDATE', 'apps', 'deployments', controller('deployment'), 'no Deployment there can be changed'],
  ),
];

/** What brings a DaemonSet's pod to a node. */
export const daemonWrites = (namespace: string, name: string): VitalWrite[] =>
  workloadWrites(namespace)
    .filter(({ resource }) => resource.startsWith('pods'))
    .map((write) => ({
      ...write,
      users: write.resource === 'pods' ? controller('daemon-set') : write.users,
      effect: `the critical DaemonSet ${name} gets no working pod on a new node`,
    }));

export const LEADER_ELECTION: VitalWrite = {
  operation: 'UPDATE',
  group: 'coordination.k8s.io',
  resource: 'leases',
  namespace: SYSTEM_NAMESPACE,
  users: [MANAGER],
  effect: 'the controller manager loses its leader election and exits',
};

/** Worst first. */
export const SYSTEM_WRITES: VitalWrite[] = [
  LEADER_ELECTION,
  { ...LEADER_ELECTION, namespace: NODE_LEASES, users: KUBELET, effect: 'nodes miss their heartbeats' },
  ...workloadWrites(SYSTEM_NAMESPACE),
  ...writes(
    {},
    ['CREATE', '', 'nodes', KUBELET, 'no node can join'],
    ['UPDATE', '', 'nodes/status', KUBELET, 'no node can become ready'],
    ['UPDATE', '', 'nodes', controller('node'), 'a new node keeps its not-ready taint'],
    ['CREATE', 'authentication.k8s.io', 'tokenreviews', KUBELET, 'kubelets cannot check tokens'],
    ['CREATE', 'authorization.k8s.io', 'subjectaccessreviews', KUBELET, 'kubelets cannot check access'],
    ['CREATE', 'certificates.k8s.io', 'certificatesigningrequests', KUBELET, 'no kubelet gets a certificate'],
  ),
  ...writes(
    { minor: true },
    ['CREATE', 'storage.k8s.io', 'csinodes', KUBELET, 'a new node stays NotReady'],
    [
      'CREATE',
      'rbac.authorization.k8s.io',
      'clusterroles',
      API_SERVER,
      'an API server that lacks a built-in role cannot start',
    ],
  ),
  ...writes(
    { namespace: SYSTEM_NAMESPACE, minor: true },
    ['UPDATE', 'apps', 'daemonsets', ANYONE, 'no DaemonSet there can be changed'],
    ['UPDATE', '', 'configmaps', ANYONE, "the cluster's add-ons cannot be reconfigured"],
    ['UPDATE', '', 'secrets', ANYONE, "the cluster's add-ons cannot renew credentials"],
  ),
];

export const describeWrite = ({ operation, resource, namespace }: Write): string =>
  `${operation} ${resource}${namespace ? ` in ${namespace}` : ''}`;

export function addresseeOf({ group, resource, namespace }: Write): Addressee {
  const [plural = '', subresource] = resource.split('/');
  return { group, version: 'v1', plural, subresource, namespaced: namespace !== undefined };
}

/** The request for a write, once for each user who may send it. */
export const requestsOf = (write: VitalWrite): Attributes[] =>
  write.users.map((userInfo) => ({
    operation: write.operation,
    endpoint: addresseeOf(write),
    equivalents: [],
    namespace: write.namespace,
    userInfo,
    dryRun: false,
  }));
