import { isDeepStrictEqual } from 'node:util';
import type { Cancel } from '../common/clock.js';
import type { Shared } from '../common/shared.js';
import type { Cache, Listener } from '../kube/cache.js';
import { type Caches, collectionKey } from '../kube/caches.js';
import type { Collection, KubeObject } from '../kube/resources.js';
import { type Check, Poll } from './poll.js';
import { Outdated, Queue, type QueueOptions } from './queue.js';

/** Picks the part of an object that matters, so that changes to the rest start no run. Keep its identity stable. */
export type Select<T> = (object: T) => unknown;

type Labels = Record<string, string>;

/** What a reconciler reads through. Whatever one run read starts the next run when it changes. */
export interface Run {
  get<T extends KubeObject>(
    collection: Collection<T>,
    name: string,
    select?: Select<T>,
  ): Promise<T | undefined>;
  list<T extends KubeObject>(
    collection: Collection<T>,
    only?: { labels?: Labels; select?: Select<T> },
  ): Promise<T[]>;
  /** The poll with this key, shared with every reconciler that asks for the same. It goes on with the latest `check`. */
  poll<V>(key: string, check: Check<V>): Poll<V>;
  /** Follows any other source of changes, for as long as runs keep asking for this key. */
  follow(key: string, subscribe: (wake: () => void) => Cancel): void;
  /** True once every run for the last `ms` has asked about this key. Until then, a run is due at that time. */
  elapsed(key: string, ms: number): boolean;
  again(ms: number): void;
  /** Logs the failure of a step that the run goes on without, and has another run due in `ms`. */
  retry(error: unknown, ms: number): void;
}

export type Reconcile = (run: Run) => Promise<void>;

export interface ReconcilerOptions extends QueueOptions {
  caches: Caches;
  polls: Shared<Poll>;
}

interface Dependency {
  value: unknown;
  release: Cancel;
}

/** A function that converges something, its own queue, and the subscriptions that feed that queue. */
export class Reconciler implements Run {
  private readonly queue: Queue;
  private readonly dependencies = new Map<string, Dependency & { lastRun: number }>();
  private readonly selectIds = new WeakMap<object, number>();
  private nextSelectId = 0;
  private runs = 0;

  constructor(
    reconcile: Reconcile,
    private readonly options: ReconcilerOptions,
  ) {
    this.queue = new Queue(async () => {
      this.runs++;
      await reconcile(this);
      // A failed run may not have read all its dependencies, so only a successful run releases the unused ones.
      this.releaseUnused();
    }, options);
    this.queue.trigger();
  }

  get interrupted(): AbortSignal | undefined {
    return this.queue.interrupted;
  }

  readonly trigger = (): void => this.queue.trigger();

  stop(): void {
    this.queue.stop();
    this.runs++;
    this.releaseUnused();
  }

  async get<T extends KubeObject>(
    collection: Collection<T>,
    name: string,
    select?: Select<T>,
  ): Promise<T | undefined> {
    return (await this.watch(collection, name, select)).get(name);
  }

  async list<T extends KubeObject>(
    collection: Collection<T>,
    { labels = {}, select }: { labels?: Labels; select?: Select<T> } = {},
  ): Promise<T[]> {
    const [first] = Object.entries(labels);
    const cache = await this.watch(collection, first?.join('='), select, labels);
    return first ? cache.withLabel(...first).filter((object) => hasLabels(object, labels)) : cache.list();
  }

  poll<V>(key: string, check: Check<V>): Poll<V> {
    const poll = this.depend(`poll ${key}`, () => {
      const { value, release } = this.options.polls.borrow(key, () => new Poll<unknown>(check, this.options));
      return { value, release: both(value.subscribe(this.trigger), release) };
    }) as Poll<V>;
    poll.check = check;
    return poll;
  }

  follow(key: string, subscribe: (wake: () => void) => Cancel): void {
    this.depend(`follow ${key}`, () => ({ value: undefined, release: subscribe(() => this.trigger()) }));
  }

  elapsed(key: string, ms: number): boolean {
    const now = this.options.clock.monotonic();
    const since = this.depend(`elapsed ${key}`, () => ({ value: now, release: () => undefined })) as number;
    if (now - since < ms) this.again(since + ms - now);
    return now - since >= ms;
  }

  again(ms: number): void {
    this.queue.triggerAfter(ms);
  }

  retry(error: unknown, ms: number): void {
    this.queue.logFailure(error, { retryInMs: ms });
    this.again(ms);
  }

  private async watch<T extends KubeObject>(
    collection: Collection<T>,
    topic: string | undefined,
    select?: Select<T>,
    labels?: Labels,
  ): Promise<Cache<T>> {
    if (select && !this.selectIds.has(select)) this.selectIds.set(select, this.nextSelectId++);
    const which = labels ? JSON.stringify(labels) : topic;
    const key = `cache ${collectionKey(collection)} ${which} ${select && this.selectIds.get(select)}`;
    const cache = this.depend(key, () => {
      const { value, release } = this.options.caches.borrow(collection);
      return {
        value,
        release: both(value.subscribe(onChange(this.trigger, select, labels), topic), release),
      };
    }) as Cache<T>;
    await cache.synced();
    return cache;
  }

  private depend(key: string, start: () => Dependency): unknown {
    if (this.queue.stopped) throw new Outdated('the reconciler has stopped');
    let dependency = this.dependencies.get(key);
    if (!dependency) {
      const { value, release } = start();
      this.dependencies.set(key, (dependency = { value, release, lastRun: 0 }));
    }
    dependency.lastRun = this.runs;
    return dependency.value;
  }

  private releaseUnused(): void {
    for (const [key, { lastRun, release }] of this.dependencies) {
      if (lastRun === this.runs) continue;
      this.dependencies.delete(key);
      release();
    }
  }
}

const hasLabels = (object: KubeObject | undefined, labels: Labels = {}): boolean =>
  Object.keys(labels).every((name) => object?.metadata.labels?.[name] === labels[name]);

// Made here, a listener holds only these three. A replica has ten thousand.
const onChange =
  <T extends KubeObject>(wake: () => void, select?: Select<T>, labels?: Labels): Listener<T> =>
  (current, previous, relisted) => {
    if (!hasLabels(current, labels) && !hasLabels(previous, labels)) return;
    const same = select && current && previous && isDeepStrictEqual(select(current), select(previous));
    if (!same || relisted) wake();
  };

const both =
  (first: Cancel, second: Cancel): Cancel =>
  () => {
    first();
    second();
  };
