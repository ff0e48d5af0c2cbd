import type * as k8s from '@kubernetes/client-node';
import type { MatchRule, Selector } from '../api/matching.js';
import type { Policy } from '../api/policy.js';

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  managedFields?: ManagedFieldsEntry[];
}

/**
 * A manager's fields as Kubernetes writes them. A key is `f:NAME` for a field, `k:{KEYS}` for an item of a keyed list,
 * or `v:VALUE` for an item of a set. A node is itself owned if it is empty or has the key `.`.
 */
export interface FieldsV1 {
  [key: string]: FieldsV1;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: 'Apply' | 'Update';
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsV1?: FieldsV1;
}

/** The annotation in which a client-side `kubectl apply` keeps the manifest. */
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
}

/** Where a kind lives in the API. `T` is the shape of its objects. */
export interface Resource<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Never set: it only carries `T`. */
  readonly shape?: T;
}

export interface ServiceReference {
  namespace: string;
  name: string;
  path?: string;
  port?: number;
}

/** Where the API server calls a backend, and whom it trusts there. */
export interface ClientConfig {
  url?: string;
  service?: ServiceReference;
  caBundle?: string;
}

/** A client-node model with our metadata. Good only for fields that `Wire` would leave as they are. */
type Stored<T> = Omit<T, 'metadata'> & KubeObject;

export type Secret = Stored<k8s.V1Secret>;
export type Service = Stored<k8s.V1Service>;
export type ServiceEndpoints = Stored<k8s.V1Endpoints>;
export type ConfigMap = Stored<k8s.V1ConfigMap>;
export type EndpointSlice = Stored<k8s.V1EndpointSlice>;
export type Crd = Stored<k8s.V1CustomResourceDefinition>;

export interface MatchResources {
  resourceRules?: MatchRule[];
  excludeResourceRules?: MatchRule[];
  matchPolicy?: string;
  namespaceSelector?: Selector;
  objectSelector?: Selector;
}

export interface MatchCondition {
  name: string;
  expression: string;
}

/** An entry of a webhook configuration. */
export interface AdmissionWebhook extends Omit<MatchResources, 'resourceRules' | 'excludeResourceRules'> {
  name: string;
  clientConfig: ClientConfig;
  rules?: MatchRule[];
  matchConditions?: MatchCondition[];
  failurePolicy?: string;
  timeoutSeconds?: number;
  sideEffects?: string;
  admissionReviewVersions?: string[];
}

export interface WebhookConfiguration extends KubeObject {
  webhooks?: AdmissionWebhook[];
}

/** Validating or mutating. */
export interface AdmissionPolicy extends KubeObject {
  spec?: Pick<Policy, 'mutations' | 'variables' | 'validations'> & {
    matchConstraints?: MatchResources;
    matchConditions?: MatchCondition[];
    failurePolicy?: string;
    reinvocationPolicy?: string;
  };
}

export interface PolicyBinding extends KubeObject {
  spec?: { policyName?: string; matchResources?: MatchResources; validationActions?: string[] };
}

export interface ApiService extends KubeObject {
  spec: Omit<ClientConfig, 'url'> & { insecureSkipTLSVerify?: boolean };
  status?: { conditions?: { type: string; status: string; reason?: string; message?: string }[] };
}

export interface Lease extends KubeObject {
  spec?: Omit<k8s.V1LeaseSpec, 'acquireTime' | 'renewTime'> & { acquireTime?: string; renewTime?: string };
}

/** `T` may leave the name optional, as for an object that is being created: a stored one has it. */
export const resource = <T extends { metadata: object } = KubeObject>(
  apiVersion: string,
  kind: string,
  plural: string,
): Resource<T & KubeObject> => ({ apiVersion, kind, plural });

const ADMISSION = 'admissionregistration.k8s.io/v1';

export const namespaces = resource('v1', 'Namespace', 'namespaces');
export const secrets = resource<Secret>('v1', 'Secret', 'secrets');
export const services = resource<Service>('v1', 'Service', 'services');
export const serviceEndpoints = resource<ServiceEndpoints>('v1', 'Endpoints', 'endpoints');
export const configMaps = resource<ConfigMap>('v1', 'ConfigMap', 'configmaps');
export const events = resource<KubeObject & Record<string, unknown>>('v1', 'Event', 'events');
export const leases = resource<Lease>('coordination.k8s.io/v1', 'Lease', 'leases');
/** Ties an EndpointSlice to its Service. */
export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';
export const endpointSlices = resource<EndpointSlice>(
  'discovery.k8s.io/v1',
  'EndpointSlice',
  'endpointslices',
);
export const crds = resource<Crd>(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
);
export const apiServices = resource<ApiService>('apiregistration.k8s.io/v1', 'APIService', 'apiservices');
export const mutatingConfigurations = resource<WebhookConfiguration>(
  ADMISSION,
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
);
export const validatingConfigurations = resource<WebhookConfiguration>(
  ADMISSION,
  'ValidatingWebhookConfiguration',
  'validatingwebhookconfigurations',
);
export const admissionPolicies = resource<AdmissionPolicy>(
  ADMISSION,
  'ValidatingAdmissionPolicy',
  'validatingadmissionpolicies',
);
export const policyBindings = resource<PolicyBinding>(
  ADMISSION,
  'ValidatingAdmissionPolicyBinding',
  'validatingadmissionpolicybindings',
);

/** A set of objects that can be listed and watched. */
export interface Collection<T extends KubeObject = KubeObject> {
  resource: Resource<T>;
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Leaves out everything but metadata, for kinds that are large or secret. */
  metadataOnly?: boolean;
  /** Drops what a cache need not keep, for a kind that anyone may fill. Such a collection is listed in small pages. */
  slim?: (object: KubeObject) => void;
  /** Of JSON, for objects that someone untrusted writes. While there is more, the collection cannot be read. */
  mostBytes?: number;
}

export const single = <T extends KubeObject>(
  of: Resource<T>,
  name: string,
  namespace?: string,
): Collection<T> => ({
  resource: of,
  namespace,
  fieldSelector: `metadata.name=${name}`,
});

export function pathOf({ apiVersion, plural }: Resource, namespace?: string, name?: string): string {
  const root = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${root}${scope}/${plural}${name ? `/${encodeURIComponent(name)}` : ''}`;
}

export const describe = ({ kind }: Resource, { name, namespace }: Metadata): string =>
  `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
