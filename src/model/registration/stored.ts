import type { Guard } from '../../api/guard.js';
import { GUARD_CONDITION, type MatchRule, type Selector } from '../../api/matching.js';
import { configurationName } from '../../api/names.js';
import type { Webhook } from '../../api/webhook.js';
import { asStored } from '../../common/json.js';
import type { KubeObject, Resource } from '../../kube/resources.js';
import { metadataFor } from '../metadata.js';
import type { SetTarget } from '../settings.js';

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

export interface Manifest {
  resource: Resource;
  object: KubeObject;
}

export function manifestOf(target: SetTarget, webhook: Webhook, resource: Resource, body: object): Manifest {
  const name = configurationName(target.set, webhook);
  const metadata = metadataFor(target, { name, webhook: webhook.name });
  return { resource, object: asStored({ metadata, ...body }) };
}
