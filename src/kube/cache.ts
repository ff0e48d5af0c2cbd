import { isDeepStrictEqual } from 'node:util';
import { backoff, type Cancel, type Clock, sleep } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { printJson, shareStrings } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import { type Client, Overfull, type WatchEvent } from './client.js';
import { type Collection, type KubeObject, LAST_APPLIED } from './resources.js';
import { ApiError, hasCode, NoAnswer, retryAfterOf } from './transport.js';

export interface CacheOptions {
  client: Client;
  clock: Clock;
  logger: Logger;
  /** How long one watch lasts, and so how long a proxy that swallows it goes unnoticed. */
  watchSeconds?: number;
}

/**
 * Called with the object after a change, and before it. One of them is absent for a deletion or creation.
 * A change that is `relisted` may span a restore of etcd, so an equal generation does not prove an equal spec.
 */
export type Listener<T> = (current: T | undefined, previous: T | undefined, relisted: boolean) => void;

type Parts = KubeObject & { spec?: unknown; data?: unknown; binaryData?: unknown };

const FAILURES_UNTIL_WARNING = 4;
const WARN_EVERY = 60_000;
// A watch that was cut after this long did work, as behind a load balancer with a short idle limit.
const STABLE_AFTER = 10_000;

const keyOf = (name: string, namespace = ''): string => `${namespace}/${name}`;
// The resourceVersions of one resource are increasing integers, until etcd is restored.
const versionOf = (object: KubeObject | undefined): bigint => BigInt(object?.metadata.resourceVersion ?? 0);

/** The items of a list lack the type that those of a watch have. */
const isSame = (a: KubeObject, b: KubeObject | undefined): boolean =>
  isDeepStrictEqual({ ...a, apiVersion: '', kind: '' }, { ...b, apiVersion: '', kind: '' });

/** A part that has not changed keeps its identity, and so what was parsed or derived from it. */
function shareUnchanged(current: Parts, previous: Parts): void {
  for (const part of ['spec', 'data', 'binaryData'] as const)
    if (current[part] && isDeepStrictEqual(current[part], previous[part])) current[part] = previous[part];
}

/** A copy of a collection that follows it through restarts and outages of the API server. */
export class Cache<T extends KubeObject = KubeObject> {
  private readonly objects = new Map<string, T>();
  private readonly listeners = new Map<string, Set<Listener<T>>>();
  private readonly indexes = new Map<string, Map<string, Set<string>>>();
  private readonly stopped = new AbortController();
  private version = 0n;
  private firstList: Promise<void>;
  filled = false;
  private warnedAt = -Infinity;
  /** Since the last list, of a collection with `mostBytes`. */
  private watchedBytes = 0;

  constructor(
    readonly collection: Collection<T>,
    private readonly options: CacheOptions,
  ) {
    this.firstList = this.relist();
    void this.follow();
  }

  /** Resolves once the cache is filled. Until it is, rejects with the cause; it keeps trying. */
  synced(): Promise<void> {
    return this.firstList;
  }

  get(name: string, namespace = this.collection.namespace): T | undefined {
    return this.objects.get(keyOf(name, namespace));
  }

  list(): T[] {
    return [...this.objects.values()];
  }

  withLabel(label: string, value: string): T[] {
    if (!this.indexes.has(label)) {
      this.indexes.set(label, new Map());
      for (const [key, object] of this.objects) this.index(label, key, object, undefined);
    }
    return [...(this.indexes.get(label)?.get(value) ?? [])].flatMap((key) => this.objects.get(key) ?? []);
  }

  /** `topic` narrows the changes: an object's name, or `label=value`. */
  subscribe(listener: Listener<T>, topic = ''): Cancel {
    const listeners = this.listeners.get(topic) ?? new Set();
    this.listeners.set(topic, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.listeners.delete(topic);
    };
  }

  /** Takes in the result of our own write, unless the watch is already past it. */
  observe({ type, object }: WatchEvent<T>): void {
    const known = this.get(object.metadata.name, object.metadata.namespace);
    if (type === 'DELETED') {
      if (known && versionOf(known) === versionOf(object)) this.store(known, undefined);
    } else if (versionOf(object) > this.version && versionOf(object) > versionOf(known)) {
      this.store(object, { ...object, metadata: { ...object.metadata } });
    }
  }

  stop(): void {
    this.stopped.abort();
  }

