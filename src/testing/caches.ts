import { asStored, isContainer } from '../common/json.js';
import type { Caches } from '../kube/caches.js';
import type { Collection, KubeObject } from '../kube/resources.js';
import type { ObjectCache, Wants } from '../server/plugin.js';

/** Caches that hold the given objects, by the names in a plugin's `wants.caches`. */
export function fakeCaches(wanted: Wants['caches'] = {}, contents: Record<string, object[]> = {}): Caches {
  const stray = Object.keys(contents).find((name) => !Object.hasOwn(wanted, name));
  if (stray !== undefined)
    throw new TypeError(
      `there is no cache "${stray}": the plugin wants ${Object.keys(wanted).join(', ') || 'none'}`,
    );
  return fixedCaches((collection) =>
    Object.entries(contents).flatMap(([name, held]) =>
      wanted[name] === collection ? held.map((object) => storedIn(name, object)) : [],
    ),
  );
}

/** Each cache holds the objects of its kind and namespace. Selectors are not applied. */
export const cachesHolding = (objects: KubeObject[]): Caches =>
  fixedCaches(({ resource, namespace }) =>
    objects.filter(
      ({ apiVersion, kind, metadata }) =>
        apiVersion === resource.apiVersion &&
        kind === resource.kind &&
        (!namespace || namespace === metadata.namespace),
    ),
  );

function fixedCaches(objectsOf: (collection: Collection) => KubeObject[]): Caches {
  const borrow = (collection: Collection): object => ({
    value: { ...cacheOf(objectsOf(collection), collection), synced: () => undefined },
    release: () => undefined,
  });
  return { borrow } as Caches;
}

const cacheOf = (objects: KubeObject[], collection: Collection): ObjectCache<KubeObject> => ({
  get: (name, namespace = collection.namespace ?? '') =>
    objects.find(({ metadata }) => metadata.name === name && (metadata.namespace ?? '') === namespace),
  list: () => [...objects],
});

/** Frozen, so that a test shows an edit that would corrupt the real cache for all who share it. */
function storedIn(cache: string, object: Partial<KubeObject>): KubeObject {
  if (!object.metadata?.name) throw new TypeError(`an object in the cache "${cache}" has no metadata.name`);
  return frozen(asStored(object as KubeObject));
}

function frozen<T>(value: T): T {
  if (isContainer(value)) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}
