import { GRANT_KIND, GRANT_PLURAL, type WebhookGrant } from '../api/tenants/grant.js';
import { type NamespacedWebhookSet, TENANT_SET_KIND, TENANT_SET_PLURAL } from '../api/tenants/set.js';
import { API_VERSION } from '../api/webhookset.js';
import type { Client } from './client.js';
import { namespaces, resource } from './resources.js';
import { hasCode } from './transport.js';

export const tenantSets = resource<NamespacedWebhookSet>(API_VERSION, TENANT_SET_KIND, TENANT_SET_PLURAL);
export const webhookGrants = resource<WebhookGrant>(API_VERSION, GRANT_KIND, GRANT_PLURAL);

/** What a cluster lets this user know of tenants. */
export interface StoredTenancy {
  /** Absent if they may not be listed, or have no CRD. */
  grants?: WebhookGrant[];
  /** Of the namespaces that exist and may be read. */
  labels: Map<string, Record<string, string>>;
}

function withheld(error: unknown): undefined {
  if (!hasCode(error, 403, 404)) throw error;
}

export async function readTenancy(client: Client, sets: { namespace: string }[]): Promise<StoredTenancy> {
  const names = [...new Set(sets.map(({ namespace }) => namespace))];
  const [grants, ...found] = await Promise.all([
    names.length > 0 ? client.list({ resource: webhookGrants }).catch(withheld) : undefined,
    ...names.map((name) => client.get(namespaces, name).catch(withheld)),
  ]);
  const labels = found.flatMap((one) =>
    one ? [[one.metadata.name, one.metadata.labels ?? {}] as const] : [],
  );
  return { grants: grants?.items, labels: new Map(labels) };
}
