import type { Cancel, Clock } from '../common/clock.js';
import type { Logger } from '../common/logger.js';
import {
  type Catalog,
  type Contents,
  distinctResources,
  type Endpoint,
  type GroupResource,
  parseApiVersion,
  parseResourceName,
} from '../schema/catalog.js';
import type { CrdLike, GroupVersionKind, Schema } from '../schema/schema.js';
import type { Caches } from './caches.js';
import type { Client } from './client.js';
import { CustomResources } from './custom-resources.js';
import { PublishedApis } from './published.js';
import { apiServices, crds, type KubeObject, type Resource, resource } from './resources.js';

export interface DiscoveryOptions {
  client: Client;
  caches: Caches;
  clock: Clock;
  logger: Logger;
}

/** `plural` is absent when anything in the group may have changed. */
export type ApiListener = (change: { group: string; plural?: string }) => void;

interface Sources {
  custom: CustomResources;
  published: PublishedApis;
}

/**
 * The cluster's API as it is now. Nothing is requested or watched until the first call. Custom resources
 * are read from their CRDs, which are right before discovery and OpenAPI have caught up.
 */
export class Discovery implements Catalog {
  /** Grows with every change that listeners are told of. */
  changes = 0;
  private readonly listeners = new Map<string, Set<ApiListener>>();
  private readonly cleanups: Cancel[] = [];
  private started?: Sources;
  private stopped = false;

  constructor(private readonly options: DiscoveryOptions) {}

  /** The same object until the kind's CRD or OpenAPI document changes. */
  async schemaOf(kind: GroupVersionKind): Promise<Schema | undefined> {
    const { custom, published } = this.sources;
    // A CRD's group has a dot in it.
    const mayBeCustom = kind.group.includes('.');
    const known = mayBeCustom ? await custom.byKind(kind.group, kind.kind) : undefined;
    const schema = known?.resource.schemas.get(kind.version);
    if (schema) return schema;
    const described = known ? undefined : await published.describe(kind);
    if (described || !mayBeCustom) return described?.schema;
    return (await custom.byKindNow(kind.group, kind.kind))?.resource.schemas.get(kind.version);
  }

  async definitionOf({ group, kind }: GroupVersionKind): Promise<CrdLike | undefined> {
    const { custom } = this.sources;
    const installed = (await custom.byKind(group, kind)) ?? (await custom.byKindNow(group, kind));
    return installed && custom.definitionOf(installed.resource);
  }

  /** Undefined until the kind is served. Subscribe to its group to learn when it is. */
  async resourceOf(
    apiVersion: string,
    kind: string,
  ): Promise<{ resource: Resource; namespaced: boolean } | undefined> {
    const { custom, published } = this.sources;
    const { group, version } = parseApiVersion(apiVersion);
    const installed = await custom.byKind(group, kind);
    const endpoints = installed?.established
      ? installed.resource.endpoints
      : (await published.versions()).get(apiVersion)?.endpoints;
    const found = endpoints?.find(
      (one) => !one.subresource && one.version === version && one.kind.kind === kind,
    );
    return found && { resource: resource(apiVersion, kind, found.plural), namespaced: found.namespaced };
  }

  async contents(): Promise<Contents> {
    const { custom, published } = this.sources;
    const versions = [...(await published.versions()).values()];
    const endpoints = versions.flatMap((one) => (one.available ? one.endpoints : []));
    return {
      resources: distinctResources([...endpoints, ...(await custom.list())]),
      unavailable: versions.flatMap(({ group, version, available }) => (available ? [] : { group, version })),
    };
  }

  async endpointsOf(wanted: GroupResource): Promise<Endpoint[]> {
    const { custom, published } = this.sources;
    const installed = await custom.byResource(wanted);
    if (installed) return installed.resource.endpoints;
    return [...(await published.versions()).values()]
      .filter(({ group, available }) => available && group === wanted.group)
      .flatMap(({ endpoints }) => endpoints.filter(({ plural }) => plural === wanted.plural));
  }

  /** Tells of changes to one API group, or to all with `*`. Subscribe first, then read. */
  subscribe(group: string, listener: ApiListener): Cancel {
    const listeners = this.listeners.get(group) ?? new Set();
    this.listeners.set(group, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.listeners.delete(group);
    };
  }

  stop(): void {
    this.stopped = true;
    for (const cleanup of this.cleanups.splice(0)) cleanup();
  }

  private get sources(): Sources {
    return (this.started ??= this.start());
  }

  private start(): Sources {
    if (this.stopped) throw new Error('discovery has stopped');
    const { client, caches, clock, logger } = this.options;
    const definitions = caches.borrow({ resource: crds, metadataOnly: true });
    const services = caches.borrow<KubeObject>({ resource: apiServices, metadataOnly: true });
    const custom = new CustomResources(definitions.value, client, clock, logger);
    const onChange = (group: string): void => this.tell({ group });
    const published = new PublishedApis(services.value, { client, clock, logger, onChange });
    this.cleanups.push(
      definitions.value.subscribe((current, previous, relisted) => {
        const name = (current ?? previous)?.metadata.name ?? '';
        if (custom.changed(name, current, relisted)) this.tell(parseResourceName(name));
      }),
      services.value.subscribe((current, previous) => published.changed(current ?? previous)),
      () => published.stop(),
      definitions.release,
      services.release,
    );
    return { custom, published };
  }

  private tell(change: Parameters<ApiListener>[0]): void {
    this.changes++;
    for (const topic of [change.group, '*'])
      for (const listener of [...(this.listeners.get(topic) ?? [])]) listener(change);
  }
}
