// Kubernetes runs mutating policies before all webhooks and in no fixed order. So a tenant's mutation may come after an
// administrator's policy, and has the last word unless that policy is sure to run again.
import { selects } from '../../admission/selectors.js';
import { GUARD_CONDITION, type MatchRule, type Selector } from '../../api/matching.js';
import { allows } from '../../api/reach.js';
import { isShadow } from '../../api/shadow.js';
import { isDerivedName } from '../../api/tenants/names.js';
import type { Webhook } from '../../api/webhook.js';
import { SET_LABEL } from '../../api/webhookset.js';
import { groupBy } from '../../common/group.js';
import type { AdmissionPolicy, MatchResources, PolicyBinding } from '../../kube/resources.js';
import type { Remark } from '../../manifests/diagnostic.js';
import { SHADOW_CONDITION } from '../modes/shadow-policy.js';

/** Where an administrator's mutating policy could be undone. */
export interface UndoablePolicy {
  rules: MatchRule[];
  namespaceSelectors: (Selector | undefined)[];
}

const selectsObjects = ({
  objectSelector: { matchLabels = {}, matchExpressions = [] } = {},
}: MatchResources): boolean => Object.keys(matchLabels).length + matchExpressions.length > 0;

/** The second pass leaves out a policy that did not match in the first, also if the object has come to match it. */
const runsAgain = ({ spec = {} }: AdmissionPolicy, { spec: bound }: PolicyBinding): boolean =>
  spec.reinvocationPolicy === 'IfNeeded' &&
  ![spec.matchConstraints ?? {}, bound?.matchResources ?? {}].some(selectsObjects) &&
  !spec.matchConditions?.some(
    ({ name, expression }) => name !== GUARD_CONDITION && /\b(object|variables)\b/.test(expression),
  );

const isEnforcedByAdministrator = ({ metadata, spec }: AdmissionPolicy): boolean =>
  !isDerivedName(metadata.labels?.[SET_LABEL] ?? '') &&
  !spec?.matchConditions?.some(({ name }) => name === SHADOW_CONDITION);

export function undoablePolicies(policies: AdmissionPolicy[], bindings: PolicyBinding[]): UndoablePolicy[] {
  const bindingsOf = groupBy(bindings, ({ spec }) => spec?.policyName);
  return policies.filter(isEnforcedByAdministrator).flatMap((policy) => {
    const { resourceRules: rules = [], namespaceSelector } = policy.spec?.matchConstraints ?? {};
    return (bindingsOf.get(policy.metadata.name) ?? [])
      .filter((binding) => !runsAgain(policy, binding))
      .map(({ spec }) => ({
        rules,
        namespaceSelectors: [namespaceSelector, spec?.matchResources?.namespaceSelector],
      }));
  });
}

const meet = (a: readonly string[], b: readonly string[]): boolean =>
  a.some((one) => one === '*' || allows(b, one));

function entriesMeet(a: string, b: string): boolean {
  const [ours, theirs] = [a.split('/'), b.split('/')];
  return [0, 1].every((part) => meet([ours[part] ?? ''], [theirs[part] ?? '']));
}

const rulesMeet = (own: MatchRule, other: MatchRule): boolean =>
  other.scope !== 'Cluster' &&
  meet(own.operations, other.operations) &&
  meet(own.apiGroups, other.apiGroups) &&
  own.resources.some((a) => other.resources.some((b) => entriesMeet(a, b)));

/** The rule by which a tenant's webhook could undo one of `policies`, in a namespace with these labels. */
export function whereUndoing(
  webhook: Webhook,
  policies: UndoablePolicy[],
  labels: Record<string, string>,
): Remark | undefined {
  if (webhook.type !== 'Mutating' || (isShadow(webhook) && !webhook.enforceIn)) return undefined;
  const theirs = policies
    .filter(({ namespaceSelectors }) => namespaceSelectors.every((one) => selects(one, labels)))
    .flatMap(({ rules }) => rules);
  const index = (webhook.rules ?? []).findIndex((own) => theirs.some((other) => rulesMeet(own, other)));
  if (index < 0) return undefined;
  return {
    path: ['rules', index],
    message:
      "could undo an administrator's mutating policy; ask for that to have reinvocationPolicy IfNeeded, no objectSelector, and no match condition on the object",
  };
}
