import { counterKey } from '../../admission/calls.js';
import { configurationName, failOpenName } from '../../api/names.js';
import { type Finding, finding } from '../../api/reasons.js';
import { backendClass, isAdmission, isHosted, type Webhook } from '../../api/webhook.js';
import type { WebhookConfiguration } from '../../kube/resources.js';
import { modeOf } from '../../model/modes/index.js';

/** An enforced admission webhook that the API server calls. */
export interface CalledWebhook {
  set: string;
  webhook: Webhook;
  /** The `counterKey` of its enforced entry, and of the guard's second. */
  keys: string[];
}

export function asCalled(set: string, webhook: Webhook): CalledWebhook | undefined {
  if (!isAdmission(webhook) || backendClass(webhook) === 'native') return undefined;
  const enforced = modeOf(webhook)
    .entries(set, webhook)
    .find(({ role }) => role === 'enforced');
  if (!enforced) return undefined;
  const names = [enforced.name, failOpenName(set, webhook)];
  return { set, webhook, keys: names.map((name) => counterKey(webhook.type === 'Mutating', name)) };
}

export const ANSWERING = finding('Answering', "It answers the API server's calls again.");

/** The condition of a webhook whose counters show failures. `configurations` are all those of its type. */
export function blame(
  { set, webhook, keys }: CalledWebhook,
  configurations: WebhookConfiguration[],
): Finding {
  const namesake = configurations.find(
    ({ metadata, webhooks }) =>
      metadata.name !== configurationName(set, webhook) &&
      webhooks?.some(({ name }) => keys.includes(counterKey(webhook.type === 'Mutating', name))),
  );
  if (namesake)
    return finding(
      'NotChecked',
      `Calls under its name fail, but configuration ${namesake.metadata.name} has a webhook of the same name, and the API server counts the two as one. Remove that one, or change qualifiedName.`,
    );
  const effect = webhook.failurePolicy === 'Ignore' ? 'passed without it' : 'failed';
  const log = isHosted(webhook) ? "the operator's log" : "the backend's log";
  return finding(
    'CallsFailing',
    `Most of the API server's calls to it failed within a minute, so those requests ${effect}. Read ${log}, and check that the control plane gets an answer within timeoutSeconds.`,
  );
}
