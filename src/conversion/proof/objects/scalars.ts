import type { Json } from '../../../common/json.js';
import { memoize } from '../../../common/memo.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { typesOf } from '../../shapes.js';
import { allowsItself, formatExamples, patternOf } from './constraints.js';
import { Random } from './random.js';

// Plain values first, then those that conversions tend to get wrong.
const TEXTS = [
  'a',
  'b',
  '1',
  '',
  '007',
  '1.5',
  'true',
  'A b',
  'a,b',
  'a:b/c',
  'a:80',
  'é',
  '90s',
  '1.5s',
  '5m',
  '1Gi',
];
const NUMBERS = [1, 0, 2, 7, -1, 90, 1000, 3600, 2 ** 30, 0.5];

/** The pattern that controller-gen gives every Quantity also allows text that Kubernetes cannot read, such as `1e.5`. */
const isQuantity = ({ pattern = '' }: CrdSchema): boolean => pattern.includes('([KMGTPE]i)|[numkMGTPE]');
const QUANTITIES = ['1', '0', '1Gi', '1024Mi', '1.5Gi', '500M', '1e3'];

const FROM_PATTERN = 40;
const LONGEST = 4096;

function textsOf(schema: CrdSchema): string[] {
  const known = formatExamples(schema) ?? (isQuantity(schema) ? QUANTITIES : undefined);
  if (known) return known;
  const least = Math.min(Number(schema.minLength ?? 0), LONGEST);
  const branches = [schema, ...(schema.allOf ?? []), ...(schema.anyOf ?? []), ...(schema.oneOf ?? [])];
  const random = new Random(0);
  const examples = branches
    .flatMap((branch) => patternOf(branch) ?? [])
    .flatMap((pattern) =>
      Array.from({ length: FROM_PATTERN }, (_, index) =>
        pattern.example(random, 1 + (index % 2) * (1 + least)),
      ),
    );
  return [
    ...TEXTS.map((text) => text.padEnd(least, text)),
    ...examples.filter(({ length }) => length <= LONGEST).sort((a, b) => a.length - b.length),
  ];
}

function numbersOf({ minimum, maximum, multipleOf = 1 }: CrdSchema): number[] {
  const step = Number(multipleOf);
  const bounds = [minimum, maximum].flatMap((bound) => (bound === undefined ? [] : Number(bound)));
  const near = bounds.flatMap((bound) =>
    [-1, 0, 1].map((offset) => (Math.round(bound / step) + offset) * step),
  );
  const middle = bounds.reduce((sum, bound) => sum + bound / bounds.length, 0);
  // Beyond 2^53 a handler would be given a bigint, which few expect and no real object holds.
  return [...NUMBERS.map((number) => number * step), ...bounds, ...near, middle].filter(
    (number) => Math.abs(number) <= Number.MAX_SAFE_INTEGER,
  );
}

/** Valid values of a field that are no list or object, the plainest first. */
export const scalarsOf = memoize((schema: CrdSchema): Json[] => {
  const types = typesOf(schema);
  const candidates = schema.enum ?? [
    ...(types.includes('string') ? textsOf(schema) : []),
    ...(types.includes('integer') ? numbersOf(schema) : []),
    ...(types.includes('boolean') ? [true, false] : []),
    ...(schema.anyOf ?? schema.oneOf ?? []).flatMap((branch) => branch.enum ?? []),
  ];
  return [...new Set(candidates)].filter((value) => value !== null && allowsItself(schema, value));
});
