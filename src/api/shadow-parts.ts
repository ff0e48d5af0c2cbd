import { NAMESPACES } from './exemptions/exemption.js';
import type { MatchRule } from './matching.js';
import { reaches } from './reach.js';
import { isShadow } from './shadow.js';
import type { Webhook } from './webhook.js';

/** A share of a webhook's requests. Each request that the webhook matches is in exactly one part. */
export interface Part {
  role: 'enforced' | 'shadow' | 'cluster-shadow';
  /** With the rules and the namespaceSelector of this part. */
  webhook: Webhook;
}

export function inScope(webhook: Webhook, scope: NonNullable<MatchRule['scope']>): Webhook {
  const rules = webhook.rules?.filter((rule) => [scope, '*'].includes(rule.scope ?? '*'));
  return { ...webhook, rules: rules?.map((rule) => ({ ...rule, scope })) };
}

/** Splits a webhook by its `mode` and `enforceIn`. The enforced part, if any, comes first. */
export function partsOf(webhook: Webhook): Part[] {
  const { enforceIn, namespaceSelector, rules = [] } = webhook;
  if (!isShadow(webhook)) return [{ role: 'enforced', webhook }];
  if (!enforceIn || rules.length === 0) return [{ role: 'shadow', webhook }];

  const where = (operator: 'In' | 'NotIn'): Webhook => ({
    ...webhook,
    namespaceSelector: {
      ...namespaceSelector,
      matchExpressions: [...(namespaceSelector?.matchExpressions ?? []), { ...enforceIn, operator }],
    },
  });
  // A namespaceSelector takes every cluster-scoped object, except that it tests a Namespace by its own labels.
  const shadows: Part[] = reaches(rules, NAMESPACES)
    ? [
        { role: 'shadow', webhook: inScope(where('NotIn'), 'Namespaced') },
        { role: 'cluster-shadow', webhook: inScope(webhook, 'Cluster') },
      ]
    : [{ role: 'shadow', webhook: where('NotIn') }];
  const enforced: Part = { role: 'enforced', webhook: inScope(where('In'), 'Namespaced') };
  return [enforced, ...shadows].filter((part) => part.webhook.rules?.length);
}

/** Whether `next` is a shadow in some place where `before` is enforced, and is enforced in no new place. */
export function stepsBack(before: Webhook, next: Webhook): boolean {
  if (!isShadow(next)) return false;
  const [was, is] = [before.enforceIn, next.enforceIn];
  if (!isShadow(before)) return true;
  if (!was || !is) return was !== undefined;
  return (
    was.key === is.key &&
    is.values.every((value) => was.values.includes(value)) &&
    was.values.some((value) => !is.values.includes(value))
  );
}

/** A shadow for which the API server calls the operator, which counts. */
export const isCalledShadow = (webhook: Webhook): boolean => isShadow(webhook) && !webhook.policy;

/** The seconds that the API server gives the operator to allow a request. */
export const shadowTimeout = ({ timeoutSeconds = 2 }: Webhook): number => Math.min(timeoutSeconds, 2);
