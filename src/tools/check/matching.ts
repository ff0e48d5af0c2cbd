import { describeRequests, isFor } from '../../api/exceptions/match.js';
import type { Exception } from '../../api/exceptions/schema.js';
import { guardFor, type Installation, skipsNamespace } from '../../api/guard.js';
import type { MatchRule } from '../../api/matching.js';
import { allows } from '../../api/reach.js';
import type { Webhook } from '../../api/webhook.js';
import type { Endpoint } from '../../schema/catalog.js';
import { exemptionOf, isNamespace } from '../../typecheck/rules.js';
import { type Labels, NAME_LABEL, requirementsOf, selects } from '../../admission/selectors.js';

/** The creation of an object, as far as rules and selectors look at it. */
export interface Creation {
  endpoint: Endpoint;
  name: string;
  labels: Labels;
  namespace?: string;
  /** Absent for an object that is in no namespace and is none. */
  namespaceLabels?: Labels;
  /** The namespace is in neither the files nor the cluster, so only its name is known. */
  namespaceUnknown?: boolean;
}

const coversResource = (rule: MatchRule, { group, plural, namespaced }: Endpoint): boolean =>
  allows(rule.operations, 'CREATE') &&
  allows(rule.apiGroups, group) &&
  allows(
    rule.resources.map((entry) => entry.replace(/\/\*$/, '')),
    plural,
  ) &&
  allows([rule.scope ?? '*'], namespaced ? 'Namespaced' : 'Cluster');

const covers = (rule: MatchRule, { endpoint, name }: Creation): boolean =>
  coversResource(rule, endpoint) && (!rule.resourceNames?.length || rule.resourceNames.includes(name));

const coversVersion = (rule: MatchRule, creation: Creation): boolean =>
  covers(rule, creation) && allows(rule.apiVersions, creation.endpoint.version);

export const concerns = ({ rules = [] }: Webhook, { endpoint }: Creation): boolean =>
  rules.some((rule) => coversResource(rule, endpoint));

export const namesVersion = ({ rules = [] }: Webhook, creation: Creation): boolean =>
  rules.some((rule) => coversVersion(rule, creation));

/** The exceptions that this object falls under, whether or not they also ask who creates it. */
const exceptionsFor = ({ exceptions = [] }: Webhook, { endpoint, name, namespace }: Creation): Exception[] =>
  exceptions.filter((exception) =>
    isFor(
      { ...exception, users: undefined, groups: undefined },
      { name, namespace: isNamespace(endpoint) ? name : namespace },
    ),
  );

const asksWho = ({ users, groups }: Exception): boolean => Boolean(users ?? groups);
const describe = (exception: Exception): string =>
  `the exception for ${describeRequests(exception)} (${JSON.stringify(exception.reason)})`;

/** For a webhook that is run: who could create this object without it. */
export const exceptionNotes = (webhook: Webhook, creation: Creation): string[] =>
  exceptionsFor(webhook, creation).map((one) => `${describe(one)} is taken not to hold`);

/** Whether labels that are not known decide if the webhook runs. */
export function needsNamespace(webhook: Webhook, creation: Creation, installation: Installation): boolean {
  const requirements = requirementsOf(webhook.namespaceSelector);
  const onName = requirements.filter(({ key }) => key === NAME_LABEL);
  if (!creation.namespaceUnknown || onName.length === requirements.length) return false;
  return !skipReason({ ...webhook, namespaceSelector: { matchExpressions: onName } }, creation, installation);
}

/** Why a webhook whose rules name the resource would still not be run on this object. */
export function skipReason(
  webhook: Webhook,
  creation: Creation,
  installation: Installation,
): string | undefined {
  const { endpoint, labels, namespace, namespaceLabels } = creation;
  if (webhook.disabled) return 'it is disabled';
  if (!webhook.rules?.some((rule) => covers(rule, creation))) return 'its resourceNames name other objects';
  const excludes = webhook.matchPolicy === 'Exact' ? coversVersion : covers;
  if (webhook.policy?.excludeRules?.some((rule) => excludes(rule, creation))) return 'its excludeRules match';
  if (webhook.matchPolicy === 'Exact' && !namesVersion(webhook, creation))
    return 'its rules name other versions';
  if (!selects(webhook.objectSelector, labels)) return 'its objectSelector does not match';
  if (namespaceLabels && !selects(webhook.namespaceSelector, namespaceLabels)) {
    return `its namespaceSelector does not match the labels ${JSON.stringify(namespaceLabels)}`;
  }
  const exception = exceptionsFor(webhook, creation).find((one) => !asksWho(one));
  if (exception) return `${describe(exception)} lets it past`;
  const { excludedRules } = guardFor(webhook, installation);
  if (excludedRules.some((rule) => covers(rule, creation)))
    return `the lockout guard exempts this ${endpoint.kind.kind}`;
  if (namespace && skipsNamespace(webhook, installation, namespace))
    return `the lockout guard exempts namespace ${namespace}`;
  return exemptionOf(webhook, endpoint.group, endpoint.plural);
}
