import type { Json } from '../common/json.js';
import type { Schema } from '../schema/schema.js';
import { itemsOf } from '../schema/structural.js';
import { durationToSeconds, secondsToDuration } from './duration.js';
import { numberToQuantity, quantityToNumber } from '../schema/quantity.js';
import type { Rule, Shape } from './rules.js';
import { holder, overflows, typesOf, UNKNOWN } from './shapes.js';

/** Undefined for a value that has no counterpart. */
export type Translate = (value: Json) => Json | undefined;

const INTEGER = /^[-+]?\d{1,19}$/;
const DECIMAL = /^[-+]?\d+(\.\d+)?(e[-+]?\d+)?$/i;

function toNumber(value: Json): Json | undefined {
  if (typeof value !== 'string' || !DECIMAL.test(value)) return undefined;
  // Adding zero turns -0, which JSON would print as 0, into 0.
  const number = Number(value) + 0;
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return number;
  const exact = INTEGER.test(value) ? BigInt(value) : undefined;
  return exact !== undefined && BigInt.asIntN(64, exact) === exact ? exact : undefined;
}

const toText: Translate = (value) =>
  typeof value === 'number' || typeof value === 'bigint' ? String(value) : undefined;

/** Both sides of `values` are written as text; the field's schema says what the text stands for. */
export function literal(text: string, { type }: Schema): Json {
  if (type === 'boolean' && ['true', 'false'].includes(text)) return text === 'true';
  return type === 'integer' || type === 'number' ? (toNumber(text) ?? text) : text;
}

const RESHAPE: Partial<Record<Shape, Translate>> = {
  Number: toNumber,
  String: toText,
  Seconds: durationToSeconds,
  Duration: secondsToDuration,
  Bytes: quantityToNumber,
  Quantity: numberToQuantity,
};

/** How a rule changes a single value, if it does. For Split and Join that is the whole list. */
export function translation(rule: Rule, source: Schema, target: Schema): Translate | undefined {
  const { as } = rule;
  if (as === 'Split') return split(rule, target);
  if (as === 'Join') return join(rule, itemsOf(source) ?? UNKNOWN);
  const translate = mapping(rule, source, target);
  return translate && (as === 'Seconds' || as === 'Bytes') ? withinRange(translate, target) : translate;
}

/** By `values` and `aliases`, and else by `as`. */
function mapping(rule: Rule, source: Schema, target: Schema): Translate | undefined {
  const { values = [], aliases = [], targetAliases = [], as } = rule;
  const reshape = as && RESHAPE[as];
  if (!rule.values && !rule.aliases && !rule.targetAliases) return reshape;

  const pairs = (texts: [string, string][]): [Json, Json][] =>
    texts.map(([from, to]) => [literal(from, source), literal(to, target)]);
  const mapped = new Map(pairs([...aliases, ...values]));
  const plain: Translate = (value) =>
    mapped.get(value) ?? reshape?.(value) ?? (typeof value === 'object' ? undefined : value);
  // Where the target has a value only under its aliases, the first of them stands for it.
  const holds = holder(target);
  for (const [value, alias] of pairs(targetAliases.map(([to, from]) => [from, to]))) {
    if (!holds(plain(value) ?? null)) mapped.set(value, alias);
  }
  return plain;
}

const withinRange =
  (translate: Translate, target: Schema): Translate =>
  (value) => {
    const number = translate(value);
    return number === undefined || overflows(number, target) ? undefined : number;
  };

const TEXT: Schema = { type: 'string' };
const isText = (schema: Schema): boolean => typesOf(schema).includes('string');

/** Whether every value that a rule converts comes back as it was, so that there is no need to try. */
export const isExact = ({ as, values, aliases, targetAliases }: Rule, target: Schema): boolean =>
  as === 'Split' && !(values ?? aliases ?? targetAliases) && isText(itemsOf(target) ?? UNKNOWN);

/** A list with one item left out would have another meaning, so it converts whole or not at all. */
function each(
  items: Json[],
  translate: Translate | undefined,
  holds: (item: Json) => boolean,
): Json[] | undefined {
  const converted = translate ? items.map(translate) : items;
  return converted.every((item) => item !== undefined && holds(item)) ? (converted as Json[]) : undefined;
}

function split(rule: Rule, list: Schema): Translate {
  const item = itemsOf(list) ?? UNKNOWN;
  const { separator = ',' } = rule;
  const translate = translation({ ...rule, as: isText(item) ? undefined : 'Number' }, TEXT, item);
  const isOfType = holder(item);
  const holds = (value: Json): boolean => isOfType(value) && !overflows(value, item);
  const holdsAnyText = !translate && !item.enum;
  const unique = list['x-kubernetes-list-type'] === 'set';
  return (text) => {
    if (typeof text !== 'string') return undefined;
    const parts = text === '' ? [] : text.split(separator);
    const items = holdsAnyText ? parts : each(parts, translate, holds);
    return unique && new Set(items).size !== items?.length ? undefined : items;
  };
}

function join(rule: Rule, item: Schema): Translate {
  const { separator = ',' } = rule;
  const translate = translation({ ...rule, as: isText(item) ? undefined : 'String' }, item, TEXT);
  return (list) => {
    const parts = Array.isArray(list)
      ? (each(list, translate, holdsText) as string[] | undefined)
      : undefined;
    const text = parts?.join(separator);
    if (!parts || !text) return parts?.length === 0 ? '' : undefined;
    // An item that holds the separator would read as two.
    if (separator.length === 1) return parts.some((part) => part.includes(separator)) ? undefined : text;
    return text.split(separator).every((part, index) => part === parts[index]) ? text : undefined;
  };
}

const holdsText = (value: Json): boolean => typeof value === 'string';
