import {
  all,
  any,
  DELETING,
  field,
  inGroup,
  inNamespaces,
  isOneOf,
  isUser,
  literal,
  namedRequests,
} from './cel.js';
import type { MatchRule } from './matching.js';
import { reaches, seesDeletions, type Target } from './reach.js';
import type { Webhook } from './webhook.js';
import { CRD_NAME, GROUP, PLURAL } from './webhookset.js';

/** Where the operator runs, and as whom. */
export interface Installation {
  namespace: string;
  serviceAccount: string;
}

export interface Guard {
  /** What is let past, for people. */
  exemptions: string[];
  /** A match condition that is false for exactly those requests. */
  expression?: string;
  /** For a policy, whose params are resolved before its match conditions run. */
  excludedNamespaces: string[];
  excludedRules: (MatchRule & { resourceNames?: string[] })[];
}

interface Exemption {
  description: string;
  cel: string;
}

const CRDS: Target = ['apiextensions.k8s.io', 'customresourcedefinitions'];
const LEASES: Target = ['coordination.k8s.io', 'leases'];
const NAMESPACES: Target = ['', 'namespaces'];
const PODS: Target = ['', 'pods'];
const NODE_LEASES = 'kube-node-lease';

const group = (name: string, ...resources: string[]): Target[] =>
  resources.map((resource) => [name, resource]);

/** A cluster cannot keep its nodes or check a credential without these. */
const VITAL: Target[] = [
  ['', 'nodes'],
  ['certificates.k8s.io', 'certificatesigningrequests'],
  ...group('authentication.k8s.io', 'tokenreviews', 'selfsubjectreviews'),
  ...group(
    'authorization.k8s.io',
    'subjectaccessreviews',
    'localsubjectaccessreviews',
    'selfsubjectaccessreviews',
    'selfsubjectrulesreviews',
  ),
];

/** What the control plane writes to bring a workload back. */
const WORKLOAD: Target[] = [
  ...group('', 'pods', 'endpoints', 'serviceaccounts', 'persistentvolumeclaims'),
  ...group('apps', 'deployments', 'replicasets', 'statefulsets', 'daemonsets', 'controllerrevisions'),
  ['discovery.k8s.io', 'endpointslices'],
];

/** The cluster-scoped kinds that the install has, beside its CRD and Namespace. */
const INSTALLED: Target[] = [
  ...group('rbac.authorization.k8s.io', 'clusterroles', 'clusterrolebindings'),
  ['scheduling.k8s.io', 'priorityclasses'],
];

const CONTROLLER_MANAGER = 'system:kube-controller-manager';

function wildcardExemption(
  rules: MatchRule[],
  target: Target,
  description: string,
  ...terms: string[]
): Exemption[] {
  if (!reaches(rules, target, ['*'])) return [];
  const named = namedRequests(rules, target);
  return [
    {
      description: named.length > 0 ? `${description}, except as a rule names them` : description,
      cel: all(isOneOf(target), ...terms, ...(named.length > 0 ? [`!${any(...named)}`] : [])),
    },
  ];
}

/** `kubectl delete -k` has to get through while the webhooks that it takes away are still registered. */
function uninstallExemptions(rules: MatchRule[], { namespace }: Installation): Exemption[] {
  const deletions = rules.filter(seesDeletions);
  const ours = any(`${field('name')} == "webhookset"`, `${field('name')}.startsWith("webhookset-")`);
  return [
    ...wildcardExemption(
      deletions,
      NAMESPACES,
      `deleting Namespace ${namespace}`,
      DELETING,
      inNamespaces([namespace]),
    ),
    ...INSTALLED.flatMap((target) =>
      wildcardExemption(deletions, target, `deleting the operator's ${target[1]}`, DELETING, ours),
    ),
  ];
}

