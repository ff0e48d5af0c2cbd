import { callsBetween, readCalls } from '../../admission/calls.js';
import { sleep } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { groupBy } from '../../common/group.js';
import type { Client } from '../../kube/client.js';
import { readMetrics } from '../../kube/metrics.js';
import {
  apiServices,
  type Collection,
  crds,
  endpointSlices,
  type KubeObject,
  mutatingConfigurations,
  namespaces,
  resource,
  type Resource,
  services,
  validatingConfigurations,
  SERVICE_NAME_LABEL,
} from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { some } from '../../common/words.js';
import { callsTo, type CountedCalls } from './checks/calls.js';
import { mayBlockPods, namespacesOfPods } from './checks/lockout.js';
import { checkParams } from './checks/params.js';
import type { Fault } from './findings.js';
import {
  type AdmissionCaller,
  type Caller,
  type ClusterFacts,
  criticalAmong,
  type DaemonSet,
  type Inventory,
  isAdmission,
  serviceKey,
} from './inventory.js';
import { NODE_LEASES, SYSTEM_NAMESPACE } from './writes.js';

const pods = resource('v1', 'Pod', 'pods');
const daemonSets = resource<DaemonSet>('apps/v1', 'DaemonSet', 'daemonsets');

/** A page of large CRDs takes longer than the operator's requests may. */
const PAGE_TIMEOUT = 60_000;

/** How long to watch the calls, once the counters show that some have failed. */
const WATCH_CALLS = 3000;

const causeOf = (error: unknown): string => (hasCode(error, 403) ? 'forbidden' : messageOf(error));

/** Reads what it may, and keeps a note of the rest. */
export class ClusterReader {
  private readonly client: Client;
  private readonly failures: { plural: string; namespace?: string; error: unknown }[] = [];
  private readonly refused = new Set<string>();

  constructor(client: Client) {
    this.client = client.with({ timeout: PAGE_TIMEOUT });
  }

  /** What could not be read, for people. */
  get unread(): string[] {
    const groups = groupBy(this.failures, ({ plural, error }) => `${plural} ${causeOf(error)}`);
    return [...groups.values()]
      .map((group) => {
        const where = some(group.flatMap(({ namespace }) => namespace ?? []).sort());
        return `cannot read ${group[0].plural}${where && ` in ${where}`}: ${causeOf(group[0].error)}`;
      })
      .sort();
  }

  /** The checks that need a right which is optional, and which the user lacks. */
  get skipped(): string[] {
    return this.refused.size > 0
      ? [`skipped for lack of access: ${[...this.refused].sort().join(', ')}`]
      : [];
  }

  policyFaults(): Promise<Fault[]> {
    return checkParams(this.client, (what, error) => this.skip(what, error));
  }

  async calls(callers: AdmissionCaller[]): Promise<CountedCalls | undefined> {
    if (callers.length === 0) return undefined;
    const { transport } = this.client;
    try {
      const first = await readMetrics(transport, readCalls);
      if (callers.every((caller) => callsTo(caller, first.calls).failed === 0))
        return { sinceStart: first.calls };
      await sleep(transport.clock, WATCH_CALLS);
      const second = await readMetrics(transport, readCalls);
      const latest = callsBetween(first, second);
      return { sinceStart: (latest ? second : first).calls, latest };
    } catch (error) {
      this.skip("the API server's /metrics", error);
      return undefined;
    }
  }

  async inventory(): Promise<Inventory> {
    const all = async <T extends KubeObject>(of: Resource<T>): Promise<T[]> => {
      const items = (await this.list({ resource: of })) ?? [];
      // The items of a list have no kind.
      return items.map((item) => ({ ...item, apiVersion: of.apiVersion, kind: of.kind }));
    };
    const [mutating, validating, definitions, aggregated] = await Promise.all([
      all(mutatingConfigurations),
      all(validatingConfigurations),
      all(crds),
      all(apiServices),
    ]);
    const configurations = [...mutating, ...validating];
    return { configurations, crds: definitions, apiServices: aggregated };
  }

