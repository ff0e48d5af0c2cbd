import { type Finding, finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { asStored } from '../../common/json.js';
import type { Crd } from '../../kube/resources.js';
import type { Address } from '../state/address.js';
import { registeredBundle } from '../state/registrations.js';

export const NO_CONVERSION = { strategy: 'None' };

interface Stanza {
  strategy: string;
  webhook?: { clientConfig?: Address & { caBundle?: string }; conversionReviewVersions: string[] };
}

export const conversionStanza = (webhook: Webhook, clientConfig: Address): Stanza =>
  asStored({
    strategy: 'Webhook',
    webhook: { clientConfig, conversionReviewVersions: webhook.conversionReviewVersions ?? ['v1'] },
  });

export function withoutBundle(stanza: Stanza | undefined): Stanza | undefined {
  const copy = structuredClone(stanza);
  delete copy?.webhook?.clientConfig?.caBundle;
  return copy;
}

export const crdMissing = (name: string): Finding =>
  finding('CRDMissing', `CRD ${name} does not exist. Install it, or correct crd.`);

/** The versions that a client or etcd may hold. With more than one, None would silently prune fields. */
export const versionsInUse = ({ spec, status }: Crd): string[] => [
  ...new Set([
    ...spec.versions.filter(({ served, storage }) => served || storage).map(({ name }) => name),
    ...(status?.storedVersions ?? []),
  ]),
];

/** Whether the CRD has a conversion that may be working, and so is worth keeping until ours answers. */
export function mayBeConverting(crd: Crd): boolean {
  const { url, caBundle } = crd.spec.conversion?.webhook?.clientConfig ?? {};
  return registeredBundle(crd).length > 0 || Boolean(url && !caBundle);
}
