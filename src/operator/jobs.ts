import { setLeaseName, webhookLeaseName } from '../api/names.js';
import type { WebhookType } from '../api/webhook.js';
import { hasFinalizer, type WebhookSet } from '../api/webhookset.js';
import type { Controller } from '../controllers/context.js';
import { isConversion, type SetRecord, versionsOf } from '../controllers/shared/record.js';

/** One Lease of a set, and the controllers that run under it. */
export interface Assignment {
  lease: string;
  webhook?: string;
  controllers: Controller[];
}

/** The types of controller that a webhook name needs: its present one, and Conversion while it still holds a CRD. */
function typesByWebhook(set: WebhookSet, record: SetRecord | undefined): Map<string, WebhookType[]> {
  const types = new Map(
    set.metadata.deletionTimestamp ? [] : set.spec.webhooks.map(({ name, type }) => [name, [type]]),
  );
  for (const entry of record?.entries ?? []) {
    const present = entry.current ? [entry.current.type] : (types.get(entry.name) ?? []);
    types.set(entry.name, versionsOf(entry).some(isConversion) ? [...present, 'Conversion'] : present);
  }
  return types;
}

export function assignmentsFor(
  set: WebhookSet,
  record: SetRecord | undefined,
  controllers: readonly Controller[],
): Assignment[] {
  const { name, deletionTimestamp } = set.metadata;
  // The garbage collector does the rest.
  if (deletionTimestamp && !hasFinalizer(set)) return [];
  const assignments = [
    { lease: setLeaseName(name), controllers: controllers.filter(({ scope }) => scope === 'set') },
    ...[...typesByWebhook(set, record)].map(([webhook, types]) => ({
      lease: webhookLeaseName(name, webhook),
      webhook,
      controllers: controllers.filter(
        (one) => one.scope === 'webhook' && one.types.some((type) => types.includes(type)),
      ),
    })),
  ];
  return assignments.filter((assignment) => rolesOf(assignment).length > 0);
}

export const rolesOf = ({ controllers }: Assignment): string[] =>
  controllers
    .filter((controller) => controller.scope === 'set' || !controller.auxiliary)
    .map(({ name }) => name);
