import { isObject, type Json, type JsonObject } from '../../../common/json.js';
import { parsePointer } from '../../../common/pointer.js';
import type { Crd } from '../../../kube/resources.js';
import type { Version } from '../../../schema/custom.js';
import { leavesOf, pathsOf } from '../../../schema/declared.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { RESOURCE_FIELDS } from '../../../schema/structural.js';
import { has } from '../objects/fields.js';
import { generate, type Wish } from '../objects/generate.js';
import { Random } from '../objects/random.js';
import { metadataOf } from './api-server.js';

const FIELDS_AT_ONCE = 50;
/** Each field gets this many of its values, unless the schema is so large that this would take more objects. */
const VALUES_EACH = 16;
const MOST_COVERING = 200;
/** Objects with one field alone, which find code that counts on its neighbours. */
const MOST_ALONE = 150;
const MOST_EXTRAS = 60;
/** For fields that exclude each other, and so did not get into an object together. */
const MOST_RETRIES = 500;

const LABEL: CrdSchema = {
  type: 'string',
  pattern: '^[a-zA-Z0-9]([-.a-zA-Z0-9]*[a-zA-Z0-9])?$',
  maxLength: 63,
};

/** A version's schema without apiVersion and kind, and with a label and an annotation beside those that rules name. */
function bodyOf(schema: CrdSchema, pointers: string[]): CrdSchema {
  const mapOf = (field: string, value: CrdSchema): CrdSchema => {
    const named = pointers
      .map(parsePointer)
      .filter(([first, second]) => first === 'metadata' && second === field);
    const keys = ['example.com/other', ...named.flatMap(([, , key]) => key ?? [])];
    return { type: 'object', properties: Object.fromEntries(keys.map((key) => [key, value])) };
  };
  const isOwn = (name: string): boolean => !RESOURCE_FIELDS.includes(name);
  const metadata = { labels: mapOf('labels', LABEL), annotations: mapOf('annotations', { type: 'string' }) };
  return {
    ...schema,
    type: 'object',
    'x-kubernetes-embedded-resource': false,
    required: schema.required?.filter(isOwn),
    properties: {
      ...Object.fromEntries(Object.entries(schema.properties ?? {}).filter(([name]) => isOwn(name))),
      metadata: { type: 'object', properties: metadata },
    },
  };
}

interface Cover {
  bodies: JsonObject[];
  /** The fields that none of them has. */
  missed: string[][];
}

/** Generated objects of one version. A body is an object without what identifies it. */
export class Samples {
  readonly schema: CrdSchema;
  private readonly random: Random;

  constructor(
    private readonly crd: Crd,
    readonly version: Version,
    /** The paths that rules name in this version. */
    pointers: string[],
    seed: number,
  ) {
    this.schema = bodyOf(version.schema, pointers);
    this.random = new Random(seed);
  }

  body(wish: Wish): JsonObject | undefined {
    const body = generate(this.schema, this.random, wish);
    return isObject(body) ? body : undefined;
  }

  /** The least that is valid, single fields, `count` bodies by chance, and then every field. */
  cover(count: number): Cover {
    const alone = pathsOf(this.schema).slice(0, MOST_ALONE);
    const wishes: Wish[] = [
      { extras: 0 },
      // Twice, for both values of a boolean.
      ...[...alone, ...alone].slice(0, MOST_ALONE).map((path) => ({ paths: [path], extras: 0 })),
      ...Array.from({ length: count }, (_, index) => ({
        extras: Math.ceil((MOST_EXTRAS * (index + 1)) / count),
      })),
    ];
    const first = wishes.map((wish) => this.body(wish)).filter(isObject);
    const { bodies, missed } = this.withEveryField();
    return { bodies: [...first, ...bodies], missed };
  }

  private withEveryField(): Cover {
    const leaves = leavesOf(this.schema);
    const repeats = Math.min(Math.ceil((MOST_COVERING * FIELDS_AT_ONCE) / leaves.length), VALUES_EACH);
    const bodies: JsonObject[] = [];
    /** Returns the paths that got into none of the new bodies. */
    const add = (paths: string[][], times: number): string[][] => {
      const added = Array.from({ length: times }, () => this.body({ paths, extras: 0 })).filter(isObject);
      bodies.push(...added);
      return paths.filter((path) => !added.some((body) => has(body, path)));
    };
    const missed: string[][] = [];
    let retries = MOST_RETRIES;
    for (let start = 0; start < leaves.length; start += FIELDS_AT_ONCE) {
      let left = add(leaves.slice(start, start + FIELDS_AT_ONCE), repeats);
      for (let before = Infinity; left.length > 0 && left.length < before && retries-- > 0;) {
        before = left.length;
        left = add(left, 2);
      }
      missed.push(...left.filter((path) => retries-- <= 0 || add([path], 2).length > 0));
    }
    return { bodies, missed };
  }

  /** As its author would write it. */
  manifest(body: Json): JsonObject {
    const { group, names, scope } = this.crd.spec;
    const { metadata, ...fields } = body as JsonObject;
    return {
      apiVersion: `${group}/${this.version.name}`,
      kind: names.kind,
      metadata: {
        name: 'example',
        ...(scope === 'Namespaced' && { namespace: 'default' }),
        ...metadataOf(body as JsonObject),
      },
      ...fields,
    };
  }
}
