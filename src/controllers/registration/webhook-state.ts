import { type Finding, finding } from '../../api/reasons.js';
import type { WebhookStatus } from '../../api/status.js';
import type { Webhook } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import type { KubeObject } from '../../kube/resources.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, WebhookTarget } from '../context.js';
import { readSet } from '../objects/ownership.js';
import { revisionOf } from '../../model/address.js';
import { type Entry, readRecord, type SetRecord } from '../state/record.js';

/** One webhook: as specified, as accepted, and as last reported. */
export interface WebhookState {
  set: WebhookSet;
  specified: Webhook | undefined;
  status: WebhookStatus | undefined;
  record: SetRecord | undefined;
  recordObject: KubeObject | undefined;
  entry: Entry | undefined;
}

export async function readWebhookState(
  run: Run,
  { settings }: Context,
  target: WebhookTarget,
): Promise<WebhookState | undefined> {
  const [set, stored] = [await readSet(run, target), await readRecord(run, target, settings)];
  const named = <T extends { name: string }>(items: T[] = []): T | undefined =>
    items.find(({ name }) => name === target.webhook);
  return (
    set && {
      set,
      specified: set.metadata.deletionTimestamp ? undefined : named(set.spec.webhooks),
      status: named(set.status?.webhooks),
      record: stored?.record,
      recordObject: stored?.object,
      entry: named(stored?.record.entries),
    }
  );
}

/** While a probe is under way, the stored condition of the same version stays, so that a failover does not make it flap. */
export const backendCondition = (
  backend: Finding | undefined,
  { status }: WebhookState,
  current: Webhook,
): Finding | undefined =>
  backend ??
  (status?.revision === revisionOf(current) ? undefined : finding('Progressing', 'Checking the backend.'));

export const waitingForBackend = (earlierStays: boolean): Finding =>
  finding(
    'WaitingForBackend',
    earlierStays
      ? 'The earlier backend stays registered until the new one is ready; see BackendReady.'
      : 'It is registered once its backend is ready; see BackendReady.',
  );
