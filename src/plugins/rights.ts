// The rights that a plugin declares, and those that follow from its caches.
import * as z from 'zod';
import { dnsLabel } from '../api/fields.js';
import { some } from '../common/words.js';
import { Client } from '../kube/client.js';
import { grants, type PolicyRule, printRule, rightFor, ruleFor, selectedName } from '../kube/rbac.js';
import type { Collection } from '../kube/resources.js';
import { ApiError } from '../kube/transport.js';
import { parseApiVersion } from '../schema/catalog.js';
import type { Plugin } from '../server/plugin.js';

/** The operator asks the API server about each one. */
const MAX_RIGHTS = 256;

// The API server takes any word in a role, and then says that the operator has it. So a slip would pass for a right.
const verb = z
  .string()
  .regex(/^(?!(read|write|post|put)$)[^A-Z\s,]+$/, 'must be a verb of RBAC, such as get, list or update');
const group = z
  .string()
  .regex(/^(?!(core|v\d+)$)[^A-Z\s/]*$/, 'must be a group with no version, or "" for the core group');
export const plural = z.string().regex(/^[^A-Z\s/]+(\/[^\s/]+)?$/, 'must be a plural, such as pods');

const words = (word = z.string().min(1)): z.ZodArray<z.ZodString> => z.array(word.max(253)).min(1).max(32);

const policyRule = z
  .strictObject({
    verbs: words(verb),
    apiGroups: words(group).optional(),
    resources: words(plural).optional(),
    resourceNames: z.array(z.string().min(1).max(253)).max(32).optional(),
    nonResourceURLs: words().optional(),
    namespace: dnsLabel.optional(),
  })
  .refine(
    ({ verbs, nonResourceURLs, ...rest }) =>
      nonResourceURLs ? !Object.values(rest).some(Boolean) : rest.apiGroups && rest.resources,
    'needs apiGroups and resources, or else only nonResourceURLs',
  );

/** Counted without listing them, since there may be a million. */
const countOf = (rule: PolicyRule): number =>
  [rule.verbs, rule.apiGroups, rule.resources, rule.resourceNames, rule.nonResourceURLs].reduce(
    (product, list) => product * (list?.length || 1),
    1,
  );

export const rbacSchema = z
  .array(policyRule)
  .max(MAX_RIGHTS)
  .refine(
    (rules) => rules.reduce((sum, rule) => sum + countOf(rule), 0) <= MAX_RIGHTS,
    `has more than ${MAX_RIGHTS} combinations of a verb and a resource`,
  );

function cacheRule({ resource, namespace, fieldSelector }: Collection): PolicyRule {
  const name = selectedName(fieldSelector);
  return {
    apiGroups: [parseApiVersion(resource.apiVersion).group],
    resources: [resource.plural],
    ...(name && { resourceNames: [name] }),
    verbs: ['list', 'watch'],
    ...(namespace && { namespace }),
  };
}

/** All that the operator needs in order to run a plugin. */
export function rbacOf({ rbac = [], wants }: Plugin): PolicyRule[] {
  const rules = [...rbac, ...Object.values(wants?.caches ?? {}).map(cacheRule)];
  return [...new Map(rules.map((rule) => [printRule(rule), rule])).values()];
}

export const lacksRights = (plugin: string, lacking: PolicyRule[]): string =>
  `plugin "${plugin}" needs ${some(lacking.map(printRule), 5)}, which the operator lacks`;

/**
 * The client of a plugin with `rbac` refuses what that leaves out. So an omission shows at once, and not only where the
 * operator happens to lack the right. It is no sandbox.
 */
export function clientFor(plugin: Plugin, client: Client | undefined): Client | undefined {
  // A test may give a stand-in, which sends no requests.
  if (!plugin.rbac || !(client instanceof Client)) return client;
  const rules = rbacOf(plugin);
  return client.with({
    permit(request) {
      const right = rightFor(request);
      // Everyone may read discovery, and the API server judges any other such path.
      if ('path' in right || rules.some((rule) => grants(rule, right))) return;
      const message = `the rbac of plugin "${plugin.name}" lacks ${printRule(ruleFor(right))}`;
      throw new ApiError(403, message, 'Forbidden');
    },
  });
}
