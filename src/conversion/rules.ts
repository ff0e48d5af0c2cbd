import type { FieldRule } from '../api/conversion.js';
import type { Json } from '../common/json.js';
import { EVERY, parsePointer } from '../common/pointer.js';
import { samePath, startsWith } from './values.js';

export type Shape = NonNullable<FieldRule['as']>;

const ENDS = ['from', 'to'] as const;
type End = (typeof ENDS)[number];
const otherEnd = (end: End): End => (end === 'from' ? 'to' : 'from');

/** A field rule, read in one direction. */
export interface Rule {
  from: string[];
  to: string[];
  values?: [from: string, to: string][];
  /** Further values of the source, and of the target, each with the other side's value that it means. */
  aliases?: [from: string, to: string][];
  targetAliases?: [to: string, from: string][];
  as?: Shape;
  key?: string;
  separator?: string;
  constant?: { side: End; value: Json };
  /** Names the side where the schemas cannot: every version has labels and annotations. */
  deprecated?: boolean | End;
}

/** A rule with no `*` in its paths. What follows a `*` is in `members`, relative to one item. */
export interface Move extends Rule {
  members: Rule[];
}

const OPPOSITE: Record<Shape, Shape> = {
  List: 'Scalar',
  Scalar: 'List',
  Number: 'String',
  String: 'Number',
  Map: 'KeyedList',
  KeyedList: 'Map',
  Seconds: 'Duration',
  Duration: 'Seconds',
  Bytes: 'Quantity',
  Quantity: 'Bytes',
  Split: 'Join',
  Join: 'Split',
};

/** A constant has an empty path on its other side. */
export const parseRule = ({ from, to, values, aliases, constant, ...rest }: FieldRule): Rule => ({
  ...rest,
  from: parsePointer(from ?? ''),
  to: parsePointer(to ?? ''),
  values: values && Object.entries(values),
  // Sorted, as the API server returns them, since the first may stand for the others.
  aliases: aliases && Object.entries(aliases).sort(([a], [b]) => (a < b ? -1 : 1)),
  constant: from && to ? undefined : { side: from ? 'from' : 'to', value: constant as Json },
});

/** A label or annotation is the old field, unless a rule pairs it with a successor. */
function withDeprecatedSide(rule: Rule, rules: Rule[]): Rule {
  const isOld = (end: End): boolean =>
    rule[end][0] === 'metadata' && !rules.some((other) => isMove(other) && samePath(other[end], rule[end]));
  return rule.deprecated ? { ...rule, deprecated: ENDS.find(isOld) ?? true } : rule;
}

/** A version's rules. On its other side, a constant has the path that the rest of the rules give it. */
export function parseRules(fields: FieldRule[] = []): Rule[] {
  const written = fields.map(parseRule);
  const rules = written.map((rule) => withDeprecatedSide(rule, written));
  const moves = pairings(rules);
  return rules.map((rule) => {
    if (!rule.constant) return rule;
    return rule.constant.side === 'from'
      ? { ...rule, to: destination(moves, rule.from) }
      : { ...rule, from: destination(moves.map(reverse), rule.to) };
  });
}

export const reverse = (rule: Rule): Rule => ({
  ...rule,
  from: rule.to,
  to: rule.from,
  values: rule.values?.map(([a, b]) => [b, a]),
  aliases: rule.targetAliases,
  targetAliases: rule.aliases,
  as: rule.as && OPPOSITE[rule.as],
  constant: rule.constant && { ...rule.constant, side: otherEnd(rule.constant.side) },
  deprecated: typeof rule.deprecated === 'string' ? otherEnd(rule.deprecated) : rule.deprecated,
});

/** Whether a rule gives a field its place. The others only fill a place that stays empty. */
export const isMove = ({ constant, deprecated }: Rule): boolean => !constant && !deprecated;

/** Every pair of places that rules tie together: their fields, and the lists and maps on the way. */
export const pairings = (rules: Rule[]): Rule[] => [
  ...rules.filter(isMove),
  ...rules.filter(({ constant }) => !constant).flatMap(collectionsOf),
];

/** Splits rules at their first `*`. A rule about the items of a collection moves the collection too. */
export function movesOf(rules: Rule[]): Move[] {
  const moves: Move[] = rules
    .filter((rule) => isMove(rule) && !rule.from.includes(EVERY))
    .map((rule) => ({ ...rule, members: [] }));
  for (const rule of rules.filter(({ from }) => from.includes(EVERY))) {
    const from = rule.from.slice(0, rule.from.indexOf(EVERY));
    const to = rule.to.slice(0, rule.to.indexOf(EVERY));
    let move = moves.find((other) => samePath(other.from, from));
    if (!move) moves.push((move = { from, to, members: [] }));
    move.members.push({ ...rule, from: rule.from.slice(from.length + 1), to: rule.to.slice(to.length + 1) });
  }
  return moves;
}

/** Where a path ends up: the closest rule above it decides, and with none it stays. */
export function destination(rules: Rule[], path: string[]): string[] {
  const [closest] = rules
    .filter(({ from }) => startsWith(path, from))
    .sort((a, b) => b.from.length - a.from.length);
  return closest ? [...closest.to, ...path.slice(closest.from.length)] : path;
}

const beforeEachStar = (path: string[]): string[][] =>
  path.flatMap((key, index) => (key === EVERY ? [path.slice(0, index)] : []));

/** The lists and maps that a rule goes through, paired in order. */
export function collectionsOf(rule: Rule): Rule[] {
  const targets = beforeEachStar(rule.to);
  return beforeEachStar(rule.from).map((from, index) => ({ from, to: targets[index] ?? [] }));
}