function backendExemptions(rules: MatchRule[], namespace: string): Exemption[] {
  const workload = WORKLOAD.filter((target) => reaches(rules, target));
  const controlPlane = any(
    isUser(CONTROLLER_MANAGER, 'system:kube-scheduler'),
    inGroup('system:serviceaccounts:kube-system', 'system:nodes'),
  );

  const candidates: [applies: boolean, description: string, ...terms: string[]][] = [
    [
      workload.length > 0,
      `the control plane's writes to ${workload.map(([, resource]) => resource).join(', ')}`,
      isOneOf(...workload),
      controlPlane,
    ],
    // Any scheduler may bind a pod, and a restart begins with someone deleting one.
    [
      reaches(rules, PODS),
      'deleting, evicting and binding pods, and their status',
      isOneOf(PODS),
      any(DELETING, `${field('subResource')} in ["binding", "eviction", "status"]`),
    ],
    [
      reaches(rules, ['', 'configmaps']),
      "the control plane's writes to ConfigMap kube-root-ca.crt",
      isOneOf(['', 'configmaps']),
      `${field('name')} == "kube-root-ca.crt"`,
      controlPlane,
    ],
    [
      reaches(rules, LEASES),
      "leases written by the namespace's own service accounts",
      isOneOf(LEASES),
      inGroup(`system:serviceaccounts:${namespace}`),
    ],
    [
      reaches(rules, NAMESPACES) || rules.some(seesDeletions),
      "the namespace controller's clean-up",
      isUser(CONTROLLER_MANAGER, 'system:serviceaccount:kube-system:namespace-controller'),
      any(DELETING, isOneOf(NAMESPACES)),
    ],
  ];
  return candidates
    .filter(([applies]) => applies)
    .map(([, description, ...terms]) => ({
      description: `in namespace ${namespace}: ${description}`,
      cel: all(inNamespaces([namespace]), ...terms),
    }));
}

const everythingOn = ([name, resource]: Target): MatchRule => ({
  apiGroups: [name],
  apiVersions: ['*'],
  operations: ['*'],
  resources: [`${resource}/*`],
});

/** What an admission webhook lets past so that a cluster can recover while its backend is down. */
export function guardFor(webhook: Webhook, installation: Installation): Guard {
  const { rules = [], lockoutGuard: { mode, backendNamespace = true, extraNamespaces = [] } = {} } = webhook;
  if (mode === 'Disabled' || webhook.type === 'Conversion') {
    return { exemptions: [], excludedNamespaces: [], excludedRules: [] };
  }
  const namespaces = [...new Set(['kube-system', installation.namespace, ...extraNamespaces])];
  const operator = `system:serviceaccount:${installation.namespace}:${installation.serviceAccount}`;
  const backend = backendNamespace ? webhook.service?.namespace : undefined;
  const sets: Target = [GROUP, PLURAL];
  const onlyByWildcard = (target: Target): boolean =>
    reaches(rules, target, ['*']) && !reaches(rules, target, [target[1]]);
  const excludedNamespaces = onlyByWildcard(LEASES) ? [...namespaces, NODE_LEASES] : namespaces;

  const exemptions: Exemption[] = [
    ...(webhook.policy ? excludedNamespaces : namespaces).map((name) => ({
      description: webhook.policy
        ? `namespace ${name}, and the objects in it`
        : `objects in namespace ${name}`,
      // For a Namespace, request.namespace is its own name.
      cel: all(inNamespaces([name]), `!(${isOneOf(NAMESPACES)})`),
    })),
    { description: `requests by ${operator}`, cel: isUser(operator) },
    ...(reaches(rules, sets) ? [{ description: 'WebhookSets', cel: isOneOf(sets) }] : []),
    ...(reaches(rules, CRDS)
      ? [
          {
            description: `the CRD ${CRD_NAME}`,
            cel: all(isOneOf(CRDS), `${field('name')} == ${literal(CRD_NAME)}`),
          },
        ]
      : []),
    ...VITAL.flatMap((target) => wildcardExemption(rules, target, target[1])),
    ...wildcardExemption(rules, LEASES, `leases in ${NODE_LEASES}`, inNamespaces([NODE_LEASES])),
    ...uninstallExemptions(rules, installation),
    ...(backend && !namespaces.includes(backend) ? backendExemptions(rules, backend) : []),
  ];

  return {
    exemptions: exemptions.map(({ description }) => description),
    expression: `!(\n  ${exemptions.map(({ cel }) => cel).join(' ||\n  ')}\n)`,
    excludedNamespaces,
    excludedRules: [
      ...(reaches(rules, sets) ? [everythingOn(sets)] : []),
      ...(reaches(rules, CRDS) ? [{ ...everythingOn(CRDS), resourceNames: [CRD_NAME] }] : []),
      ...VITAL.filter(onlyByWildcard).map(everythingOn),
    ],
  };
}
