import { isDeepStrictEqual } from 'node:util';
import type { FieldRule } from '../api/conversion.js';
import { type Json, printJson } from '../common/json.js';
import { EVERY, printPointer } from '../common/pointer.js';
import type { Version } from '../schema/custom.js';
import type { Schema } from '../schema/schema.js';
import {
  canBe,
  fieldOf,
  itemsOf,
  membersOf,
  otherFields,
  RESOURCE_FIELDS,
  schemaAt,
} from '../schema/structural.js';
import { storable } from './code/prune.js';
import { KEPT_ANNOTATION } from './kept.js';
import { deprecatedSide, Layout } from './layout.js';
import { isMetadataEntry, isValidKey, metadataSchema, syntaxOf } from './metadata.js';
import { collectionsOf, isMove, pairings, reverse, type Rule, type Shape } from './rules.js';
import { literal } from './scalars.js';
import { holder, LABEL_FORMAT, shareType, typesOf } from './shapes.js';
import { isBelow, samePath } from './values.js';

export interface Problem {
  field: keyof FieldRule;
  message: string;
}

const problem = (field: Problem['field'], message: string | undefined): Problem | undefined =>
  message === undefined ? undefined : { field, message };

const stars = (path: string[]): number => path.filter((key) => key === EVERY).length;
const isMap = (schema: Schema): boolean => otherFields(schema) !== undefined && !schema.properties;
const isScalar = (schema: Schema): boolean => schema.type !== 'object' && schema.type !== 'array';

export function describe(schema: Schema): string {
  if (schema.format === LABEL_FORMAT) return 'a label value';
  if (schema['x-kubernetes-int-or-string']) return 'an integer or string';
  if (schema.type === 'object') return isMap(schema) ? 'a map' : 'an object';
  if (schema.type === 'array') return 'a list';
  return schema.type ? `${schema.type === 'integer' ? 'an' : 'a'} ${schema.type}` : 'untyped';
}

/** The schema at a path that a rule may name. */
export const fieldAt = (root: Schema, path: string[]): Schema | undefined =>
  metadataSchema(path) ?? schemaAt(root, path);

/** The first thing that is wrong with one rule. */
export function checkRule(rule: Rule, rules: Rule[], spoke: Version, hub: Version): Problem | undefined {
  if (rule.constant) {
    const given = rule.constant.side === 'from';
    return given
      ? checkConstant(rule, rules, 'from', spoke, hub)
      : checkConstant(reverse(rule), rules.map(reverse), 'to', hub, spoke);
  }
  const unreachable = problem('from', checkPath(rule.from, spoke)) ?? problem('to', checkPath(rule.to, hub));
  if (unreachable) return unreachable;
  if (stars(rule.from) !== stars(rule.to)) return problem('to', 'both paths need the same number of *');
  const at = ({ from, to }: Rule): [Version, Version] => [
    { name: spoke.name, schema: fieldAt(spoke.schema, from) ?? {} },
    { name: hub.name, schema: fieldAt(hub.schema, to) ?? {} },
  ];
  for (const pair of collectionsOf(rule)) {
    const [here, there] = at(pair);
    if (rules.some(({ from, as }) => as && samePath(from, pair.from)) || !differ(here, there)) continue;
    return problem(
      'to',
      `${printPointer(pair.from)} ${contrast(here, there)}; add a rule for it with "as" and "key"`,
    );
  }
  return (
    problem('deprecated', checkDeprecated(rule, rules, spoke, hub)) ?? checkShape(rule, rules, ...at(rule))
  );
}

