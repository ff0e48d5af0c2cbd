import * as z from 'zod';
import { asNew, hasGeneratedName, unscheduled, withoutSystemFields } from '../../admission/recreate.js';
import { controllerOf, creatorOf, nextPodOf } from '../../admission/workloads/lineage.js';
import { workloadKindOf } from '../../api/workloads.js';
import { messageOf } from '../../common/errors.js';
import { asStored, isObject, type JsonObject, parseJson, valueAt, withValueAt } from '../../common/json.js';
import type { LooseObject } from '../../control-plane/store.js';
import type { Impersonated } from '../../kube/impersonation.js';
import { type KubeObject, LAST_APPLIED } from '../../kube/resources.js';
import { resourceNamed } from '../../kube/served.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
import { readAs, unnamedObject } from '../../manifests/foreign.js';
import type { Manifest } from '../../manifests/parse.js';
import { type Endpoint, parseApiVersion } from '../../schema/catalog.js';
import type { ExplainedCluster } from './cluster.js';
import { SOME_UID } from './generated.js';
import type { ExplainedObject } from './report.js';

/** An object that is to be explained. */
export interface ExplainSubject extends Pick<ExplainedObject, 'name' | 'of' | 'notes'> {
  object: LooseObject;
  /** The controller that would send it, if the user would not. */
  creator?: Impersonated;
  /** As the cluster has it, if it was named and comes from no file. */
  stored?: KubeObject;
  /** What the object of a file would replace. */
  old?: KubeObject;
  diagnose(message: string): Diagnostic;
}

export interface ObjectReference {
  type: string;
  name: string;
}

export const PODS: Endpoint = {
  group: '',
  version: 'v1',
  plural: 'pods',
  kind: { group: '', version: 'v1', kind: 'Pod' },
  namespaced: true,
  operations: [],
};

const names = { name: z.string().optional(), generateName: z.string().optional() };
const subjectShape = z.object({ metadata: unnamedObject.shape.metadata.unwrap().extend(names).prefault({}) });

const error = (message: string): Diagnostic => ({ severity: 'error', message });
const loose = (object: object): LooseObject => asStored(object) as LooseObject;

export const isWorkload = ({ apiVersion, kind }: LooseObject): boolean =>
  workloadKindOf({ ...parseApiVersion(apiVersion), kind }) !== undefined;
export const makesPods = ({ object }: ExplainSubject): boolean => object.kind === 'Pod' || isWorkload(object);

export function subjectIn(manifest: Manifest): ExplainSubject | Diagnostic {
  const {
    data,
    remarks: [remark],
  } = readAs(subjectShape, manifest);
  if (remark) return manifest.diagnose(remark);
  const { metadata } = manifest.object;
  const object = { ...manifest.object, metadata: { ...(isObject(metadata) && metadata) } };

  return {
    object: loose(withoutSystemFields(object as unknown as KubeObject)),
    name: manifest.name || (data?.metadata.generateName ?? ''),
    notes: [],
    diagnose: (message) => manifest.diagnose({ path: ['kind'], message }),
  };
}

/** The next Pod of a workload, as its controller would send it. Undefined for any other object. */
export function podOf(workload: KubeObject): ExplainSubject | undefined {
  const { kind = '', metadata } = workload;
  const name = metadata.name ?? `${(metadata as { generateName?: string }).generateName}xxxxx`;
  const pod = nextPodOf({ ...workload, metadata: { ...metadata, name, uid: metadata.uid ?? SOME_UID } });
  if (!pod) return undefined;
  const creator = creatorOf(pod, PODS);
  const object = loose(pod);
  if (hasGeneratedName(pod)) delete object.metadata.name;
  return {
    object,
    name: object.metadata.name ?? String(object.metadata.generateName),
    of: { kind, name },
    creator: creator && { user: creator.username, groups: creator.groups },
    notes: [],
    diagnose: error,
  };
}

