import { isDeepStrictEqual } from 'node:util';
import { backoff, type Cancel, type Clock } from '../common/clock.js';
import type { Logger } from '../common/logger.js';
import { apiVersionOf, kindName } from '../schema/catalog.js';
import { definitionsOf, type OpenApiDocument, resolveKinds } from '../schema/openapi.js';
import type { GroupVersionKind, Schema } from '../schema/schema.js';
import type { Cache } from './cache.js';
import type { Client } from './client.js';
import { Fetched } from './fetched.js';
import type { KubeObject } from './resources.js';
import { fetchServed, type Served } from './served.js';

export interface PublishedOptions {
  client: Client;
  clock: Clock;
  logger: Logger;
  onChange: (group: string) => void;
}

interface ApiIndex {
  versions: Map<string, Served>;
  /** The versions whose documents describe a kind, by `kindName`. `Eviction` is in that of `v1`. */
  homes: Map<string, Served>;
}

// The aggregator marks the APIServices that it keeps for built-in groups "onstart", and for CRDs "true".
const managerOf = (service: KubeObject | undefined): string | undefined =>
  service?.metadata.labels?.['kube-aggregator.kubernetes.io/automanaged'];

const FIRST_REFRESH = 250;
// An upgrade of the API server changes built-in schemas, and no watch tells of it.
const LONGEST_REFRESH = 600_000;
const AGGREGATED_TIMEOUT = 3000;

/** Built-in and aggregated APIs, from discovery and OpenAPI v3. */
export class PublishedApis {
  private readonly apiIndex: Fetched<ApiIndex>;
  private readonly documents = new Map<string, Fetched<Map<string, Schema>>>();
  /** The versions that listeners were last notified of. */
  private notified?: Map<string, Served>;
  /** False until the first fetch. Before that, an APIService's change outdates nothing. */
  private following = false;
  private cancelRefresh?: Cancel;
  private stopped = false;

  constructor(
    private readonly services: Cache,
    private readonly options: PublishedOptions,
  ) {
    this.apiIndex = new Fetched(() => this.fetchIndex(), options.clock, options.logger);
  }

  /** Discovery and OpenAPI follow an APIService after a delay, so refresh soon, and then with backoff. */
  changed(service: KubeObject | undefined): void {
    if (managerOf(service) !== 'true' && this.following) this.scheduleRefresh(1);
  }

  async versions(): Promise<Map<string, Served>> {
    return (await this.apiIndex.get()).versions;
  }

  /** Undefined for a kind that is not served; without a schema for one that its server does not describe. */
  async describe(kind: GroupVersionKind): Promise<{ schema?: Schema } | undefined> {
    const name = kindName(kind);
    const home = (await this.apiIndex.get()).homes.get(name);
    if (!home?.document) return home && {};
    return { schema: (await this.documentAt(home, home.document).get()).get(name) };
  }

  stop(): void {
    this.stopped = true;
    this.cancelRefresh?.();
  }

  private documentAt(home: Served, url: string): Fetched<Map<string, Schema>> {
    const { client, clock, logger } = this.options;
    const fetch = async (): Promise<Map<string, Schema>> => {
      // A server that hangs must not hold one of the request slots that everything else shares.
      const options = managerOf(this.serviceOf(home)) ? {} : { urgent: true, timeout: AGGREGATED_TIMEOUT };
      // The hash is left out of the URL, because the API server redirects a request with an outdated one.
      const path = url.replace(/\?.*/, '');
      return resolveKinds(definitionsOf(await client.send<OpenApiDocument>({ path, ...options })));
    };
    const document = this.documents.get(url) ?? new Fetched(fetch, clock, logger);
    this.documents.set(url, document);
    return document;
  }

  private serviceOf({ group, version }: Served): KubeObject | undefined {
    return this.services.get(`${version}.${group}`);
  }

  private async fetchIndex(): Promise<ApiIndex> {
    await this.services.synced();
    this.following = true;
    const served = (await fetchServed(this.options.client)).filter(
      (one) => this.serviceOf(one) && managerOf(this.serviceOf(one)) !== 'true',
    );
    const versions = new Map(served.map((one) => [apiVersionOf(one), one]));
    const homes = new Map<string, Served>();
    for (const one of served.toReversed())
      for (const { kind } of one.endpoints) homes.set(kindName(kind), one);
    this.notified ??= versions;
    if (!this.cancelRefresh)
      this.scheduleRefresh(served.every((one) => one.available && one.document) ? Infinity : 1);
    return { versions, homes };
  }

  private scheduleRefresh(round: number): void {
    this.cancelRefresh?.();
    if (this.stopped) return;
    this.cancelRefresh = this.options.clock.after(backoff(round, FIRST_REFRESH, LONGEST_REFRESH), () => {
      this.scheduleRefresh(round + 1);
      // `apiIndex` logs a failure.
      this.look().catch(() => undefined);
    });
  }

  private async look(): Promise<void> {
    const { versions: after } = await this.apiIndex.refresh();
    const before = this.notified ?? after;
    this.notified = after;
    const current = new Set([...after.values()].map(({ document }) => document));
    for (const url of this.documents.keys()) if (!current.has(url)) this.documents.delete(url);
    const changed = [...before, ...after].filter(
      ([key]) => !isDeepStrictEqual(before.get(key), after.get(key)),
    );
    for (const group of new Set(changed.map(([, one]) => one.group))) this.options.onChange(group);
    // An API server that is starting publishes its APIs in steps, so more changes may follow.
    if (changed.length > 0) this.scheduleRefresh(2);
  }
}
