import { isDeepStrictEqual } from 'node:util';
import { TENANT_LABEL, TENANT_SET_ANNOTATION, TENANT_UID_ANNOTATION } from '../../api/tenants/names.js';
import { ROTATE_CA_ANNOTATION, type WebhookSet } from '../../api/webhookset.js';
import { asStored } from '../../common/json.js';
import type { Client } from '../../kube/client.js';
import type { Metadata, OwnerReference } from '../../kube/resources.js';
import { webhookSets } from '../../kube/sets.js';
import { hasCode } from '../../kube/transport.js';
import type { ConfinedSet } from '../../model/tenants/confine.js';
import type { TenantCopy } from './reader.js';

/** Makes the derived set what the confinement says, and resolves to it. Nothing of the tenant's metadata gets into it. */
export async function applyDerived(
  client: Client,
  { set: { metadata: own }, rotation }: TenantCopy,
  { derivedName, spec, revoked }: ConfinedSet,
  existing: WebhookSet | undefined,
  owner: OwnerReference,
): Promise<WebhookSet | undefined> {
  const writer = revoked.size > 0 ? client.with({ urgent: true }) : client;
  if (spec.webhooks.length === 0) {
    if (existing) await writer.delete(webhookSets, existing);
    return undefined;
  }
  const before: Partial<Metadata> = asStored(existing?.metadata ?? {});
  const metadata = asStored({
    ...before,
    name: derivedName,
    labels: { ...before.labels, [TENANT_LABEL]: own.namespace },
    annotations: {
      ...before.annotations,
      [TENANT_SET_ANNOTATION]: own.name,
      [TENANT_UID_ANNOTATION]: own.uid,
      ...(rotation !== undefined && { [ROTATE_CA_ANNOTATION]: rotation }),
    },
    ownerReferences: [owner],
  });
  if (isDeepStrictEqual([metadata, spec], [before, existing?.spec])) return existing;
  try {
    return await writer[existing ? 'replace' : 'create'](webhookSets, {
      metadata,
      spec,
    } as unknown as WebhookSet);
  } catch (error) {
    // Whatever makes the API server refuse the edit must not keep a revoked webhook registered.
    if (existing && revoked.size > 0 && hasCode(error, 400, 403, 413, 422))
      await writer.delete(webhookSets, existing);
    throw error;
  }
}