/** With the constant on the `from` side. */
function checkConstant(
  rule: Rule,
  rules: Rule[],
  field: 'from' | 'to',
  here: Version,
  there: Version,
): Problem | undefined {
  const { from, constant } = rule;
  const unreachable =
    checkPath(from, here) ?? (from.at(-1) === EVERY ? 'a constant is for a field, not for *' : undefined);
  if (unreachable) return problem(field, unreachable);
  const { values, aliases = rule.targetAliases, as, key, separator, deprecated } = rule;
  const [extra] =
    Object.entries({ values, aliases, as, key, separator, deprecated }).find(([, set]) => set) ?? [];
  if (extra) return problem(extra as keyof FieldRule, `"${extra}" does not go with "constant"`);
  const layout = new Layout({ source: here.schema, target: there.schema }, pairings(rules));
  const isMade = (item: string[]): boolean =>
    layout.counterpart(item) !== undefined || layout.moves.some((move) => isBelow(move.from, item));
  const lacking = collectionsOf(rule).find(
    (pair) => !layout.sameField(pair.from) || !isMade([...pair.from, EVERY]),
  );
  if (lacking)
    return problem(field, `${there.name} has nothing that becomes an item of ${printPointer(lacking.from)}`);
  const schema = fieldAt(here.schema, from) ?? {};
  const value = constant?.value ?? null;
  if (holder(schema)(value) && isDeepStrictEqual(storable(value, schema), value)) return undefined;
  return problem('constant', notAValue(value, { name: here.name, schema }));
}

function checkDeprecated(rule: Rule, rules: Rule[], spoke: Version, hub: Version): string | undefined {
  if (!rule.deprecated) return undefined;
  const layout = new Layout({ source: spoke.schema, target: hub.schema }, pairings(rules));
  const side = deprecatedSide(layout, rule);
  if (!side) {
    return rule.deprecated === true && layout.counterpart(rule.from)
      ? `each of the two fields has a place in the other version already; remove the rule`
      : `neither ${spoke.name} nor ${hub.name} has a successor beside the field; add a rule for that, or remove "deprecated"`;
  }
  const end = side === 'source' ? 'from' : 'to';
  if (rule[end].at(-1) === EVERY) return 'only a field can be deprecated, not *';
  const lossy =
    side === 'source'
      ? checkSuccessor(rule, rules, layout)
      : checkSuccessor(reverse(rule), rules.map(reverse), layout.reversed);
  if (lossy) return lossy;
  if (rules.some((other) => other.constant?.side === end && samePath(other[end], rule[end])))
    return `${printPointer(rule[end])} has a constant; give that to its successor`;
  const first = rules.find((other) => other.deprecated && samePath(other[end], rule[end]));
  return first === rule ? undefined : `another rule reads ${printPointer(rule[end])} already`;
}

/** With the deprecated field on the `from` side. */
function checkSuccessor(rule: Rule, rules: Rule[], layout: Layout): string | undefined {
  const { sides, reversed } = layout;
  const successor = reversed.destination(rule.to);
  if (!layout.sameField(successor))
    return `the successor ${printPointer(successor)} has another type in the other version; add a rule with "as" for it, or remove "deprecated"`;
  // A rule that is inside on the other side too is reported as an overlap.
  const inner = rules.find(
    ({ from, to, constant }) => !constant && isBelow(from, successor) && !isBelow(to, rule.to),
  );
  if (inner)
    return `another rule names ${printPointer(inner.from)}, a part of the successor ${printPointer(successor)}; write a deprecated rule for each field of ${printPointer(rule.from)} instead`;
  if (rule.to.at(-1) !== EVERY) return undefined;
  // An item that the successor cannot hold is left out on the way back, and the old field with it.
  const [old = {}, current = {}] = [rule.from, successor].map((path) => schemaAt(sides.source, path));
  const reading = (one?: Rule): unknown[] => [one?.as, one?.separator, one?.values, one?.aliases];
  const range = (schema: Schema): unknown[] => [typesOf(schema), schema.format, schema.enum, schema.nullable];
  const move = rules.find((other) => isMove(other) && samePath(other.from, successor));
  const isAlike =
    isScalar(old) &&
    isScalar(schemaAt(sides.target, rule.to) ?? {}) &&
    isDeepStrictEqual([range(old), reading(rule)], [range(current), reading(move)]);
  if (isAlike) return undefined;
  return `a deprecated field can give a whole item only as a single value, with the same type, enum, "as" and "values" as its successor ${printPointer(successor)}; make the two alike, or remove this rule and read the field in code`;
}

