// Which requests a webhook's rules match, and the entries that match none.
import { coversEndpoint, REVIEW_GROUPS, whyWithheld } from '../admission/rules.js';
import type { MatchRule } from '../api/matching.js';
import { allows, pluralOf } from '../api/reach.js';
import type { Webhook } from '../api/webhook.js';
import { GROUP, PLURAL } from '../api/webhookset.js';
import { type Catalog, type Contents, type Endpoint, resourceName } from '../schema/catalog.js';
import { type TypeFinding, warningAt } from './report.js';
import { isBroad, mentions, MOST_RESOURCES } from './subjects.js';
import { didYouMean, nearest, quote, some } from '../common/words.js';

export interface Coverage {
  /** What the entries that name a resource match. */
  endpoints: Endpoint[];
  /** No wildcard, and no API that is missing, can add to them. */
  complete: boolean;
  warnings: TypeFinding[];
}

/** What one entry of a rule's `resources` matches, or why it never will. Neither, if that cannot be told. */
interface Entry {
  endpoints?: Endpoint[];
  idle?: string;
}

/** For a message, what the rules match outside of any namespace. */
export function clusterScopedIn({ rules = [] }: Webhook, endpoints: Endpoint[]): string[] {
  const catchAll = rules.some(
    ({ apiGroups, resources, scope }) =>
      scope !== 'Namespaced' &&
      allows(apiGroups, '') &&
      (resources.includes('*') || resources.includes('*/*')),
  );
  if (catchAll) return ['cluster-scoped resources'];
  return [...new Set(endpoints.filter(({ namespaced }) => !namespaced).map(resourceName))];
}

export async function coverageOf(webhook: Webhook, catalog: Catalog): Promise<Coverage> {
  const { rules = [] } = webhook;
  if (rules.length === 0) {
    // A policy without rules is refused.
    const warnings = webhook.policy
      ? []
      : [warningAt(['rules'], 'there are no rules, so the webhook sees no request')];
    return { endpoints: [], complete: false, warnings };
  }
  const contents = await catalog.contents();
  const named = contents.resources
    .filter((one) =>
      rules.some((rule) => mentions(rule, one) && rule.resources.map(pluralOf).includes(one.plural)),
    )
    .slice(0, MOST_RESOURCES);
  const served = (await Promise.all(named.map((one) => catalog.endpointsOf(one)))).flat();

  const entries = rules.map((rule) =>
    rule.resources.map((pattern) => entryOf(webhook, rule, pattern, served, contents)),
  );
  const warnings = rules.flatMap((rule, i) => {
    const ofRule = entries[i] ?? [];
    // A catch-all often lists subresources for good measure.
    if (rule.resources.some((one) => isBroad(rule, one)) && !ofRule.every(({ idle }) => idle)) return [];
    return ofRule.flatMap(({ idle }, at) =>
      idle ? warningAt(['rules', i, 'resources', at], `this matches no request: ${idle}`) : [],
    );
  });
  return {
    endpoints: [...new Set(entries.flat().flatMap(({ endpoints = [] }) => endpoints))],
    complete: entries.flat().every(({ endpoints, idle }) => endpoints ?? idle),
    warnings: [...warnings, ...reviewWarnings(webhook)],
  };
}

function reviewWarnings({ policy, rules = [] }: Webhook): TypeFinding[] {
  const message = 'from Kubernetes 1.37, the API server calls no webhook for token and access reviews';
  const namesReviews = ({ apiGroups, resources }: MatchRule): boolean =>
    apiGroups.some((group) => REVIEW_GROUPS.includes(group))
      ? resources.some((one) => /^\*|reviews$/.test(one))
      : apiGroups.includes('*') && resources.some((one) => /^(token|\w*subject\w*)reviews$/.test(one));
  return policy
    ? []
    : rules.flatMap((rule, i) => (namesReviews(rule) ? warningAt(['rules', i], message) : []));
}

function entryOf(
  webhook: Webhook,
  rule: MatchRule,
  pattern: string,
  served: Endpoint[],
  contents: Contents,
): Entry {
  const plural = pluralOf(pattern);
  const exemptions = rule.apiGroups.map((group) => exemptionOf(webhook, group, plural));
  if (exemptions.every(Boolean)) return { idle: exemptions[0] };
  if (contents.unavailable.some((one) => mentions(rule, one))) return {};
  if (!contents.resources.some((one) => allows(rule.apiGroups, one.group) && allows([plural], one.plural)))
    return { idle: whyUnknown(rule, plural, contents) };
  const candidates = served.filter((one) => one.plural === plural && allows(rule.apiGroups, one.group));
  if (candidates.length === 0) return {};
  const endpoints = candidates.filter((one) => coversEndpoint(rule, one, pattern));
  if (endpoints.length > 0) return { endpoints };
  return { idle: whyUnmatched(rule, pattern, candidates) };
}

/** Why no request for a resource ever gets to the webhook. */
export function exemptionOf(
  { policy, lockoutGuard }: Webhook,
  group: string,
  plural: string,
): string | undefined {
  if (group === GROUP && allows([plural], PLURAL) && lockoutGuard?.mode !== 'Disabled')
    return 'the lockout guard exempts WebhookSets';
  return whyWithheld(policy !== undefined, group, plural);
}

/** Undefined if it may be a custom resource that is not installed yet. */
function whyUnknown({ apiGroups }: MatchRule, plural: string, { resources }: Contents): string | undefined {
  const plurals = resources.filter(({ group }) => allows(apiGroups, group)).map((one) => one.plural);
  const mayBeCustom = apiGroups.some((group) => group === '*' || /^[a-z\d-]+(\.[a-z\d-]+)+$/.test(group));
  const similar = nearest(plural, plurals, mayBeCustom ? 1 : 2);
  const lowerCase = plural === plural.toLowerCase();
  if (mayBeCustom && lowerCase && similar === undefined) return undefined;
  const elsewhere = resources.find((one) => one.plural === plural);
  const hint = elsewhere
    ? `; there is one in group ${quote(elsewhere.group)}`
    : didYouMean(similar) || (lowerCase ? '' : '; a rule takes the plural, in lower case');
  return `group ${some(apiGroups.map(quote))} has no resource ${quote(plural)}${hint}`;
}

/** Narrows a resource's endpoints by one part of the rule after another, and names the part that leaves none. */
function whyUnmatched(rule: MatchRule, pattern: string, candidates: Endpoint[]): string {
  const [plural = '', subresource = ''] = pattern.split('/');
  const list = (values: string[]): string => some([...new Set(values)], 6);
  const named = candidates.filter((one) => allows([subresource], one.subresource ?? ''));
  if (named.length === 0) {
    const similar = nearest(
      subresource,
      candidates.flatMap((one) => one.subresource ?? []),
    );
    return `${quote(plural)} has no subresource ${quote(subresource)} that admission sees${didYouMean(similar)}`;
  }
  const inVersion = named.filter(({ version }) => allows(rule.apiVersions, version));
  if (inVersion.length === 0)
    return `${quote(pattern)} is served only in ${list(named.map(({ version }) => version))}`;
  const inScope = inVersion.filter(({ namespaced }) =>
    allows([rule.scope ?? '*'], namespaced ? 'Namespaced' : 'Cluster'),
  );
  if (inScope.length === 0) return `${quote(pattern)} does not have the scope ${rule.scope}`;
  const operations = inScope.flatMap((one) => one.operations);
  return operations.length > 0
    ? `${quote(pattern)} has only ${list(operations)}`
    : `${quote(pattern)} is only read, and admission sees no reads`;
}
