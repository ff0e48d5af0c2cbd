import * as z from 'zod';
import { printJson } from '../../common/json.js';
import { dnsLabel, dnsName } from '../fields.js';
import { status } from '../status.js';
import { API_VERSION, certificatesOf, GROUP, spec, type WebhookSet } from '../webhookset.js';

export const TENANT_SET_KIND = 'NamespacedWebhookSet';
export const TENANT_SET_PLURAL = 'namespacedwebhooksets';
export const TENANT_SET_CRD_NAME = `${TENANT_SET_PLURAL}.${GROUP}`;

/** What a tenant may have, beside the limits of any set. The operator's pods are shared. */
export const TENANT_LIMITS = {
  /** In a namespace, unless maxWebhooks is higher. */
  sets: 20,
  /** In a namespace, the webhooks that do not run. Each is judged again on every change. */
  pending: 100,
  /** Of a set's spec as JSON. */
  setBytes: 131_072,
  /** Of the webhook as JSON. */
  bytes: 16_384,
  steps: 20,
  matchConditions: 8,
  /** Of a policy, in all its lists. */
  expressions: 32,
  expressionLength: 4096,
  exceptions: 10,
};

export const tenantSpec = z.strictObject({
  suspend: spec.shape.suspend,
  // Each renewal takes a key from the shared pods.
  certificates: certificatesOf('1h'),
  webhooks: spec.shape.webhooks,
});
export type TenantSpec = z.infer<typeof tenantSpec>;

export const specBytes = (one: TenantSpec): number => Buffer.byteLength(printJson(one));

/** A NamespacedWebhookSet as a person writes it. */
export const tenantManifest = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal(TENANT_SET_KIND),
  metadata: z.looseObject({ name: dnsName.max(63), namespace: dnsLabel.optional() }),
  spec: tenantSpec,
  status: status.optional(),
});

/** A NamespacedWebhookSet as the API server returns it. */
export interface NamespacedWebhookSet extends WebhookSet {
  metadata: WebhookSet['metadata'] & { namespace: string };
  spec: TenantSpec;
}
