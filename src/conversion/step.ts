import { isObject, type Json, type JsonObject, valueAt } from '../common/json.js';
import { asResource } from '../schema/structural.js';
import { type Entry, roomBeside, without } from './kept.js';
import { MetadataFields } from './metadata.js';
import { planFor } from './plan.js';
import { restore } from './restore.js';
import type { Rule } from './rules.js';
import { type Convert, type Origin, type Sides, Trail } from './trail.js';

/** From one version to the next. Takes over the object, and the entries that were kept for the target. */
export type Step = (object: JsonObject, returning?: Entry[]) => Stepped;

export interface Stepped {
  converted: JsonObject;
  /** What the target cannot hold. */
  entries: Entry[];
}

export type RuleStep = (...input: Parameters<Step>) => Stepped & Pick<Trail, 'vacant'>;

export function ruleStep({ source, target }: Sides, declared: Rule[]): RuleStep {
  const metadata = new MetadataFields(declared);
  const planWith = (full: boolean): Convert =>
    planFor(
      { source: metadata.schema(asResource(source)), target: metadata.schema(asResource(target), full) },
      metadata.rules(declared),
    );
  const plan = planWith(false);
  const whenFull = metadata.hasAnnotations ? planWith(true) : undefined;

  return (object, returning) => {
    metadata.lift(object);
    let trail = new Trail(returning !== undefined);
    let converted = plan(object, trail) as JsonObject;
    // Among the kept data a long value is compressed, and may still fit.
    if (whenFull && roomBeside(metadata.annotationsOf(converted)) < 0)
      converted = whenFull(object, (trail = new Trail(trail.restores))) as JsonObject;
    if (returning) {
      let origins: Map<Json[], Origin> | undefined;
      // Code, which this version may have had, takes its fingerprints from the items as they come back.
      const byCode = returning.some(({ code }) => code);
      trail.absent = restore(converted, metadata.liftEntries(returning), (list) => {
        const [items, schema] = (origins ??= new Map(trail.origins)).get(list) ?? [list, undefined];
        return [byCode ? list : items, schema];
      });
      for (const [start, path] of trail.vacant) {
        const parent = valueAt(start, path.slice(0, -1));
        if (isObject(parent)) delete parent[path.at(-1) as string];
      }
    }
    for (const finish of trail.finishers) finish();
    const entries = trail.retracted ? without(trail.entries, trail.retracted) : trail.entries;
    metadata.lowerEntries(entries);
    const lowered = metadata.lower(converted);
    if (trail.vacant.length === 0) return { converted: lowered, entries, vacant: trail.vacant };
    const vacant = trail.vacant.map(([start, path, value]): Trail['vacant'][number] => {
      // A plan holds its result in a box, which the caller never sees.
      const [top, rest] = path[0] === '' && isObject(start['']) ? [start[''], path.slice(1)] : [start, path];
      return top === converted ? [lowered, metadata.lowerPath(rest), value] : [top, rest, value];
    });
    return { converted: lowered, entries, vacant };
  };
}
