import { partsOfGuard } from '../api/guard.js';
import { GUARD_CONDITION, type MatchRule, type Selector } from '../api/matching.js';
import { FENCE_CONDITION } from '../api/tenants/fence.js';
import { quote } from '../common/words.js';
import type {
  AdmissionPolicy,
  AdmissionWebhook,
  MatchCondition,
  MatchResources,
  PolicyBinding,
} from '../kube/resources.js';
import { type Attributes, isNamespace, variablesOf } from './attributes.js';
import type { Conditions } from './conditions.js';
import { covers, coversResource, whyWithheld } from './rules.js';
import { NAME_LABEL, requirementsOf, selects } from './selectors.js';
import { allOf, anyOf, not, type Ternary } from './ternary.js';

// Whether the API server shows a request to a webhook or a policy, whoever registered it.

/** What a request must meet to reach an entry of a webhook configuration, or a policy through one binding. */
export interface Criteria {
  isPolicy: boolean;
  constraints: MatchResources[];
  conditions: MatchCondition[];
}

export interface Cause {
  /** `rules` are about other resources or operations altogether. */
  by:
    | 'rules'
    | 'resourceNames'
    | 'excludeRules'
    | 'version'
    | 'objectSelector'
    | 'namespaceSelector'
    | 'apiServer'
    | 'condition'
    | 'disabled'
    | 'exception'
    | 'guard';
  /** Why the request is kept from the webhook, if this is what keeps it. */
  text: string;
  /** Which condition or exception, as a message names it. */
  subject?: string;
}

export interface Match {
  answer: 'yes' | 'no' | 'unknown';
  /** For `no`, what keeps the request away. For `unknown`, what may. */
  causes: Cause[];
}

/** One thing that must hold, and whether it does. */
export type Term = [holds: Ternary, cause: Cause];

export function matchOf(terms: Term[]): Match {
  const holds = allOf(terms.map(([one]) => one));
  if (holds) return { answer: 'yes', causes: [] };
  const causes = terms.filter(([one]) => one === holds).map(([, cause]) => cause);
  return { answer: holds === false ? 'no' : 'unknown', causes };
}

export const criteriaOfEntry = ({
  rules = [],
  matchPolicy,
  namespaceSelector,
  objectSelector,
  matchConditions = [],
}: Partial<AdmissionWebhook>): Criteria => ({
  isPolicy: false,
  constraints: [{ resourceRules: rules, matchPolicy, namespaceSelector, objectSelector }],
  conditions: matchConditions,
});

export const criteriaOfPolicy = (
  policy: Pick<AdmissionPolicy, 'spec'>,
  binding: Pick<PolicyBinding, 'spec'>,
): Criteria => ({
  isPolicy: true,
  constraints: [policy.spec?.matchConstraints ?? {}, binding.spec?.matchResources ?? {}],
  conditions: policy.spec?.matchConditions ?? [],
});

/** Events are the only objects that Kubernetes serves in two groups. */
const EVENT_GROUPS = ['', 'events.k8s.io'];
const groupsOf = ({ endpoint: { group, plural } }: Attributes): string[] =>
  plural === 'events' && EVENT_GROUPS.includes(group) ? EVENT_GROUPS : [group];

const inAnyVersion = (rule: MatchRule, request: Attributes): boolean =>
  groupsOf(request).some((group) => coversResource(rule, request.operation, { ...request.endpoint, group }));

const takesName = ({ resourceNames = [] }: MatchRule, { name }: Attributes): Ternary =>
  resourceNames.length === 0 || (name === undefined ? undefined : resourceNames.includes(name));

function takesVersion(rule: MatchRule, request: Attributes, matchPolicy = 'Equivalent'): Ternary {
  const { operation, endpoint, equivalents } = request;
  if (covers(rule, operation, endpoint)) return true;
  if (matchPolicy === 'Exact' || !inAnyVersion(rule, request)) return false;
  return equivalents?.some((one) => covers(rule, operation, { ...endpoint, ...one }));
}

export const meetsRules = (rules: MatchRule[], request: Attributes, matchPolicy?: string): Ternary =>
  anyOf(rules.map((rule) => allOf([takesVersion(rule, request, matchPolicy), takesName(rule, request)])));