  /**
   * Lists again after every interruption. etcd may have been restored meanwhile, and the API server would
   * accept a watch from a resourceVersion of the lost history without a word.
   */
  private async follow(): Promise<void> {
    const { client, clock, watchSeconds = 25 } = this.options;
    const { signal } = this.stopped;
    let listing: Promise<void> | undefined = this.firstList;
    for (let failures = 0; !signal.aborted;) {
      let watchedSince = Infinity;
      try {
        await listing;
        listing = undefined;
        this.filled = true;
        watchedSince = clock.monotonic();
        const from = { resourceVersion: String(this.version), seconds: watchSeconds, signal };
        await client.watch(this.collection, from, (event) => {
          this.apply(event);
          this.weigh(event);
        });
        if (clock.monotonic() - watchedSince < watchSeconds * 1000 - 100)
          throw new Error('the API server ended the watch early');
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        if (listing && error instanceof Overfull) this.empty(listing);
        const cut = !(error instanceof ApiError || error instanceof NoAnswer);
        failures = cut && clock.monotonic() - watchedSince > STABLE_AFTER ? 1 : failures + 1;
        this.logFailure(error, failures);
        await sleep(clock, Math.max(backoff(failures, 100, 3000), retryAfterOf(error)), signal);
        // A server that throttles a watch is not helped by a list.
        if (signal.aborted || (!listing && hasCode(error, 429))) continue;
        listing = this.relist();
        if (!this.filled) this.firstList = listing;
      }
    }
  }

  /** Ends a watch that may have filled the collection past its bound. The list that follows tells whether it has. */
  private weigh({ object }: WatchEvent<T>): void {
    const { mostBytes } = this.collection;
    if (mostBytes && (this.watchedBytes += printJson(object).length) > mostBytes)
      throw new Error(`the watch sent more than ${mostBytes / 1024} KiB`);
  }

  /** Readers get the failure of `listing` until a list succeeds. */
  private empty(listing: Promise<void>): void {
    this.filled = false;
    this.firstList = listing;
    for (const object of this.objects.values()) this.store(object, undefined);
  }

  private logFailure(error: unknown, failures: number): void {
    const { clock, logger } = this.options;
    // One request that hangs has already left the cache behind for its whole deadline.
    const lasting = failures >= FAILURES_UNTIL_WARNING || error instanceof NoAnswer;
    const warn = lasting && clock.monotonic() - this.warnedAt >= WARN_EVERY;
    if (warn) this.warnedAt = clock.monotonic();
    logger[warn ? 'warn' : 'debug']('Watch interrupted', {
      resource: this.collection.resource.plural,
      error: messageOf(error),
    });
  }

  private async relist(): Promise<void> {
    const before = new Map(this.objects);
    const { items, resourceVersion } = await this.options.client.list(this.collection);
    this.version = BigInt(resourceVersion);
    this.watchedBytes = 0;
    const overtaken = (key: string): boolean =>
      this.objects.get(key) !== before.get(key) && versionOf(this.objects.get(key)) > this.version;
    const listed = new Map(items.map((item) => [keyOf(item.metadata.name, item.metadata.namespace), item]));
    for (const [key, object] of this.objects)
      if (!listed.has(key) && !overtaken(key)) this.store(object, undefined, true);
    for (const [key, item] of listed) {
      // By content, because a restored etcd gives out the same resourceVersions again.
      this.trim(item);
      if (!isSame(item, this.objects.get(key)) && !overtaken(key)) this.store(item, item, true);
    }
  }

  private apply({ type, object }: WatchEvent<T>): void {
    this.version = versionOf(object);
    if (type === 'BOOKMARK') return;
    const known = versionOf(this.get(object.metadata.name, object.metadata.namespace));
    if (type === 'DELETED' && known <= this.version) this.store(object, undefined);
    else if (known < this.version) this.store(object, object);
  }

  /** Drops what is never read, and can be as large as the object itself. */
  private trim(object: T): void {
    this.collection.slim?.(object);
    const { metadata } = object;
    metadata.managedFields = undefined;
    if (this.collection.metadataOnly) delete metadata.annotations?.[LAST_APPLIED];
  }

  private store({ metadata }: T, current: T | undefined, relisted = false): void {
    const key = keyOf(metadata.name, metadata.namespace);
    const previous = this.objects.get(key);
    if (!current && !previous) return;
    if (current) {
      this.trim(current);
      // A thousand configurations hold the same guard, and a set's objects the same CA.
      shareStrings(current);
      if (previous) shareUnchanged(current, previous);
      this.objects.set(key, current);
    } else {
      this.objects.delete(key);
    }
    for (const label of this.indexes.keys()) this.index(label, key, current, previous);

    const labels = [current, previous].flatMap((object) => Object.entries(object?.metadata.labels ?? {}));
    for (const topic of new Set(['', metadata.name, ...labels.map((pair) => pair.join('='))])) {
      for (const listener of [...(this.listeners.get(topic) ?? [])]) listener(current, previous, relisted);
    }
  }

  private index(label: string, key: string, current: T | undefined, previous: T | undefined): void {
    const index = this.indexes.get(label);
    const [from, to] = [previous, current].map((object) => object?.metadata.labels?.[label]);
    if (!index || from === to) return;
    if (from !== undefined && index.get(from)?.delete(key) && index.get(from)?.size === 0) index.delete(from);
    if (to !== undefined) index.set(to, (index.get(to) ?? new Set<string>()).add(key));
  }
}
