import { specifiedWebhooks } from '../api/modules.js';
import { type ConditionType, categoryOf } from '../api/reasons.js';
import { isCalledShadow } from '../api/shadow-parts.js';
import { NO_COUNTS } from '../api/shadow.js';
import { type Condition, MAX_MESSAGE, type Status, type WebhookStatus } from '../api/status.js';
import { hasBackendCondition, tlsSource, type Webhook } from '../api/webhook.js';
import type { WebhookSet } from '../api/webhookset.js';
import { revisionOf } from './address.js';
import type { Report } from './report.js';

interface Verdict {
  reason: string;
  message: string;
}

/** The observedGeneration, and the lastTransitionTime for any condition that changes. */
interface Stamp {
  generation: number;
  now: string;
}

const ORDER = [
  'Ready',
  'Reconciling',
  'Stalled',
  'Accepted',
  'CertificateReady',
  'BackendReady',
  'Registered',
  'Answering',
  'TypeChecked',
  'Released',
];

const WAITING_FOR = {
  Accepted: 'webhookset-controller to check this version',
  CertificateReady: 'certificate-controller',
  BackendReady: "the webhook's controller to check its backend",
  Registered: "the webhook's controller to register this version",
};

const clip = (message: string): string =>
  message.length > MAX_MESSAGE ? `${[...message].slice(0, MAX_MESSAGE - 1).join('')}…` : message;

const statusOf = ({ reason }: Verdict): Condition['status'] =>
  (({ done: 'True', unknown: 'Unknown' }) as Record<string, Condition['status']>)[categoryOf(reason)] ??
  'False';

export const conditionOf = (
  owner: { conditions?: Condition[] } | undefined,
  type: string,
): Condition | undefined => owner?.conditions?.find((condition) => condition.type === type);

export const webhookStatusOf = (
  set: Pick<WebhookSet, 'status'> | undefined,
  webhook: string,
): WebhookStatus | undefined => set?.status?.webhooks?.find(({ name }) => name === webhook);

function withCondition(
  conditions: Condition[] = [],
  type: string,
  verdict: Verdict | null,
  { generation, now }: Stamp,
  status = verdict && statusOf(verdict),
): Condition[] {
  const before = conditionOf({ conditions }, type);
  const others = conditions.filter((condition) => condition !== before);
  if (!verdict || !status) return others;
  const condition = {
    type,
    status,
    reason: verdict.reason,
    message: clip(verdict.message),
    observedGeneration: generation,
    lastTransitionTime: before?.status === status ? before.lastTransitionTime : now,
  };
  return [...others, condition].sort((a, b) => ORDER.indexOf(a.type) - ORDER.indexOf(b.type));
}

/** The most severe one, and of those the first. */
function worst<T extends Verdict>(verdicts: T[]): T | undefined {
  return ['stalled', 'waiting', 'progressing']
    .map((category) => verdicts.find(({ reason }) => categoryOf(reason) === category))
    .find(Boolean);
}

function requiredConditions(webhook: Webhook): (keyof typeof WAITING_FOR)[] {
  const source = tlsSource(webhook);
  return [
    'Accepted',
    ...(source && source !== 'System' ? (['CertificateReady'] as const) : []),
    ...(hasBackendCondition(webhook) ? (['BackendReady'] as const) : []),
    'Registered',
  ];
}

/** A webhook's Ready, from its other conditions. `lagging` if they only have to be confirmed for this generation. */
function readiness(
  entry: WebhookStatus,
  webhook: Webhook | undefined,
  generation: number,
): Verdict & { lagging?: boolean } {
  const current = (type: ConditionType): Condition | undefined => {
    const condition = conditionOf(entry, type);
    return condition?.observedGeneration === generation ? condition : undefined;
  };
  const released = current('Released');
  if (!webhook) {
    return released ?? current('Accepted') ?? { reason: 'Deleting', message: 'It is being removed.' };
  }
  const registered = current('Registered');
  if (webhook.disabled) {
    if (registered && categoryOf(registered.reason) !== 'done') return registered;
    return { reason: 'Progressing', message: "Waiting for the webhook's controller to unregister it." };
  }
  const required = requiredConditions(webhook);
  const failing = worst([
    ...required.flatMap((type) => current(type) ?? []),
    ...(released ? [released] : []),
  ]);
  if (failing) return failing;
  const sameRevision = entry.revision === revisionOf(webhook);
  const missing = required.find((type) => !current(type)) ?? (sameRevision ? undefined : 'Registered');
  if (missing)
    return { reason: 'Progressing', message: `Waiting for ${WAITING_FOR[missing]}.`, lagging: sameRevision };
  // A mistake that a schema or an upgrade brought to light leaves the webhook registered, but not doing what it says.
  if (conditionOf(entry, 'TypeChecked')?.status === 'False')
    return current('TypeChecked') ?? { reason: 'Progressing', message: 'Waiting for typecheck-controller.' };
  const answering = current('Answering');
  return answering?.status === 'False' ? answering : { reason: 'Ready', message: 'The webhook is live.' };
}

