import type { Conversion } from '../api/conversion.js';
import { type Json, printJson } from '../common/json.js';
import { EVERY, printPointer } from '../common/pointer.js';
import type { Crd } from '../kube/resources.js';
import { type Version, versionsOf } from '../schema/custom.js';
import type { Schema } from '../schema/schema.js';
import { itemsOf, RESOURCE_FIELDS, schemaAt } from '../schema/structural.js';
import { describe, fieldAt } from './check-rule.js';
import { checkRules, type ConversionProblem } from './check.js';
import { destination, isMove, pairings, parseRules, reverse, type Rule, type Shape } from './rules.js';
import { translation } from './scalars.js';
import { carrier, holder, shareType, typesOf } from './shapes.js';
import { isBelow, samePath, startsWith } from './values.js';

/** Valid fields and values that will not read in the other version as their author expects. None for rules that are refused. */
export const conversionWarnings = (conversion: Conversion, crd: Crd): ConversionProblem[] =>
  problemsOf(conversion, crd, false);

/** The values that a schema lists, and that a rule would make read as another: the other version's default. */
export const misreadValues = (conversion: Conversion, crd: Crd): ConversionProblem[] =>
  problemsOf(conversion, crd, true);

/** Why a new conversion is refused. */
export const checkConversion = (conversion: Conversion, crd: Crd): ConversionProblem[] => [
  ...checkRules(conversion, crd),
  ...misreadValues(conversion, crd),
];

function problemsOf(conversion: Conversion, crd: Crd, misread: boolean): ConversionProblem[] {
  const sides = versionsOf(crd);
  const hub = sides.get(conversion.hub);
  if (!hub || checkRules(conversion, crd).length > 0) return [];
  return conversion.versions.flatMap(({ name, fields = [] }, index) => {
    const spoke = sides.get(name) as Version;
    const rules = parseRules(fields);
    return [...surprises(spoke, hub, rules, keysOf(rules)), ...surprises(hub, spoke, rules.map(reverse), [])]
      .filter((one) => Boolean(one.misread) === misread)
      .map(({ rule, message }) => ({
        path: ['versions', index, ...(rule < 0 ? [] : ['fields', rule])],
        message,
      }));
  });
}

interface Surprise {
  /** The index of the rule behind it, or -1. */
  rule: number;
  message: string;
  misread?: boolean;
}

/** A field in one version, and its place in the other. */
interface Pair {
  field: string;
  /** The other version. */
  version: string;
  here: Schema;
  there: Schema;
  rule?: Rule;
}

/** The hub's fields that hold a map's key. A spoke's key may cover a field of the hub, as spokes lack many. */
const keysOf = (rules: Rule[]): string[][] =>
  rules.flatMap(({ to, as, key = '' }) => (as === 'KeyedList' ? [[...to, EVERY, key]] : []));

/** Follows each field of the source to its place in the target. */
function surprises(source: Version, target: Version, rules: Rule[], keys: string[][]): Surprise[] {
  const moves = pairings(rules);
  const backwards = moves.map(reverse);
  const claimed = [...moves.map(({ to }) => to), ...keys];
  const found: Surprise[] = [];

  function visit(path: string[]): void {
    const to = destination(moves, path);
    const here = singleAt(source.schema, path, moves);
    const there = singleAt(target.schema, to, backwards);
    const field = `${printPointer(path)} of ${source.name}`;
    const isKey = rules.some(
      ({ from, as, key = '' }) => as === 'Map' && samePath([...from, EVERY, key], path),
    );
    // A deprecated field is read through its own rule.
    const isOld = rules.some(({ from, deprecated }) => deprecated && samePath(from, path));
    if (!here || isKey) return;
    if (!moves.some(({ from }) => isBelow(from, path))) {
      if (!there) return;
      const owner = destination(backwards, to);
      if (isOld && !samePath(owner, path)) return;
      if (!samePath(owner, path) || keys.some((key) => samePath(key, to))) {
        const holds = samePath(owner, path) ? "the map's key" : `${printPointer(owner)} of ${source.name}`;
        found.push({
          rule: rules.findLastIndex((rule) => pairings([rule]).some((move) => startsWith(to, move.to))),
          message: `${field} cannot be read in ${target.name}, where ${printPointer(to)} holds ${holds}; it is only kept in an annotation. Add a rule that gives it a place of its own`,
        });
        return;
      }
      const rule = rules.findIndex((one) => isMove(one) && samePath(one.from, path));
      const pair = { field, version: target.name, here, there, rule: rules[rule] };
      const message = typeClash(pair) ?? outsideEnum(pair) ?? readAsDefault(pair);
      if (message) found.push({ rule, message, misread: isMisread(pair) });
    }
    const names = new Set([
      ...[here, there].flatMap(memberNames),
      ...moves.filter(({ from }) => isBelow(from, path)).map(({ from }) => from[path.length] as string),
      ...claimed.filter((other) => isBelow(other, to)).map((other) => other[to.length] as string),
    ]);
    for (const name of names) if (path.length > 0 || !RESOURCE_FIELDS.includes(name)) visit([...path, name]);
  }

  visit([]);
  for (const { from } of moves) if (from[0] === 'metadata') visit(from);
  return found;
}

const memberNames = (schema: Schema = {}): string[] => [
  ...Object.keys(schema.properties ?? {}),
  ...((schema.items ?? schema.additionalProperties) ? [EVERY] : []),
];

