import type { Conversion, FieldRule } from '../api/conversion.js';
import { EVERY, parsePointer } from '../common/pointer.js';
import { some } from '../common/words.js';
import type { Crd } from '../kube/resources.js';

const reshapesItems = ({ from, to, as }: FieldRule): boolean =>
  as === 'Map' || as === 'KeyedList' || parsePointer(from ?? to ?? '').includes(EVERY);

/**
 * Why the hub cannot move yet. Kept data is the difference between a version and the hub of its time, so a new hub
 * finds only that of the old one's step to itself, unless objects are stored as the old hub.
 */
export function hubChangeFault(before: Conversion, after: Conversion, crd: Crd): string | undefined {
  const { hub } = before;
  const exists = (name: string): boolean => crd.spec.versions.some((version) => version.name === name);
  const others = before.versions.map(({ name }) => name).filter((name) => name !== after.hub && exists(name));
  if (hub === after.hub || !exists(hub) || others.length === 0) return undefined;

  const refusal = `The hub cannot change from ${hub} to ${after.hub}`;
  // Kept data knows a list's items by how they looked in the hub.
  if (after.versions.find(({ name }) => name === hub)?.fields?.some(reshapesItems))
    return `${refusal}: their list items differ, so ${some(others)} could lose data kept for an item. Keep the hub, or first retire ${some(others)}.`;
  const stored = (crd.status?.storedVersions ?? []).filter((name) => name !== hub);
  return stored.length > 0
    ? `${refusal}: objects stored as ${some(stored)} could lose the data kept for ${hub}. Make ${hub} the storage version and run webhookset migrate first, or keep the hub.`
    : undefined;
}
