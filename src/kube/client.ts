import { createInterface } from 'node:readline';
import { parseJson, printJson } from '../common/json.js';
import { type Collection, type KubeObject, pathOf, type Resource } from './resources.js';
import { parseRetryAfter } from './retry.js';
import { ApiError, hasCode, type Request, type Transport } from './transport.js';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

export interface PatchOperation {
  op: 'add' | 'replace' | 'remove';
  path: string;
  value?: unknown;
}

export interface Page<T> {
  items: T[];
  resourceVersion: string;
  /** The continue token, unless this page is the last. */
  next?: string;
  /** How many objects follow. Unknown under a selector. */
  remaining?: number;
}

export interface ClientOptions extends Pick<Request, 'urgent' | 'flow' | 'timeout' | 'fence'> {
  /** Told of each of our own writes, so that caches show it before the watch does. */
  onWrite?: (resource: Resource, event: WatchEvent<KubeObject>) => void;
  /** Gives the signal that ends a request which is made now. */
  signal?: () => AbortSignal | undefined;
  /** Throws for a request that must not be sent. */
  permit?: (request: Request) => void;
}

interface Status extends Pick<ApiError, 'code' | 'message' | 'reason'> {
  details?: { retryAfterSeconds?: number };
}

const PAGE_SIZE = 500;
const SMALL_PAGE_SIZE = 20;
// One object can be larger than a whole bounded collection.
const BOUNDED_PAGE_SIZE = 5;
const partial = (as: string): string => `application/json;as=${as};g=meta.k8s.io;v=v1`;

/** A collection has more than its `mostBytes`. */
export class Overfull extends Error {
  constructor({ resource, namespace, labelSelector, fieldSelector, mostBytes = 0 }: Collection) {
    super(
      `the ${resource.plural} with ${labelSelector ?? fieldSelector} in namespace ${namespace} exceed ${mostBytes / 1024} KiB`,
    );
  }
}

/** The API's verbs. Every write to an existing object is conditional on the version that was read. */
export class Client {
  constructor(
    readonly transport: Transport,
    private readonly options: ClientOptions = {},
  ) {}

  /** A client on the same connections, with other options. */
  with(options: ClientOptions): Client {
    return new Client(this.transport, { ...this.options, ...options });
  }

  async get<T extends KubeObject>(
    resource: Resource<T>,
    name: string,
    namespace?: string,
    { metadataOnly = false } = {},
  ): Promise<T | undefined> {
    try {
      const accept = metadataOnly ? partial('PartialObjectMetadata') : undefined;
      return await this.send<T>({ path: pathOf(resource, namespace, name), accept });
    } catch (error) {
      if (hasCode(error, 404)) return undefined;
      throw error;
    }
  }

  async list<T extends KubeObject>(
    collection: Collection<T>,
  ): Promise<{ items: T[]; resourceVersion: string }> {
    const items: T[] = [];
    const { slim, mostBytes } = collection;
    const limit = mostBytes ? BOUNDED_PAGE_SIZE : slim ? SMALL_PAGE_SIZE : PAGE_SIZE;
    let bytes = 0;
    for (let next: string | undefined; ;) {
      const page = await this.page(collection, limit, next);
      if (slim) page.items.forEach(slim);
      if (mostBytes && (bytes += printJson(page.items).length) > mostBytes) throw new Overfull(collection);
      items.push(...page.items);
      next = page.next;
      if (!next) return { items, resourceVersion: page.resourceVersion };
    }
  }

  /**
   * For work on each object that may outlast the list's snapshot, which etcd keeps for about five minutes.
   * It then goes on from the same key in a newer one, so it misses no object that exists throughout.
   */
  async *pages<T extends KubeObject>(collection: Collection<T>, limit: number): AsyncGenerator<Page<T>> {
    let next: string | undefined;
    do {
      const page: Page<T> = await this.page(collection, limit, next).catch((error: unknown) => {
        if (hasCode(error, 410) && error.resumeAt) return this.page(collection, limit, error.resumeAt);
        throw error;
      });
      next = page.next;
      yield page;
    } while (next);
  }

