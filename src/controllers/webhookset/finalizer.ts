import { CONVERSION_FINALIZER, hasFinalizer, type WebhookSet } from '../../api/webhookset.js';
import type { Client } from '../../kube/client.js';
import { configMaps, type KubeObject, secrets, services } from '../../kube/resources.js';
import { isKept } from '../../manifests/ownership.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { webhookSets } from '../../kube/sets.js';
import { labelled, listOurs } from '../objects/ownership.js';
import { attempt } from '../objects/problem.js';
import type { Inventory } from './pruner.js';

export async function setFinalizer(client: Client, set: WebhookSet, wanted: boolean): Promise<WebhookSet> {
  if (hasFinalizer(set) === wanted) return set;
  const others = (set.metadata.finalizers ?? []).filter((finalizer) => finalizer !== CONVERSION_FINALIZER);
  const value = wanted ? [...others, CONVERSION_FINALIZER] : others;
  return client.patch(webhookSets, set, [{ op: 'add', path: '/metadata/finalizers', value }]);
}

/** Drops the finalizer once nothing is left without an owner: owned again, or in a deletion, deleted. */
export async function finalize(
  run: Run,
  { client, settings }: Context,
  target: SetTarget,
  { set, record, recordObject }: Inventory,
): Promise<void> {
  // The finalizer came from a backup, and the record that needs it may follow.
  if (!recordObject) return;
  const collections = [
    { resource: services, namespace: settings.namespace },
    ...[...new Set([settings.namespace, ...record.secretNamespaces])].map((namespace) =>
      labelled(secrets, namespace),
    ),
  ];
  for (const collection of collections) {
    const { value: objects = [], failure } = await attempt(run, () =>
      listOurs<KubeObject>(run, target, collection),
    );
    // Where we may not read Secrets, we have not written any.
    if (failure && failure.reason !== 'Forbidden') return;
    for (const object of objects.filter((one) => !one.metadata.ownerReferences?.length && !isKept(one))) {
      if (!set.metadata.deletionTimestamp) return;
      await client.delete(collection.resource, object);
    }
  }
  if (set.metadata.deletionTimestamp) await client.delete(configMaps, recordObject);
  await setFinalizer(client, set, false);
}
