// What Kubernetes demands of any object's metadata, and of the built-in kinds that hold no pod or hold more than one.
import type * as k8s from '@kubernetes/client-node';
import { isObject, type JsonObject } from '../../common/json.js';
import type { GroupVersionKind } from '../../schema/schema.js';
import { selectsOwnTemplate } from '../selected-labels.js';
import { forRepeated, isSet, itemsOf, nameOf, type Tell } from './pod-view.js';

const MOST_ANNOTATION_BYTES = 256 * 1024;

type Rule = (object: never, tell: Tell) => void;

function workload(object: k8s.V1Deployment & k8s.V1StatefulSet, tell: Tell): void {
  const { template, strategy, updateStrategy } = object.spec ?? {};
  if (!selectsOwnTemplate(object as JsonObject)) tell("the selector would miss the template's labels");
  if (isSet(template?.spec?.activeDeadlineSeconds))
    tell('only the template of a Job takes activeDeadlineSeconds');
  const { type = 'RollingUpdate', rollingUpdate } = strategy ?? updateStrategy ?? {};
  if (rollingUpdate && type !== 'RollingUpdate' && object.kind !== 'DaemonSet')
    tell(`the strategy ${type} takes no rollingUpdate`);
}

function job({ spec }: k8s.V1Job, tell: Tell): void {
  if (!spec) return;
  const indexed = spec.completionMode === 'Indexed';
  if (indexed && !isSet(spec.completions)) tell('an Indexed Job needs completions');
  if (!indexed && (isSet(spec.backoffLimitPerIndex) || spec.successPolicy))
    tell('only an Indexed Job takes backoffLimitPerIndex or a successPolicy');
  if (isSet(spec.maxFailedIndexes) && !isSet(spec.backoffLimitPerIndex))
    tell('maxFailedIndexes needs backoffLimitPerIndex');
  const { restartPolicy = 'Always' } = spec.template?.spec ?? {};
  if (restartPolicy === 'Always') tell("a Job's Pods cannot always restart");
  if (
    spec.podFailurePolicy &&
    (restartPolicy !== 'Never' || (spec.podReplacementPolicy ?? 'Failed') !== 'Failed')
  )
    tell('a podFailurePolicy needs restartPolicy: Never and podReplacementPolicy: Failed');
}

function service({ spec = {} }: k8s.V1Service, tell: Tell): void {
  const { type = 'ClusterIP' } = spec;
  const ports = itemsOf(spec.ports);
  const [balanced, onNodes] = [type === 'LoadBalancer', type === 'LoadBalancer' || type === 'NodePort'];
  const takes = {
    loadBalancerClass: balanced,
    loadBalancerSourceRanges: balanced,
    allocateLoadBalancerNodePorts: balanced,
    healthCheckNodePort: balanced && spec.externalTrafficPolicy === 'Local',
    externalTrafficPolicy: onNodes || Boolean(spec.externalIPs),
    ipFamilies: type !== 'ExternalName',
    ipFamilyPolicy: type !== 'ExternalName',
    clusterIP: type !== 'ExternalName' && !(onNodes && spec.clusterIP === 'None'),
  };
  for (const [field, taken] of Object.entries(takes))
    if (!taken && isSet(spec[field as keyof typeof takes]))
      tell(`this ${type} Service takes no such ${field}`);
  if (type === 'ClusterIP' && ports.some(({ nodePort }) => nodePort))
    tell('a ClusterIP Service takes no nodePort');
  if (ports.length > 1 && ports.some(({ name }) => !name)) tell('each of several ports needs a name');
  forRepeated(ports, nameOf, (name) => tell(`two ports would be named "${name}"`));
  forRepeated(
    ports,
    ({ port, protocol = 'TCP' }) => `${port}/${protocol}`,
    (port) => tell(`the port ${port} would be there twice`),
  );
}

function configMap({ data, binaryData }: k8s.V1ConfigMap, tell: Tell): void {
  for (const key in binaryData)
    if (data && Object.hasOwn(data, key)) tell(`${key} would be in both data and binaryData`);
}

function ingress({ metadata, spec }: k8s.V1Ingress, tell: Tell): void {
  const annotated = metadata?.annotations?.['kubernetes.io/ingress.class'];
  if (annotated !== undefined && (spec?.ingressClassName ?? annotated) !== annotated)
    tell('ingressClassName would differ from the annotation kubernetes.io/ingress.class');
}

function disruptionBudget({ spec }: k8s.V1PodDisruptionBudget, tell: Tell): void {
  if (isSet(spec?.minAvailable) && isSet(spec?.maxUnavailable))
    tell('it would have both minAvailable and maxUnavailable');
}

const RULES = new Map<string, Rule>([
  ...['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'].map((kind): [string, Rule] => [
    `${kind}.apps`,
    workload,
  ]),
  ['Job.batch', job],
  ['CronJob.batch', ({ spec }: k8s.V1CronJob, tell) => job(spec?.jobTemplate ?? {}, tell)],
  ['Service.', service],
  ['ConfigMap.', configMap],
  ['Ingress.networking.k8s.io', ingress],
  ['PodDisruptionBudget.policy', disruptionBudget],
]);

export function kindConflicts(object: JsonObject, { kind, group }: GroupVersionKind, tell: Tell): void {
  annotationConflicts(object, tell);
  RULES.get(`${kind}.${group}`)?.(object as never, tell);
}

export function annotationConflicts({ metadata }: { metadata?: unknown }, tell: Tell): void {
  if (!isObject(metadata) || !isObject(metadata.annotations)) return;
  let bytes = 0;
  for (const [key, value] of Object.entries(metadata.annotations))
    bytes += key.length + (typeof value === 'string' ? Buffer.byteLength(value) : 0);
  if (bytes > MOST_ANNOTATION_BYTES) tell('the annotations would be over 256 KiB');
}
