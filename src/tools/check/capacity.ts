import type { Webhook } from '../../api/webhook.js';
import { spec } from '../../api/webhookset.js';
import { overflowing, RECORD_FULL } from '../../model/acceptance/capacity.js';
import type { Remark } from '../../manifests/diagnostic.js';

/** Names the webhooks that would not fit in a new set's record. `parsed` has undefined for each invalid webhook. */
export function capacityRemarks(parsed: (Webhook | undefined)[]): Remark[] {
  const webhooks = parsed.filter((webhook) => webhook !== undefined);
  const certificates = spec.shape.certificates.parse({});
  const empty = { uid: '', generation: 0, certificates, entries: [], unaccepted: [], secretNamespaces: [] };
  const accepted = new Set(webhooks.map(({ name }) => name));
  return overflowing(empty, { generation: 1, webhooks, accepted, suspended: false }).map((name) => ({
    path: ['spec', 'webhooks', parsed.findIndex((webhook) => webhook?.name === name)],
    message: RECORD_FULL.message,
  }));
}
