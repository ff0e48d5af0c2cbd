import { isHosted, type Webhook } from '../../api/webhook.js';
import { configMaps, type KubeObject, type OwnerReference, type Resource } from '../../kube/resources.js';
import { ownerReference } from '../../model/metadata.js';
import { needsFinalizer, outlivesSet, takesOver } from '../../model/removal.js';
import type { Run } from '../../runtime/reconciler.js';
import type { SetTarget } from '../context.js';
import { isOwnedBy } from '../objects/ownership.js';
import type { Registrations } from '../registration/registrations.js';
import { allVersions } from '../state/record.js';
import type { Inventory } from './pruner.js';

/** How long the record waits for further configurations, so that one write makes them all its owners. */
const GATHER = 30_000;

const referenceTo = ({ apiVersion, kind }: Resource, { metadata }: KubeObject): OwnerReference => ({
  apiVersion,
  kind,
  name: metadata.name,
  uid: metadata.uid ?? '',
});

/**
 * The owners of what these versions need. With their configurations among them, the garbage collector
 * removes it only after nothing calls it.
 */
function ownersFor(target: SetTarget, users: Webhook[], registrations?: Registrations): OwnerReference[] {
  if (users.some(outlivesSet) || users.some(takesOver)) return [];
  const configurations = users
    .flatMap((user) => registrations?.of(user) ?? [])
    .map(({ resource, object }) => referenceTo(resource, object));
  const distinct = new Map(configurations.map((owner) => [owner.uid, owner]));
  return [ownerReference(target), ...[...distinct.values()].sort((a, b) => a.uid.localeCompare(b.uid))];
}

/** None while the record has to outlive its set. */
export function recordOwnersFor(
  run: Pick<Run, 'elapsed'>,
  target: SetTarget,
  { set, record, recordObject, registrations }: Omit<Inventory, 'holdRemovals'>,
): OwnerReference[] {
  if (needsFinalizer(record) || set.metadata.deletionTimestamp) return [];
  const owners = ownersFor(target, allVersions(record).filter(isHosted), registrations);
  const present = owners.filter(({ uid }) => uid === target.uid || isOwnedBy(recordObject, uid));
  const arriving = record.entries.some(
    ({ current }) =>
      current && isHosted(current) && !current.disabled && registrations.of(current).length === 0,
  );
  return arriving && present.length < owners.length && !run.elapsed('owners', GATHER) ? present : owners;
}

/** A Service outlives its configuration through the record, which takes no write for each. */
export const serviceOwnersFor = (
  target: SetTarget,
  users: Webhook[],
  { recordObject, registrations }: Inventory,
): OwnerReference[] =>
  recordObject && isOwnedBy(recordObject, target.uid)
    ? [ownerReference(target), referenceTo(configMaps, recordObject)]
    : ownersFor(target, users, registrations);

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
