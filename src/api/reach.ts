import type { MatchRule } from './matching.js';

// Which resources a webhook's rules can reach.

export type Target = [group: string, resource: string];

export const seesDeletions = ({ operations }: MatchRule): boolean =>
  operations.includes('DELETE') || operations.includes('*');

export const rulesOn = (rules: MatchRule[], [name]: Target): MatchRule[] =>
  rules.filter(({ apiGroups }) => apiGroups.includes('*') || apiGroups.includes(name));
export const parentOf = (entry: string): string | undefined => entry.split('/')[0];
export const reaches = (rules: MatchRule[], target: Target, by = ['*', target[1]]): boolean =>
  rulesOn(rules, target).some(({ resources }) =>
    resources.some((entry) => by.includes(parentOf(entry) ?? '')),
  );