  /** Reads the Services, namespaces, DaemonSets and pods that the callers refer to, and adds those that `known` lacks. */
  async complete(known: ClusterFacts, callers: Caller[]): Promise<void> {
    await Promise.all([
      this.addBackends(known, callers),
      this.addNamespaces(known, callers),
      this.addDaemonSets(known, callers),
    ]);
    await Promise.all(
      namespacesOfPods(callers.filter(isAdmission), known).map(async (namespace) => {
        if (known.pods.has(namespace)) return;
        const items = await this.list({ resource: pods, namespace, metadataOnly: true });
        known.pods.set(namespace, items?.map(({ metadata }) => metadata.labels ?? {}) ?? 'unreadable');
      }),
    );
  }

  private async addBackends({ backends }: ClusterFacts, callers: Caller[]): Promise<void> {
    const wanted = callers
      .flatMap(({ clientConfig }) => clientConfig.service ?? [])
      .filter((reference) => !backends.has(serviceKey(reference)));
    const homes = [...new Set(wanted.map(({ namespace }) => namespace))];
    const [found, slices] = await Promise.all([
      this.listIn(services, homes),
      this.listIn(endpointSlices, homes),
    ]);
    const byName = groupBy(found.items, ({ metadata }) => serviceKey(metadata));
    const byService = groupBy(slices.items, ({ metadata: { namespace, labels } }) =>
      serviceKey({ namespace, name: labels?.[SERVICE_NAME_LABEL] ?? '' }),
    );
    for (const reference of wanted.filter(({ namespace }) => found.readable.has(namespace))) {
      const key = serviceKey(reference);
      backends.set(key, {
        service: byName.get(key)?.[0],
        slices: slices.readable.has(reference.namespace) ? (byService.get(key) ?? []) : undefined,
      });
    }
  }

  private async addNamespaces(known: ClusterFacts, callers: Caller[]): Promise<void> {
    const admission = callers.filter(isAdmission);
    if (admission.length === 0) return;
    const items = await this.list({ resource: namespaces, metadataOnly: true });
    const homes = admission.flatMap(({ clientConfig }) => clientConfig.service?.namespace ?? []);
    const entries = items
      ? items.map(({ metadata }) => [metadata.name, metadata.labels ?? {}] as const)
      : [SYSTEM_NAMESPACE, NODE_LEASES, ...homes].map((name) => [name, 'unreadable'] as const);
    for (const [name, labels] of entries) if (!known.namespaces.has(name)) known.namespaces.set(name, labels);
  }

  private async addDaemonSets({ criticalDaemonSets }: ClusterFacts, callers: Caller[]): Promise<void> {
    if (!callers.filter(isAdmission).some(mayBlockPods)) return;
    try {
      const stored = criticalAmong((await this.client.list({ resource: daemonSets })).items);
      const inFiles = new Set(criticalDaemonSets.map(serviceKey));
      criticalDaemonSets.push(...stored.filter((one) => !inFiles.has(serviceKey(one))));
    } catch (error) {
      this.skip(daemonSets.plural, error);
    }
  }

  private skip(what: string, error: unknown): void {
    if (hasCode(error, 403)) this.refused.add(what);
    else this.failures.push({ plural: what, error });
  }

  /** One list of the whole cluster, or one for each namespace if that is all that the user may read. */
  private async listIn<T extends KubeObject>(
    of: Resource<T>,
    homes: string[],
  ): Promise<{ items: T[]; readable: Set<string> }> {
    if (homes.length === 0) return { items: [], readable: new Set() };
    try {
      return { items: (await this.client.list({ resource: of })).items, readable: new Set(homes) };
    } catch (error) {
      if (!hasCode(error, 403)) {
        this.failures.push({ plural: of.plural, error });
        return { items: [], readable: new Set() };
      }
    }
    const lists = await Promise.all(homes.map((namespace) => this.list({ resource: of, namespace })));
    return {
      items: lists.flatMap((items) => items ?? []),
      readable: new Set(homes.filter((_, at) => lists[at])),
    };
  }

  private async list<T extends KubeObject>(collection: Collection<T>): Promise<T[] | undefined> {
    try {
      return (await this.client.list(collection)).items;
    } catch (error) {
      this.failures.push({ plural: collection.resource.plural, namespace: collection.namespace, error });
      return undefined;
    }
  }
}
