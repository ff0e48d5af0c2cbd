import type { JsonObject } from '../../common/json.js';
import { parsePointer, printPointer } from '../../common/pointer.js';
import type { Crd } from '../../kube/resources.js';
import { versionsOf } from '../../schema/custom.js';
import { childrenOf, isOpen } from '../../schema/declared.js';
import type { CrdSchema } from '../../schema/schema.js';
import { RESOURCE_FIELDS } from '../../schema/structural.js';
import { type Field, Mapping } from './fields/mapping.js';
import type { Unreadable } from './fields/unreadable.js';
import { allows } from './objects/constraints.js';
import { bodyOf, type Leg } from './trips/code.js';
import { invalidResults } from './trips/invalid.js';
import { repairs } from './trips/repairs.js';
import type { Observation, Spoke } from './versions.js';

/** What the round trips between a version and the hub have shown. Of two, the first starts in that version. */
export interface Travelled {
  pair: Spoke;
  legs: [Leg, Leg];
  unheld: [Field[], Field[]];
  /** Those that are warned of. */
  unreadable: Unreadable[];
  hasCode: boolean;
  /** As for `unread`. */
  keepsInAny: boolean;
}

/** What is wrong with a conversion although its round trips pass. */
export async function observeMeaning(travelled: Travelled): Promise<Observation[]> {
  const { pair, legs, unheld, unreadable, hasCode, keepsInAny } = travelled;
  const observations: Observation[] = [];
  for (const [at, side] of [
    [0, 'from'],
    [1, 'to'],
  ] as const) {
    const { trip, bodies: generated } = legs[at];
    // Code may read only text of a form that the way back writes.
    const written: JsonObject[] = hasCode ? legs[at === 0 ? 1 : 0].results.recent.map(bodyOf) : [];
    const bodies = [...generated, ...written.filter((body) => allows(trip.samples.schema, body))];
    const exempt = [
      ...unheld[at].map(({ path }) => path),
      ...unreadable.filter((one) => one.side === side).map(({ path }) => path),
      ...pair.fields.flatMap((rule) => (rule.deprecated ? [parsePointer(rule[side] ?? '')] : [])),
    ];
    const aliases = new Map(
      (side === 'from' ? pair.fields : []).flatMap(({ from = '', aliases: spellings = {} }) =>
        [from, `${from}/*`].map((pointer) => [pointer, Object.keys(spellings)] as const),
      ),
    );
    const concerns = [
      ...(await repairs(trip, bodies, { exempt, aliases, hasCode, keepsInAny })),
      ...(await invalidResults(trip, bodies, Mapping.between(pair)[at], hasCode)),
    ];
    for (const concern of concerns)
      observations.push({ path: ['versions', pair.index], severity: 'warning', ...concern });
  }
  return observations;
}

/** A part of a version that may hold fields which its schema does not declare, and so no generated object has. */
export interface Unexamined {
  version: string;
  path: string;
}

const openPaths = (schema: CrdSchema, path: string[]): string[][] =>
  isOpen(schema)
    ? [path]
    : childrenOf(schema)
        .filter(([key]) => path.length > 0 || !RESOURCE_FIELDS.includes(key))
        .flatMap(([key, child]) => openPaths(child, [...path, key]));

export const unexaminedIn = (crd: Crd): Unexamined[] =>
  [...versionsOf(crd).values()].flatMap(({ name, schema }) =>
    openPaths(schema, []).map((path) => ({ version: name, path: printPointer(path) })),
  );
