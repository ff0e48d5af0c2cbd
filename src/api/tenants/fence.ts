// The requests in its own namespace that a tenant's webhook never sees.
import { accountUsername } from '../accounts.js';
import { all, any, literal } from '../cel.js';
import { compileRequests } from '../exemptions/compile.js';
import { CONTROL_PLANE, type Installation, type Requests } from '../exemptions/exemption.js';
import type { MatchRule } from '../matching.js';
import { allows, reaches, type Target } from '../reach.js';
import type { Webhook } from '../webhook.js';
import { GROUP } from '../webhookset.js';

type MatchConditions = NonNullable<Webhook['matchConditions']>;

export const FENCE_CONDITION = `${GROUP}/tenant`;

const PODS: Target = ['', 'pods'];
const BINDINGS: Target = ['', 'bindings'];
const EVENTS: Target[] = [
  ['', 'events'],
  ['events.k8s.io', 'events'],
];
export const ENDPOINTS: Target = ['', 'endpoints'];
export const ENDPOINT_SLICES: Target = ['discovery.k8s.io', 'endpointslices'];

const isMember = (group: string): string => `${literal(group)} in request.userInfo.groups`;

export const isInAnyOf = (groups: string[]): string[] =>
  groups.length > 0 ? [all('has(request.userInfo.groups)', any(...groups.map(isMember)))] : [];

/** A controller's creations hold what the tenant wrote in a template. All else that it does keeps the cluster going. */
const BY_THE_CLUSTER: Requests = {
  by: CONTROL_PLANE,
  anyOf: [
    { except: { operations: ['CREATE'], subresources: [''] } },
    { by: { groups: ['system:nodes'] } },
    { resources: [ENDPOINTS, ENDPOINT_SLICES, ...EVENTS] },
  ],
};

/** Anyone may drain a node, and any scheduler may bind a pod. */
const DRAINING: Requests = {
  anyOf: [
    { resources: [PODS], anyOf: [{ operations: ['DELETE'] }, { subresources: ['binding', 'eviction'] }] },
    { resources: [BINDINGS] },
  ],
};

/** Whether an entry of a rule matches nothing but `DRAINING`. */
export const isOnlyDraining = ({ operations }: MatchRule, group: string, entry: string): boolean =>
  group === '' &&
  (['pods/binding', 'pods/eviction', 'bindings'].includes(entry) ||
    (entry === 'pods' && operations.every((one) => one === 'DELETE')));

/** For people: a line of the status each. */
export function describeFence({ rules = [] }: Webhook, exemptGroups: string[]): string[] {
  return [
    ...exemptGroups.map((group) => `requests by members of ${group}`),
    "the control plane's requests, except what controllers create",
    ...(reaches(rules, PODS) ? ['deleting, evicting and binding pods'] : []),
    ...(seesUpdates(rules) ? ['updates of an object that is being deleted'] : []),
  ].map((row) => `skipped: ${row}`);
}

const seesUpdates = (rules: MatchRule[]): boolean =>
  rules.some(({ operations }) => allows(operations, 'UPDATE'));

function fenceOf(
  rules: MatchRule[],
  exemptGroups: string[],
  { namespace, serviceAccount }: Installation,
): string {
  const unnamed = EVENTS.filter((one) => !reaches(rules, one));
  const users = ['system:apiserver', accountUsername(namespace, serviceAccount)];
  return `!${any(
    ...isInAnyOf(exemptGroups),
    compileRequests({ by: { users } }),
    compileRequests(BY_THE_CLUSTER),
    ...([PODS, BINDINGS].some((one) => reaches(rules, one)) ? [compileRequests(DRAINING)] : []),
    // Whoever removes a finalizer.
    ...(seesUpdates(rules)
      ? ['(request.operation == "UPDATE" && has(oldObject.metadata.deletionTimestamp))']
      : []),
    // Events are served in two groups, and matchPolicy Equivalent reaches from one into the other.
    ...(unnamed.length === 1 ? [compileRequests({ resources: unnamed })] : []),
  )}`;
}

/**
 * The API server evaluates every match condition, and fails the request once they cost too much. So the tenant's own
 * are not evaluated for an exempt request. `?:` binds least of all, so no text that follows can escape from it.
 */
const unlessExempt = (fence: string): string => `!(${fence}) ? false :`;

/** The tenant's match conditions, each at its own index, and then the fence. */
export function fencedConditions(
  { rules = [], matchConditions = [] }: Webhook,
  exemptGroups: string[],
  installation: Installation,
): MatchConditions {
  const fence = fenceOf(rules, exemptGroups, installation);
  return [
    ...matchConditions.map(({ name, expression }) => ({
      name,
      expression: `${unlessExempt(fence)}\n${expression}`,
    })),
    { name: FENCE_CONDITION, expression: fence },
  ];
}

const fenceIn = (conditions: MatchConditions = []): string | undefined =>
  conditions.find(({ name }) => name === FENCE_CONDITION)?.expression;

export const exempts = ({ matchConditions }: Webhook, group: string): boolean =>
  fenceIn(matchConditions)?.includes(isMember(group)) ?? false;

/** Splits one of `conditions` into the part that the operator put first, and the part that its author wrote. */
export function splitFenced(conditions: MatchConditions, expression: string): [fence: string, own: string] {
  const fence = fenceIn(conditions);
  if (fence === expression) return [fence, ''];
  const start = fence === undefined ? '' : unlessExempt(fence);
  return expression.startsWith(start) ? [start, expression.slice(start.length)] : ['', expression];
}

/** A refusal of the API server quotes a whole expression, in which the fence would crowd out the cause. */
export function withoutFence({ matchConditions }: Webhook, message: string): string {
  const fence = fenceIn(matchConditions);
  return fence ? message.replaceAll(literal(unlessExempt(fence)).slice(1, -1), '') : message;
}
