import type { Conversion } from '../api/conversion.js';
import { isObject, type JsonObject } from '../common/json.js';
import type { Version } from '../schema/custom.js';
import { Allowance } from './allowance.js';
import { printWithCopies } from './code/original.js';
import { codeStep, type VersionCode } from './code/step.js';
import { type Entry, type Kept, KEPT_ANNOTATION, readKept, requireReadable } from './kept.js';
import { mapOf } from './metadata.js';
import { parseRules, reverse } from './rules.js';
import { ruleStep, type Step } from './step.js';

/** Takes over the object that it is given. The result's apiVersion is the caller's to set. */
export type Converter = (object: JsonObject, allowance?: Allowance) => JsonObject;

/** The functions of the versions that have any, by name. */
export type ConversionCode = ReadonlyMap<string, VersionCode>;

/** The versions that an object passes through: between two spokes, the hub too. */
export const routeOf = ({ hub }: Conversion, from: string, to: string): string[] => [
  ...new Set([from, ...(from === to || to === hub ? [] : [hub]), to]),
];

function stepFor({ hub, versions }: Conversion, from: Version, to: Version, code?: ConversionCode): Step {
  const spoke = from.name === hub ? to : from;
  const declared = parseRules(versions.find(({ name }) => name === spoke.name)?.fields);
  const rules = spoke === from ? declared : declared.map(reverse);
  const functions = code?.get(spoke.name);
  if (!functions) return ruleStep({ source: from.schema, target: to.schema }, rules);
  return codeStep({ from, to, rules, towardsHub: spoke === from }, functions);
}

export function converterFor(conversion: Conversion, route: Version[], code?: ConversionCode): Converter {
  const steps = route.slice(1).map((to, index) => {
    const from = route[index] as Version;
    return { from: from.name, to: to.name, step: stepFor(conversion, from, to, code) };
  });
  const concerns = (kept: Kept): boolean => route.some(({ name }) => kept.has(name));
  return (object, allowance = new Allowance()) => {
    const text = mapOf(object, 'annotations')?.[KEPT_ANNOTATION];
    const found = typeof text === 'string' ? readKept(text, allowance) : undefined;
    const onlyCarried = found !== undefined && found.size > 0 && !concerns(found);
    let kept = found;
    let converted = object;
    for (const { from, to, step } of steps) {
      const result = step(converted, kept?.get(to));
      converted = result.converted;
      requireReadable(result.entries);
      kept?.delete(to);
      if (result.entries.length > 0) (kept ??= new Map<string, Entry[]>()).set(from, result.entries);
      else kept?.delete(from);
    }

    // Printing it again would cost a compression, and could fail.
    if (!kept || (onlyCarried && !concerns(kept))) return converted;
    const metadata: JsonObject = isObject(converted.metadata)
      ? converted.metadata
      : (converted.metadata = {});
    const annotations: JsonObject = mapOf(converted, 'annotations') ?? (metadata.annotations = {});
    // What we cannot read was not found, and stays: it may be a later format.
    if (kept.size > 0) annotations[KEPT_ANNOTATION] = printWithCopies(kept, annotations);
    else if (Object.keys(annotations).length === 1) delete metadata.annotations;
    else delete annotations[KEPT_ANNOTATION];
    return converted;
  };
}
