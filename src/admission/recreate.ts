import { asStored, isContainer, type Json, parseJson, printJson, valueAt } from '../common/json.js';
import type { KubeObject } from '../kube/resources.js';
import { changesBetween } from '../common/diff.js';

// Turns a stored object back into one that can be created, and tells what admission made of that.

type Path = string[];

const under = (parent: Path, ...keys: string[]): Path[] => keys.map((key) => [...parent, key]);

const SYSTEM_FIELDS = under(
  ['metadata'],
  ...['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink'],
  ...['deletionTimestamp', 'deletionGracePeriodSeconds'],
);
const NODE_PORTS = [
  ['spec', 'ports', '*', 'nodePort'],
  ['spec', 'healthCheckNodePort'],
];
const JOB_LABELS = ['controller-uid', 'job-name'].flatMap((key) => [key, `batch.kubernetes.io/${key}`]);

const kindOf = ({ apiVersion, kind }: KubeObject): string => `${apiVersion} ${kind}`;

/** What the API server fills in, and refuses from a client or finds to be taken. */
function assignedFields(object: KubeObject & { spec?: { manualSelector?: boolean } }): Path[] {
  switch (kindOf(object)) {
    case 'v1 Pod':
      return [['spec', 'ephemeralContainers']];
    case 'v1 Service':
      return NODE_PORTS;
    case 'batch/v1 Job':
      if (object.spec?.manualSelector) return [];
      return [['spec', 'selector'], ...under(['spec', 'template', 'metadata', 'labels'], ...JOB_LABELS)];
    default:
      return [];
  }
}

function remove(value: unknown, [key = '', ...rest]: Path): void {
  if (!isContainer(value)) return;
  if (rest.length === 0) delete value[key];
  else for (const child of key === '*' ? Object.values(value) : [value[key]]) remove(child, rest);
}

function without(object: KubeObject, paths: Path[]): KubeObject {
  const copy = asStored(object);
  for (const path of paths) remove(copy, path);
  return copy;
}

export const withoutSystemFields = (object: KubeObject): KubeObject => without(object, SYSTEM_FIELDS);

/** `ownStatus`: the status is a subresource, which no creation sets. */
export const asNew = (object: KubeObject, ownStatus: boolean): KubeObject =>
  without(object, [...SYSTEM_FIELDS, ...assignedFields(object), ...(ownStatus ? [['status']] : [])]);

/** A controller's Pod gets its node only after it is created. A node that the template names is judged there. */
export const unscheduled = (pod: KubeObject): KubeObject => without(pod, [['spec', 'nodeName']]);

/** Fields of a Pod that Kubernetes' own admission once filled in or took, and refuses now. */
export interface Omission {
  refusal: RegExp;
  fields: string[];
  /** What admission may fill in with them. */
  derived?: string[];
  /** Absent if the Pod's author never wrote these fields, so that a replacement would not have them either. */
  caveat?: string;
}

const refusing = (cause: string): RegExp => new RegExp(`^pods ".*?" is forbidden: ${cause}`);
const PRIORITY = ['priority', 'preemptionPolicy'];

const OMISSIONS: Omission[] = [
  {
    refusal: refusing('the (integer value of priority|string value of PreemptionPolicy) '),
    fields: PRIORITY,
    derived: ['priorityClassName'],
  },
  { refusal: refusing("pod rejected: Pod('s)? Overhead "), fields: ['overhead'] },
  {
    refusal: refusing('no PriorityClass with name '),
    fields: ['priorityClassName', ...PRIORITY],
    caveat: 'without a PriorityClass that does not exist',
  },
  {
    refusal: refusing('pod rejected: RuntimeClass ".*" not found'),
    fields: ['runtimeClassName', 'overhead'],
    caveat: 'without a RuntimeClass that does not exist',
  },
  {
    refusal: refusing('conflict: runtimeClass'),
    fields: ['nodeSelector'],
    caveat: 'without a nodeSelector that conflicts with the RuntimeClass',
  },
  {
    refusal: refusing('error looking up service account '),
    fields: ['serviceAccountName', 'serviceAccount'],
    caveat: 'without a ServiceAccount that does not exist',
  },
];

