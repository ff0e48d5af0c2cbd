// What the Validate*Update functions under Kubernetes' pkg/apis refuse. No OpenAPI document says it.
// Where the supported releases differ, or a change is valid only for some values, the field counts as immutable.
import type { JsonObject } from '../../common/json.js';
import { childPointer } from '../../common/pointer.js';
import {
  type ConstraintTable,
  type FieldConstraint,
  IMMUTABLE,
  IMMUTABLE_ONCE_SET,
  MUTABLE,
  UNTOUCHED,
} from './constraint.js';

/** The fields of built-in kinds that decide what else may change. */
export interface Deciding {
  metadata?: {
    name?: string;
    annotations?: Record<string, string>;
    deletionTimestamp?: string;
    ownerReferences?: { controller?: boolean }[];
  };
  immutable?: boolean;
  data?: JsonObject;
  spec?: {
    type?: string;
    ipFamilyPolicy?: string;
    suspend?: boolean;
    schedulingGates?: unknown[];
    volumeAttributesClassName?: string;
    selector?: { matchLabels?: JsonObject; matchExpressions?: { key: string }[] };
  } & Partial<Record<(typeof CONTAINERS)[number], { name: string }[]>>;
  status?: { phase?: string; startTime?: string };
}

export interface Update {
  sent: Deciding;
  stored: Deciding;
  subresource?: string;
}

const CONTAINERS = ['containers', 'initContainers', 'ephemeralContainers'] as const;
const ANNOTATIONS = '/metadata/annotations';
const STORAGE_CLASS = 'volume.beta.kubernetes.io/storage-class';
const APPARMOR = 'container.apparmor.security.beta.kubernetes.io';

const all = (constraint: FieldConstraint, parent: string, names: string | string[]): ConstraintTable =>
  Object.fromEntries(
    (typeof names === 'string' ? names.split(' ') : names).map((name) => [
      childPointer(parent, name),
      constraint,
    ]),
  );

/** A list that takes new items, while those that it has stay as they are. */
const appendOnly = (list: string, ...keys: string[]): ConstraintTable => ({
  [list]: { ...MUTABLE, keys },
  [`${list}/*`]: IMMUTABLE_ONCE_SET,
});

const nodeAffinityOnly = (affinity: string): ConstraintTable => ({
  [affinity]: MUTABLE,
  ...all(IMMUTABLE, affinity, 'podAffinity podAntiAffinity'),
});

export const OBJECT_META = all(
  IMMUTABLE,
  '/metadata',
  'name namespace uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds',
);

function pod({ stored: { spec = {} }, subresource }: Update): ConstraintTable {
  const profiles = CONTAINERS.flatMap((list) => spec[list] ?? []).map(({ name }) => `${APPARMOR}/${name}`);
  const always = {
    ...all(IMMUTABLE, ANNOTATIONS, ['kubernetes.io/config.mirror', ...profiles]),
    '/spec': IMMUTABLE,
    ...all({ keys: ['name'] }, '/spec', [...CONTAINERS]),
    '/status/qosClass': IMMUTABLE,
  };
  if (subresource === 'ephemeralcontainers')
    return { ...always, ...appendOnly('/spec/ephemeralContainers', 'name') };
  // That includes `resize`, where a request or limit that is added or changed can change the QoS class.
  if (subresource) return always;
  return {
    ...always,
    '/spec/containers/*/image': MUTABLE,
    '/spec/initContainers/*/image': MUTABLE,
    '/spec/activeDeadlineSeconds': IMMUTABLE_ONCE_SET,
    ...appendOnly('/spec/tolerations', 'key', 'operator', 'value', 'effect'),
    '/spec/tolerations/*/tolerationSeconds': MUTABLE,
    // A gate cannot be added, and putting one back would keep the Pod from ever being scheduled.
    '/spec/schedulingGates': UNTOUCHED,
    ...(spec.schedulingGates && {
      '/spec/nodeSelector': MUTABLE,
      '/spec/nodeSelector/*': IMMUTABLE_ONCE_SET,
      ...nodeAffinityOnly('/spec/affinity'),
      '/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution': IMMUTABLE_ONCE_SET,
    }),
  };
}

