import type { MatchRule } from '../matching.js';
import { inApiGroup, reaches, seesDeletions, type Target } from '../reach.js';
import {
  CONFIG_MAPS,
  CONTROL_PLANE,
  controller,
  type Exemption,
  exemptionIf,
  LEASES,
  NAMESPACES,
  QUOTAS,
  type Requests,
  wildcardExemption,
} from './exemption.js';

const PODS: Target = ['', 'pods'];
const BUDGETS: Target = ['policy', 'poddisruptionbudgets'];
const EVENTS: Target[] = [
  ['', 'events'],
  ['events.k8s.io', 'events'],
];
const ATTACHMENTS: Target = ['storage.k8s.io', 'volumeattachments'];

/** The control plane makes these from a user's template, so their content is the user's. */
export const WORKLOADS: Target[] = [
  ...inApiGroup('', 'pods', 'persistentvolumeclaims'),
  ...inApiGroup('apps', 'deployments', 'replicasets', 'statefulsets', 'daemonsets', 'controllerrevisions'),
];
const PLUMBING: (Requests & { resources: [Target] })[] = [
  { resources: [['', 'endpoints']] },
  { resources: [['discovery.k8s.io', 'endpointslices']] },
  { resources: [['', 'serviceaccounts']] },
  { resources: [CONFIG_MAPS], names: ['kube-root-ca.crt'] },
];

/** What else the control plane writes to bring a workload back, as far as the rules reach it. */
export const plumbingUnder = (rules: MatchRule[]): typeof PLUMBING =>
  PLUMBING.filter(({ resources }) => reaches(rules, resources[0]));

const listed = (targets: Target[]): string => targets.map(([, resource]) => resource).join(', ');

/** An exemption that holds only in `namespace`. */
const within =
  (namespace: string) =>
  ({ descriptions, requests }: Exemption): Exemption => ({
    descriptions: descriptions.map((one) => `in namespace ${namespace}: ${one}`),
    requests: { namespaces: [namespace], ...requests },
  });

/** What brings back the pods of a backend in `namespace`, and could carry anyone's Pod past it. */
export function backendWorkloads(rules: MatchRule[], namespace: string): Exemption[] {
  const resources = WORKLOADS.filter((target) => reaches(rules, target));
  return exemptionIf(
    resources.length > 0,
    `the control plane's creating and updating of ${listed(resources)}`,
    { resources, operations: ['CREATE', 'UPDATE'], by: CONTROL_PLANE },
  ).map(within(namespace));
}

/** What else the pods of a backend in `namespace` need to come back. */
export function backendExemptions(rules: MatchRule[], namespace: string): Exemption[] {
  const workloads = WORKLOADS.filter((target) => reaches(rules, target));
  const plumbing = plumbingUnder(rules);
  const written = plumbing.map(({ resources, names = [] }) => [listed(resources), ...names].join('/'));
  return [
    ...exemptionIf(
      workloads.length > 0,
      `the control plane's deletions, connections and status updates on ${listed(workloads)}`,
      {
        resources: workloads,
        by: CONTROL_PLANE,
        anyOf: [{ operations: ['DELETE', 'CONNECT'] }, { subresources: ['status'] }],
      },
    ),
    ...exemptionIf(plumbing.length > 0, `the control plane's writes to ${written.join(', ')}`, {
      by: CONTROL_PLANE,
      anyOf: plumbing,
    }),
    // Any scheduler may bind a pod, and a restart begins with someone deleting one.
    ...exemptionIf(reaches(rules, PODS), 'deleting, evicting and binding pods, and their status', {
      resources: [PODS],
      anyOf: [{ operations: ['DELETE'] }, { subresources: ['binding', 'eviction', 'status'] }],
    }),
    ...exemptionIf(reaches(rules, LEASES), "leases written by the namespace's own service accounts", {
      resources: [LEASES],
      by: { groups: [`system:serviceaccounts:${namespace}`] },
    }),
    ...exemptionIf(
      reaches(rules, NAMESPACES) || rules.some(seesDeletions),
      "the namespace controller's clean-up",
      {
        by: controller('namespace-controller'),
        anyOf: [{ operations: ['DELETE'] }, { resources: [NAMESPACES] }],
      },
    ),
    // A quota that still counts a dead pod refuses its successor. Events tell why a pod does not start.
    ...wildcardExemption(
      rules,
      "the control plane's events, and its status of quotas and disruption budgets",
      {
        resources: [QUOTAS, BUDGETS, ...EVENTS],
        by: CONTROL_PLANE,
        anyOf: [{ resources: EVENTS }, { subresources: ['status'] }],
      },
    ),
  ].map(within(namespace));
}

/** Volumes are cluster-scoped, so even a backend in an exempt namespace needs this. */
export const volumeExemption = (rules: MatchRule[], namespace: string): Exemption[] =>
  wildcardExemption(
    rules,
    `the control plane's writes to volumeattachments, and to persistentvolumes claimed in ${namespace}`,
    {
      resources: [ATTACHMENTS, ['', 'persistentvolumes']],
      by: CONTROL_PLANE,
      // An attachment does not say whose volume it is.
      anyOf: [{ resources: [ATTACHMENTS] }, { claimedIn: namespace }],
    },
  );
