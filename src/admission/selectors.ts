import type { Requirement, Selector } from '../api/matching.js';

export type Labels = Record<string, string>;

export const NAME_LABEL = 'kubernetes.io/metadata.name';

export const requirementsOf = ({ matchLabels = {}, matchExpressions = [] }: Selector = {}): Requirement[] => [
  ...Object.entries(matchLabels).map(([key, value]): Requirement => ({
    key,
    operator: 'In',
    values: [value],
  })),
  ...matchExpressions,
];

function holds({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  const found = value !== undefined && (!operator.endsWith('In') || values.includes(value));
  return found === (operator === 'In' || operator === 'Exists');
}

export const selects = (selector: Selector | undefined, labels: Labels): boolean =>
  requirementsOf(selector).every((one) =>
    holds(one, Object.hasOwn(labels, one.key) ? labels[one.key] : undefined),
  );

/** Stands for every value that a selector does not name. No label can have it. */
const ANOTHER = '?';

/** The values of one label that a selector takes. `undefined` is the label's absence. */
export function valuesTaken(selector: Selector | undefined, label: string): (string | undefined)[] {
  const requirements = requirementsOf(selector).filter(({ key }) => key === label);
  const candidates = requirements.find(({ operator }) => operator === 'In')?.values ?? [undefined, ANOTHER];
  return candidates.filter((value) => requirements.every((one) => holds(one, value)));
}
