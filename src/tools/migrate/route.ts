import type { Conversion } from '../../api/conversion.js';
import { getOwn, isObject, type Json } from '../../common/json.js';
import { EVERY } from '../../common/pointer.js';
import { routeOf } from '../../conversion/converter.js';
import { collectionsOf, parseRule, reverse, type Rule } from '../../conversion/rules.js';
import { samePath, startsWith } from '../../conversion/values.js';
import type { Step } from './field-set.js';

/** The rules between two neighbouring versions. */
interface Hop {
  forth: Rule[];
  back: Rule[];
}

/** How the fields of an old version reach the storage version. With no hops, each keeps its path. */
export type Route = Hop[];

/** The usual route, and if any rule is `deprecated`, the one that holds where the successor is absent. */
export function routesOf(conversion: Conversion | undefined, from: string, to: string): [Route, Route?] {
  if (!conversion) return [[]];
  const versions = routeOf(conversion, from, to);
  const hops = versions.slice(1).map((next, index) => {
    const spoke = next === conversion.hub ? versions[index] : next;
    const { fields = [] } = conversion.versions.find(({ name }) => name === spoke) ?? {};
    const rules = (deprecated: boolean): Rule[] =>
      fields
        .filter((field) => field.from && field.to && Boolean(field.deprecated) === deprecated)
        .map((field) => (spoke === next ? reverse(parseRule(field)) : parseRule(field)));
    return { usual: rules(false), deprecated: rules(true) };
  });
  const route = hops.map(({ usual }) => hopOf(usual));
  if (hops.every(({ deprecated }) => deprecated.length === 0)) return [route];
  const rivals = (a: Rule, b: Rule): boolean => samePath(a.from, b.from) || samePath(a.to, b.to);
  return [
    route,
    hops.map(({ usual, deprecated }) =>
      hopOf([...deprecated, ...usual.filter((rule) => !deprecated.some((other) => rivals(rule, other)))]),
    ),
  ];
}

function hopOf(declared: Rule[]): Hop {
  const closestFirst = (rules: Rule[]): Rule[] => rules.toSorted((a, b) => b.from.length - a.from.length);
  const rules = [...declared, ...declared.flatMap(collectionsOf)];
  return { forth: closestFirst(rules), back: closestFirst(rules.map(reverse)) };
}

/** Where a path of the old version is in the storage version. */
export const destinationOf = (route: Route, path: Step[]): Step[] | undefined =>
  route.reduce<Step[] | undefined>((at, { forth }) => at && follow(forth, at), path);

/** Where a path of the storage version was in the old one, unless that place is another field's. */
export function originOf(route: Route, path: Step[]): Step[] | undefined {
  const names = (steps: Step[]): string[] => steps.filter((step) => typeof step === 'string');
  return route.reduceRight<Step[] | undefined>((at, { forth, back }) => {
    const origin = at && follow(back, at);
    const again = origin && follow(forth, origin);
    return at && again && startsWith(names(again), names(at)) ? origin : undefined;
  }, path);
}

function follow(rules: Rule[], path: Step[]): Step[] | undefined {
  const covers = ({ from }: Rule): boolean =>
    from.length <= path.length && from.every((key, index) => key === EVERY || key === path[index]);
  const named = path.map((step, depth) => {
    if (typeof step === 'string' || !isObject(step.value)) return step;
    const { key } =
      rules.find((rule) => rule.as === 'Map' && rule.from.length === depth && covers(rule)) ?? {};
    const name = key && getOwn(step.value, key);
    return typeof name === 'string' ? { ...step, name } : step;
  });
  const rule = rules.find(covers);
  if (!rule) return path;

  const members = named.filter((_, index) => rule.from[index] === EVERY);
  const head = rule.to.map((key) => (key === EVERY ? (members.shift() as Step) : key));
  const rest = named.slice(rule.from.length);
  if (rule.as === 'List') return [...head, { index: 0, value: null }, ...rest];
  if (rule.as !== 'Scalar' || rest.length === 0) return [...head, ...rest];
  // The single value stands for the first item alone.
  return typeof rest[0] === 'object' && rest[0].index === 0 ? [...head, ...rest.slice(1)] : undefined;
}

export const valueAt = (root: Json, path: Step[] | undefined): Json | undefined =>
  path?.reduce<Json | undefined>((value, step) => {
    if (typeof step === 'string') return isObject(value) ? getOwn(value, step) : undefined;
    return Array.isArray(value) ? value[step.index] : undefined;
  }, root);
