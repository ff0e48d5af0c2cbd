import type { MatchRule } from '../matching.js';
import { isCustomGroup, reaches, type Target } from '../reach.js';
import { plumbingUnder, WORKLOADS } from './backend.js';
import {
  anyResourceExemption,
  CONTROL_PLANE,
  type Exemption,
  exemptionIf,
  objectsIn,
  type Requests,
} from './exemption.js';

/** Where network plugins, node provisioners and distributions run outside kube-system. */
const PLATFORM_NAMESPACES = [
  'aci-containers-system',
  'calico-apiserver',
  'calico-system',
  'calico-vpp-dataplane',
  'capi-system',
  'cattle-system',
  'cilium',
  'cilium-system',
  'gke-managed-*',
  'karpenter',
  'kube-flannel',
  'kube-ovn',
  'nsx-system',
  'openshift-*',
  'ovn-kubernetes',
  'tigera-operator',
];

const WRITES: Requests['operations'] = ['CREATE', 'UPDATE', 'DELETE'];
const JOBS: Target = ['batch', 'jobs'];

const mayBeCustom = (group: string): boolean => group === '*' || isCustomGroup(group);

/** A backend's new pod needs a node, an address and DNS. `exempt` are the namespaces that the guard skips. */
export function platformExemptions(allRules: MatchRule[], exempt: string[]): Exemption[] {
  const rules = allRules.filter(({ operations }) => operations.some((one) => one !== 'CONNECT'));
  const namespaced = rules.filter(({ scope }) => scope !== 'Cluster');
  const resources = [...WORKLOADS, JOBS].filter((target) => reaches(namespaced, target));
  const byControlPlane = [...(resources.length > 0 ? [{ resources }] : []), ...plumbingUnder(namespaced)];
  const workloads = byControlPlane.length > 0 ? ", and the control plane's for their workloads" : '';
  return [
    ...exemptionIf(
      namespaced.length > 0,
      `in the platform namespaces (${PLATFORM_NAMESPACES.join(', ')}): writes by their service accounts${workloads}`,
      {
        ...objectsIn(PLATFORM_NAMESPACES),
        operations: WRITES,
        anyOf: [
          // An operator in one of them runs the plugin in another, as Tigera's and OpenShift's do.
          { by: { serviceAccountsOf: PLATFORM_NAMESPACES } },
          ...byControlPlane.map((requests) => ({ ...requests, by: CONTROL_PLANE })),
        ],
      },
    ),
    // Calico and Cilium keep a pod's address and identity in custom resources.
    ...anyResourceExemption(
      rules.filter(({ apiGroups }) => apiGroups.some(mayBeCustom)),
      'custom resources written by the service accounts of the platform namespaces, kube-system and extraNamespaces',
      { custom: true, operations: WRITES, by: { serviceAccountsOf: [...PLATFORM_NAMESPACES, ...exempt] } },
    ),
  ];
}
