// What holds for every kind of object that is imported.
import type { Remark } from '../../manifests/diagnostic.js';
import type { Manifest } from '../../manifests/parse.js';

const isBlank = (value: unknown): boolean =>
  value === undefined || value === '' || (typeof value === 'object' && Object.keys(value ?? {}).length === 0);

export const withoutBlanks = (object: object): object =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => !isBlank(value)));

export function lostMetadata({ labels, annotations }: Record<'labels' | 'annotations', object>): Remark[] {
  const lost = Object.keys({ ...labels, ...annotations }).filter(
    (key) => !/^(cert-manager\.io|kubectl\.kubernetes\.io)\//.test(key),
  );
  const message = `labels and annotations are not carried over: ${lost.join(', ')}`;
  return lost.length > 0 ? [{ path: ['metadata'], severity: 'note', message }] : [];
}

/** Refuses all but the last of the objects of one kind that share a name. */
export function duplicateOf(manifest: Manifest, ofKind: Manifest[]): Remark[] {
  const { kind, name } = manifest;
  if (ofKind.findLast((other) => other.name === name) === manifest) return [];
  const message = `there is another ${kind} named ${name}; a cluster holds only one, so remove or rename either`;
  return [{ path: ['metadata', 'name'], message }];
}
