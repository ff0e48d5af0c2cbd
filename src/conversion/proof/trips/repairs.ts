import { type Json, type JsonObject, printJson } from '../../../common/json.js';
import { printPointer } from '../../../common/pointer.js';
import { shorten } from '../../../common/words.js';
import { leavesOf } from '../../../schema/declared.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { schemaAt } from '../../../schema/structural.js';
import { startsWith } from '../../values.js';
import { allows } from '../objects/constraints.js';
import { has, replaced, scalarsAt } from '../objects/fields.js';
import type { Concern } from '../versions.js';
import { unlessRefused } from './code.js';
import type { RoundTrip } from './round-trip.js';

// Kept data repairs any round trip, so a wrong conversion shows only in a trip without it. Right code may lose
// something there too, by rounding, but it loses it once: what came back comes back again.

export interface RepairScope {
  /** Fields that are known not to come back. */
  exempt: string[][];
  /** Values that a rule declares to mean another, by their field's pointer. */
  aliases: Map<string, string[]>;
  /** Rules are each other's inverse, so they can only lack a value. */
  hasCode: boolean;
  /** As for `unread`. */
  keepsInAny: boolean;
}

/** What the trips did to one field. Values are printed. */
interface Tally {
  path: string[];
  schema: CrdSchema;
  sent: Set<string>;
  returned: Set<string>;
  /** The plainest value that kept changing, and what it was after one trip and after two. */
  drift?: string[];
}

/** How many objects a listed value is put into before it counts as lost, since code may read it only beside another. */
const HOSTS = 4;
const EMPTY: Json[] = [false, '', 0];

const listedIn = ({ enum: values, type }: CrdSchema): Json[] | undefined =>
  values ?? (type === 'boolean' ? [true, false] : undefined);

/** Without the last digits of a fraction, which arithmetic changes. */
const printed = (value: Json): string =>
  printJson(
    typeof value === 'number' && Math.abs(value) < 1e9 && !Number.isInteger(value)
      ? Number(value.toPrecision(10))
      : value,
  );

/** Sorted, because a list that became a map returns in another order. */
const printedAt = (object: Json | undefined, path: string[]): string[] =>
  scalarsAt(object, path).map(printed).sort();

const isPlainer = (text: string, other: string | undefined): boolean =>
  other === undefined || text.length < other.length || (text.length === other.length && text < other);

/** The fields and values that come back from a round trip only because kept data repairs them. */
export async function repairs(trip: RoundTrip, bodies: JsonObject[], scope: RepairScope): Promise<Concern[]> {
  const { schema: root } = trip.samples;
  const tallies = leavesOf(root)
    .filter((path) => ![['metadata'], ...scope.exempt].some((one) => startsWith(path, one)))
    .map((path): Tally => ({
      path,
      schema: schemaAt(root, path) ?? {},
      sent: new Set(),
      returned: new Set(),
    }))
    .filter(({ schema }) => scope.hasCode || schema.enum);
  if (tallies.length === 0) return [];
  const bare = (body: Json): Promise<JsonObject | undefined> =>
    unlessRefused(trip.withoutKeptData(body, scope.keepsInAny));

  async function tally(body: Json, among: Tally[]): Promise<void> {
    const first = await bare(body);
    if (!first) return;
    const changed: Tally[] = [];
    for (const one of among) {
      const sent = scalarsAt(body, one.path);
      if (sent.length === 0) continue;
      const back = printedAt(first, one.path);
      for (const value of sent) {
        const text = printed(value);
        const isOmitted = back.length < sent.length && listedIn(one.schema) && EMPTY.includes(value);
        one.sent.add(text);
        if (isOmitted || back.includes(text)) one.returned.add(text);
      }
      const whole = printedAt(body, one.path).join(', ');
      if (back.length > 0 && back.join(', ') !== whole && isPlainer(whole, one.drift?.[0])) changed.push(one);
    }
    const second = scope.hasCode && changed.length > 0 ? await bare(first) : undefined;
    for (const one of changed) {
      const stages = [body, first, second].map((object) => printedAt(object, one.path).join(', '));
      if (stages[2] && stages[2] !== stages[1]) one.drift = stages;
    }
  }

  for (const body of bodies) await tally(body, tallies);
  for (const one of tallies) {
    const { path, schema, returned } = one;
    const missing = (listedIn(schema) ?? []).filter((value) => !returned.has(printed(value)));
    if (missing.length === 0) continue;
    const hosts = bodies.filter((body) => has(body, path));
    for (const value of missing)
      for (const host of [...hosts.slice(0, 1), ...hosts.slice(1).slice(-HOSTS)]) {
        const body = replaced(host, path, value);
        if (!returned.has(printed(value)) && allows(root, body)) await tally(body, [one]);
      }
  }
  return tallies.flatMap((one) => concernsOf(one, trip, scope));
}

function concernsOf(
  { path, schema, sent, returned, drift }: Tally,
  { samples, via }: RoundTrip,
  { aliases }: RepairScope,
): Concern[] {
  const [pointer, from] = [printPointer(path), samples.version.name];
  const about = (kind: string, message: string): Concern[] => [
    { id: `${kind} ${from} ${via.name} ${pointer}`, message },
  ];
  if (drift) {
    const [value, once, twice] = drift.map((text) => shorten(text));
    return about(
      'drift',
      `${pointer} of ${from} changes with each trip through ${via.name} unless the kept data repairs it: ${value} becomes ${once}, and then ${twice}. Make each direction undo the other`,
    );
  }
  if (listedIn(schema)) {
    const declared = (aliases.get(pointer) ?? []).flatMap((alias) => [alias, printJson(alias)]);
    return [...sent]
      .filter((value) => !returned.has(value) && !declared.includes(value))
      .sort()
      .flatMap((value) =>
        about(
          `value ${value}`,
          `${shorten(value)} in ${pointer} of ${from} comes back from ${via.name} only through the kept data, so clients of ${via.name} see another value or none. Convert it in both directions`,
        ),
      );
  }
  // A default comes back whatever the conversion does.
  const telling = [...sent].filter(
    (value) => schema.default === undefined || value !== printed(schema.default),
  );
  return telling.length === 0 || telling.some((value) => returned.has(value))
    ? []
    : about(
        'field',
        `no value of ${pointer} in ${from} comes back from ${via.name} without the kept data. Make each direction undo the other`,
      );
}
