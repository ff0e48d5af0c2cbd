// The marks on the objects that the operator creates.
import { GROUP, WEBHOOK_LABEL } from '../api/webhookset.js';
import type { KubeObject, Metadata } from '../kube/resources.js';

/** Marks the system webhook's objects. They belong to no set. */
export const SYSTEM_LABEL = `${GROUP}/system`;
/** Marks the policy and binding that keep the API server's informer for a kind of params running. */
export const PIN_LABEL = `${GROUP}/param-informer`;

/** Marks the configurations that protect a conversion's kept data. */
export const PROTECTION_LABEL = `${GROUP}/kept-data`;
export const isProtection = ({ metadata }: KubeObject): boolean =>
  metadata.labels?.[PROTECTION_LABEL] === 'true';

/** Marks what we created, also where it has no owner. Labels alone are too easily copied. */
export const CREATED_FOR = 'webhookset.dev/created-for';
/** Where we created it, which tells it from a copy. A UID would not survive a restore from backup. */
export const CREATED_AS = 'webhookset.dev/created-as';

export const placeOf = ({ name, namespace }: Metadata): string => (namespace ? `${namespace}/${name}` : name);

export const webhookOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[WEBHOOK_LABEL];

/** Objects of earlier releases do not say where they were created, and count as originals. */
export function isCopy({ metadata }: KubeObject): boolean {
  const createdAs = metadata.annotations?.[CREATED_AS];
  return createdAs !== undefined && createdAs !== placeOf(metadata);
}

/** The name of the set that an object was created for, if any. */
export const creatorOf = (object: KubeObject): string | undefined =>
  isCopy(object) ? undefined : object.metadata.annotations?.[CREATED_FOR];

/** Labels a Secret that someone else's server goes on mounting when its webhook or set is gone. */
export const KEEP = 'webhookset.dev/keep';
export const isKept = ({ metadata }: KubeObject): boolean => metadata.labels?.[KEEP] === 'true';