  /** Resolves when the API server ends the watch after `seconds`; rejects if it overstays them. */
  async watch<T extends KubeObject>(
    { resource, namespace, labelSelector, fieldSelector, metadataOnly }: Collection<T>,
    { resourceVersion, seconds, signal }: { resourceVersion: string; seconds: number; signal: AbortSignal },
    onEvent: (event: WatchEvent<T>) => void,
  ): Promise<void> {
    const request: Request = {
      path: pathOf(resource, namespace),
      query: {
        watch: 'true',
        allowWatchBookmarks: 'true',
        timeoutSeconds: String(seconds),
        resourceVersion,
        labelSelector,
        fieldSelector,
      },
      accept: metadataOnly ? partial('PartialObjectMetadata') : undefined,
      timeout: seconds * 1000 + 3000,
      signal,
    };
    this.options.permit?.(request);
    return this.transport.stream(request, async (body) => {
      for await (const line of createInterface({ input: body })) {
        const event = parseJson(line) as WatchEvent<T> | { type: 'ERROR'; object: Status };
        if (event.type === 'ERROR') {
          const { code, message, reason, details } = event.object;
          const retryAfter = parseRetryAfter(details?.retryAfterSeconds?.toString(), 0);
          throw new ApiError(code, message, reason, retryAfter);
        }
        onEvent(event);
      }
    });
  }

  create<T extends KubeObject>(resource: Resource<T>, object: T): Promise<T> {
    return this.write(resource, creation(resource, object));
  }

  /** Asks whether the API server would accept `object`, and stores nothing. */
  async dryRun<T extends KubeObject>(resource: Resource<T>, object: T): Promise<void> {
    await this.send({ ...creation(resource, object), query: { dryRun: 'All' } });
  }

  replace<T extends KubeObject>(resource: Resource<T>, object: T): Promise<T> {
    const { name, namespace } = object.metadata;
    return this.write(resource, {
      ...creation(resource, object),
      method: 'PUT',
      path: pathOf(resource, namespace, name),
    });
  }

  patch<T extends KubeObject>(
    resource: Resource<T>,
    { metadata }: KubeObject,
    operations: PatchOperation[],
    subresource?: 'status',
  ): Promise<T> {
    return this.write(resource, {
      method: 'PATCH',
      path: pathOf(resource, metadata.namespace, metadata.name) + (subresource ? `/${subresource}` : ''),
      contentType: 'application/json-patch+json',
      body: [
        { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
        ...operations,
      ],
    });
  }

  /** An object that is already gone is no error. */
  async delete(resource: Resource, object: KubeObject): Promise<void> {
    const { name, namespace, uid, resourceVersion } = object.metadata;
    try {
      await this.send({
        method: 'DELETE',
        path: pathOf(resource, namespace, name),
        body: { preconditions: { uid, resourceVersion } },
      });
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
    }
    this.options.onWrite?.(resource, { type: 'DELETED', object });
  }

  /** Any request, for what has no verb here, such as discovery. */
  async send<T>(request: Request): Promise<T> {
    const { urgent, flow, timeout, fence, permit, signal } = this.options;
    permit?.(request);
    return (await this.transport.json({ urgent, flow, timeout, fence, signal: signal?.(), ...request })) as T;
  }

  private async page<T extends KubeObject>(
    { resource, namespace, labelSelector, fieldSelector, metadataOnly }: Collection<T>,
    limit: number,
    token: string | undefined,
  ): Promise<Page<T>> {
    const { items, metadata } = await this.send<{
      items: T[] | null;
      metadata: { resourceVersion: string; continue?: string; remainingItemCount?: number };
    }>({
      path: pathOf(resource, namespace),
      query: { labelSelector, fieldSelector, limit: String(limit), continue: token },
      accept: metadataOnly ? partial('PartialObjectMetadataList') : undefined,
    });
    const { resourceVersion, continue: next, remainingItemCount } = metadata;
    return { items: items ?? [], resourceVersion, next, remaining: next ? remainingItemCount : 0 };
  }

  private async write<T extends KubeObject>(resource: Resource<T>, request: Request): Promise<T> {
    const object = await this.send<T>(request);
    this.options.onWrite?.(resource, { type: 'MODIFIED', object });
    return object;
  }
}

const creation = (resource: Resource, object: KubeObject): Request => ({
  method: 'POST',
  path: pathOf(resource, object.metadata.namespace),
  body: { ...object, apiVersion: resource.apiVersion, kind: resource.kind },
});
