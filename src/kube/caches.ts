import { type Borrowed, Shared } from '../common/shared.js';
import { Cache, type CacheOptions } from './cache.js';
import type { Client, WatchEvent } from './client.js';
import type { Collection, KubeObject, Resource } from './resources.js';

export const collectionKey = ({
  resource,
  namespace,
  labelSelector,
  fieldSelector,
  metadataOnly,
  mostBytes,
}: Collection): string =>
  [
    resource.apiVersion,
    resource.plural,
    namespace,
    labelSelector,
    fieldSelector,
    metadataOnly,
    mostBytes,
  ].join(' ');

/** One watch per collection, however many read it, and none for a collection that nobody reads. */
export class Caches {
  /** A client whose writes show in these caches at once. */
  readonly client: Client;
  private readonly running = new Shared<Cache>();

  constructor(private readonly options: CacheOptions) {
    this.client = options.client.with({ onWrite: (resource, event) => this.observe(resource, event) });
  }

  borrow<T extends KubeObject>(collection: Collection<T>): Borrowed<Cache<T>> {
    const start = (): Cache => new Cache<KubeObject>(collection, this.options);
    return this.running.borrow(collectionKey(collection), start) as unknown as Borrowed<Cache<T>>;
  }

  private observe(resource: Resource, event: WatchEvent<KubeObject>): void {
    for (const cache of this.running.values()) {
      if (cache.collection.resource === resource && holds(cache.collection, event.object))
        cache.observe(event);
    }
  }
}

/**
 * Whether a collection holds an object. It evaluates only one label's presence, or one name; with any other selector,
 * the cache waits for its watch.
 */
const holds = (
  { namespace, labelSelector, fieldSelector, metadataOnly }: Collection,
  { metadata }: KubeObject,
): boolean =>
  !metadataOnly &&
  (!namespace || namespace === metadata.namespace) &&
  (!labelSelector || metadata.labels?.[labelSelector] !== undefined) &&
  (!fieldSelector || fieldSelector === `metadata.name=${metadata.name}`);