/** The schema at a path, with a list that stands for a single value taken as its item, under the list's default. */
function singleAt(root: Schema, path: string[], rules: Rule[]): Schema | undefined {
  const list = rules.find(({ from, as }) => as === 'Scalar' && startsWith(path, from))?.from;
  if (!list) return fieldAt(root, path);
  const schema = schemaAt(root, list) ?? {};
  return schemaAt({ ...itemsOf(schema), default: schema.default }, path.slice(list.length));
}

const instead = ({ there }: Pair): string =>
  there.default === undefined ? 'absent' : `its default, ${printJson(there.default)}`;

function typeClash(pair: Pair): string | undefined {
  const { field, version, here, there, rule } = pair;
  if (rule || shareType(here, there)) return undefined;
  return `${field} is ${describe(here)}, but ${describe(there)} in ${version}, where it reads as ${instead(pair)}. Add a rule for it`;
}

/** The valid values of a field, where they can be listed. */
const valuesOf = (schema: Schema): Json[] | undefined =>
  schema.enum?.filter((value) => value !== null) ?? (schema.type === 'boolean' ? [true, false] : undefined);

const converted = ({ here, there, rule }: Pair, value: Json): Json | undefined => {
  const translate = rule && translation(rule, here, there);
  return translate ? translate(value) : value;
};

const listed = (values: Json[]): string =>
  values.slice(0, 5).map(printJson).join(', ') + (values.length > 5 ? ', ...' : '');

/** The item of a list has no default of its own, so a value outside its enum is left out. */
const carries = ({ there, rule }: Pair): ((value: Json) => boolean) =>
  (rule?.as === 'List' ? holder : carrier)(there);

function outsideEnum(pair: Pair): string | undefined {
  const { field, version, here, there } = pair;
  const outside = valuesOf(here)?.filter((value) => {
    const result = converted(pair, value);
    return result !== undefined && carries(pair)(result) && !holder(there)(result);
  });
  if (!outside?.length || readAsDefault(pair)) return undefined;
  return `${field} can be ${listed(outside)}, which the enum in ${version} lacks. It passes as it is rather than read as ${instead(pair)}. Map it with "values", or add it to the enum`;
}

const isMisread = (pair: Pair): boolean =>
  pair.rule !== undefined && pair.there.default !== undefined && listedAndLost(pair).length > 0;

const listedAndLost = (pair: Pair): Json[] =>
  (valuesOf(pair.here) ?? []).filter((value) => {
    const result = converted(pair, value);
    return result === undefined || !carries(pair)(result);
  });

function readAsDefault(pair: Pair): string | undefined {
  const { field, version, there } = pair;
  const lost = there.default === undefined ? undefined : lostValues(pair);
  const remedy = isMisread(pair) ? 'Map it with "values"' : 'Rule that out in the schema';
  return (
    lost &&
    `${field} can be ${lost}, which reads in ${version} as ${instead(pair)}. ${remedy}, or remove the default`
  );
}

const orFraction = (what: string, { there }: Pair, unit: string): string =>
  `text that is no ${what}${there.type === 'number' ? '' : `, or no whole number of ${unit}`}`;

/** What each of these shapes cannot convert, of all that the field's type allows. */
const UNREADABLE: Partial<Record<Shape, (pair: Pair) => string | undefined>> = {
  Seconds: (pair) => orFraction('duration', pair, 'seconds'),
  Bytes: (pair) => orFraction('quantity', pair, 'bytes'),
  Duration: ({ here }) =>
    here.format === 'int32' ? undefined : 'a number that no duration can hold, such as 10000000000',
  Quantity: ({ here }) =>
    here.type === 'integer' ? undefined : 'a value that no quantity can hold, such as 1e-10',
  Split: ({ there }) =>
    there.items?.type === 'string' && !there.items.enum && there['x-kubernetes-list-type'] !== 'set'
      ? undefined
      : 'text with an item that the list cannot hold',
  Join: ({ here, rule }) =>
    here.items?.type === 'string' && !here.items.enum
      ? `a list with "${rule?.separator}" in an item`
      : undefined,
};

const READS_TEXT: Shape[] = ['Number', 'Seconds', 'Bytes', 'Split'];

/** Names the valid values that the target cannot hold, if there are any. */
function lostValues(pair: Pair): string | undefined {
  const { here, there, rule } = pair;
  if (valuesOf(here)) {
    const lost = listedAndLost(pair);
    if (lost.length > 0) return listed(lost);
  } else if ('pattern' in here && rule?.as && READS_TEXT.includes(rule.as)) {
    // The pattern may rule all such text out. `proof/fields/unreadable.ts` finds what it allows.
    return undefined;
  } else if (rule?.as && rule.as in UNREADABLE) {
    return UNREADABLE[rule.as]?.(pair);
  } else if (rule?.as === 'Number') {
    return there['x-kubernetes-int-or-string'] && rule.values
      ? undefined
      : `text that is not ${describe(there)}`;
  } else if (rule?.as !== 'Map' && rule?.as !== 'KeyedList') {
    const types =
      rule?.as === 'String'
        ? typesOf(here).filter((type) => type !== 'integer' && type !== 'number')
        : typesOf(here);
    const fits = types.every((type) => typesOf(there).includes(type));
    if (!fits || (rule?.as === 'List' && there.enum)) return 'a value that has no counterpart';
  }
  return rule?.as === 'Scalar' ? 'an empty list' : undefined;
}
