import { setImmediate as nextTurn } from 'node:timers/promises';
import type { WebhookSet } from '../../api/webhookset.js';
import { memoize } from '../../common/memo.js';
import type { Client } from '../../kube/client.js';
import { describe, type KubeObject, type Resource } from '../../kube/resources.js';
import { Outdated } from '../../runtime/queue.js';
import { webhookSets } from '../../kube/sets.js';

/** By cached object, the read that is about to be sent. A set's webhooks all confirm the same record in one turn. */
const readOf = memoize<KubeObject, { pending?: Promise<KubeObject | undefined> }>(() => ({}));

/**
 * A lagging cache must not undo what another replica has just done, and a precondition protects only
 * the object that is written. So what a destructive write rests on is read again first.
 */
export async function confirmUnchanged(
  client: Client,
  resource: Resource,
  seen: KubeObject | undefined,
  by: 'resourceVersion' | 'generation' = 'resourceVersion',
): Promise<void> {
  if (!seen) return;
  const { name, namespace, uid } = seen.metadata;
  const read = readOf(seen);
  // Never one that was already sent, which may be older than whatever the caller is reacting to.
  const live = await (read.pending ??= nextTurn().then(() => {
    read.pending = undefined;
    return client.get(resource, name, namespace, { metadataOnly: true });
  }));
  if (live?.metadata.uid !== uid || live?.metadata[by] !== seen.metadata[by]) {
    throw new Outdated(`${describe(resource, seen.metadata)} has changed`);
  }
}

/**
 * Throws if the set has been edited or deleted since. The garbage collector may be ahead of our cache,
 * so this also comes before whatever could undo its work: restoring an object, or changing its owners.
 */
export const confirmSet = (client: Client, set: WebhookSet): Promise<void> =>
  confirmUnchanged(client, webhookSets, set, 'generation');
