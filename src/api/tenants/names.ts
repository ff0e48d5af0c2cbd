import { createHash } from 'node:crypto';
import { GROUP } from '../webhookset.js';

// These names are stored in users' clusters: none may ever change.

/** On what the operator makes for a tenant: its namespace. */
export const TENANT_LABEL = `${GROUP}/tenant`;
/** On a derived set: the name and the UID of its NamespacedWebhookSet. */
export const TENANT_SET_ANNOTATION = `${GROUP}/tenant-set`;
export const TENANT_UID_ANNOTATION = `${GROUP}/tenant-set-uid`;

/**
 * The WebhookSet that runs a NamespacedWebhookSet. A tenant chooses the input, so the hash has 64 bits. The name is at
 * most 44 characters, so that the names of its Leases, Secrets and Services hold all of it.
 */
export function derivedSetName(namespace: string, name: string): string {
  const readable = `${namespace}-${name}`.replaceAll('.', '-').slice(0, 24).replace(/-+$/, '');
  return `ns-${readable}-${createHash('sha256').update(`${namespace}/${name}`).digest('hex').slice(0, 16)}`;
}

export const isDerivedName = (set: string): boolean => /^ns-[-a-z0-9]{1,24}-[0-9a-f]{16}$/.test(set);

export interface TenantSetRef {
  namespace: string;
  name: string;
  uid?: string;
}

interface Marked {
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
}

/** The NamespacedWebhookSet that a set was derived from. A copy under another name was derived from none. */
export function sourceOf({ metadata }: Marked): TenantSetRef | undefined {
  const namespace = metadata.labels?.[TENANT_LABEL];
  const name = metadata.annotations?.[TENANT_SET_ANNOTATION];
  return namespace && name && derivedSetName(namespace, name) === metadata.name
    ? { namespace, name, uid: metadata.annotations?.[TENANT_UID_ANNOTATION] }
    : undefined;
}

/** The API server sorts mutating configurations by name, and nothing in a name sorts before "0" and "-". */
export const tenantConfigurationName = ({ namespace, name }: TenantSetRef, webhook: string): string =>
  `0---whs-${derivedSetName(namespace, name)}--${webhook}`;

export const tenantQualifiedName = ({ namespace, name }: TenantSetRef, webhook: string): string =>
  `${webhook}.${name}.${namespace}.tenant.${GROUP}`;

/** The namespace of the tenant whose webhook this was before it was confined. */
export const tenantOfWebhook = ({ qualifiedName = '' }: { qualifiedName?: string }): string | undefined =>
  /\.([^.]+)\.tenant\.webhookset\.dev$/.exec(qualifiedName)?.[1];

/** The policy and the binding that keep the Services of a namespace's webhooks on its pods. */
export const servicePolicyName = (namespace: string): string => `whs-tenant-services.${namespace}`;

/** How commands name a NamespacedWebhookSet. */
export const tenantSetTitle = ({ namespace, name }: TenantSetRef): string => `${namespace}/${name}`;

/** The inverse of `tenantQualifiedName`, if that set is run by the WebhookSet `derivedName`. */
export function sourceOfEntry(derivedName: string, qualifiedName: string): TenantSetRef | undefined {
  const [, name, namespace] = /^[^.]+\.(.+)\.([^.]+)\.tenant\.webhookset\.dev$/.exec(qualifiedName) ?? [];
  return name && namespace && derivedSetName(namespace, name) === derivedName
    ? { namespace, name }
    : undefined;
}

/** `test` puts this before the name of a derived set. */
export const TEST_PREFIX = 'test-';

const DERIVED_NAMES = new RegExp(
  `(?<![-\\w])(0---whs-)?(?:${TEST_PREFIX})?(ns-[-a-z0-9]{1,24}-[0-9a-f]{16})(?:--([-a-z0-9]+))?`,
  'g',
);

/** Puts the names that tenants know in place of those of their WebhookSets, which are the keys, and of their policies. */
export const inTenantsNames = (text: string, tenants: ReadonlyMap<string, TenantSetRef>): string =>
  text.replace(DERIVED_NAMES, (whole, registered: string | undefined, set: string, webhook?: string) => {
    const source = tenants.get(set);
    if (!source) return whole;
    if (webhook === undefined) return tenantSetTitle(source);
    return registered ? tenantQualifiedName(source, webhook) : whole;
  });
