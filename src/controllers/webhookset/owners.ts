import { isHosted, type Webhook } from '../../api/webhook.js';
import type { KubeObject, OwnerReference } from '../../kube/resources.js';
import { ownerReference } from '../../model/metadata.js';
import { outlivesSet, takesOver } from '../../model/removal.js';
import type { SetTarget } from '../context.js';
import type { Registrations } from '../registration/registrations.js';

/**
 * The owners of a Service or Secret. With the configurations among them, the garbage collector
 * removes it only after nothing calls it.
 */
export function ownersFor(
  target: SetTarget,
  users: Webhook[],
  registrations?: Registrations,
): OwnerReference[] {
  if (users.some(outlivesSet) || users.some(takesOver)) return [];
  const configurations = users
    .flatMap((user) => registrations?.of(user) ?? [])
    .map(({ resource: { apiVersion, kind }, object: { metadata } }) => ({
      apiVersion,
      kind,
      name: metadata.name,
      uid: metadata.uid ?? '',
    }));
  const distinct = new Map(configurations.map((owner) => [owner.uid, owner]));
  return [ownerReference(target), ...[...distinct.values()].sort((a, b) => a.uid.localeCompare(b.uid))];
}

/** A replica keeps a certificate in memory for as long as it is called, so only a user's server needs the Secret that long. */
export const secretOwnersFor = (
  target: SetTarget,
  users: Webhook[],
  registrations: Registrations,
): OwnerReference[] => ownersFor(target, users, users.every(isHosted) ? undefined : registrations);

export const hasOwners = (
  { metadata: { ownerReferences = [] } }: KubeObject,
  owners: OwnerReference[],
): boolean => ownerReferences.map(({ uid }) => uid).join() === owners.map(({ uid }) => uid).join();
