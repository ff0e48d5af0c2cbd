import type { GroupVersionKind, SchemaSource } from './schema.js';

export interface GroupVersion {
  group: string;
  version: string;
}

export interface GroupResource {
  group: string;
  plural: string;
}

/** One served version of a resource, or of one of its subresources. */
export interface Endpoint extends GroupVersion, GroupResource {
  subresource?: string;
  /** What is sent there. A subresource may have a kind of its own, as `deployments/scale` has. */
  kind: GroupVersionKind;
  namespaced: boolean;
  /** The operations that admission can see there. */
  operations: string[];
}

export interface Contents {
  /** Built-in resources come first. */
  resources: GroupResource[];
  /** Aggregated APIs that are registered and do not answer. */
  unavailable: GroupVersion[];
}

/** What an API serves. Listing it is cheap; the details of a resource may cost a request. */
export interface Catalog extends SchemaSource {
  /** The built-in kinds were recorded from one release, and a cluster may run another. */
  recorded?: boolean;
  contents(): Promise<Contents>;
  endpointsOf(resource: GroupResource): Promise<Endpoint[]>;
}

export const apiVersionOf = ({ group, version }: GroupVersion): string =>
  group ? `${group}/${version}` : version;

export function parseApiVersion(apiVersion: string): GroupVersion {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

/** A kind as messages and maps name it: `apps/v1 Deployment`. */
export const kindName = (kind: GroupVersionKind): string => `${apiVersionOf(kind)} ${kind.kind}`;

/** A resource as kubectl names it, which is also the name of its CRD: `deployments.apps`. */
export const resourceName = ({ group, plural }: GroupResource): string =>
  group ? `${plural}.${group}` : plural;

export function parseResourceName(name: string): GroupResource {
  const [plural = '', ...group] = name.split('.');
  return { group: group.join('.'), plural };
}

export const distinctResources = (resources: GroupResource[]): GroupResource[] =>
  [...new Set(resources.map(resourceName))].map(parseResourceName);
