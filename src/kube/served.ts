import { didYouMean, nearest, quote } from '../common/words.js';
import { apiVersionOf, type Endpoint, type GroupVersion } from '../schema/catalog.js';
import type { GroupVersionKind } from '../schema/schema.js';
import type { Client } from './client.js';
import { type Resource, resource as resourceOf } from './resources.js';

/** One version of an API group, as aggregated discovery and the OpenAPI index show it. */
export interface Served extends GroupVersion {
  available: boolean;
  endpoints: Endpoint[];
  /** The path of its OpenAPI document. The query holds a hash of the content. */
  document?: string;
}

interface Discovered {
  responseKind?: GroupVersionKind;
  verbs?: string[];
}

interface DiscoveredResource extends Discovered {
  resource: string;
  singularResource?: string;
  shortNames?: string[];
  scope: string;
  subresources?: (Discovered & { subresource: string })[];
}

interface DiscoveredGroups {
  items?: {
    metadata: { name?: string };
    versions?: { version: string; freshness?: string; resources?: DiscoveredResource[] }[];
  }[];
}

const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
const OPERATIONS = {
  CREATE: ['create'],
  UPDATE: ['update', 'patch'],
  DELETE: ['delete', 'deletecollection'],
};

/** Groups and versions come in the order of preference. */
async function fetchGroups(client: Client): Promise<NonNullable<DiscoveredGroups['items']>> {
  const lists = ['/api', '/apis'].map((path) => client.send<DiscoveredGroups>({ path, accept: AGGREGATED }));
  return (await Promise.all(lists)).flatMap(({ items }) => items ?? []);
}

/** Three requests, which the API server answers from memory even while an aggregated API is down. */
export async function fetchServed(client: Client): Promise<Served[]> {
  const [groups, index] = await Promise.all([
    fetchGroups(client),
    client.send<{ paths?: Record<string, { serverRelativeURL: string }> }>({ path: '/openapi/v3' }),
  ]);
  return groups.flatMap(({ metadata: { name: group = '' }, versions = [] }) =>
    versions.map(({ version, freshness, resources = [] }) => ({
      group,
      version,
      available: freshness !== 'Stale',
      endpoints: resources.flatMap((resource) => endpointsOf({ group, version }, resource)),
      document:
        index.paths?.[`${group ? 'apis' : 'api'}/${apiVersionOf({ group, version })}`]?.serverRelativeURL,
    })),
  );
}

/** The resource that kubectl takes `type` for, such as `deploy`, `Deployment` or `deployments.v1.apps`. */
export async function resourceNamed(
  client: Client,
  type: string,
): Promise<{ resource: Resource; namespaced: boolean; hasStatus: boolean }> {
  const wanted = type.toLowerCase();
  const known: string[] = [];
  for (const { metadata, versions = [] } of await fetchGroups(client)) {
    const { name: group = '' } = metadata;
    for (const { version, resources = [] } of versions) {
      for (const {
        resource: plural,
        responseKind,
        singularResource = plural,
        shortNames = [],
        ...rest
      } of resources) {
        const kind = responseKind?.kind ?? '';
        const names = [plural, singularResource, kind.toLowerCase(), ...shortNames];
        known.push(plural, singularResource);
        if (!names.some((name) => [name, `${name}.${group}`, `${name}.${version}.${group}`].includes(wanted)))
          continue;
        return {
          resource: resourceOf(apiVersionOf({ group, version }), kind, plural),
          namespaced: rest.scope === 'Namespaced',
          hasStatus: Boolean(rest.subresources?.some(({ subresource }) => subresource === 'status')),
        };
      }
    }
  }
  throw new Error(`the cluster serves no kind ${quote(type)}${didYouMean(nearest(wanted, known))}`);
}

const operationsOf = (verbs: string[]): string[] =>
  Object.entries(OPERATIONS).flatMap(([operation, by]) =>
    by.some((verb) => verbs.includes(verb)) ? operation : [],
  );

function endpointsOf(at: GroupVersion, resource: DiscoveredResource): Endpoint[] {
  const parts: (Discovered & { subresource?: string })[] = [resource, ...(resource.subresources ?? [])];
  return parts.flatMap(({ responseKind: kind, subresource, verbs = [] }) =>
    kind?.kind
      ? {
          ...at,
          plural: resource.resource,
          ...(subresource && { subresource }),
          // Discovery leaves out a kind's group and version where they are the resource's own.
          kind: kind.version ? kind : { ...at, kind: kind.kind },
          namespaced: resource.scope === 'Namespaced',
          // Discovery shows a CONNECT by its HTTP verbs. Its object is a kind such as PodExecOptions.
          operations: subresource && kind.kind.endsWith('Options') ? ['CONNECT'] : operationsOf(verbs),
        }
      : [],
  );
}
