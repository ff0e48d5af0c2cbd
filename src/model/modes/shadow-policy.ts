import { literal } from '../../api/cel.js';
import { onOneLine } from '../../api/conditions.js';
import { configurationName } from '../../api/names.js';
import type { Policy } from '../../api/policy.js';
import { inScope, type Part, partsOf } from '../../api/shadow-parts.js';
import { auditFieldManagerFor } from '../../api/shadow.js';
import type { Webhook } from '../../api/webhook.js';
import { GROUP } from '../../api/webhookset.js';
import type { ParamLookup } from './mode.js';

// A shadow has a policy and a binding of its own. The API server takes up the two at different moments, so editing
// the enforced pair into a shadow would, for a moment, deny by the shadow's rules.

/** The name of a shadow's policy and binding, which are never the ones that enforce. */
export const shadowPolicyName = (set: string, webhook: Webhook, role: Part['role'] = 'shadow'): string =>
  `${configurationName(set, webhook)
    .slice(0, 230)
    .replace(/[-.]+$/, '')}-${role}`;

export const SHADOW_CONDITION = `${GROUP}/shadow`;

const auditOnly = (webhook: string): { name: string; expression: string } => ({
  name: SHADOW_CONDITION,
  expression: `has(request.dryRun) && request.dryRun && request.operation != "CONNECT" && has(request.options.fieldManager) && request.options.fieldManager == ${literal(auditFieldManagerFor(webhook))}`,
});

/**
 * An error in an audit annotation denies even under `Warn`. So the shadow evaluates it in a validation, where an error
 * only warns.
 */
const asValidation = ({ valueExpression }: { valueExpression: string }): { expression: string } => ({
  expression: `size([${onOneLine(valueExpression)}]) == 1`,
});

const quotable = <T extends { expression: string }>(item: T): T => ({
  ...item,
  expression: onOneLine(item.expression),
});

function shadowOf(set: string, { role, webhook }: Part, lookup: ParamLookup): Webhook {
  const { auditAnnotations = [], validations = [], ...policy } = webhook.policy ?? {};
  const harmless: Webhook = {
    ...(lookup === 'perNamespace' ? inScope(webhook, 'Namespaced') : webhook),
    configurationName: shadowPolicyName(set, webhook, role),
    // Under `Ignore`, an expression's error would not show.
    failurePolicy: lookup === 'unsure' ? 'Ignore' : 'Fail',
  };
  const paramRef: Policy['paramRef'] = policy.paramRef && {
    ...policy.paramRef,
    parameterNotFoundAction: 'Allow',
  };
  if (policy.mutations) {
    const matchConditions = [auditOnly(`${set}/${webhook.name}`), ...(webhook.matchConditions ?? [])];
    return { ...harmless, matchConditions, policy: { ...policy, paramRef } };
  }
  return {
    ...harmless,
    matchConditions: webhook.matchConditions?.map(quotable),
    policy: {
      ...policy,
      paramRef,
      validations: [...validations.map(quotable), ...auditAnnotations.map(asValidation)],
      validationActions: ['Warn', 'Audit'],
    },
  };
}

export const policiesOf = (set: string, webhook: Webhook, lookup: ParamLookup): Webhook[] =>
  partsOf(webhook).map((part) => {
    if (part.role === 'enforced') return part.webhook;
    const shadow = shadowOf(set, part, lookup);
    // A policy must have a rule.
    return shadow.rules?.length ? shadow : shadowOf(set, part, 'unsure');
  });
