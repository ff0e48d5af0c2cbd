import { isDeepStrictEqual } from 'node:util';
import { GUARD_CONDITION } from '../../api/matching.js';
import { isFailOpenEntry } from '../../api/names.js';
import {
  type AdmissionWebhook,
  type ApiService,
  type ClientConfig,
  type Crd,
  crds,
  type EndpointSlice,
  type KubeObject,
  mutatingConfigurations,
  type Service,
  type WebhookConfiguration,
} from '../../kube/resources.js';
import type { Labels } from '../../admission/selectors.js';
import { SYSTEM_LABEL } from '../../manifests/ownership.js';
import { SYSTEM_NAMESPACE } from './writes.js';

/** The objects that are examined. Each has its `apiVersion` and `kind`. */
export interface Inventory {
  configurations: WebhookConfiguration[];
  crds: Crd[];
  apiServices: ApiService[];
}

export interface Backend {
  /** Absent if it does not exist. */
  service?: Service;
  /** Absent if they are not known. */
  slices?: EndpointSlice[];
}

/** What is known of the Services, namespaces and pods that the inventory refers to. A missing key means unknown. */
export interface ClusterFacts {
  /** False for manifests, which an installer may still complete. */
  installed: boolean;
  /** By `serviceKey`. */
  backends: Map<string, Backend>;
  namespaces: Map<string, Labels | 'unreadable'>;
  /** The labels of pods and pod templates, by namespace. */
  pods: Map<string, Labels[] | 'unreadable'>;
  /** Those outside kube-system whose pods have a priority that Kubernetes reserves for what it cannot do without. */
  criticalDaemonSets: CriticalDaemonSet[];
}

export interface CriticalDaemonSet {
  namespace: string;
  name: string;
  podLabels: Labels;
}

export interface DaemonSet {
  metadata: { name: string; namespace?: string };
  spec: { template: { metadata?: { labels?: Labels }; spec?: { priorityClassName?: string } } };
}

const CRITICAL = ['system-node-critical', 'system-cluster-critical'];

export const criticalAmong = (daemonSets: DaemonSet[]): CriticalDaemonSet[] =>
  daemonSets.flatMap(({ metadata: { name, namespace = SYSTEM_NAMESPACE }, spec: { template } }) =>
    namespace !== SYSTEM_NAMESPACE && CRITICAL.includes(template.spec?.priorityClassName ?? '')
      ? { namespace, name, podLabels: template.metadata?.labels ?? {} }
      : [],
  );

export const unknownSurroundings = ({ installed }: { installed: boolean }): ClusterFacts => ({
  installed,
  backends: new Map(),
  namespaces: new Map(),
  pods: new Map(),
  criticalDaemonSets: [],
});

/** Something that makes the API server call a backend: an admission webhook, a conversion or an APIService. */
export interface Caller {
  object: KubeObject;
  clientConfig: ClientConfig;
  /** Whether requests fail while the backend does. */
  failsClosed: boolean;
  skipsVerification?: boolean;
  webhook?: AdmissionWebhook;
}

export type AdmissionCaller = Caller & { webhook: AdmissionWebhook };

export const isAdmission = (caller: Caller): caller is AdmissionCaller => caller.webhook !== undefined;
export const isMutating = ({ object }: Caller): boolean => object.kind === mutatingConfigurations.kind;
export const isConversion = ({ object }: Caller): boolean => object.kind === crds.kind;

export const serviceKey = ({ namespace, name }: { namespace?: string; name: string }): string =>
  `${namespace}/${name}`;

export const backendOf = ({ clientConfig: { service } }: Caller, { backends }: ClusterFacts): Backend =>
  (service && backends.get(serviceKey(service))) ?? {};

/** The guard's second entry takes requests only in place of the first, to the same backend. They are one webhook. */
const isSecondTier = (entry: AdmissionWebhook, index: number, [first]: AdmissionWebhook[]): boolean =>
  isFailOpenEntry(entry, index) &&
  entry.failurePolicy === 'Ignore' &&
  Boolean(entry.matchConditions?.some(({ name }) => name === GUARD_CONDITION)) &&
  isDeepStrictEqual(entry.clientConfig, first?.clientConfig);

/** A webhook's entry, and the guard's second if it has one. */
export function entriesOf({ object, webhook }: AdmissionCaller): AdmissionWebhook[] {
  const { webhooks = [] } = object as WebhookConfiguration;
  return [webhook, ...(webhook === webhooks[0] ? webhooks.filter(isSecondTier) : [])];
}

const admissionCallers = (object: WebhookConfiguration): Caller[] =>
  (object.webhooks ?? [])
    .filter((...entry) => !isSecondTier(...entry))
    .map((webhook) => ({
      object,
      webhook,
      clientConfig: webhook.clientConfig,
      // The operator's system webhook does not count: it can fail only the operator's own dry run.
      failsClosed:
        webhook.failurePolicy !== 'Ignore' &&
        !!webhook.rules?.length &&
        !object.metadata.labels?.[SYSTEM_LABEL],
    }));

function conversionCallers(object: Crd): Caller[] {
  const clientConfig = object.spec.conversion?.webhook?.clientConfig;
  if (object.spec.conversion?.strategy !== 'Webhook' || !clientConfig) return [];
  // With one version there is nothing to convert.
  return [{ object, clientConfig, failsClosed: versionsInUse(object).length > 1 }];
}

function aggregatedCallers(object: ApiService): Caller[] {
  const { service, caBundle, insecureSkipTLSVerify: skipsVerification } = object.spec;
  return service
    ? [{ object, clientConfig: { service, caBundle }, failsClosed: true, skipsVerification }]
    : [];
}

export const callersIn = (inventory: Inventory): Caller[] => [
  ...inventory.configurations.flatMap(admissionCallers),
  ...inventory.crds.flatMap(conversionCallers),
  ...inventory.apiServices.flatMap(aggregatedCallers),
];

/** The versions that a client or etcd may hold. */
export const versionsInUse = ({ spec, status }: Crd): Crd['spec']['versions'] =>
  spec.versions.filter(
    ({ name, served, storage }) => served || storage || status?.storedVersions?.includes(name),
  );
