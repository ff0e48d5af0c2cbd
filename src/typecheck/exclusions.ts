// What a policy's excludeRules take away from its rules.
import { covers, coversResource } from '../admission/rules.js';
import { pluralOf } from '../api/reach.js';
import type { Webhook } from '../api/webhook.js';
import type { Catalog, Endpoint } from '../schema/catalog.js';
import { warningAt } from './report.js';
import { type Coverage, coverageOf, exemptionOf } from './rules.js';

/** The operations on an endpoint that the rules match, less those that are excluded for every name. */
export function operationsSeen({ rules = [], policy, matchPolicy }: Webhook, endpoint: Endpoint): string[] {
  const exclusions = (policy?.excludeRules ?? []).filter(({ resourceNames }) => !resourceNames?.length);
  const excludes = matchPolicy === 'Exact' ? covers : coversResource;
  return endpoint.operations.filter(
    (operation) =>
      rules.some((rule) => covers(rule, operation, endpoint)) &&
      !exclusions.some((rule) => excludes(rule, operation, endpoint)),
  );
}

export const withoutExcluded = (webhook: Webhook, endpoints: Endpoint[]): Endpoint[] =>
  endpoints.filter((endpoint) => operationsSeen(webhook, endpoint).length > 0);

export async function applyExclusions(
  webhook: Webhook,
  coverage: Coverage,
  catalog: Catalog,
): Promise<Coverage> {
  const { excludeRules = [] } = webhook.policy ?? {};
  if (excludeRules.length === 0) return coverage;
  const at = ['policy', 'excludeRules'];
  const endpoints = withoutExcluded(webhook, coverage.endpoints);
  const warnings = [...coverage.warnings];
  if (coverage.complete && coverage.endpoints.length > 0 && endpoints.length === 0)
    warnings.push(
      warningAt(at, 'the policy never acts: its excludeRules leave out all that its rules match'),
    );

  for (const { path, message } of (await coverageOf({ ...webhook, rules: excludeRules }, catalog)).warnings) {
    const [, index, , entry] = path;
    const { apiGroups = [], resources = [] } = excludeRules[Number(index)] ?? {};
    // To exclude what no policy sees anyway is careful, and no mistake.
    const exempt = apiGroups.some((group) =>
      exemptionOf(webhook, group, pluralOf(resources[Number(entry)] ?? '')),
    );
    if (!exempt) warnings.push(warningAt([...at, ...path.slice(1)], message));
  }
  return { ...coverage, endpoints, warnings };
}
