// Values against schemas.
import { isObject, type Json, jsonType, printJson } from '../common/json.js';
import { printPointer } from '../common/pointer.js';
import { declaredMember, declaredTypes, elementsOf, isOpen } from '../schema/declared.js';
import type { Schema } from '../schema/schema.js';
import { mistake, type Remark } from './observation.js';
import { describeMissing } from './paths.js';
import { didYouMean, nearest, quote, shorten, some } from '../common/words.js';

export const takes = (schema: Schema, type: string): boolean => {
  const types = declaredTypes(schema);
  return types.length === 0 || types.includes(type) || (type === 'integer' && types.includes('number'));
};

const QUANTITY = /^[+-]?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$/;

/** The first reason why the API server would refuse or prune a part of `value`. */
export function misfit(value: Json, schema: Schema, at: string[]): Remark | undefined {
  if (value === null) return undefined;
  const subject = (): string => (at.length ? `${shorten(printPointer(at))} of the value` : 'the value');
  const type = jsonType(value);
  if (!takes(schema, type)) {
    const hint = typeof value !== 'object' && schema.type === 'string' ? '; put it in quotes' : '';
    return mistake(`${subject()} must be of type ${declaredTypes(schema).join(' or ')}, not ${type}${hint}`);
  }
  if (typeof value === 'string' && schema.format === 'quantity' && !QUANTITY.test(value))
    return mistake(`${subject()} must be a quantity such as 100m or 64Mi, not ${quote(value)}`);
  if (typeof value !== 'object') {
    const allowed = schema.enum?.map((one) => (typeof one === 'string' ? one : printJson(one)));
    if (!allowed || allowed.includes(String(value))) return undefined;
    const hint = didYouMean(nearest(String(value), allowed));
    return mistake(
      `${subject()} must be one of ${shorten(some(allowed, 6), 200)}, not ${quote(String(value))}${hint}`,
    );
  }
  for (const [key, item] of Object.entries(value)) {
    const child = isObject(value) ? declaredMember(schema, key) : (schema.items ?? {});
    if (!child && !isOpen(schema))
      return { ...mistake(describeMissing(schema, key, subject())), missing: { parent: schema, name: key } };
    const problem = child && misfit(item, child, [...at, key]);
    if (problem) return problem;
  }
  return undefined;
}

/** Why no value of one schema fits the other. */
export function conflict(from: Schema, to: Schema, within = ''): string | undefined {
  const given = from.format === 'quantity' ? ['string'] : declaredTypes(from);
  if (given.length && !given.some((type) => takes(to, type)))
    return `the path takes ${within}${declaredTypes(to).join(' or ')}, but this is ${within}${given.join(' or ')}`;
  const [a, b] = [from, to].map(elementsOf);
  return a && b && !within ? conflict(a, b, from.items ? 'a list of ' : 'a map of ') : undefined;
}
