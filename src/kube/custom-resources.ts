import type { Clock } from '../common/clock.js';
import type { Logger } from '../common/logger.js';
import { type GroupResource, parseResourceName, resourceName } from '../schema/catalog.js';
import { type CrdLike, type CustomResource, customResourceOf } from '../schema/custom.js';
import type { Cache } from './cache.js';
import type { Client } from './client.js';
import { Fetched } from './fetched.js';
import { type Crd, crds, type KubeObject } from './resources.js';

export interface Installed {
  resource: CustomResource;
  established: boolean;
  revision: string;
}

const revisionOf = ({ metadata }: KubeObject): string => `${metadata.uid}/${metadata.generation}`;

/** The cluster's CRDs: their names from a watch, and each one's content from when it is first wanted. */
export class CustomResources {
  private readonly fetched = new Map<string, Fetched<Installed | undefined>>();
  private readonly namesByKind = new Map<string, string>();
  private readonly definitions = new WeakMap<CustomResource, Promise<CrdLike | undefined>>();
  private listing?: Promise<{ items: KubeObject[] }>;

  constructor(
    private readonly watched: Cache<Crd>,
    private readonly client: Client,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  /** Takes in a watch event, and says whether it can have changed what the CRD serves. */
  changed(name: string, current: KubeObject | undefined, relisted: boolean): boolean {
    const entry = this.fetched.get(name);
    const known = entry?.last?.value;
    // After a restore of etcd, the same generation may stand for another schema.
    if (relisted && known) known.revision = '';
    if (current && known?.established && known.revision === revisionOf(current)) return false;
    if (current) entry?.expire();
    else this.fetched.delete(name);
    return true;
  }

  async list(): Promise<GroupResource[]> {
    await this.watched.synced();
    return this.watched
      .list()
      .map(({ metadata }) => metadata.name)
      .sort()
      .map(parseResourceName);
  }

  async byResource(resource: GroupResource): Promise<Installed | undefined> {
    await this.watched.synced();
    const name = resourceName(resource);
    return this.watched.get(name) && this.entry(name).get();
  }

  async byKind(group: string, kind: string): Promise<Installed | undefined> {
    const name = this.namesByKind.get(`${kind}.${group}`);
    const known = name === undefined ? undefined : await this.fetched.get(name)?.get();
    if (known?.established && known.resource.kind === kind) return known;
    await this.watched.synced();
    return this.search(this.watched.list(), group, kind);
  }

  /** As `byKind`, but asks the API server, which may be ahead of the watch. */
  async byKindNow(group: string, kind: string): Promise<Installed | undefined> {
    this.listing ??= this.client.list(this.watched.collection).finally(() => (this.listing = undefined));
    const { items } = await this.listing;
    for (const item of items) {
      const entry = this.fetched.get(item.metadata.name);
      if (entry?.last && entry.last.value?.revision !== revisionOf(item)) entry.expire();
    }
    return this.search(items, group, kind);
  }

  /** Read once for each edit of the CRD, and only on demand, as it is many times the size of a `CustomResource`. */
  definitionOf(resource: CustomResource): Promise<CrdLike | undefined> {
    const known = this.definitions.get(resource);
    if (known) return known;
    const reading = this.client.get(crds, resourceName(resource)).then((crd) => crd && { spec: crd.spec });
    this.definitions.set(resource, reading);
    reading.catch(() => this.definitions.delete(resource));
    return reading;
  }

  /** Metadata has a CRD's plural but not its kind, so the likeliest plurals are read first. */
  private async search(among: KubeObject[], group: string, kind: string): Promise<Installed | undefined> {
    const stem = kind.toLowerCase().slice(0, -1);
    const distance = (name: string): number => (name.startsWith(stem) ? name.length : 1000);
    const names = among
      .map(({ metadata }) => metadata.name)
      .filter((name) => name.slice(name.indexOf('.') + 1) === group)
      .sort((a, b) => distance(a) - distance(b));
    let pending: Installed | undefined;
    for (const name of names) {
      const found = await this.entry(name).get();
      if (found?.resource.kind !== kind) continue;
      // Of two CRDs that claim one kind, only one is ever established.
      pending ??= found;
      if (!found.established) continue;
      this.namesByKind.set(`${kind}.${group}`, name);
      return found;
    }
    return pending;
  }

  private entry(name: string): Fetched<Installed | undefined> {
    const entry =
      this.fetched.get(name) ??
      new Fetched((previous) => this.fetch(name, previous), this.clock, this.logger);
    this.fetched.set(name, entry);
    return entry;
  }

  private async fetch(name: string, previous: Installed | undefined): Promise<Installed | undefined> {
    const crd = await this.client.get(crds, name);
    if (!crd) return undefined;
    const revision = revisionOf(crd);
    const conditions = crd.status?.conditions ?? [];
    return {
      resource: previous?.revision === revision ? previous.resource : customResourceOf(crd),
      established: conditions.some(({ type, status }) => type === 'Established' && status === 'True'),
      revision,
    };
  }
}
