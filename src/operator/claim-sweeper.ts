import type { Client } from '../kube/client.js';
import { leases } from '../kube/resources.js';
import { CLAIM_KEPT, CLAIM_LABEL } from '../plugins/claims.js';
import type { Run } from '../runtime/reconciler.js';

/** Deletes the claims that nobody has written for a while, also once no webhook has the plugin that made them. */
export async function sweepClaims(run: Run, client: Client, namespace: string): Promise<void> {
  const claims = await run.list({ resource: leases, namespace }, { labels: { [CLAIM_LABEL]: 'true' } });
  const old = claims.filter(({ metadata }) =>
    run.elapsed(`${metadata.uid} ${metadata.resourceVersion}`, CLAIM_KEPT),
  );
  for (const lease of old) await client.delete(leases, lease);
}
