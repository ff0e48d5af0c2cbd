import { covers } from '../admission/rules.js';
import type { Policy } from '../api/policy.js';
import { GUARD_CONDITION, type MatchRule, type Selector } from '../api/matching.js';
import { LABEL_VALUE, QUALIFIED_NAME } from '../api/syntax.js';
import type { Webhook } from '../api/webhook.js';
import type { Path } from './observation.js';

// A WebhookSet's own schema lets these through. The API server refuses them later, in the objects made from it.

interface Refusal {
  path: Path;
  message: string;
}

const under = (parent: Path, refusals: Refusal[]): Refusal[] =>
  refusals.map(({ path, message }) => ({ path: [...parent, ...path], message }));

const refuse = (wrong: unknown, path: Path, message: string): Refusal[] => (wrong ? [{ path, message }] : []);

const keyRefusals = (key: string, path: Path): Refusal[] =>
  refuse(!QUALIFIED_NAME.allows(key), path, `must be ${QUALIFIED_NAME.rule}`);

const valueRefusals = (value: string, path: Path): Refusal[] =>
  refuse(!LABEL_VALUE.allows(value), path, `a label's value must be ${LABEL_VALUE.rule}`);

const repeats = (values: readonly string[], pathOf: (index: number) => Path): Refusal[] =>
  values.flatMap((value, index) =>
    refuse(values.indexOf(value) < index, pathOf(index), `duplicate "${value}"`),
  );

const selectorRefusals = ({ matchLabels = {}, matchExpressions = [] }: Selector = {}): Refusal[] => [
  ...Object.entries(matchLabels).flatMap(([key, value]) =>
    under(['matchLabels', key], [...keyRefusals(key, []), ...valueRefusals(value, [])]),
  ),
  ...matchExpressions.flatMap(({ key, operator, values = [] }, index) => {
    const needsValues = operator === 'In' || operator === 'NotIn';
    return under(
      ['matchExpressions', index],
      [
        ...keyRefusals(key, ['key']),
        ...refuse(
          needsValues !== values.length > 0,
          ['values'],
          `${operator} ${needsValues ? 'needs' : 'takes no'} values`,
        ),
        ...values.flatMap((value, at) => valueRefusals(value, ['values', at])),
      ],
    );
  }),
];

function ruleRefusals(rule: MatchRule): Refusal[] {
  const { resources, resourceNames = [] } = rule;
  const lastPlain = resources.findLastIndex((entry) => !entry.includes('/'));
  // The API server looks only at what follows a wildcard, so `[pods, "*"]` passes.
  const coveredBy = (entry: string, index: number): string | undefined => {
    const [plural, subresource] = entry.split('/');
    const covers =
      subresource !== undefined
        ? [`${plural}/*`, `*/${subresource}`]
        : index === lastPlain && entry !== '*'
          ? ['*']
          : [];
    return resources.find(
      (other, at) => (other === '*/*' && entry !== other) || (at < index && covers.includes(other)),
    );
  };
  return [
    ...(['apiGroups', 'apiVersions', 'operations'] as const).flatMap((field) =>
      refuse(rule[field].length > 1 && rule[field].includes('*'), [field], '"*" must be the only entry'),
    ),
    ...repeats(resourceNames, (index) => ['resourceNames', index]),
    ...resources.flatMap((entry, index) => {
      const wildcard = coveredBy(entry, index);
      return refuse(
        wildcard,
        ['resources', index],
        `"${wildcard}" already covers "${entry}"; remove one of them`,
      );
    }),
  ];
}

