import type { Resource } from '../kube/resources.js';
import { parseApiVersion } from '../schema/catalog.js';

/** The built-in resources that etcd has under another name. */
const PREFIXES: Record<string, string | undefined> = {
  services: 'services/specs',
  endpoints: 'services/endpoints',
  nodes: 'minions',
  replicationcontrollers: 'controllers',
  ingresses: 'ingress',
};

/** The key under which the API server keeps an object in etcd. `custom`: a CRD defines its kind. */
export function storageKey(
  { apiVersion, plural }: Resource,
  { namespace, name }: { namespace?: string; name: string },
  custom: boolean,
): string {
  const prefix = custom ? `${parseApiVersion(apiVersion).group}/${plural}` : (PREFIXES[plural] ?? plural);
  return ['/registry', prefix, namespace, name].filter(Boolean).join('/');
}
