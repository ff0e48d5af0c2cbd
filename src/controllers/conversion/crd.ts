import type { Webhook } from '../../api/webhook.js';
import type { Crd } from '../../kube/resources.js';
import type { Address } from '../shared/address.js';
import { registeredBundle } from '../shared/registrations.js';

export const NO_CONVERSION = { strategy: 'None' };

export const conversionStanza = (webhook: Webhook, clientConfig: Address): object =>
  JSON.parse(
    JSON.stringify({
      strategy: 'Webhook',
      webhook: { clientConfig, conversionReviewVersions: webhook.conversionReviewVersions ?? ['v1'] },
    }),
  ) as object;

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