function checkMetadataPath(path: string[]): string | undefined {
  if (!isMetadataEntry(path) || path[2] === EVERY)
    return 'a conversion cannot move metadata, except for one label or annotation, such as /metadata/labels/example.com~1team';
  const [, map, key] = path;
  if (key === KEPT_ANNOTATION) return `${key} holds the kept data`;
  const { key: syntax } = syntaxOf(map);
  return isValidKey(map, key) ? undefined : `"${key}" is not ${syntax?.name}: it must be ${syntax?.rule}`;
}

function checkPath(path: string[], { name, schema: root }: Version): string | undefined {
  if (path[0] === 'metadata') return checkMetadataPath(path);
  if (RESOURCE_FIELDS.includes(path[0] ?? '')) return `a conversion cannot move ${path[0]} or anything in it`;
  if (path[0] === EVERY) return 'a path must start with the name of a field';
  let schema = root;
  for (const [index, key] of path.entries()) {
    const parent = printPointer(path.slice(0, index)) || 'the top level';
    if (key === EVERY && schema.properties)
      return `* needs a list or map, but ${parent} is an object in ${name}`;
    const next = key === EVERY ? membersOf(schema) : fieldOf(schema, key);
    if (next) schema = next;
    else if (schema.type === 'array') return `${parent} is a list in ${name}; write * for its items`;
    else if (key === EVERY) return `* needs a list or map, but ${parent} is ${describe(schema)} in ${name}`;
    else {
      const known = Object.keys(schema.properties ?? {});
      const has = known.length > 0 ? `has ${known.slice(0, 20).join(', ')}` : `is ${describe(schema)}`;
      return `${name} has no field ${printPointer(path.slice(0, index + 1))}; ${parent} ${has}`;
    }
  }
  return undefined;
}

const differ = (here: Version, there: Version): boolean => !shareType(here.schema, there.schema);

const contrast = (here: Version, there: Version): string =>
  `is ${describe(here.schema)} in ${here.name} and ${describe(there.schema)} in ${there.name}`;

const isNumeric = (schema: Schema): boolean => typesOf(schema).includes('integer');

/** What each shape needs of the two schemas, seen from the spoke. */
const SHAPES: Record<Shape, [needs: string, fits: (here: Schema, there: Schema) => boolean]> = {
  Map: ['a list of objects and a map', (here, there) => here.items?.type === 'object' && isMap(there)],
  KeyedList: ['a map and a list of objects', (here, there) => SHAPES.Map[1](there, here)],
  List: ['a single value and a list', (here, there) => here.type !== 'array' && there.type === 'array'],
  Scalar: ['a list and a single value', (here, there) => SHAPES.List[1](there, here)],
  Number: ['a string and a number', (here, there) => typesOf(here).includes('string') && isNumeric(there)],
  String: ['a number and a string', (here, there) => SHAPES.Number[1](there, here)],
  Seconds: ['a string and a number', (here, there) => SHAPES.Number[1](here, there)],
  Duration: ['a number and a string', (here, there) => SHAPES.Number[1](there, here)],
  Bytes: ['a string and a number', (here, there) => SHAPES.Number[1](here, there)],
  Quantity: ['a number and a string', (here, there) => SHAPES.Number[1](there, here)],
  Split: ['a string and a list', (here, there) => typesOf(here).includes('string') && there.type === 'array'],
  Join: ['a list and a string', (here, there) => SHAPES.Split[1](there, here)],
};

