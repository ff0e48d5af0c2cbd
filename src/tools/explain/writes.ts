import { isDeepStrictEqual } from 'node:util';
import { withoutSystemFields } from '../../admission/recreate.js';
import { getOwn, isObject, type Json } from '../../common/json.js';
import { asDryRun } from '../../kube/answer.js';
import type { Impersonated } from '../../kube/impersonation.js';
import type { KubeObject } from '../../kube/resources.js';
import type { Request } from '../../kube/transport.js';

export const APPLY = 'application/apply-patch+yaml';
export const MERGE = 'application/merge-patch+json';
export const APPLY_MANAGER = 'webhookset-explain';

/** A creation, or with `old` an update. Without `as`, it is the user's own. */
export interface Write {
  object: object;
  old?: KubeObject;
  /** Set if `object` is a patch of this type, and not the whole object. */
  patchType?: typeof APPLY | typeof MERGE;
  as?: Impersonated;
}

export const operationOf = ({ old }: Pick<Write, 'old'>): 'CREATE' | 'UPDATE' => (old ? 'UPDATE' : 'CREATE');

/** An update is a patch, which needs the right that `kubectl apply` needs, and meets no conflict. */
export function dryRunOf(collection: string, { object, old, patchType, as }: Write): Request {
  if (!old) return asDryRun({ method: 'POST', path: collection, body: object, as });
  return asDryRun({
    method: 'PATCH',
    path: `${collection}/${encodeURIComponent(old.metadata.name)}`,
    contentType: patchType ?? MERGE,
    query: patchType === APPLY ? { fieldManager: APPLY_MANAGER, force: 'true' } : {},
    body: patchType ? object : mergePatch(writable(old), writable(object)),
    as,
  });
}

function writable(object: object): Json {
  const { metadata, ...rest } = withoutSystemFields(object as KubeObject);
  return { ...rest, metadata: { ...metadata, name: '' } } as unknown as Json;
}

function mergePatch(from: Json | undefined, to: Json = null): Json {
  if (!isObject(from) || !isObject(to)) return to;
  const keys = [...new Set([...Object.keys(from), ...Object.keys(to)])];
  return Object.fromEntries(
    keys
      .filter((key) => !isDeepStrictEqual(getOwn(from, key), getOwn(to, key)))
      .map((key) => [key, mergePatch(getOwn(from, key), getOwn(to, key))]),
  );
}
