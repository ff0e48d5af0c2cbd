// A request must match both a policy and its binding. A webhook has one set of rules and selectors for the two.
import { isDeepStrictEqual } from 'node:util';
import { type MatchRule, printRequirement, type Selector } from '../../api/matching.js';
import { allows } from '../../api/reach.js';
import { requirementsOf } from '../../admission/selectors.js';
import type { MatchResources } from '../../kube/resources.js';
import type { Remark } from '../../manifests/diagnostic.js';

/** Groups that every supported Kubernetes serves in one version, so that `matchPolicy` makes no difference. */
const SINGLE_VERSION = ['', 'apps', 'batch', 'policy', 'rbac.authorization.k8s.io', 'discovery.k8s.io'];

const hasOneVersion = ({ apiGroups }: MatchRule): boolean =>
  apiGroups.every((group) => SINGLE_VERSION.includes(group));

/** `refusals` are about the binding's fields, and say where the result would not match the same requests. */
export function intersect(
  policy: MatchResources,
  binding: MatchResources,
): { match: MatchResources; refusals: Remark[] } {
  const [ours, theirs] = [policy, binding].map(({ matchPolicy = 'Equivalent' }) => matchPolicy);
  const refusals: Remark[] = [];
  const refuse = (path: Remark['path'], why: string): unknown =>
    refusals.push({ path, message: `one webhook cannot express this together with the policy: ${why}` });

  const narrowed = binding.resourceRules?.flatMap((rule, index) => {
    const pairs = (policy.resourceRules ?? []).flatMap((own) => {
      const both = commonRule(own, rule);
      return both ? { own, both } : [];
    });
    // Under Equivalent, two rules for different versions of a resource match the same requests.
    const exact = pairs.every(
      ({ own, both }) =>
        (ours === 'Exact' && theirs === 'Exact') ||
        hasOneVersion(both) ||
        rule.apiVersions.includes('*') ||
        (theirs === 'Equivalent' && own.apiVersions.every((version) => rule.apiVersions.includes(version))),
    );
    if (!exact)
      refuse(['resourceRules', index, 'apiVersions'], 'the two choose versions differently; use "*" here');
    return pairs.map(({ both }) => both).filter(({ apiVersions }) => apiVersions.length > 0);
  });
  const resourceRules = binding.resourceRules?.length ? narrowed : policy.resourceRules;
  if (resourceRules?.length === 0 && refusals.length === 0)
    refusals.push({
      path: ['resourceRules'],
      message: 'no request matches both these rules and those of the policy',
    });

  for (const [index, rule] of binding.excludeResourceRules?.entries() ?? []) {
    if (ours !== theirs && !rule.apiVersions.includes('*') && !hasOneVersion(rule))
      refuse(['excludeResourceRules', index, 'apiVersions'], 'the two differ in matchPolicy; use "*" here');
  }
  const seesUpdates = resourceRules?.some(({ operations }) => allows(operations, 'UPDATE'));
  const [a, b] = [policy.objectSelector, binding.objectSelector];
  if (seesUpdates && !includes(a, b) && !includes(b, a)) {
    refuse(
      ['objectSelector'],
      'on UPDATE, the old object may match one objectSelector and the new object the other; move one into the other',
    );
  }
  return {
    refusals,
    match: {
      matchPolicy: policy.matchPolicy,
      namespaceSelector: commonSelector(policy.namespaceSelector, binding.namespaceSelector),
      objectSelector: commonSelector(a, b),
      resourceRules: resourceRules && distinct(resourceRules),
      excludeResourceRules: [...(policy.excludeResourceRules ?? []), ...(binding.excludeResourceRules ?? [])],
    },
  };
}

const distinct = <T>(items: T[]): T[] =>
  items.filter((item, index) => items.findIndex((other) => isDeepStrictEqual(item, other)) === index);

const common = <T extends string>(a: T[], b: T[]): T[] =>
  a.includes('*' as T) ? b : a.filter((value) => allows(b, value));

/** Undefined if no request can match both, whatever its version. */
function commonRule(a: MatchRule, b: MatchRule): MatchRule | undefined {
  const [scope] = common([a.scope ?? '*'], [b.scope ?? '*']);
  const [namesA = [], namesB = []] = [a.resourceNames, b.resourceNames];
  const bothNamed = namesA.length > 0 && namesB.length > 0;
  const names = bothNamed ? namesA.filter((name) => namesB.includes(name)) : [...namesA, ...namesB];
  const rule = {
    apiGroups: common(a.apiGroups, b.apiGroups),
    apiVersions: common(a.apiVersions, b.apiVersions),
    operations: common(a.operations, b.operations),
    resources: commonResources(a.resources, b.resources),
    ...(names.length > 0 && { resourceNames: names }),
    ...(scope !== '*' && { scope }),
  };
  const lists = [rule.apiGroups, rule.operations, rule.resources, ...(bothNamed ? [names] : [])];
  return scope && lists.every(({ length }) => length > 0) ? rule : undefined;
}

/** `pods` has the empty subresource, which `pods/*` takes too. */
function commonEntry(a: string, b: string): string | undefined {
  const [[pluralA = '', subA = ''], [pluralB = '', subB = '']] = [a.split('/'), b.split('/')];
  const [[plural], [subresource]] = [common([pluralA], [pluralB]), common([subA], [subB])];
  if (plural === undefined || subresource === undefined) return undefined;
  return subresource ? `${plural}/${subresource}` : plural;
}

function commonResources(a: string[], b: string[]): string[] {
  const entries = [...new Set(a.flatMap((one) => b.flatMap((other) => commonEntry(one, other) ?? [])))];
  // The API server refuses an entry beside a wildcard that covers it.
  const wildcards = entries.filter((entry) => entry.includes('*'));
  return entries.filter(
    (entry) => !wildcards.some((other) => other !== entry && commonEntry(entry, other) === entry),
  );
}

/** Whether `a` has every requirement of `b`. */
function includes(a: Selector | undefined, b: Selector | undefined): boolean {
  const required = requirementsOf(a).map(printRequirement);
  return requirementsOf(b).every((one) => required.includes(printRequirement(one)));
}

function commonSelector(a: Selector = {}, b: Selector = {}): Selector | undefined {
  if (includes(a, b)) return requirementsOf(a).length > 0 ? a : undefined;
  if (includes(b, a)) return b;
  return { matchExpressions: distinct([...requirementsOf(a), ...requirementsOf(b)]) };
}
