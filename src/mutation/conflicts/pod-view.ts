// A Pod or a pod template as the rules read it. A step can write anything, so no field is sure to have its type.
import type * as k8s from '@kubernetes/client-node';
import { isObject, type JsonObject, valueAt } from '../../common/json.js';

/** Takes one cause. Its text identifies the conflict, so it names items and holds no index or amount. */
export type Tell = (cause: string) => void;

export type Container = k8s.V1Container;

interface PodShape {
  metadata?: Pick<k8s.V1ObjectMeta, 'labels' | 'annotations'>;
  spec?: Partial<k8s.V1PodSpec>;
}

export interface PodView extends Required<PodShape> {
  isTemplate: boolean;
  /** Of all three lists. */
  containers: Container[];
  regular: Container[];
  init: Container[];
  volumes: k8s.V1Volume[];
}

export const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'] as const;

const NONE: never[] = [];

/** The maps in a list. */
export const itemsOf = <T extends object>(list: T[] | undefined): T[] =>
  !Array.isArray(list) ? NONE : list.every(isObject) ? list : list.filter(isObject);

export const textsOf = (list: string[] | undefined): string[] => (Array.isArray(list) ? list : NONE);

export function viewOf(object: JsonObject, podPath: string[]): PodView {
  const pod = valueAt(object, podPath) as PodShape | undefined;
  const spec = pod?.spec ?? {};
  const [regular, init] = [itemsOf(spec.containers), itemsOf(spec.initContainers)];
  const containers = regular.concat(init, itemsOf(spec.ephemeralContainers));
  return {
    isTemplate: podPath.length > 0,
    metadata: pod?.metadata ?? {},
    spec,
    containers,
    regular,
    init,
    volumes: itemsOf(spec.volumes),
  };
}

export const isSet = (value: unknown): boolean => value !== undefined && value !== null;

export const isSidecar = ({ restartPolicy }: Container): boolean => restartPolicy === 'Always';

export const named = ({ name }: Container): string => `container "${name}"`;

export function countSet<T extends object>(value: T, fields: readonly (keyof T)[]): number {
  let count = 0;
  for (const field of fields) if (isSet(value[field])) count++;
  return count;
}

/** Tells each key that two items have. An item with no key is left out. */
export function forRepeated<T>(items: T[], keyOf: (item: T) => string | undefined, tell: Tell): void {
  if (items.length < 2) return;
  const seen = new Set<string>();
  for (const item of items) {
    const key = keyOf(item);
    if (!key) continue;
    if (seen.has(key)) tell(key);
    seen.add(key);
  }
}

export const nameOf = ({ name }: { name?: string }): string | undefined => name;
