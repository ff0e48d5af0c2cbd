// Exceptions that are valid, and let past nothing or more than their author meant.
import { isExpired } from '../api/exceptions/expiry.js';
import type { Exception } from '../api/exceptions/schema.js';
import { allows, pluralOf, reaches } from '../api/reach.js';
import type { Webhook } from '../api/webhook.js';
import { WORKLOAD_KINDS } from '../api/workloads.js';
import { type TypeFinding, warningAt } from './report.js';
import type { Coverage } from './rules.js';
import { isNamespace } from '../admission/attributes.js';

const WILDCARD = 'this is compared exactly, and "*" is no wildcard; for a pattern, use matchConditions';

const SUSPECT: ['names' | 'users' | 'groups', RegExp, string][] = [
  ['names', /\*/, WILDCARD],
  ['users', /\*/, WILDCARD],
  ['groups', /\*/, WILDCARD],
  [
    'names',
    /-$/,
    'this is compared exactly, so it matches no generated name; name its owner in workloads, or use matchConditions',
  ],
  [
    'users',
    /^system:(masters|nodes|(un)?authenticated|serviceaccounts(:[^:]+)?)$/,
    'this is a group, and no user; move it to groups',
  ],
  ['groups', /^system:(serviceaccount:[^:]+|node):[^:]+$/, 'this is a user, and no group; move it to users'],
  [
    'users',
    /^system:serviceaccount(:[^:]*|s:[^:]+:.+)$/,
    'a service account is system:serviceaccount:NAMESPACE:NAME',
  ],
];

/** Whether only its groups, if it has any, tell one request from another. */
const goesByGroupsAlone = ({
  namespaces,
  workloads,
  resources,
  names,
  users,
  operations = ['*'],
}: Exception): boolean =>
  !(namespaces ?? workloads ?? resources ?? names ?? users) && operations.includes('*');

/** The paths of the values that the rules never match. */
function beyondTheRules({ rules = [], policy }: Webhook, exception: Exception): (string | number)[][] {
  const reachesWorkloads = WORKLOAD_KINDS.some(({ group, plural }) => reaches(rules, [group, plural]));
  const reachesOwned = reaches(rules, ['', 'pods']) || reaches(rules, ['apps', 'controllerrevisions']);
  // Such a policy has rules of its own.
  if (policy?.workloads) return [];
  const { workloads, resources = [], operations = [] } = exception;
  return [
    ...(workloads && !reachesWorkloads && !reachesOwned ? [['workloads']] : []),
    ...resources.flatMap(({ apiGroup, resource }, at) =>
      reaches(rules, [apiGroup, pluralOf(resource)]) ? [] : [['resources', at]],
    ),
    ...operations.flatMap((one, at) =>
      one === '*' || rules.some((rule) => allows(rule.operations, one)) ? [] : [['operations', at]],
    ),
  ];
}

export function exceptionWarnings(webhook: Webhook, coverage: Coverage): TypeFinding[] {
  const { exceptions = [] } = webhook;
  const { complete, endpoints } = coverage;
  const inNoNamespace =
    complete && endpoints.length > 0 && endpoints.every((one) => !one.namespaced && !isNamespace(one));
  return exceptions.flatMap((exception, index) => {
    const warnings: TypeFinding[] = [];
    const warn = (path: (string | number)[], message: string): void =>
      void warnings.push(warningAt(['exceptions', index, ...path], message));
    for (const [criterion, pattern, message] of SUSPECT)
      exception[criterion]?.forEach((value, at) => pattern.test(value) && warn([criterion, at], message));
    if (exception.namespaces && inNoNamespace)
      warn(['namespaces'], 'this lets nothing past: the rules match only cluster-scoped resources');
    for (const path of beyondTheRules(webhook, exception))
      warn(path, 'this lets nothing past: the rules do not match it');
    if (goesByGroupsAlone(exception) && !exception.groups)
      warn(['operations'], 'this lets every request past: "*" is every operation');
    if (goesByGroupsAlone(exception) && exception.groups?.includes('system:authenticated'))
      warn(['groups'], 'this lets every request past: every user is in system:authenticated');
    return warnings;
  });
}

export const expiredExceptions = ({ exceptions = [] }: Webhook, now: number): TypeFinding[] =>
  exceptions.flatMap((exception, index) =>
    isExpired(exception, now)
      ? warningAt(
          ['exceptions', index, 'expires'],
          `this exception expired at ${exception.expires}, and lets nothing past; remove it, or set a later time`,
        )
      : [],
  );
