import { setLeaseName, webhookLeaseName } from '../api/names.js';
import type { WebhookType } from '../api/webhook.js';
import { hasFinalizer, type WebhookSet } from '../api/webhookset.js';
import type { Controller } from '../controllers/context.js';
import { controllers } from '../controllers/registry.js';
import { type SetRecord, versionsOf } from '../controllers/state/record.js';
import { outlivesSet } from '../model/removal.js';

/** One Lease of a set, and the controllers that run under it. */
export interface Assignment {
  lease: string;
  webhook?: string;
  /** The names of all that could, which every replica works out alike. */
  roles: string[];
  controllers: Controller[];
}

/** The types of controller that a webhook name needs: its present one, and any that still has to release an object. */
function typesByWebhook(set: WebhookSet, record: SetRecord | undefined): Map<string, WebhookType[]> {
  const types = new Map(
    set.metadata.deletionTimestamp ? [] : set.spec.webhooks.map(({ name, type }) => [name, [type]]),
  );
  for (const entry of record?.entries ?? []) {
    const present = entry.current ? [entry.current.type] : (types.get(entry.name) ?? []);
    types.set(entry.name, [
      ...present,
      ...versionsOf(entry)
        .filter(outlivesSet)
        .map(({ type }) => type),
    ]);
  }
  return types;
}

export function assignmentsFor(
  set: WebhookSet,
  record: SetRecord | undefined,
  enabled: readonly Controller[],
): Assignment[] {
  const { name, deletionTimestamp } = set.metadata;
  // The garbage collector does the rest.
  if (deletionTimestamp && !hasFinalizer(set)) return [];
  const assign = (
    lease: string,
    applies: (controller: Controller) => boolean,
    webhook?: string,
  ): Assignment => ({
    lease,
    webhook,
    roles: controllers.filter(applies).map((controller) => controller.name),
    controllers: enabled.filter(applies),
  });
  return [
    assign(setLeaseName(name), ({ scope }) => scope === 'set'),
    ...[...typesByWebhook(set, record)].map(([webhook, types]) =>
      assign(
        webhookLeaseName(name, webhook),
        (one) => one.scope === 'webhook' && one.types.some((type) => types.includes(type)),
        webhook,
      ),
    ),
  ].filter((assignment) => assignment.controllers.some((one) => one.scope === 'set' || !one.auxiliary));
}