export const omissionFor = (message: string): Omission | undefined =>
  OMISSIONS.find(({ refusal }) => refusal.test(message));

export const withoutOmitted = (object: KubeObject, omitted: Omission[]): KubeObject =>
  omitted.length > 0 ? without(object, under(['spec'], ...omitted.flatMap(({ fields }) => fields))) : object;

/** Whether `path` may differ only because of what was omitted. */
export const isOmitted = (path: string, omitted: Omission[]): boolean =>
  omitted.some(({ fields, derived = [] }) =>
    [...fields, ...derived].some((field) => `${path}/`.startsWith(`/spec/${field}/`)),
  );

export const hasNodePorts = (object: KubeObject & { spec?: { ports?: { nodePort?: number }[] } }): boolean =>
  kindOf(object) === 'v1 Service' && Boolean(object.spec?.ports?.some(({ nodePort }) => nodePort));

const SUFFIX = '-w7zq4';
// A CronJob's name has at most 52 characters, and other kinds allow more.
const SHORTEST_LIMIT = 52;

/** Whether the API server chose the name, so that the object's own creation had none. */
export function hasGeneratedName({ metadata }: KubeObject): boolean {
  const { name, generateName } = metadata as typeof metadata & { generateName?: string };
  return name.slice(0, -5) === generateName?.slice(0, 58) && /[bcdfghjklmnpqrstvwxz24-9]{5}$/.test(name);
}

/** The same object under a name that is free, so that its dry run is answered with an object and not with a 409. */
export function copyOf(object: KubeObject): KubeObject {
  const { name } = object.metadata;
  const room = Math.max(name.length, SHORTEST_LIMIT) - SUFFIX.length;
  const free = hasGeneratedName(object) ? '' : name.slice(0, room).replace(/\.$/, '') + SUFFIX;
  return { ...object, metadata: { ...object.metadata, name: free } };
}

/** Puts `name` wherever admission wrote the copy's. */
export function renamed(copy: KubeObject, name: string): KubeObject {
  const [from = '', to = ''] = [copy.metadata.name, name].map((one) => printJson(one).slice(1, -1));
  return parseJson(printJson(copy).replaceAll(from, () => to)) as KubeObject;
}

/** Only the paths: a value may be a credential, in any kind. */
export const changedPaths = (before: KubeObject, after: KubeObject): string[] =>
  changesBetween(before as unknown as Json, after as unknown as Json).map(({ path }) => path);

const LIMIT_RANGER = /^\/metadata\/annotations(\/kubernetes\.io~1limit-ranger)?$/;

/** What Kubernetes' own admission sets on a creation, and an older object may lack. */
const BUILT_IN: Record<string, RegExp> = {
  'v1 Pod': /^\/spec\/imagePullSecrets$/,
  'v1 Node': /^\/spec\/taints/,
  'v1 PersistentVolumeClaim': /^\/spec\/storageClassName$/,
  'networking.k8s.io/v1 Ingress': /^\/spec\/ingressClassName$/,
  'certificates.k8s.io/v1 CertificateSigningRequest': /^\/spec\/(username|uid|groups|extra)/,
};

/** Whether Kubernetes itself may have changed `path` when it turned `before` into `after`. */
export function mayBeBuiltIn(path: string, before: KubeObject, after: KubeObject): boolean {
  const [was, is] = [before, after].map(
    ({ metadata }) => metadata.annotations?.['kubernetes.io/limit-ranger'],
  );
  if (was !== is && (LIMIT_RANGER.test(path) || /ontainers\/\d+\/resources/.test(path))) return true;
  // A default PriorityClass may have the priority of a Pod without one.
  const [from, to] = [before, after].map((one) => valueAt(one, ['spec', 'priority']));
  if (path === '/spec/priorityClassName' && from === to) return kindOf(before) === 'v1 Pod';
  return BUILT_IN[kindOf(before)]?.test(path) ?? false;
}
