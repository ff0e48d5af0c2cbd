import type { Collection, KubeObject } from '../../kube/resources.js';
import { parseApiVersion } from '../../schema/catalog.js';
import { callOn } from '../../server/route.js';
import type { TargetApi } from './surroundings.js';

/** The files' objects that these caches hold, with the namespace and the defaults that the API server would give them. */
export async function cachedIn(caches: Collection[], { objects, catalog }: TargetApi): Promise<KubeObject[]> {
  const stored = objects.map(async (given) => {
    const { apiVersion = '', kind = '' } = given;
    const cache = caches.find(({ resource }) => resource.apiVersion === apiVersion && resource.kind === kind);
    if (!cache) return [];
    const { group, version } = parseApiVersion(apiVersion);
    const [endpoint] = await catalog.endpointsOf({ group, plural: cache.resource.plural });
    const object = structuredClone(given);
    if (endpoint?.namespaced) object.metadata.namespace ??= 'default';
    else if (endpoint) delete object.metadata.namespace;
    await callOn({ group, version, kind }, catalog).applyDefaults(object);
    return [object];
  });
  return (await Promise.all(stored)).flat();
}
