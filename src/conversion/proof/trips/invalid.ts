import { type Json, type JsonObject, printJson } from '../../../common/json.js';
import { printPointer } from '../../../common/pointer.js';
import { shorten } from '../../../common/words.js';
import { defaulted } from '../../../schema/defaults.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { asResource } from '../../../schema/structural.js';
import type { Mapping } from '../fields/mapping.js';
import { allows } from '../objects/constraints.js';
import { replaced } from '../objects/fields.js';
import { generate } from '../objects/generate.js';
import { Random } from '../objects/random.js';
import { type Violation, violations } from '../objects/violations.js';
import type { Concern } from '../versions.js';
import { unlessRefused } from './code.js';
import type { RoundTrip } from './round-trip.js';
import type { Samples } from './samples.js';

const SIZES = [
  ['minLength', 'maxLength'],
  ['minItems', 'maxItems'],
  ['minProperties', 'maxProperties'],
] as const;

/** Values of a field that its place in the other version may refuse, and that samples, being small, never have. */
function extremesOf(here: CrdSchema, there: CrdSchema): Json[] {
  const atLeast = (size: CrdSchema): Json | undefined =>
    generate({ ...here, nullable: false, ...size }, new Random(0), { extras: 0 });
  const tooLarge = SIZES.map(([least, most]) => {
    const limit = there[most] ?? Infinity;
    return limit < (here[most] ?? Infinity) ? atLeast({ [least]: Number(limit) + 1 }) : undefined;
  });
  const items = there['x-kubernetes-list-type'] && atLeast({ minItems: here.minItems || 1 });
  const repeated = Array.isArray(items) ? [...items, ...items.slice(0, 1)] : undefined;
  return [...tooLarge, repeated].filter((value) => value !== undefined);
}

const extremeBodies = (mapping: Mapping, samples: Samples): Json[] =>
  mapping.sort().held.flatMap(([{ path, schema }, there]) =>
    (path.length > 0 ? extremesOf(schema, there.schema) : []).flatMap((value) => {
      const host = samples.body({ paths: [path], extras: 0 });
      const body = host && replaced(host, path, value);
      return body && allows(samples.schema, body) ? [body] : [];
    }),
  );

/**
 * The constraints of the other version that converted objects break. The API server does not validate what a
 * conversion returns, so such an object can be read, and is refused only when someone creates it again.
 */
export async function invalidResults(
  trip: RoundTrip,
  bodies: JsonObject[],
  mapping: Mapping,
  hasCode: boolean,
): Promise<Concern[]> {
  const { samples, via } = trip;
  const schema = asResource(via.schema);
  const size = ({ value }: Violation): number => printJson(value).length;
  const smallest = new Map<string, Violation>();
  for (const body of [...bodies, ...extremeBodies(mapping, samples)]) {
    const converted = await unlessRefused(trip.there(body));
    for (const one of converted ? violations(schema, defaulted(converted, via.schema)) : []) {
      // `conversionWarnings` names the values that rules alone pass on outside an enum.
      if (one.keyword === 'enum' && !hasCode) continue;
      const id = `${one.keyword} ${samples.version.name} ${via.name} ${printPointer(one.path)}`;
      const other = smallest.get(id);
      if (!other || size(one) < size(other)) smallest.set(id, one);
    }
  }
  return [...smallest].map(([id, { path, keyword, value }]) => ({
    id,
    message: `${printPointer(path) || 'the root'} of ${via.name} gets ${shorten(printJson(value))} from ${samples.version.name}, which its ${keyword} refuses, so a backup in ${via.name} cannot be restored. Make the schemas agree, or convert the value`,
  }));
}
