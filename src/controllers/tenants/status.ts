import { isDeepStrictEqual } from 'node:util';
import { type Clock, timestamp } from '../../common/clock.js';
import type { Client } from '../../kube/client.js';
import { tenantSets } from '../../kube/tenants.js';
import { conditionOf, webhookStatusOf } from '../../model/summary.js';
import type { TenantRefusal } from '../../model/tenants/confine.js';
import { findingOf, tenantStatus, type TenantStatusInput } from '../../model/tenants/status.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Events } from '../status/events.js';
import type { TenantReader } from './reader.js';

interface StatusContext {
  client: Client;
  clock: Clock;
  events: Events;
}

/** A status write is costly, so one that only says Progressing waits for the derived set's. */
const QUIET_PROGRESS = 30_000;

/** Writes the status of a NamespacedWebhookSet, and an Event for a new refusal. */
export async function writeStatus(
  run: Run,
  { client, clock, events }: StatusContext,
  reader: TenantReader,
  input: TenantStatusInput,
): Promise<void> {
  const { own, derived, refusals } = input;
  const { name, namespace, uid, generation } = own.metadata;
  const status = tenantStatus(input, timestamp(clock.now()));
  if (isDeepStrictEqual(status, own.status)) return;
  const interim =
    conditionOf(status, 'Ready')?.reason === 'Progressing' &&
    ([...refusals.values()].some(({ reason }) => reason === 'Progressing') ||
      derived?.status?.observedGeneration !== derived?.metadata.generation);
  if (interim && !run.elapsed(`progress ${uid} ${generation}`, QUIET_PROGRESS)) return;
  reader.wrote(
    await client.patch(tenantSets, own, [{ op: 'add', path: '/status', value: status }], 'status'),
  );

  const isNews = ([webhook, { reason }]: [string, TenantRefusal]): boolean =>
    reason !== 'Progressing' && conditionOf(webhookStatusOf(own, webhook), 'Accepted')?.reason !== reason;
  // One Event a write, so that a tenant cannot fill the backlog that all sets share.
  const [webhook, refusal] = [...refusals].find(isNews) ?? [];
  if (!refusal) return;
  const { reason, message } = findingOf(refusal);
  events.record(
    { set: name, uid, namespace },
    {
      type: 'Warning',
      controller: 'webhookset-controller',
      reason,
      message: `Webhook ${webhook}: ${message}`,
    },
  );
}
