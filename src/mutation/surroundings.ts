// What steps know of the cluster. Whatever cannot be read is unknown, and fails no call.
import { overlap } from '../api/defaulting.js';
import { dnsName } from '../api/fields.js';
import type { Selector } from '../api/matching.js';
import type { Step } from '../api/mutations/step.js';
import { workloadKindOf } from '../api/workloads.js';
import { requirementsOf } from '../admission/selectors.js';
import type { Cancel } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { groupBy } from '../common/group.js';
import type { Logger } from '../common/logger.js';
import { EVERY } from '../common/pointer.js';
import type { Cache } from '../kube/cache.js';
import type { Caches } from '../kube/caches.js';
import type { Client } from '../kube/client.js';
import { type KubeObject, type OwnerReference, type Resource, resource } from '../kube/resources.js';
import { parseApiVersion } from '../schema/catalog.js';
import type { Awaitable, ObjectCache } from '../server/plugin.js';

type Quantities = Record<string, string>;

export interface LimitRangeItem extends Partial<
  Record<'min' | 'max' | 'default' | 'defaultRequest' | 'maxLimitRequestRatio', Quantities>
> {
  type: string;
}

interface LimitRange extends KubeObject {
  spec?: { limits?: LimitRangeItem[] };
}

interface PriorityClass extends KubeObject {
  value?: number;
  globalDefault?: boolean;
  preemptionPolicy?: string;
}

interface RuntimeClass extends KubeObject {
  overhead?: { podFixed?: Quantities };
  scheduling?: { nodeSelector?: Record<string, string> };
}

interface Owner extends KubeObject {
  spec?: { selector?: Selector };
}

export interface Surroundings {
  limitsIn(namespace: string): LimitRangeItem[];
  priorityClasses(): ObjectCache<PriorityClass> | undefined;
  runtimeClasses(): ObjectCache<RuntimeClass> | undefined;
  /** The labels by which an owner selects its Pods. Undefined if it cannot be read. */
  labelsSelectedBy(owner: OwnerReference, namespace: string): Awaitable<string[] | undefined>;
  close(): void;
}

const NO_LIMITS: LimitRangeItem[] = [];

export const UNKNOWN_SURROUNDINGS: Surroundings = {
  limitsIn: () => NO_LIMITS,
  priorityClasses: () => undefined,
  runtimeClasses: () => undefined,
  labelsSelectedBy: () => undefined,
  close() {},
};

const limitRanges = resource<LimitRange>('v1', 'LimitRange', 'limitranges');
const priorityClasses = resource<PriorityClass>('scheduling.k8s.io/v1', 'PriorityClass', 'priorityclasses');
const runtimeClasses = resource<RuntimeClass>('node.k8s.io/v1', 'RuntimeClass', 'runtimeclasses');

/** The fields of a pod's spec that each kind has a say in. */
const CONCERNS = new Map<Resource, string[][]>([
  [
    limitRanges,
    [
      ['resources'],
      ['containers', EVERY, 'resources'],
      ['initContainers', EVERY, 'resources'],
      ['initContainers', EVERY, 'restartPolicy'],
    ],
  ],
  [priorityClasses, [['priorityClassName'], ['priority'], ['preemptionPolicy']]],
  [runtimeClasses, [['runtimeClassName'], ['overhead'], ['nodeSelector']]],
]);

export interface ClusterAccess {
  client: Client;
  caches: Caches;
  logger: Logger;
  /** Resolves or rejects as `work` does, but soon. */
  inTime(work: Promise<void>): Promise<void>;
}

/** The steps for one place of a pod. */
export interface PodSteps {
  podPath: string[];
  steps: Step[];
}

/** Watches only the kinds that have a say in what the steps write. */
export async function watchSurroundings(written: PodSteps[], access: ClusterAccess): Promise<Surroundings> {
  const { caches, client, logger } = access;
  const releases: Cancel[] = [];
  async function watch<T extends KubeObject>(kind: Resource<T>): Promise<Cache<T> | undefined> {
    const concerned = written.some(({ podPath, steps }) =>
      steps.some(({ path }) =>
        CONCERNS.get(kind)?.some((field) => overlap(path, [...podPath, 'spec', ...field])),
      ),
    );
    if (!concerned) return undefined;
    const { value: cache, release } = caches.borrow({ resource: kind });
    releases.push(release);
    await access.inTime(cache.synced()).catch((error: unknown) =>
      logger.warn('Could not read a kind, so steps do not yield to it yet', {
        kind: kind.kind,
        error: messageOf(error),
      }),
    );
    return cache;
  }
  const [ranges, priorities, runtimes] = await Promise.all([
    watch(limitRanges),
    watch(priorityClasses),
    watch(runtimeClasses),
  ]);
  let byNamespace: Map<string | undefined, LimitRange[]> | undefined;
  if (ranges) releases.push(ranges.subscribe(() => (byNamespace = undefined)));
  return {
    limitsIn: (namespace) =>
      (byNamespace ??= groupBy(ranges?.list() ?? [], ({ metadata }) => metadata.namespace))
        .get(namespace)
        ?.flatMap(({ spec }) => spec?.limits ?? []) ?? NO_LIMITS,
    priorityClasses: () => (priorities?.filled ? priorities : undefined),
    runtimeClasses: () => (runtimes?.filled ? runtimes : undefined),
    labelsSelectedBy: selectorReader(client),
    close: () => releases.forEach((release) => release()),
  };
}

const MOST_OWNERS = 1000;
const OWNER_TIMEOUT_MS = 1000;

/** A workload's selector never changes, so each owner is read once. */
function selectorReader(client: Client): Surroundings['labelsSelectedBy'] {
  const known = new Map<string, Awaitable<string[] | undefined>>();
  return ({ apiVersion, kind, name, uid }, namespace) => {
    const key = `${uid} ${namespace} ${apiVersion} ${kind} ${name}`;
    if (known.has(key)) return known.get(key);
    const workload = workloadKindOf({ ...parseApiVersion(String(apiVersion)), kind });
    if (!workload || !dnsName.safeParse(name).success) return undefined;
    const reading = client
      // A call waits for this read, so it must not queue behind reconcilers.
      .with({ urgent: true, timeout: OWNER_TIMEOUT_MS })
      .get(resource<Owner>(`${workload.group}/${workload.version}`, kind, workload.plural), name, namespace)
      .then((owner) => {
        const selector = owner?.metadata.uid === uid ? owner.spec?.selector : undefined;
        const labels = selector && requirementsOf(selector).map((requirement) => requirement.key);
        if (known.has(key)) known.set(key, labels);
        return labels;
      })
      .catch(() => void known.delete(key));
    if (known.size === MOST_OWNERS) known.delete(known.keys().next().value as string);
    known.set(key, reading);
    return reading;
  };
}
