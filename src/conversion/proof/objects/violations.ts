import { isDeepStrictEqual } from 'node:util';
import { isContainer, isObject, type Json } from '../../../common/json.js';
import { EVERY } from '../../../common/pointer.js';
import type { Bound, CrdSchema } from '../../../schema/schema.js';
import { fieldOf, RESOURCE_FIELDS } from '../../../schema/structural.js';
import { allows, hasDistinctItems, missingIn, patternOf } from './constraints.js';

// `allows` says what the API server is sure to take. This says what it is sure to refuse.

export interface Violation {
  /** With `*` for the members of a list or map. */
  path: string[];
  /** The keyword of the schema that refuses the value. */
  keyword: string;
  value: Json;
}

/** What every value of a format matches, and some others too. By the format's name without dashes. */
const FORMATS = new Map(
  Object.entries({
    byte: /^[\w+/=\r\n]*$/,
    cidr: /^[\da-f:.]+\/\d+$/i,
    date: /^\d{4}-\d\d-\d\d$/,
    datetime: /^\d{4}-\d\d-\d\dt\d\d:\d\d:\d\d/i,
    duration: /\d/,
    email: /@/,
    hostname: /^[^ ,:/]+$/,
    ipv4: /^[\da-f:]*(\.\d+){3}$/i,
    ipv6: /^[\da-f]*:[\da-f:.]+$/i,
    uri: /^(\/|\*$|[a-z][-+.\w]*:)/i,
    uuid: /^[\da-f-]{32,36}$/i,
  }),
);

/** Each keyword, and whether it refuses the value. */
type Verdicts = Record<string, boolean | undefined>;

const ofSize = (size: number, what: string, least: Bound = 0, most: Bound = Infinity): Verdicts => ({
  [`min${what}`]: size < least,
  [`max${what}`]: size > most,
});

function ofNumber(schema: CrdSchema, value: Bound): Verdicts {
  const { minimum = -Infinity, maximum = Infinity, multipleOf } = schema;
  const steps = multipleOf ? Number(value) / Number(multipleOf) : 0;
  return {
    minimum: schema.exclusiveMinimum ? value <= minimum : value < minimum,
    maximum: schema.exclusiveMaximum ? value >= maximum : value > maximum,
    multipleOf: Math.abs(steps - Math.round(steps)) > 1e-9 * Math.abs(steps),
  };
}

function ofType(schema: CrdSchema, value: Json): Verdicts {
  if (typeof value === 'number' || typeof value === 'bigint') return ofNumber(schema, value);
  if (typeof value === 'string')
    return {
      ...ofSize([...value].length, 'Length', schema.minLength, schema.maxLength),
      pattern: patternOf(schema)?.refuses(value),
      format: FORMATS.get(schema.format?.replaceAll('-', '') ?? '')?.test(value) === false,
    };
  if (Array.isArray(value))
    return {
      ...ofSize(value.length, 'Items', schema.minItems, schema.maxItems),
      'x-kubernetes-list-type': !hasDistinctItems(schema, value),
    };
  const size = isObject(value) ? Object.keys(value).length : undefined;
  return size === undefined ? {} : ofSize(size, 'Properties', schema.minProperties, schema.maxProperties);
}

function ofBranches({ allOf, anyOf, oneOf, not }: CrdSchema, value: Json): Verdicts {
  const refuses = (branch: CrdSchema): boolean =>
    (isObject(value) && missingIn(branch, value).length > 0) || violations(branch, value).length > 0;
  const takes = (branch: CrdSchema): boolean => allows(branch, value);
  return {
    allOf: allOf?.some(refuses),
    anyOf: anyOf?.every(refuses),
    oneOf: oneOf && (oneOf.every(refuses) || oneOf.filter(takes).length > 1),
    not: not && takes(not),
  };
}

/** The constraints that a value and its parts break, apart from `type`, `required` and CEL rules. */
export function violations(schema: CrdSchema, value: Json, path: string[] = []): Violation[] {
  if (value === null) return [];
  const verdicts: Verdicts = {
    enum: schema.enum?.every((listed) => !isDeepStrictEqual(listed, value)),
    ...ofType(schema, value),
    ...ofBranches(schema, value),
  };
  const own: Violation[] = Object.keys(verdicts).flatMap((keyword) =>
    verdicts[keyword] ? { path, keyword, value } : [],
  );
  const members = isContainer(value) ? (Object.entries(value) as [string, Json][]) : [];
  return own.concat(
    members.flatMap(([key, member]) => {
      const inner = Array.isArray(value) ? schema.items : fieldOf(schema, key);
      const isDeclared = Object.hasOwn(schema.properties ?? {}, key);
      const isCommon = schema['x-kubernetes-embedded-resource'] && RESOURCE_FIELDS.includes(key);
      return inner && !isCommon ? violations(inner, member, [...path, isDeclared ? key : EVERY]) : [];
    }),
  );
}