function policyRefusals(policy: Policy): Refusal[] {
  const {
    paramRef,
    validationActions: actions = [],
    variables = [],
    validations = [],
    auditAnnotations = [],
    excludeRules = [],
  } = policy;
  return [
    ...refuse(
      !policy.mutations && validations.length + auditAnnotations.length === 0,
      [],
      'needs a validation or an audit annotation',
    ),
    ...excludeRules.flatMap((rule, index) => under(['excludeRules', index], ruleRefusals(rule))),
    ...under(['paramRef', 'selector'], selectorRefusals(paramRef?.selector)),
    ...refuse(
      actions.includes('Deny') && actions.includes('Warn'),
      ['validationActions'],
      'Deny and Warn cannot be used together',
    ),
    ...repeats(actions, (index) => ['validationActions', index]),
    ...variables.flatMap(({ name }, index) =>
      refuse(!/^[A-Za-z_]\w*$/.test(name), ['variables', index, 'name'], 'must be a CEL identifier'),
    ),
    ...validations.flatMap(({ message }, index) =>
      refuse(
        message && !/^[^\n\r]+$/.test(message.trim()),
        ['validations', index, 'message'],
        'must be one line of text',
      ),
    ),
    ...auditAnnotations.flatMap(({ key }, index) =>
      refuse(
        key === '' || !LABEL_VALUE.allows(key),
        ['auditAnnotations', index, 'key'],
        `must be ${LABEL_VALUE.rule}`,
      ),
    ),
    ...repeats(
      auditAnnotations.map(({ key }) => key),
      (index) => ['auditAnnotations', index, 'key'],
    ),
  ];
}

const PODS = { group: '', version: 'v1', plural: 'pods', namespaced: true };
// Kubernetes allows 64. The policy for workloads has three of its own, and the lockout guard's.
const MOST_CONDITIONS = 60;

function workloadRefusals({ rules = [], matchConditions = [], policy = {} }: Webhook): Refusal[] {
  if (!policy.workloads) return [];
  const path = ['policy', 'workloads'];
  const takesPods = (rule: MatchRule): boolean => !rule.resourceNames?.length && covers(rule, 'CREATE', PODS);
  return [
    ...refuse(
      policy.mutations,
      path,
      'needs a Validating policy; to change templates, use mutations with /$pod',
    ),
    ...refuse(
      !rules.some(takesPods) || policy.excludeRules?.some(takesPods),
      path,
      'needs a rule on the creation of Pods, whatever their names',
    ),
    ...refuse(
      matchConditions.length > MOST_CONDITIONS,
      path,
      `allows at most ${MOST_CONDITIONS} matchConditions`,
    ),
  ];
}

export function refusalsOf(webhook: Webhook): Refusal[] {
  const { rules = [], matchConditions = [], policy, lockoutGuard } = webhook;
  const reviewVersions =
    webhook.type === 'Conversion' ? 'conversionReviewVersions' : 'admissionReviewVersions';
  const spoken = (policy ? undefined : webhook[reviewVersions]) ?? ['v1'];
  return [
    ...refuse(
      !spoken.includes('v1') && !spoken.includes('v1beta1'),
      [reviewVersions],
      'must include v1 or v1beta1',
    ),
    ...repeats(spoken, (index) => [reviewVersions, index]),
    ...rules.flatMap((rule, index) => under(['rules', index], ruleRefusals(rule))),
    ...under(['namespaceSelector'], selectorRefusals(webhook.namespaceSelector)),
    ...under(['objectSelector'], selectorRefusals(webhook.objectSelector)),
    ...matchConditions.flatMap(({ name }, index) => [
      ...keyRefusals(name, ['matchConditions', index, 'name']),
      ...refuse(
        name === GUARD_CONDITION && (lockoutGuard?.mode !== 'Disabled' || webhook.exceptions?.length),
        ['matchConditions', index, 'name'],
        'the lockout guard has this name',
      ),
    ]),
    ...refuse(policy && rules.length === 0, ['rules'], 'a policy needs at least one rule'),
    ...rules.flatMap(({ operations }, index) =>
      refuse(
        policy?.mutations && operations.includes('DELETE'),
        ['rules', index, 'operations'],
        'a mutating policy cannot match DELETE',
      ),
    ),
    ...(policy ? under(['policy'], policyRefusals(policy)) : []),
    ...workloadRefusals(webhook),
  ];
}
