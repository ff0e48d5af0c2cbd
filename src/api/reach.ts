import type { MatchRule } from './matching.js';

// Which resources a webhook's rules can reach.

export type Target = [group: string, resource: string];

export const inApiGroup = (name: string, ...resources: string[]): Target[] =>
  resources.map((resource) => [name, resource]);

/** Whether one of a rule's lists takes this value, by name or by `*`. */
export const allows = (patterns: readonly string[], value: string): boolean =>
  patterns.includes('*') || patterns.includes(value);

export const seesDeletions = ({ operations }: MatchRule): boolean => allows(operations, 'DELETE');

export const rulesOn = (rules: MatchRule[], [name]: Target): MatchRule[] =>
  rules.filter(({ apiGroups }) => allows(apiGroups, name));
/** The resource in an entry such as `pods/exec`. */
export const pluralOf = (entry: string): string => entry.split('/')[0] ?? '';
export const reaches = (rules: MatchRule[], target: Target, by = ['*', target[1]]): boolean =>
  rulesOn(rules, target).some(({ resources }) => resources.some((entry) => by.includes(pluralOf(entry))));

/** A CRD's group has a dot, and may end in `k8s.io` too, as the Gateway API's does. These are Kubernetes' own. */
export const DOTTED_BUILT_IN_GROUPS = [
  ...['admissionregistration', 'apiextensions', 'apiregistration', 'authentication', 'authorization'],
  ...['certificates', 'coordination', 'discovery', 'events', 'flowcontrol.apiserver', 'internal.apiserver'],
  ...['networking', 'node', 'rbac.authorization', 'resource', 'scheduling', 'storage', 'storagemigration'],
].map((name) => `${name}.k8s.io`);

export const isCustomGroup = (group: string): boolean =>
  group.includes('.') && !DOTTED_BUILT_IN_GROUPS.includes(group);
