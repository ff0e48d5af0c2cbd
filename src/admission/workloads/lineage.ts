import { accountGroups, accountUsername } from '../../api/accounts.js';
import {
  OWNED_RESOURCES,
  SCHEDULED_TIME,
  TEMPLATE_HASH,
  type WorkloadName,
} from '../../api/exceptions/workloads.js';
import { type WorkloadKind, workloadKindOf } from '../../api/workloads.js';
import { valueAt } from '../../common/json.js';
import type { KubeObject } from '../../kube/resources.js';
import { type Endpoint, parseApiVersion } from '../../schema/catalog.js';

// Which workload an object belongs to, and the Pod that a workload would make next.

export interface Identity {
  username: string;
  groups: string[];
}

type OwnerReference = NonNullable<KubeObject['metadata']['ownerReferences']>[number];

const kindOf = ({
  apiVersion = '',
  kind = '',
}: {
  apiVersion?: string;
  kind?: string;
}): WorkloadKind | undefined => workloadKindOf({ group: parseApiVersion(apiVersion).group, kind });

export const controllerOf = ({ metadata }: KubeObject): OwnerReference | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

/** The workload that controls an object, if it is of a kind that workloads make. */
function parentOf(object: KubeObject, { group, plural }: Endpoint): OwnerReference | undefined {
  const controller = controllerOf(object);
  return controller && kindOf(controller) && OWNED_RESOURCES.includes(`${group}/${plural}`)
    ? controller
    : undefined;
}

/** The controller that creates such an object. Undefined if no workload controls it. */
export function creatorOf(object: KubeObject, endpoint: Endpoint): Identity | undefined {
  const kind = parentOf(object, endpoint)?.kind;
  if (!kind) return undefined;
  const account = `${kind === 'DaemonSet' ? 'daemon-set' : kind.toLowerCase()}-controller`;
  return { username: accountUsername('kube-system', account), groups: accountGroups('kube-system') };
}

/** Whether an exception for its owner takes in this workload's Pods, which it tells from the name. */
function isNamedAfter({ kind, metadata: { name, labels } }: KubeObject, owner: OwnerReference): boolean {
  if (kind === 'ReplicaSet' && owner.kind === 'Deployment')
    return name === `${owner.name}-${labels?.[TEMPLATE_HASH]}`;
  const scheduled = kind === 'Job' && owner.kind === 'CronJob' && SCHEDULED_TIME.test(name);
  return scheduled && name.replace(SCHEDULED_TIME, '') === owner.name;
}

/** Follows each object to the workload that an exception must name. It needs the workloads before their Pods. */
export class Lineage {
  private readonly owners = new Map<string | undefined, WorkloadName>();

  workloadOf(object: KubeObject, endpoint: Endpoint): WorkloadName | undefined {
    const { name, uid } = object.metadata;
    const [parent, own] = [parentOf(object, endpoint), kindOf(object)];
    if (!own) return parent && (this.owners.get(parent.uid) ?? { kind: parent.kind, name: parent.name });
    if (!parent || !isNamedAfter(object, parent)) return { kind: own.kind, name };
    const owner = { kind: parent.kind, name: parent.name };
    this.owners.set(uid, owner);
    return owner;
  }
}

type Workload = KubeObject & {
  spec?: { serviceName?: string; volumeClaimTemplates?: KubeObject[] };
  status?: { conditions?: { type: string; status: string }[] };
};
interface Template {
  metadata?: Pick<KubeObject['metadata'], 'labels' | 'annotations'>;
  spec?: { volumes?: { name: string }[] };
}

// These stand for what a controller works out each time.
const HASH = '6c9f7d4b58';
const MINUTES = '30000000';
const RANDOM = 'w7zq4';
const GENERATED_PREFIX = 58;

const isFinished = ({ kind, status }: Workload): boolean =>
  kind === 'Job' &&
  Boolean(
    status?.conditions?.some((one) => ['Complete', 'Failed'].includes(one.type) && one.status === 'True'),
  );

/** The Pod's own controller, and the labels that it adds. */
function controllerFor({ kind, metadata: { name } }: Workload): [kind: string, name: string, labels: object] {
  const job = `${name}-${MINUTES}`;
  switch (kind) {
    case 'Deployment':
      return ['ReplicaSet', `${name}-${HASH}`, { [TEMPLATE_HASH]: HASH }];
    case 'CronJob':
      return ['Job', job, { 'job-name': job, 'batch.kubernetes.io/job-name': job }];
    case 'StatefulSet':
      return [
        kind,
        name,
        { 'controller-revision-hash': HASH, 'statefulset.kubernetes.io/pod-name': `${name}-0` },
      ];
    case 'DaemonSet':
      return [kind, name, { 'controller-revision-hash': HASH }];
    default:
      return [kind ?? '', name, {}];
  }
}

/** A StatefulSet's containers mount volumes that its template does not have. */
function statefulSpec({ metadata, spec }: Workload, { volumes = [] }: NonNullable<Template['spec']>): object {
  const hostname = `${metadata.name}-0`;
  const claims = (spec?.volumeClaimTemplates ?? []).map(({ metadata: { name } }) => ({
    name,
    persistentVolumeClaim: { claimName: `${name}-${hostname}` },
  }));
  const others = volumes.filter(({ name }) => !claims.some((claim) => claim.name === name));
  return { hostname, subdomain: spec?.serviceName, volumes: [...claims, ...others] };
}

/** Undefined for what is no workload, or will make no more Pods. */
export function nextPodOf(workload: Workload): KubeObject | undefined {
  const path = kindOf(workload)?.template;
  if (!path || isFinished(workload)) return undefined;
  const { metadata = {}, spec = {} } = (valueAt(workload, path) ?? {}) as Template;
  const { namespace, uid = '' } = workload.metadata;
  const [kind, name, labels] = controllerFor(workload);
  const generateName = `${name}-`;
  const stateful = kind === 'StatefulSet';
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: stateful ? `${generateName}0` : generateName.slice(0, GENERATED_PREFIX) + RANDOM,
      generateName,
      namespace,
      labels: { ...metadata.labels, ...labels },
      annotations: metadata.annotations,
      ownerReferences: [{ apiVersion: workload.apiVersion ?? '', kind, name, uid, controller: true }],
    },
    spec: { ...spec, ...(stateful && statefulSpec(workload, spec)) },
  } as KubeObject;
}
