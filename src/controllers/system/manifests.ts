import type { MatchRule } from '../../api/matching.js';
import { digest } from '../../common/digest.js';
import { GROUP, SET_LABEL } from '../../api/webhookset.js';
import type { AdmissionWebhook, ConfigMap } from '../../kube/resources.js';
import type { Settings } from '../../model/settings.js';
import { type Address, hostedPort } from '../../model/address.js';

/** The name of the system webhook's Service and Secret. */
export const SYSTEM_NAME = 'whs-system';
export const SYSTEM_PATH = '/system';
export const REACH_WEBHOOK = `reach.system.${GROUP}`;

/** The API server's two plugins that call admission webhooks. Each has its own client certificate, or none. */
export type Caller = 'Mutating' | 'Validating';

const REACH_LABELS = { Validating: `${GROUP}/reach-check`, Mutating: `${GROUP}/mutating-reach-check` };
const TIMEOUT_SECONDS = 3;

export const systemConfigurationName = ({ namespace }: Settings): string =>
  `${SYSTEM_NAME}-${digest(namespace)}`;

export const systemAddress = (settings: Settings): Required<Pick<Address, 'service'>> => ({
  service: {
    namespace: settings.namespace,
    name: SYSTEM_NAME,
    path: SYSTEM_PATH,
    port: hostedPort(settings),
  },
});

/** The only object that a reach webhook matches. It is never stored. */
export const reachCheckObject = ({ namespace }: Settings, caller: Caller): ConfigMap => ({
  metadata: { name: `${SYSTEM_NAME}-reach-check`, namespace, labels: { [REACH_LABELS[caller]]: 'true' } },
});

/** What the API server needs to call the system webhook. */
export interface SystemAccess {
  path: string;
  caBundle: string;
}

export function systemWebhooks(
  settings: Settings,
  { path, caBundle }: SystemAccess,
  caller: Caller,
): AdmissionWebhook[] {
  const matching = (
    operation: MatchRule['operations'][number],
    resource: string,
    label: string,
  ): Omit<AdmissionWebhook, 'name'> => ({
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: TIMEOUT_SECONDS,
    clientConfig: { service: { ...systemAddress(settings).service, path }, caBundle },
    rules: [
      {
        apiGroups: [''],
        apiVersions: ['v1'],
        operations: [operation],
        resources: [resource],
        scope: 'Namespaced',
      },
    ],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': settings.namespace } },
    objectSelector: { matchExpressions: [{ key: label, operator: 'Exists' }] },
  });
  const reach: AdmissionWebhook = {
    name: REACH_WEBHOOK,
    ...matching('CREATE', 'configmaps', REACH_LABELS[caller]),
    // So that the dry run's error says why the call failed.
    failurePolicy: 'Fail',
    matchConditions: [{ name: 'dry-run', expression: 'has(request.dryRun) && request.dryRun' }],
  };
  if (caller === 'Mutating') return [reach];
  return [
    reach,
    {
      name: `grace.system.${GROUP}`,
      ...matching('DELETE', 'services', SET_LABEL),
      // With no operator to answer, the Service is of no use and goes at once.
      failurePolicy: 'Ignore',
      matchConditions: [
        {
          // Its user differs between clusters. kubectl sends no precondition, and the operator no policy.
          name: 'garbage-collector',
          expression: 'has(request.options.preconditions) && has(request.options.propagationPolicy)',
        },
      ],
    },
  ];
}