/** The names of all who would send these objects and their Pods. */
export function sendersOf(subjects: ExplainSubject[], { user }: Impersonated): string[] {
  const creators = subjects.flatMap(({ object: { apiVersion, kind }, creator }) => {
    const pod = nextPodOf({ apiVersion, kind, metadata: { name: 'any' } } satisfies KubeObject);
    return [creator?.user, pod && creatorOf(pod, PODS)?.username];
  });
  return [user, ...creators.filter((name) => name !== undefined)];
}

/** A stored object has been through admission already, so this looks for what was sent. */
export async function storedSubject(
  cluster: ExplainedCluster,
  { type, name }: ObjectReference,
  namespace: string,
): Promise<ExplainSubject | Diagnostic> {
  try {
    const { resource, namespaced, hasStatus } = await resourceNamed(cluster.client, type);
    const stored = await cluster.client.get(resource, name, namespaced ? namespace : undefined);
    if (!stored)
      return error(
        `${resource.kind} ${name} does not exist${namespaced ? ` in namespace ${namespace}` : ''}`,
      );
    const subject = { name, stored, diagnose: error };

    const pod = await podOfOwner(cluster, stored);
    if (pod?.of)
      return {
        ...pod,
        name,
        of: undefined,
        notes: [`taken from the template of ${pod.of.kind} ${pod.of.name}`],
      };
    const applied = await lastApplied(cluster, stored);
    if (applied) return { ...subject, object: applied, notes: ['taken from its last-applied annotation'] };
    const notes = ['taken as it is stored, so it may have been mutated already'];
    return { ...subject, object: withoutAssigned(asNew(stored, hasStatus)), notes };
  } catch (cause) {
    return error(`cannot read ${type}/${name}: ${messageOf(cause)}`);
  }
}

async function podOfOwner(cluster: ExplainedCluster, pod: KubeObject): Promise<ExplainSubject | undefined> {
  const owner = controllerOf(pod);
  if (pod.kind !== 'Pod' || !owner || !creatorOf(pod, PODS)) return undefined;
  const served = await cluster.kinds.find(owner.apiVersion, owner.kind);
  const [workload] = served ? await cluster.get(served.resource, owner.name, pod.metadata.namespace) : [];
  // A Job that has finished makes no more Pods, but this one came from its template.
  return typeof workload === 'object' ? podOf({ ...workload, status: undefined } as KubeObject) : undefined;
}

export function lastAppliedOf(object: object): unknown {
  const text = valueAt(object, ['metadata', 'annotations', LAST_APPLIED]);
  try {
    return typeof text === 'string' ? parseJson(text) : undefined;
  } catch {
    return undefined;
  }
}

async function lastApplied(cluster: ExplainedCluster, stored: KubeObject): Promise<LooseObject | undefined> {
  const { name, namespace } = stored.metadata;
  const applied = lastAppliedOf(stored);
  if (!isObject(applied) || !isObject(applied.metadata) || typeof applied.apiVersion !== 'string')
    return undefined;
  if (applied.kind !== stored.kind || !(await cluster.kinds.find(applied.apiVersion, stored.kind ?? '')))
    return undefined;
  return loose(withoutSystemFields({ ...applied, metadata: { ...applied.metadata, name, namespace } }));
}

function withoutAssigned(object: KubeObject): LooseObject {
  return loose(object.kind === 'Pod' ? unscheduled(object) : withoutClusterIp(object));
}

/** Each cluster has a range of its own. */
export function withoutClusterIp(object: object): object {
  if (valueAt(object, ['kind']) !== 'Service' || valueAt(object, ['spec', 'clusterIP']) === 'None')
    return object;
  const without = (from: JsonObject, field: string): JsonObject =>
    withValueAt(from, ['spec', field]) as JsonObject;
  return ['clusterIP', 'clusterIPs'].reduce(without, object as JsonObject);
}
