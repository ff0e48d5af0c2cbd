// What goes with a step's change of a pod: the items that depend on it, and what Kubernetes' own admission derived
// from the old value. The API server runs its admission again after a webhook, and fills in what is then absent.
import type * as k8s from '@kubernetes/client-node';
import { type JsonObject, valueAt, withValueAt } from '../common/json.js';
import { CONTAINER_LISTS, type Container, itemsOf } from './conflicts/pod-view.js';

type Spec = Partial<k8s.V1PodSpec>;

const TOKEN_VOLUME = /^kube-api-access-[a-z0-9]{5}$/;

/** `creates` is whether a Pod itself is being created. */
export function withConsequences(
  sent: JsonObject,
  changed: JsonObject,
  podPath: string[],
  creates: boolean,
): JsonObject {
  const path = [...podPath, 'spec'];
  const [before, after] = [valueAt(sent, path), valueAt(changed, path)] as (Spec | undefined)[];
  if (!before || !after || before === after) return changed;
  let spec = after;
  // The deprecated alias would bring the name back.
  if (before.serviceAccountName && !spec.serviceAccountName) spec = without(spec, before, 'serviceAccount');
  if (creates) spec = readmitted(spec, before);
  spec = withoutPropagation(withoutLostMounts(spec, before), before);
  return spec === after ? changed : (withValueAt(changed, path, spec as JsonObject) as JsonObject);
}

/** Drops the fields that no step has changed. */
function without(spec: Spec, before: Spec, ...fields: (keyof Spec)[]): Spec {
  const dropped = fields.filter((field) => spec[field] !== undefined && spec[field] === before[field]);
  return dropped.reduce((rest, field) => withValueAt(rest as JsonObject, [field]) as Spec, spec);
}

function readmitted(changed: Spec, before: Spec): Spec {
  let spec = changed;
  if (spec.priorityClassName !== before.priorityClassName)
    spec = without(spec, before, 'priority', 'preemptionPolicy');
  if (spec.runtimeClassName !== before.runtimeClassName) spec = without(spec, before, 'overhead');
  const refused =
    spec.automountServiceAccountToken === false && before.automountServiceAccountToken !== false;
  // Another account may want no token.
  if (refused || spec.serviceAccountName !== before.serviceAccountName)
    spec = filtered(spec, 'volumes', ({ name, projected }) => !(projected && TOKEN_VOLUME.test(name)));
  return spec;
}

/** The same parent if every item is kept. A list that becomes empty goes. */
function filtered<P extends object, K extends keyof P & string>(
  parent: P,
  field: K,
  keeps: (item: NonNullable<P[K]> extends (infer Item)[] ? Item : never) => boolean,
): P {
  const items = itemsOf(parent[field] as never[]);
  const kept = items.filter(keeps);
  if (kept.length === items.length) return parent;
  return withValueAt(parent as JsonObject, [field], kept.length > 0 ? kept : undefined) as P;
}

function mapContainers(spec: Spec, change: (container: Container) => Container): Spec {
  return CONTAINER_LISTS.reduce((result, list) => {
    const before = itemsOf<Container>(result[list]);
    const after = before.map(change);
    return after.every((one, index) => one === before[index]) ? result : { ...result, [list]: after };
  }, spec);
}

function withoutLostMounts(spec: Spec, before: Spec): Spec {
  if (spec.volumes === before.volumes) return spec;
  const lost = new Set(itemsOf(before.volumes).map(({ name }) => name));
  for (const { name } of itemsOf(spec.volumes)) lost.delete(name);
  if (lost.size === 0) return spec;
  const stays = ({ name }: { name: string }): boolean => !lost.has(name);
  return mapContainers(spec, (one) => filtered(filtered(one, 'volumeMounts', stays), 'volumeDevices', stays));
}

/** Or a requester could keep `privileged`, against a step that removes it, by asking for such a mount. */
function withoutPropagation(spec: Spec, before: Spec): Spec {
  const isPrivileged = ({ securityContext }: Container): boolean => securityContext?.privileged === true;
  if (!CONTAINER_LISTS.some((list) => itemsOf<Container>(before[list]).some(isPrivileged))) return spec;
  const privileged = new Set(
    CONTAINER_LISTS.flatMap((list) => itemsOf<Container>(before[list]).filter(isPrivileged)).map(
      ({ name }) => name,
    ),
  );
  return mapContainers(spec, (container) => {
    const mounts = itemsOf(container.volumeMounts);
    const shares = ({ mountPropagation }: k8s.V1VolumeMount): boolean => mountPropagation === 'Bidirectional';
    if (isPrivileged(container) || !privileged.has(container.name) || !mounts.some(shares)) return container;
    const volumeMounts = mounts.map((one) =>
      shares(one) ? { ...one, mountPropagation: 'HostToContainer' } : one,
    );
    return { ...container, volumeMounts };
  });
}
