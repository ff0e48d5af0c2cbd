import type { FieldRule } from '../../../api/conversion.js';
import type { Json } from '../../../common/json.js';
import { EVERY, printPointer } from '../../../common/pointer.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { listKeys, otherFields } from '../../../schema/structural.js';
import { shareType, typesOf } from '../../shapes.js';
import { patternOf } from '../objects/constraints.js';
import { scalarsOf } from '../objects/scalars.js';
import { nameLikeness, wordsOf } from './likeness.js';
import type { Field } from './mapping.js';

type Shape = NonNullable<FieldRule['as']>;

const OPPOSITES: Partial<Record<Shape, Shape>> = {
  Number: 'String',
  Seconds: 'Duration',
  Bytes: 'Quantity',
  List: 'Scalar',
  Split: 'Join',
  Map: 'KeyedList',
};
const YES = /^(true|yes|on|enabled?|always|allow(ed)?|active)$/i;
const NO = /^(false|no|off|disabled?|never|deny|denied|inactive)$/i;

const ruleFor = (here: Field, there: Field, rest: FieldRule = {}): FieldRule => ({
  from: printPointer(here.path),
  to: printPointer(there.path),
  ...rest,
});

const mirrored = ({ from, to, as, values, ...rest }: FieldRule): FieldRule => ({
  from: to,
  to: from,
  ...(as && { as: OPPOSITES[as] }),
  ...(values && { values: Object.fromEntries(Object.entries(values).map(([a, b]) => [b, a])) }),
  ...rest,
});

const isNumber = ({ type }: CrdSchema): boolean => type === 'integer' || type === 'number';

export const textsOf = (values: Json[] = []): string[] => values.filter((value) => typeof value === 'string');

/** Pairs the values that only one of two enums has: by their spelling, or as the last of each if they are alike. */
export function valuesBetween(here: CrdSchema, there: CrdSchema): FieldRule['values'] {
  const [ours, theirs] = [new Set(textsOf(here.enum)), new Set(textsOf(there.enum))];
  const plain = (text: string): string => text.toLowerCase().replace(/[-_ ]/g, '');
  const free = new Map([...theirs].filter((one) => !ours.has(one)).map((one) => [plain(one), one]));
  const pairs: [string, string][] = [];
  const left: string[] = [];
  for (const value of [...ours].filter((one) => !theirs.has(one))) {
    const partner = free.get(plain(value));
    if (partner === undefined) left.push(value);
    else pairs.push([value, partner]);
    free.delete(plain(value));
  }
  const last = [...left, ...free.values()] as [string, string];
  if (left.length === 1 && free.size === 1 && nameLikeness(wordsOf(last[0]), wordsOf(last[1])) > 0)
    pairs.push(last);
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}

const UNIT = /^(second|byte|milli.*|ms|minute|hour|day|[kmgt]i?b|[kmgt]i)$/;

/** The unit in a field's name. */
const unitOf = ({ path }: Field): string | undefined =>
  wordsOf(path.at(-1) ?? '')
    .find((word) => UNIT.test(word))
    ?.replace(/^milli.*/, 'ms');

/** No rule scales a number, and `as` reads text only as seconds or bytes. */
function needsScaling(number: Field, other: Field): boolean {
  const [unit, otherUnit] = [unitOf(number), unitOf(other)];
  if (!unit || !isNumber(number.schema)) return false;
  if (typesOf(other.schema).includes('string')) return unit !== 'second' && unit !== 'byte';
  return otherUnit !== undefined && otherUnit !== unit;
}

function numberShape(text: Field, number: Field): Shape | undefined {
  const words = wordsOf(number.path.at(-1) ?? '');
  const pattern = patternOf(text.schema);
  const takes = (...examples: string[]): boolean =>
    Boolean(pattern && !pattern.matches('1x') && examples.some((one) => pattern.matches(one)));
  if (words.includes('byte') || takes('1Gi', '1Mi')) return 'Bytes';
  if (words.includes('second') || text.schema.format === 'duration' || takes('1s', '1h')) return 'Seconds';
  // An integer-or-string needs no shape.
  const hasDigits = textsOf(scalarsOf(text.schema)).some((one) => /^\d+$/.test(one));
  return hasDigits && text.schema.type === 'string' ? 'Number' : undefined;
}

function intoMap(list: Field, map: Field, values: CrdSchema): FieldRule[] | undefined {
  const names = Object.keys(list.schema.items?.properties ?? {});
  const declared = listKeys(list.schema);
  const key =
    declared?.length === 1 ? declared[0] : ['name', 'key', 'type'].find((one) => names.includes(one));
  if (key === undefined) return undefined;
  const rule = ruleFor(list, map, { as: 'Map', key });
  if (values.type === 'object') return [rule];
  const others = names.filter((name) => name !== key);
  const value = others.length === 1 ? others[0] : others.find((name) => name === 'value');
  if (value === undefined) return undefined;
  return [rule, { from: printPointer([...list.path, EVERY, value]), to: printPointer([...map.path, EVERY]) }];
}

/** Whether a string that becomes a list has the items between commas. */
function holdsMany({ path, schema }: Field, list: Field): boolean {
  const name = path.at(-1) ?? '';
  const wasPlural = name === list.path.at(-1) && /[^su]s$/.test(name);
  const mentionsCommas =
    /comma[- ]/i.test(schema.description ?? '') || /\((\?:)?,/.test(schema.pattern ?? '');
  return schema.type === 'string' && !schema.enum && (wasPlural || mentionsCommas);
}

/** Knows one of each two opposite shapes. */
function reshaped(here: Field, there: Field): FieldRule[] | undefined {
  const [from, to] = [here.schema, there.schema];
  if (typesOf(from).includes('string') && isNumber(to)) {
    const as = numberShape(here, there);
    return as && [ruleFor(here, there, { as })];
  }
  if (from.type === 'boolean' && to.type === 'string') {
    const [yes, no] = [YES, NO].map((words) => textsOf(to.enum).find((one) => words.test(one)));
    return yes && no ? [ruleFor(here, there, { values: { true: yes, false: no } })] : undefined;
  }
  if (from.type !== 'array' && !from.additionalProperties && to.items) {
    const isAlike = shareType(from, to.items);
    if ((isAlike || isNumber(to.items)) && holdsMany(here, there))
      return [ruleFor(here, there, { as: 'Split', separator: ',' })];
    if (isAlike) return [ruleFor(here, there, { as: 'List' })];
  }
  const values = to.properties ? undefined : otherFields(to);
  return from.type === 'array' && values && to.type ? intoMap(here, there, values) : undefined;
}

/** The rules that would carry one field into another, if any can. */
export function rulesBetween(here: Field, there: Field): FieldRule[] | undefined {
  if (needsScaling(here, there) || needsScaling(there, here)) return undefined;
  const rules = reshaped(here, there) ?? reshaped(there, here)?.map(mirrored);
  if (rules || !shareType(here.schema, there.schema)) return rules;
  const values = valuesBetween(here.schema, there.schema);
  return [ruleFor(here, there, values && { values })];
}
