import { printSelector } from '../api/matching.js';
import type { Policy } from '../api/policy.js';
import type { Client } from './client.js';
import { type Resource, single } from './resources.js';

/** Why the API server finds no params for a binding, and what to do. Undefined if it does, or needs none. */
export async function whyNoParams(
  client: Pick<Client, 'list'>,
  served: { resource: Resource; namespaced: boolean },
  paramRef: Policy['paramRef'],
): Promise<{ cause: string; fix: string } | undefined> {
  if (!paramRef) return undefined;
  const { kind } = served.resource;
  const { name, namespace, selector, parameterNotFoundAction } = paramRef;
  if (namespace && !served.namespaced)
    return { cause: `${kind} is cluster-scoped`, fix: 'Remove paramRef.namespace.' };
  // Without a namespace, each request brings its own, so there is no one object to look for.
  if (parameterNotFoundAction === 'Allow' || (served.namespaced && !namespace)) return undefined;
  const collection = name
    ? single(served.resource, name, namespace)
    : { resource: served.resource, namespace, labelSelector: printSelector(selector ?? {}) };
  const { items } = await client.list({ ...collection, metadataOnly: true });
  if (items.length > 0) return undefined;
  const which = name ? `named ${name}` : 'that paramRef.selector matches';
  return {
    cause: `There is no ${kind} ${which}${namespace ? ` in namespace ${namespace}` : ''}`,
    fix: 'Create one, or correct paramRef.',
  };
}
