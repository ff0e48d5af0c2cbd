// Where a Pod already has a volume of the name that a step would add, the steps must not mount it.
import type { Step } from '../api/mutations/step.js';
import { member, type Value } from '../api/mutations/where.js';
import { itemsOf, named, type PodView, type Tell } from './conflicts/pod-view.js';
import { isPartOf } from './identity.js';

const addsTo =
  (list: string) =>
  ({ action, path }: Step): boolean =>
    action.type === 'item' && path.at(-1) === list;

export const addsVolume = addsTo('volumes');
export const addsMount = addsTo('volumeMounts');

/** The names of the Pod's own volumes that stand in for one of those that steps add. */
export function standIns(added: Value[], sent: PodView, changed: PodView): string[] {
  return changed.volumes.flatMap((volume) => {
    const meant = added.filter((one) => member(one, 'name') === volume.name);
    const differs = meant.length > 0 && !meant.some((one) => isPartOf(one, volume as unknown as Value));
    return differs && sent.volumes.some(({ name }) => name === volume.name) ? volume.name : [];
  });
}

export function newMountsOf(names: string[], sent: PodView, changed: PodView, tell: Tell): void {
  if (names.length === 0) return;
  const before = new Map(sent.containers.map(({ name, volumeMounts }) => [name, itemsOf(volumeMounts)]));
  for (const container of changed.containers)
    for (const { name, mountPath } of itemsOf(container.volumeMounts))
      if (
        names.includes(name) &&
        !before.get(container.name)?.some((one) => one.name === name && one.mountPath === mountPath)
      )
        tell(`${named(container)} would mount the Pod's own volume "${name}"`);
}