function checkShape(rule: Rule, rules: Rule[], here: Version, there: Version): Problem | undefined {
  const { as, key, values, aliases, separator } = rule;
  const keyed = as === 'Map' || as === 'KeyedList';
  if (keyed !== (key !== undefined))
    return problem('key', '"key" goes with "as: Map" or "as: KeyedList", and only with those');
  const joined = as === 'Split' || as === 'Join';
  if (joined !== (separator !== undefined))
    return problem('separator', '"separator" goes with "as: Split" or "as: Join", and only with those');
  if (as && !SHAPES[as][1](here.schema, there.schema)) {
    return problem('as', `"as: ${as}" needs ${SHAPES[as][0]}, but the field ${contrast(here, there)}`);
  }
  if (as === 'Map') return checkKeyed(rule, rules, here, there);
  if (as === 'KeyedList') return checkKeyed(reverse(rule), rules.map(reverse), there, here);

  const item = (side: Version): Version => ({ ...side, schema: itemsOf(side.schema) ?? {} });
  const text = (side: Version): Version => ({ ...side, schema: { type: 'string' } });
  const from = as === 'Scalar' || as === 'Join' ? item(here) : as === 'Split' ? text(here) : here;
  const to = as === 'List' || as === 'Split' ? item(there) : as === 'Join' ? text(there) : there;
  if (values ?? aliases) return checkValues(rule, from, to);
  if (joined) {
    const { name, schema } = as === 'Split' ? to : from;
    if (typesOf(schema).includes('string') || isNumeric(schema)) return undefined;
    return problem(
      'as',
      `"as: ${as}" needs a list of strings or numbers, but each item is ${describe(schema)} in ${name}`,
    );
  }
  if (as && as !== 'List' && as !== 'Scalar') return undefined;
  if (differ(from, to)) {
    const shape = (Object.keys(SHAPES) as Shape[]).find(
      (name) => !as && SHAPES[name][1](from.schema, to.schema),
    );
    const advice = shape
      ? `; add "as: ${shape}"`
      : isScalar(from.schema) && isScalar(to.schema)
        ? '; add "values"'
        : '';
    return problem('to', `${as ? 'the item' : 'the field'} ${contrast(from, to)}${advice}`);
  }
  const members = (side: Version): Version => ({ ...side, schema: membersOf(side.schema) ?? {} });
  if (hasMemberRules(rule, rules) || !differ(members(from), members(to))) return undefined;
  return problem(
    'to',
    `each item ${contrast(members(from), members(to))}; add a rule for ${printPointer([...rule.from, EVERY])}`,
  );
}

const hasMemberRules = (rule: Rule, rules: Rule[]): boolean =>
  rules.some(({ from }) => isBelow(from, rule.from) && from[rule.from.length] === EVERY);

function checkKeyed(rule: Rule, rules: Rule[], list: Version, map: Version): Problem | undefined {
  const table = rule.values ? 'values' : (rule.aliases ?? rule.targetAliases) && 'aliases';
  if (table) return problem(table, `"${table}" needs a single value: put it on a rule for the items`);
  const key = fieldOf(list.schema.items, rule.key ?? '');
  if (!key || !canBe(key, 'string')) {
    return problem('key', `the items in ${list.name} have no string field ${rule.key}`);
  }
  const value = otherFields(map.schema) ?? {};
  if (canBe(value, 'object') || hasMemberRules(rule, rules)) return undefined;
  return problem(
    'as',
    `each value of the map in ${map.name} is ${describe(value)}; add a rule that pairs ${printPointer([...rule.to, EVERY])} with a field of the items`,
  );
}

function notAValue(value: Json, { name, schema }: Version): string {
  const allowed = schema.enum ? `one of ${schema.enum.map(printJson).join(', ')}` : describe(schema);
  return `${printJson(value)} is not a value of the field in ${name}, which is ${allowed}`;
}

function checkValues(rule: Rule, here: Version, there: Version): Problem | undefined {
  const { values = [], aliases = [] } = rule;
  if (![here, there].every(({ schema }) => isScalar(schema))) {
    const field = rule.values ? 'values' : 'aliases';
    return problem(field, `"${field}" needs single values, but the field ${contrast(here, there)}`);
  }
  for (const [index, side] of [here, there].entries()) {
    const partners = new Map<unknown, string | undefined>();
    for (const [at, pair] of [...values, ...aliases].entries()) {
      const field = at < values.length ? 'values' : 'aliases';
      const value = literal(pair[index] as string, side.schema);
      if (!holder(side.schema)(value)) return problem(field, notAValue(value, side));
      if (partners.has(value) && field === 'values') {
        return problem(
          field,
          `"${partners.get(value)}" and "${pair[1 - index]}" both map to ${printJson(value)}, so the map cannot be reversed${index === 1 ? '; move one to "aliases"' : ''}`,
        );
      }
      if (partners.has(value) && index === 0)
        return problem(field, `${printJson(value)} is mapped to "${partners.get(value)}" already`);
      partners.set(value, pair[1 - index]);
    }
  }
  return undefined;
}
