import { isDeepStrictEqual } from 'node:util';
import { isContainer, isObject, type Json, type JsonObject, getOwn } from '../../../common/json.js';
import { EVERY, printPointer } from '../../../common/pointer.js';
import { childrenOf, leavesOf } from '../../../schema/declared.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { RESOURCE_FIELDS } from '../../../schema/structural.js';
import { KEPT_ANNOTATION } from '../../kept.js';
import { typesOf } from '../../shapes.js';
import type { Field } from '../fields/mapping.js';
import type { Gap } from '../fields/required.js';
import type { Unreadable } from '../fields/unreadable.js';
import { allows, missingIn } from '../objects/constraints.js';
import { has, replaced, without } from '../objects/fields.js';
import { NoAnswer, OutOfTime } from './api-server.js';
import type { RoundTrip } from './round-trip.js';

// Rules can be read. What code does to a field shows only in its results.

const MOST_RECENT = 500;

/** Notes what converted objects lack, or hold in the wrong type. */
export class Results {
  private readonly required = new Map<string, { path: string[]; filled: boolean; lacking: boolean }>();
  /** A value of the wrong type, by its field's pointer. */
  readonly mistyped = new Map<string, Json>();

  /** The last ones, which have the most fields. */
  readonly recent: JsonObject[] = [];

  constructor(private readonly schema: CrdSchema) {}

  add(object: JsonObject): void {
    this.visit(object, this.schema, []);
    if (this.recent.push(object) > MOST_RECENT) this.recent.shift();
  }

  get gaps(): Gap[] {
    return [...this.required.values()].flatMap(({ path, filled, lacking }) =>
      lacking ? { path, sometimes: filled } : [],
    );
  }

  private visit(value: Json, schema: CrdSchema, path: string[]): void {
    const type = Array.isArray(value)
      ? 'array'
      : typeof value === 'bigint' || Number.isInteger(value)
        ? 'integer'
        : typeof value;
    if (value !== null && !typesOf(schema).includes(type))
      return void this.mistyped.set(printPointer(path), value);
    if (!isContainer(value)) return;
    for (const name of isObject(value) ? missingIn(schema, {}) : []) {
      const key = printPointer([...path, name]);
      const seen = this.required.get(key) ?? { path: [...path, name], filled: false, lacking: false };
      this.required.set(key, { ...seen, [getOwn(value, name) === undefined ? 'lacking' : 'filled']: true });
    }
    for (const [key, child] of childrenOf(schema)) {
      if (path.length === 0 && RESOURCE_FIELDS.includes(key)) continue;
      const members = key === EVERY ? (Object.values(value) as Json[]) : [getOwn(value, key)];
      for (const member of members) if (member !== undefined) this.visit(member, child, [...path, key]);
    }
  }
}

export const unlessRefused = <T>(result: Promise<T>): Promise<T | undefined> =>
  result.catch((error: unknown) => {
    if (error instanceof NoAnswer || error instanceof OutOfTime) throw error;
    return undefined;
  });

/** A round trip that passed. */
export interface Leg {
  trip: RoundTrip;
  bodies: JsonObject[];
  results: Results;
}

export const bodyOf = ({ apiVersion, kind, metadata, ...fields }: JsonObject): JsonObject => fields;

/**
 * Code may read only text of a form that no schema states, such as `host:port`, and that only the way back writes.
 * So the way back's results are converted too. Returns them as bodies.
 */
export async function convertResults({ trip, results }: Leg, ofWayBack: JsonObject[]): Promise<JsonObject[]> {
  const bodies = ofWayBack.map(bodyOf);
  for (const body of bodies.filter((one) => allows(trip.samples.schema, one))) {
    const converted = await unlessRefused(trip.there(body));
    if (converted) results.add(converted);
  }
  return bodies;
}

/** Whether code converts a value that the field's rule cannot read. */
export async function isReadByCode({ path, target, example }: Unreadable, trip: RoundTrip): Promise<boolean> {
  const body = trip.samples.body({ paths: [path], extras: 0 });
  return body !== undefined && has(await unlessRefused(trip.there(replaced(body, path, example))), target);
}

const TRIES = 16;
const MOST_FIELDS = 300;
const LEAVES_AT_ONCE = 50;

/**
 * The outermost of these fields and their parts that make no difference to the converted object, outside the
 * annotations that keep data. A plugin that is not built on rules may use any annotation for that.
 */
export async function unread(
  fields: Field[],
  trip: RoundTrip,
  examples: JsonObject[],
  keepsInAny: boolean,
): Promise<Field[]> {
  const kept = ['metadata', 'annotations', keepsInAny ? EVERY : KEPT_ANNOTATION];
  const visible = async (body: Json): Promise<Json> => {
    const { metadata = {}, ...rest } = without(await trip.there(body), kept) as JsonObject;
    return { ...rest, metadata: { labels: {}, annotations: {}, ...(metadata as JsonObject) } };
  };

  function* bodiesWith({ path, schema }: Field): Generator<JsonObject> {
    yield* examples.filter((body) => has(body, path)).slice(-TRIES);
    const leaves = leavesOf(schema, path);
    for (let tries = 0; tries < TRIES; tries++) {
      const start = leaves.length > LEAVES_AT_ONCE ? (tries * LEAVES_AT_ONCE) % leaves.length : 0;
      const body = trip.samples.body({ paths: leaves.slice(start, start + LEAVES_AT_ONCE), extras: tries });
      if (body && has(body, path)) yield body;
    }
  }

  async function isRead(field: Field): Promise<boolean> {
    const { path } = field;
    for (const body of bodiesWith(field)) {
      // Code may well fail without a required field.
      const [whole, less] = [
        await unlessRefused(visible(body)),
        await unlessRefused(visible(without(body, path))),
      ];
      if (!isDeepStrictEqual(whole, less)) return true;
    }
    return false;
  }

  let left = MOST_FIELDS;
  async function among(candidates: Field[]): Promise<Field[]> {
    const found: Field[] = [];
    for (const field of candidates) {
      if (left-- <= 0) break;
      const parts = childrenOf(field.schema).map(([key, schema]) => ({ path: [...field.path, key], schema }));
      found.push(...((await isRead(field)) ? await among(parts) : [field]));
    }
    return found;
  }
  return among(fields);
}
