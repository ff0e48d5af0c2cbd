// The smallest grant under which some webhooks run.
import { NAME_LABEL } from '../../admission/selectors.js';
import { type GrantSpec, grantSpec } from '../../api/tenants/grant.js';
import type { Webhook } from '../../api/webhook.js';
import { MAX_WEBHOOKS } from '../../api/webhookset.js';
import { groupBy } from '../../common/group.js';
import { needsOf } from './grants.js';

const { shape } = grantSpec;
const MOST_IN_A_LIST = 64;

/** Whether any grant could name this entry of a rule. */
export const isGrantable = (group: string, entry: string): boolean =>
  shape.resources.element.safeParse({ apiGroups: [group], resources: [entry] }).success;

export const selectorFor = (namespace: string): GrantSpec['namespaceSelector'] => ({
  matchLabels: { [NAME_LABEL]: namespace },
});

/** No limit is below its default. What no grant can allow is left out, so the confinement still refuses that. */
export function neededGrant(namespace: string, webhooks: Webhook[]): GrantSpec {
  const needs = webhooks
    .flatMap((webhook) => [...needsOf(webhook)])
    .filter(({ group, entry }) => isGrantable(group, entry));
  const resources = [...groupBy(needs, ({ group }) => group)].flatMap(([group, ofGroup]) => {
    const entries = [...new Set(ofGroup.map(({ entry }) => entry))].sort();
    return Array.from({ length: Math.ceil(entries.length / MOST_IN_A_LIST) }, (_, list) => ({
      apiGroups: [group],
      resources: entries.slice(list * MOST_IN_A_LIST, (list + 1) * MOST_IN_A_LIST),
    }));
  });
  const timeouts = webhooks.map(({ timeoutSeconds = 0 }) => timeoutSeconds);
  return {
    namespaceSelector: selectorFor(namespace),
    resources,
    types: shape.types.parse(undefined).filter((type) => webhooks.some((one) => one.type === type)),
    maxWebhooks: Math.min(MAX_WEBHOOKS, Math.max(shape.maxWebhooks.parse(undefined), webhooks.length)),
    maxTimeoutSeconds: Math.max(shape.maxTimeoutSeconds.parse(undefined), ...timeouts),
    exemptGroups: shape.exemptGroups.parse(undefined),
  };
}
