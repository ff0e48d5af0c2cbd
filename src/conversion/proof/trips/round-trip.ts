import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../common/errors.js';
import { type Json, type JsonObject, printJson } from '../../../common/json.js';
import { printPointer } from '../../../common/pointer.js';
import { shorten } from '../../../common/words.js';
import type { Version } from '../../../schema/custom.js';
import { defaulted } from '../../../schema/defaults.js';
import { KEPT_ANNOTATION } from '../../kept.js';
import { without } from '../objects/fields.js';
import { shrink } from '../objects/shrink.js';
import { type Convert, metadataOf, NoAnswer, OutOfTime, readAs } from './api-server.js';
import { type Difference, differences } from './differences.js';
import { ruleAgainst } from './doubt.js';
import type { Samples } from './samples.js';

export interface Failure {
  /** What went wrong, such as `/spec/size was 1 and came back absent`. */
  cause: string;
  object: JsonObject;
  /** A CEL rule that may forbid the object. */
  doubt?: string;
  /** The webhook stopped answering. */
  fatal?: boolean;
}

/** What the API server adds to an object before any webhook converts it. */
const CREATED = {
  uid: '00000000-0000-4000-8000-000000000000',
  creationTimestamp: '2030-01-02T03:04:05Z',
  generation: 1,
};

/** Failures are shrunk one by one, and may have different causes. */
const MOST_SHRUNK = 5;

const shown = (value: Json | undefined): string =>
  value === undefined ? 'absent' : shorten(printJson(value), 200);

/** Takes objects of one version to another and back, as the API server would. */
export class RoundTrip {
  constructor(
    readonly samples: Samples,
    readonly via: Version,
    /** An object is stored in that version, and so gets its defaults on the way. */
    private readonly isStorage: boolean,
    private readonly convert: Convert,
  ) {}

  /** The first half. */
  there(body: Json): Promise<JsonObject> {
    return readAs(this.via, this.created(body), this.convert);
  }

  /** What comes back for a client that drops the kept data. With `keepsInAny`, it drops every annotation. */
  async withoutKeptData(body: Json, keepsInAny: boolean): Promise<JsonObject> {
    const kept = ['metadata', 'annotations', ...(keepsInAny ? [] : [KEPT_ANNOTATION])];
    const { version } = this.samples;
    const seen = without(await this.there(without(body, kept)), kept) as JsonObject;
    const stored = this.isStorage ? defaulted(seen, this.via.schema) : seen;
    return defaulted(await readAs(version, stored, this.convert), version.schema);
  }

  /** The smallest object that fails, among those that can be made from the bodies. `inspect` sees each converted body. */
  async run(bodies: JsonObject[], inspect?: (converted: JsonObject) => void): Promise<Failure | undefined> {
    const failures: Failure[] = [];
    try {
      for (const body of bodies) {
        const first = await this.failureOf(body, inspect);
        if (!first) continue;
        const at = failures.push(first) - 1;
        await shrink(this.samples.schema, body, async (smaller) => {
          const { fatal, doubt } = failures[at] as Failure;
          const next = fatal ? undefined : await this.failureOf(smaller);
          // An object that a CEL rule may forbid proves less than the one in hand.
          if (!next || (next.doubt && !doubt && !next.fatal)) return false;
          failures[at] = next;
          return true;
        });
        if (failures[at]?.fatal) return failures[at];
        if (failures.length === MOST_SHRUNK) break;
      }
    } catch (error) {
      if (!(error instanceof OutOfTime) || failures.length === 0) throw error;
    }
    const size = ({ object }: Failure): number => printJson(object).length;
    return failures.sort(
      (a, b) => Number(Boolean(a.doubt)) - Number(Boolean(b.doubt)) || size(a) - size(b),
    )[0];
  }

  private created(body: Json): JsonObject {
    const object = defaulted(this.samples.manifest(body), this.samples.version.schema);
    return { ...object, metadata: { ...metadataOf(object), ...CREATED } };
  }

  private async failureOf(
    body: Json,
    inspect?: (converted: JsonObject) => void,
  ): Promise<Failure | undefined> {
    const { schema } = this.samples.version;
    const [object, original] = [this.samples.manifest(body), this.created(body)];
    try {
      const converted = await readAs(this.via, original, this.convert);
      inspect?.(converted);
      const difference = await this.differenceAfter(original, converted);
      if (!difference) return undefined;
      const { path, before, after } = difference;
      const cause = `${printPointer(path)} was ${shown(before)} and came back ${after === undefined ? '' : 'as '}${shown(after)}`;
      return { cause, object, doubt: ruleAgainst(schema, original, path) };
    } catch (error) {
      if (error instanceof OutOfTime) throw error;
      const cause = shorten(messageOf(error), 1000);
      return { cause, object, doubt: ruleAgainst(schema, original), fatal: error instanceof NoAnswer };
    }
  }

  private async differenceAfter(
    original: JsonObject,
    converted: JsonObject,
  ): Promise<Difference | undefined> {
    const { version } = this.samples;
    const back = async (object: JsonObject): Promise<Difference[]> =>
      differences(original, await readAs(version, object, this.convert), version.schema);
    // A conversion may keep data of its own in a label or annotation.
    const change = (await back(converted)).find(
      ({ path, before }) => path[0] !== 'metadata' || before !== undefined,
    );
    const stored = this.isStorage && !change ? defaulted(converted, this.via.schema) : converted;
    // What a default adds is the schema's doing, but it must displace nothing.
    return isDeepStrictEqual(stored, converted) ? change : (await back(stored)).find(isLoss);
  }
}

const isLoss = ({ before }: Difference): boolean => !['null', '[]', undefined].includes(printJson(before));
