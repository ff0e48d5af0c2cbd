// From a webhook's rules to the kinds that it is sent.
import { coversEndpoint } from '../admission/rules.js';
import type { MatchRule } from '../api/matching.js';
import { allows, pluralOf } from '../api/reach.js';
import { messageOf } from '../common/errors.js';
import {
  apiVersionOf,
  type Catalog,
  type Contents,
  type Endpoint,
  kindName,
  resourceName,
} from '../schema/catalog.js';
import { withObjectMeta } from '../schema/object-meta.js';
import type { GroupVersionKind, Schema } from '../schema/schema.js';
import type { Path } from './observation.js';
import type { Unchecked } from './report.js';
import { connectOptions } from './shapes.js';
import { didYouMean, nearest, quote, shorten, some } from '../common/words.js';

/** What a request is about. With no endpoint, it is of a kind that we do not know. */
export interface Subject {
  schema: Schema;
  endpoint?: Endpoint;
}

/** A wildcard over a large cluster would otherwise hold every CRD's schema in memory. */
export const MOST_RESOURCES = 128;

export const isBroad = (rule: MatchRule, pattern: string): boolean =>
  pluralOf(pattern) === '*' || rule.apiGroups.includes('*');

/** Whether the rule can match this resource, or with no plural, anything in this group. */
export const mentions = (rule: MatchRule, { group, plural }: { group: string; plural?: string }): boolean =>
  allows(rule.apiGroups, group) && (plural === undefined || allows(rule.resources.map(pluralOf), plural));

/** The endpoints that the rules match. Without `expand`, wildcards are left alone. */
export async function matchEndpoints(
  allRules: MatchRule[],
  catalog: Catalog,
  expand: boolean,
): Promise<{ endpoints: Endpoint[]; unchecked: Unchecked[] }> {
  const rules = allRules.map((rule) => ({
    ...rule,
    resources: rule.resources.filter((one) => expand || !isBroad(rule, one)),
  }));
  if (rules.every(({ resources }) => resources.length === 0)) return { endpoints: [], unchecked: [] };
  const contents = await catalog.contents();
  const mentioned = contents.resources.filter((resource) => rules.some((rule) => mentions(rule, resource)));
  const named = new Set(rules.flatMap(({ resources }) => resources.map(pluralOf)));
  const ranked = mentioned.toSorted((a, b) => Number(named.has(b.plural)) - Number(named.has(a.plural)));
  const skipped = ranked.slice(MOST_RESOURCES);
  const candidates = (
    await Promise.all(ranked.slice(0, MOST_RESOURCES).map((one) => catalog.endpointsOf(one)))
  ).flat();

  const endpoints = new Set<Endpoint>();
  const unchecked: Unchecked[] = [];
  for (const [i, rule] of rules.entries()) {
    const path = ['rules', i];
    const down = contents.unavailable.filter(
      (one) => mentions(rule, one) && allows(rule.apiVersions, one.version),
    );
    if (down.length && rule.resources.length)
      unchecked.push({ path, text: `the API ${some(down.map(apiVersionOf))} is not available` });
    for (const pattern of rule.resources) {
      const matched = candidates.filter((endpoint) => coversEndpoint(rule, endpoint, pattern));
      for (const endpoint of matched) endpoints.add(endpoint);
      if (matched.length + down.length + skipped.length === 0)
        unchecked.push({ path, text: describeUnmatched(rule, pattern, contents) });
    }
  }
  if (skipped.length) {
    const text = `only ${MOST_RESOURCES} resources are checked, which leaves out ${some(skipped.map(resourceName))}`;
    unchecked.push({ path: ['rules'], text });
  }
  return { endpoints: [...endpoints], unchecked };
}

function describeUnmatched(rule: MatchRule, pattern: string, { resources }: Contents): string {
  const plural = pluralOf(pattern);
  const inGroups = resources.filter((one) => allows(rule.apiGroups, one.group));
  const groups = some(rule.apiGroups.map(quote));
  if (inGroups.some((one) => allows([plural], one.plural)))
    return `${quote(pattern)} in group ${groups} is not served for the rule's versions, operations and scope`;
  const elsewhere = resources.find((one) => one.plural === plural);
  const hint = elsewhere
    ? `; there is one in group ${quote(elsewhere.group)}`
    : didYouMean(
        nearest(
          plural,
          inGroups.map((one) => one.plural),
          1,
        ),
      );
  return `no resource ${quote(pattern)} is known in group ${groups}${hint}`;
}

/** A kind's schema as admission sees it, or why there is none. */
export async function schemaFor(
  kind: GroupVersionKind,
  catalog: Catalog,
  path: Path,
): Promise<Schema | Unchecked> {
  const options = connectOptions(kind);
  if (options) return options;
  try {
    const schema = await catalog.schemaOf(kind);
    return schema
      ? withObjectMeta(schema)
      : { path, text: `no schema is known for ${shorten(kindName(kind), 120)}` };
  } catch (error) {
    return {
      path,
      text: `the schema of ${shorten(kindName(kind), 120)} could not be read`,
      error: messageOf(error),
    };
  }
}