/** The template must go on matching the selector. */
function selector({ stored }: Update): ConstraintTable {
  const { matchLabels = {}, matchExpressions = [] } = stored.spec?.selector ?? {};
  const selected = [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
  return { '/spec/selector': IMMUTABLE, ...all(IMMUTABLE, '/spec/template/metadata/labels', selected) };
}

const job = (update: Update): ConstraintTable => ({
  ...all(
    IMMUTABLE,
    '/spec',
    'template completions completionMode podFailurePolicy successPolicy backoffLimitPerIndex managedBy',
  ),
  ...(update.stored.spec?.suspend &&
    !update.stored.status?.startTime && {
      ...all(MUTABLE, '/spec/template/metadata', 'labels annotations'),
      ...all(MUTABLE, '/spec/template/spec', 'nodeSelector tolerations schedulingGates'),
      ...nodeAffinityOnly('/spec/template/spec/affinity'),
    }),
  ...selector(update),
  ...all(IMMUTABLE_ONCE_SET, '/status', 'startTime completionTime'),
});

function secret({ sent, stored }: Update): ConstraintTable {
  const omitted = Object.keys(stored.data ?? {}).filter((key) => !Object.hasOwn(sent.data ?? {}, key));
  return {
    '/type': IMMUTABLE,
    ...(stored.immutable && {
      ...all(IMMUTABLE, '', 'immutable data'),
      // The API server merges stringData into data, so it may only bring back a key that the client left out.
      '/stringData/*': UNTOUCHED,
      ...all(MUTABLE, '/stringData', omitted),
    }),
  };
}

// Its feature gate is off before 1.34, and then no update may set it. A stored value shows that the gate is on.
const attributesClass = ({ spec }: Deciding): ConstraintTable =>
  spec?.volumeAttributesClassName === undefined ? {} : { '/spec/volumeAttributesClassName': MUTABLE };

const claim = ({ stored }: Update): ConstraintTable => ({
  [childPointer(ANNOTATIONS, STORAGE_CLASS)]: IMMUTABLE,
  '/spec': IMMUTABLE,
  '/spec/volumeName': IMMUTABLE_ONCE_SET,
  '/spec/storageClassName':
    stored.metadata?.annotations?.[STORAGE_CLASS] === undefined ? IMMUTABLE_ONCE_SET : IMMUTABLE,
  ...(stored.status?.phase === 'Bound' && attributesClass(stored)),
});

const service = ({ sent, stored }: Update): ConstraintTable => ({
  ...all(IMMUTABLE_ONCE_SET, '/spec', 'clusterIP healthCheckNodePort'),
  '/spec/clusterIPs/0': IMMUTABLE_ONCE_SET,
  '/spec/ipFamilies/0': IMMUTABLE_ONCE_SET,
  // A Service gains or loses its second IP family only when ipFamilyPolicy changes.
  ...(sent.spec?.ipFamilyPolicy === stored.spec?.ipFamilyPolicy &&
    all(IMMUTABLE_ONCE_SET, '/spec', 'clusterIPs ipFamilies')),
  ...(stored.spec?.type === 'LoadBalancer' && {
    '/spec/loadBalancerClass': sent.spec?.type === 'LoadBalancer' ? IMMUTABLE : UNTOUCHED,
  }),
});

const mandatoryFlowControl = ({ stored }: Update): ConstraintTable =>
  ['exempt', 'catch-all'].includes(stored.metadata?.name ?? '') ? { '/spec': IMMUTABLE } : {};

const SPEC = { '/spec': IMMUTABLE };

/** By `Kind.group`. */
export const BUILT_IN: Record<string, ConstraintTable | ((update: Update) => ConstraintTable)> = {
  'ConfigMap.': ({ stored }) => (stored.immutable ? all(IMMUTABLE, '', 'immutable data binaryData') : {}),
  'Node.': {
    ...all(IMMUTABLE_ONCE_SET, '/spec', 'podCIDR podCIDRs providerID'),
    '/spec/externalID': IMMUTABLE,
  },
  'PersistentVolume.': ({ stored }) => ({
    ...SPEC,
    ...all(
      MUTABLE,
      '/spec',
      'accessModes capacity claimRef mountOptions persistentVolumeReclaimPolicy storageClassName',
    ),
    ...attributesClass(stored),
    '/spec/nodeAffinity': IMMUTABLE_ONCE_SET,
    '/spec/csi/controllerExpandSecretRef': IMMUTABLE_ONCE_SET,
  }),
  'PersistentVolumeClaim.': claim,
  'Pod.': pod,
  'ResourceQuota.': { '/spec/scopes': IMMUTABLE },
  'Secret.': secret,
  'Service.': service,

  'ControllerRevision.apps': { '/data': IMMUTABLE },
  'DaemonSet.apps': selector,
  'Deployment.apps': selector,
  'ReplicaSet.apps': selector,
  'StatefulSet.apps': (update) => ({
    ...SPEC,
    ...all(
      MUTABLE,
      '/spec',
      'replicas ordinals template updateStrategy persistentVolumeClaimRetentionPolicy minReadySeconds',
    ),
    ...selector(update),
  }),
  'Job.batch': job,

  'CustomResourceDefinition.apiextensions.k8s.io': {
    ...all(IMMUTABLE, '/spec', 'group scope'),
    ...all(IMMUTABLE, '/spec/names', 'kind plural'),
    '/spec/versions': { keys: ['name'] },
    '/spec/versions/*/name': IMMUTABLE_ONCE_SET,
  },
  'CertificateSigningRequest.certificates.k8s.io': { ...SPEC, '/status/certificate': IMMUTABLE_ONCE_SET },
  'ClusterTrustBundle.certificates.k8s.io': { '/spec/signerName': IMMUTABLE },
  'PodCertificateRequest.certificates.k8s.io': SPEC,
  'LeaseCandidate.coordination.k8s.io': { '/spec/leaseName': IMMUTABLE },
  'EndpointSlice.discovery.k8s.io': { '/addressType': IMMUTABLE },
  'Event.events.k8s.io': { '': IMMUTABLE, ...all(MUTABLE, '', 'metadata series') },
  'FlowSchema.flowcontrol.apiserver.k8s.io': mandatoryFlowControl,
  'PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io': mandatoryFlowControl,
  'IngressClass.networking.k8s.io': { '/spec/controller': IMMUTABLE },
  'IPAddress.networking.k8s.io': SPEC,
  'ServiceCIDR.networking.k8s.io': SPEC,
  'RuntimeClass.node.k8s.io': { '/handler': IMMUTABLE },
  'ClusterRoleBinding.rbac.authorization.k8s.io': { '/roleRef': IMMUTABLE },
  'RoleBinding.rbac.authorization.k8s.io': { '/roleRef': IMMUTABLE },
  'ResourceClaim.resource.k8s.io': { ...SPEC, '/status/allocation': IMMUTABLE_ONCE_SET },
  'ResourceClaimTemplate.resource.k8s.io': SPEC,
  'ResourceSlice.resource.k8s.io': {
    ...all(IMMUTABLE, '/spec', 'driver nodeName'),
    '/spec/pool/name': IMMUTABLE,
  },
  'PriorityClass.scheduling.k8s.io': all(IMMUTABLE, '', 'value preemptionPolicy'),
  'CSIDriver.storage.k8s.io': all(IMMUTABLE, '/spec', 'attachRequired volumeLifecycleModes'),
  'CSINode.storage.k8s.io': appendOnly('/spec/drivers', 'name'),
  'CSIStorageCapacity.storage.k8s.io': all(IMMUTABLE, '', 'nodeTopology storageClassName'),
  'StorageClass.storage.k8s.io': all(IMMUTABLE, '', 'provisioner parameters reclaimPolicy volumeBindingMode'),
  'VolumeAttachment.storage.k8s.io': SPEC,
  'VolumeAttributesClass.storage.k8s.io': all(IMMUTABLE, '', 'driverName parameters'),
  'StorageVersionMigration.storagemigration.k8s.io': SPEC,
};
