import { type Finding, finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { leases } from '../../kube/resources.js';
import { HEARTBEAT, isOfFirstRelease } from '../../runtime/leases/membership.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Settings } from '../context.js';
import { fitsFirstRelease } from '../../model/record-format.js';

/**
 * The edits that wait for an upgrade to finish. A replica of the first release does not see a version with newer
 * fields, and would stop serving the one before it.
 */
export async function heldForOlderReplicas(
  run: Run,
  { namespace }: Settings,
  edited: Webhook[],
): Promise<Map<string, Finding>> {
  const newer = edited.filter((webhook) => !fitsFirstRelease(webhook));
  if (newer.length === 0) return new Map();
  const labels = Object.fromEntries([HEARTBEAT]);
  const heartbeats = await run.list({ resource: leases, namespace }, { labels, select: isOfFirstRelease });
  const older = heartbeats.find(isOfFirstRelease);
  if (!older) return new Map();
  const message = `Replica ${older.spec?.holderIdentity} runs an earlier release, which does not know all of its fields. It is accepted once the upgrade is complete.`;
  return new Map(newer.map(({ name }) => [name, finding('Unsupported', message)]));
}