/** A namespace's name is known even where its other labels are not. */
export function meetsNamespace(selector: Selector | undefined, request: Attributes): Ternary {
  const { endpoint, namespace, namespaceLabels } = request;
  if (!endpoint.namespaced && !isNamespace(endpoint)) return true;
  const labels = { ...namespaceLabels, ...(namespace !== undefined && { [NAME_LABEL]: namespace }) };
  return allOf(
    requirementsOf(selector).map((term) =>
      namespaceLabels || Object.hasOwn(labels, term.key)
        ? selects({ matchExpressions: [term] }, labels)
        : undefined,
    ),
  );
}

function termsOf(constraints: MatchResources, request: Attributes): Term[] {
  const {
    resourceRules,
    excludeResourceRules = [],
    matchPolicy,
    namespaceSelector,
    objectSelector,
  } = constraints;
  const { namespace = '', namespaceLabels, labels } = request;
  // Only a binding can have no list of rules, and then takes all that its policy does.
  const concerned = resourceRules?.filter((rule) => inAnyVersion(rule, request));
  const named = concerned?.filter((rule) => takesName(rule, request) !== false);
  if (concerned?.length === 0) return [[false, { by: 'rules', text: 'its rules do not match' }]];
  const seen = JSON.stringify({ ...namespaceLabels, [NAME_LABEL]: namespace });
  return [
    [
      !concerned || anyOf(concerned.map((rule) => takesName(rule, request))),
      { by: 'resourceNames', text: 'its resourceNames name other objects' },
    ],
    [
      not(meetsRules(excludeResourceRules, request, matchPolicy)),
      { by: 'excludeRules', text: 'its excludeRules match' },
    ],
    [
      !named?.length || meetsRules(named, request, matchPolicy),
      { by: 'version', text: 'its rules name other versions' },
    ],
    [
      requirementsOf(objectSelector).length === 0 || labels?.some((one) => selects(objectSelector, one)),
      { by: 'objectSelector', text: 'its objectSelector does not match' },
    ],
    [
      meetsNamespace(namespaceSelector, request),
      { by: 'namespaceSelector', text: `its namespaceSelector does not match the labels ${seen}` },
    ],
  ];
}

const FENCED = "it is a tenant's, which does not see exempt groups, the control plane or drains";

/** The terms of `match`, for a caller that has more of its own. */
export function matchTerms(criteria: Criteria, request: Attributes, conditions?: Conditions): Term[] {
  const { operation, endpoint } = request;
  const terms = criteria.constraints.flatMap((one) => termsOf(one, request));
  const elsewhere = terms.find(([, { by }]) => by === 'rules');
  if (elsewhere) return [elsewhere];
  const withheld = whyWithheld(criteria.isPolicy, endpoint.group, endpoint.plural);
  if (withheld) terms.push([false, { by: 'apiServer', text: withheld }]);
  // Match conditions cost the most, so they are skipped after a mismatch. An objectSelector's mismatch does not count,
  // because a mutation may yet change the labels.
  if (terms.some(([holds, { by }]) => holds === false && by !== 'objectSelector')) return terms;

  const rules = criteria.constraints[0]?.resourceRules ?? [];
  const variables = variablesOf(request, !rules.some((rule) => covers(rule, operation, endpoint)));
  // A tenant's own conditions are false wherever its fence is, so the fence is named first.
  const fence = criteria.conditions.filter(({ name }) => name === FENCE_CONDITION);
  for (const { name, expression } of new Set([...fence, ...criteria.conditions])) {
    // Exceptions may be too many to evaluate, which must not hide what the guard itself exempts.
    const parts = name === GUARD_CONDITION ? partsOfGuard(expression) : [expression];
    const subject = `match condition ${quote(name)}`;
    terms.push([
      allOf(parts.map((part) => conditions?.holds(part, variables))),
      { by: 'condition', subject, text: name === FENCE_CONDITION ? FENCED : `its ${subject} is false` },
    ]);
  }
  return terms;
}

/** Without `conditions`, every match condition is unknown. One whose evaluation would be an error is too. */
export const match = (criteria: Criteria, request: Attributes, conditions?: Conditions): Match =>
  matchOf(matchTerms(criteria, request, conditions));
