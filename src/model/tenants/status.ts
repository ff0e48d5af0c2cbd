// The status of a NamespacedWebhookSet: that of its derived set, with what the fence refused.
import { describeIssues } from '../../api/fields.js';
import { type Finding, finding } from '../../api/reasons.js';
import { type Condition, MAX_EXEMPTIONS, type Status, type WebhookStatus } from '../../api/status.js';
import { describeFence } from '../../api/tenants/fence.js';
import type { NamespacedWebhookSet } from '../../api/tenants/set.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { asStored } from '../../common/json.js';
import type { WebhookReport } from '../report.js';
import { conditionOf, summarize, webhookStatusOf } from '../summary.js';
import type { ConfinedSet, TenantRefusal } from './confine.js';

export function findingOf({ reason, ...issue }: TenantRefusal): Finding {
  const words = describeIssues({ issues: [issue] });
  return finding(
    reason,
    issue.path.length > 0 ? `${words}.` : `${words.charAt(0).toUpperCase()}${words.slice(1)}.`,
  );
}

export const asRefusal = ({ reason, message }: Finding): TenantRefusal => ({
  reason,
  path: [],
  message: message.replace(/\.$/, ''),
});

const DISABLED = finding('Disabled', 'It is disabled, so the API server does not call it.');

export interface TenantStatusInput extends Pick<ConfinedSet, 'refusals' | 'revoked'> {
  own: NamespacedWebhookSet;
  /** Its spec is what the confinement gave for this generation of `own`. */
  derived: WebhookSet | undefined;
  exemptGroups: string[];
}

/** Only the times of transitions are taken from the stored status. */
export function tenantStatus(
  { own, derived, refusals, revoked, exemptGroups }: TenantStatusInput,
  now: string,
): Status {
  const { generation } = own.metadata;
  const running = new Map(derived?.spec.webhooks.map((webhook) => [webhook.name, webhook]));
  const restamped = (condition: Condition): Condition => ({
    ...condition,
    observedGeneration: generation - Number(condition.observedGeneration !== derived?.metadata.generation),
  });
  const copied = (derived?.status?.webhooks ?? [])
    .filter(({ name }) => !revoked.has(name) && (running.has(name) || !refusals.has(name)))
    .map((entry): WebhookStatus => {
      const webhook = running.get(entry.name);
      const exemptions = webhook &&
        entry.exemptions && [...describeFence(webhook, exemptGroups), ...entry.exemptions];
      // The derived set leaves out what is refused, so its places differ.
      const place = own.spec.webhooks.findIndex(({ name }) => name === entry.name);
      return {
        ...entry,
        typeWarnings: entry.typeWarnings?.map((one) =>
          place < 0
            ? one
            : { ...one, fieldRef: one.fieldRef.replace(/(?<=^spec\.webhooks\[)\d+/, String(place)) },
        ),
        exemptions: exemptions?.slice(0, MAX_EXEMPTIONS) ?? entry.exemptions,
        conditions: entry.conditions?.map(restamped),
      };
    });

  const reports: Record<string, WebhookReport> = {};
  const webhooks = own.spec.webhooks.map((webhook) => {
    const refusal = refusals.get(webhook.name);
    const kept = revoked.has(webhook.name) ? undefined : running.get(webhook.name);
    if (refusal) {
      const Accepted = findingOf(refusal);
      const Registered = kept ? undefined : webhook.disabled ? DISABLED : Accepted;
      reports[webhook.name] = { conditions: { Accepted, Registered } };
    }
    return kept ?? webhook;
  });
  const status = summarize(
    {
      ...own,
      spec: { ...own.spec, webhooks },
      status: { ...derived?.status, observedGeneration: -1, conditions: undefined, webhooks: copied },
    },
    [{ generation, webhooks: reports }],
    now,
  );
  return asStored({
    ...withTimesOf(own.status, status),
    webhooks: status.webhooks?.map((entry) =>
      withTimesOf(
        webhookStatusOf(own, entry.name),
        // Counts start only once a shadow runs.
        { ...entry, shadow: copied.find(({ name }) => name === entry.name)?.shadow },
      ),
    ),
  });
}

function withTimesOf<T extends { conditions?: Condition[] }>(stored: T | undefined, fresh: T): T {
  const conditions = fresh.conditions?.map((condition) => {
    const before = conditionOf(stored, condition.type);
    return before?.status === condition.status
      ? { ...condition, lastTransitionTime: before.lastTransitionTime }
      : condition;
  });
  return { ...fresh, conditions };
}
