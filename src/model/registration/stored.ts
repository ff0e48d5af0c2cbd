import type { Guard } from '../../api/guard.js';
import { GUARD_CONDITION, type MatchRule, type Selector } from '../../api/matching.js';
import type { Webhook } from '../../api/webhook.js';

// Every default and omission here is the API server's own, so that what we read back equals what we want.

export const unlessEmpty = <T extends object>(value: T | undefined): T | undefined =>
  value && Object.keys(value).length > 0 ? value : undefined;

export const storedSelector = ({ matchLabels, matchExpressions }: Selector = {}): Selector => ({
  matchLabels: unlessEmpty(matchLabels),
  matchExpressions: unlessEmpty(
    matchExpressions?.map((term) => ({ ...term, values: unlessEmpty(term.values) })),
  ),
});

export const storedRules = (rules: MatchRule[] = []): MatchRule[] | undefined =>
  unlessEmpty(rules.map((rule) => ({ scope: '*', ...rule, resourceNames: unlessEmpty(rule.resourceNames) })));

export const guardedConditions = (
  { matchConditions = [] }: Webhook,
  { expression }: Pick<Guard, 'expression'>,
): Webhook['matchConditions'] =>
  unlessEmpty([...matchConditions, ...(expression ? [{ name: GUARD_CONDITION, expression }] : [])]);
