import { guardFor, type Installation } from '../../api/guard.js';
import type { MatchRule, Selector } from '../../api/matching.js';
import { allows } from '../../api/reach.js';
import type { Webhook } from '../../api/webhook.js';
import type { Endpoint } from '../../schema/catalog.js';

type Labels = Record<string, string>;

/** The creation of an object, as far as rules and selectors look at it. */
export interface Creation {
  endpoint: Endpoint;
  name: string;
  labels: Labels;
  namespace?: string;
  /** Absent for an object that is in no namespace and is none. */
  namespaceLabels?: Labels;
}

const coversResource = (rule: MatchRule, { group, plural, namespaced }: Endpoint): boolean =>
  allows(rule.operations, 'CREATE') &&
  allows(rule.apiGroups, group) &&
  allows(
    rule.resources.map((entry) => entry.replace(/\/\*$/, '')),
    plural,
  ) &&
  allows([rule.scope ?? '*'], namespaced ? 'Namespaced' : 'Cluster');

function selects({ matchLabels = {}, matchExpressions = [] }: Selector = {}, labels: Labels): boolean {
  const valueOf = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    Object.entries(matchLabels).every(([key, value]) => valueOf(key) === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const value = valueOf(key);
      const found = value !== undefined && (operator.endsWith('In') ? values.includes(value) : true);
      return found === (operator === 'In' || operator === 'Exists');
    })
  );
}

export const concerns = ({ rules = [] }: Webhook, { endpoint }: Creation): boolean =>
  rules.some((rule) => coversResource(rule, endpoint));

/** Why a webhook whose rules name the resource would still not be run on this object. */
export function skipReason(
  webhook: Webhook,
  creation: Creation,
  installation: Installation,
): string | undefined {
  const { endpoint, name, labels, namespace, namespaceLabels } = creation;
  if (webhook.disabled) return 'it is disabled';
  if (
    !webhook.rules?.some(
      (rule) => coversResource(rule, endpoint) && allows(rule.apiVersions, endpoint.version),
    )
  ) {
    return webhook.matchPolicy === 'Exact'
      ? 'its rules name other versions'
      : 'the API server would first convert the object to a version that its rules name';
  }
  if (!selects(webhook.objectSelector, labels)) return 'its objectSelector does not match';
  if (namespaceLabels && !selects(webhook.namespaceSelector, namespaceLabels)) {
    return `its namespaceSelector does not match the labels ${JSON.stringify(namespaceLabels)}`;
  }
  const { excludedRules } = guardFor(webhook, installation);
  if (
    excludedRules.some((rule) => coversResource(rule, endpoint) && allows(rule.resourceNames ?? ['*'], name))
  )
    return `the lockout guard exempts this ${endpoint.kind.kind}`;
  // With no rules, only the namespaces that are exempt as a whole.
  const { excludedNamespaces } = guardFor({ ...webhook, rules: [] }, installation);
  return namespace && excludedNamespaces.includes(namespace)
    ? `the lockout guard exempts namespace ${namespace}`
    : undefined;
}
