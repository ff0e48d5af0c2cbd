import { API_VERSION, KIND, SET_LABEL, WEBHOOK_LABEL } from '../api/webhookset.js';
import type { Metadata, OwnerReference } from '../kube/resources.js';
import { CREATED_AS, CREATED_FOR, placeOf } from '../manifests/ownership.js';
import type { SetTarget } from './settings.js';

// The metadata of the objects that the operator creates.

export const annotationsFor = ({ set }: SetTarget, placement: Placement): Record<string, string> => ({
  [CREATED_FOR]: set,
  [CREATED_AS]: placeOf(placement),
});

export const ownerReference = ({ set, uid }: SetTarget): OwnerReference => ({
  apiVersion: API_VERSION,
  kind: KIND,
  name: set,
  uid,
  controller: true,
});

export interface Placement {
  name: string;
  namespace?: string;
  webhook?: string;
  /**
   * False for an object that a conversion needs: foreground deletion would remove it while the finalizer still holds
   * the set.
   */
  owned?: boolean;
}

export function metadataFor(
  target: SetTarget,
  { name, namespace, webhook, owned = true }: Placement,
): Metadata {
  return {
    name,
    namespace,
    labels: { [SET_LABEL]: target.set, ...(webhook && { [WEBHOOK_LABEL]: webhook }) },
    annotations: annotationsFor(target, { name, namespace }),
    ownerReferences: owned ? [ownerReference(target)] : undefined,
  };
}