/** Whether the calls to a registered webhook so far say nothing about it now: it was edited, or its backend is back. */
export function startsAfresh(before: WebhookStatus, after: WebhookStatus | undefined): boolean {
  if (before.route === undefined) return false;
  if (before.route !== after?.route || before.revision !== after.revision) return true;
  const isUp = (entry: WebhookStatus): boolean => conditionOf(entry, 'BackendReady')?.status === 'True';
  return !isUp(before) && isUp(after);
}

/** Answering is reported only when it changes, so it passes from one generation to the next until the webhook starts afresh. */
function carryAnswering(entry: WebhookStatus, set: WebhookSet, stamp: Stamp): void {
  const answering = conditionOf(entry, 'Answering');
  if (!answering) return;
  const stored = webhookStatusOf(set, entry.name);
  const outdated = stored && startsAfresh(stored, entry);
  entry.conditions = withCondition(entry.conditions, 'Answering', outdated ? null : answering, stamp);
}

/**
 * The stored counts, if they belong to the running version. Otherwise fresh counts, or none if that version is no
 * shadow.
 */
function currentCounts(
  { shadow, revision }: WebhookStatus,
  specified: Webhook | undefined,
  now: string,
): WebhookStatus['shadow'] {
  if (shadow && shadow.revision === revision) return shadow;
  const starts = specified && isCalledShadow(specified) && revisionOf(specified) === revision;
  return starts ? { since: now, revision, ...NO_COUNTS } : undefined;
}

function applyReports(set: WebhookSet, reports: Report[], now: string): Status {
  const status: Status = { observedGeneration: -1, ...set.status };
  const specified = set.spec.webhooks.map(({ name }) => name);
  const complete = reports.find((report) => report.complete && report.generation === set.metadata.generation);
  const others = complete ? Object.keys(complete.webhooks) : (status.webhooks ?? []).map(({ name }) => name);
  const stored = new Map(status.webhooks?.map((entry) => [entry.name, entry]));
  const entries = new Map<string, WebhookStatus>(
    [...specified, ...others].map((name) => [name, { name, ...stored.get(name) }]),
  );

  for (const { generation, set: fields, webhooks } of reports) {
    // After a restore of etcd, a report or a stored condition may speak of a generation that was lost.
    if (generation > set.metadata.generation) continue;
    Object.assign(status, fields);
    for (const [name, report] of Object.entries(webhooks)) {
      const entry = entries.get(name);
      if (!entry) continue;
      Object.assign(entry, report.fields);
      for (const [type, found] of Object.entries(report.conditions ?? {})) {
        const observed = conditionOf(entry, type)?.observedGeneration ?? 0;
        const overtaken = observed > generation && observed <= set.metadata.generation;
        if (found === undefined || overtaken) continue;
        entry.conditions = withCondition(entry.conditions, type, found, { generation, now });
      }
    }
  }
  const rotation = status.rotation && { ...status.rotation, message: clip(status.rotation.message) };
  return { ...status, rotation, webhooks: [...entries.values()] };
}

/**
 * The stored status, with this replica's reports applied and every Ready derived from the parts.
 * Whichever replica writes, the summary cannot contradict them.
 */
export function summarize(set: WebhookSet, reports: Report[], now: string): Status {
  const { generation, deletionTimestamp } = set.metadata;
  const stamp = { generation, now };
  const status = applyReports(set, reports, now);
  const specified = new Map(
    deletionTimestamp ? [] : specifiedWebhooks(set.spec).map((webhook) => [webhook.name, webhook]),
  );
  const verdicts: (Verdict & { enabled: boolean })[] = [];

  for (const entry of status.webhooks ?? []) {
    const webhook = specified.get(entry.name);
    entry.shadow = currentCounts(entry, webhook, now);
    carryAnswering(entry, set, stamp);
    const { reason, message, lagging } = readiness(entry, webhook, generation);
    // An edit to another webhook must not make this one unready.
    if (!lagging || conditionOf(entry, 'Ready')?.status !== 'True') {
      entry.conditions = withCondition(entry.conditions, 'Ready', { reason, message }, stamp);
    }
    if (webhook?.disabled && reason === 'Disabled') continue;
    verdicts.push({
      reason,
      message: `Webhook ${entry.name}: ${message}`,
      enabled: Boolean(webhook && !webhook.disabled),
    });
  }

  const enabled = verdicts.filter((verdict) => verdict.enabled);
  const ready = enabled.filter(({ reason }) => reason === 'Ready').length;
  const notReady =
    worst(verdicts) ??
    (deletionTimestamp ? { reason: 'Deleting', message: 'The set is being deleted.' } : undefined);
  const stalled = notReady && categoryOf(notReady.reason) === 'stalled';
  const fine = {
    reason: 'Ready',
    message: `Every enabled webhook is live.${set.spec.suspend ? ' The set is suspended.' : ''}`,
  };
  let conditions = withCondition(status.conditions, 'Ready', notReady ?? fine, stamp);
  conditions = withCondition(
    conditions,
    'Reconciling',
    notReady && !stalled ? notReady : null,
    stamp,
    'True',
  );
  conditions = withCondition(conditions, 'Stalled', stalled ? notReady : null, stamp, 'True');
  return {
    ...status,
    observedGeneration: generation,
    webhooksReady: `${ready}/${enabled.length}`,
    conditions,
  };
}
