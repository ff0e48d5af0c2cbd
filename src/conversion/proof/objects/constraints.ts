import { isDeepStrictEqual } from 'node:util';
import { getOwn, isObject, type Json, type JsonObject, printJson } from '../../../common/json.js';
import { memoize } from '../../../common/memo.js';
import { fieldOf, listKeys } from '../../../schema/structural.js';
import { holder } from '../../shapes.js';
import type { Bound, CrdSchema } from '../../../schema/schema.js';
import { Pattern } from './pattern.js';

export const patternOf = memoize(({ pattern }: CrdSchema) =>
  pattern === undefined ? undefined : Pattern.parse(pattern),
);

const DAYS = ['2030-01-02', '1999-12-31'];

/** Values of the formats that the API server checks, by the format's name without dashes. It ignores any other. */
const FORMATS = new Map(
  Object.entries({
    bsonobjectid: ['0123456789abcdef01234567'],
    byte: ['YQ==', 'YWJj'],
    cidr: ['192.0.2.0/24', '2001:db8::/32'],
    creditcard: ['4111111111111111'],
    date: DAYS,
    datetime: DAYS.map((day) => `${day}T03:04:05Z`),
    // Beside Go's units, the format has days and weeks.
    duration: ['1s', '0s', '90s', '5m', '1h0m0s', '1.5s', '100ms', '1d', '2w'],
    email: ['a@example.com'],
    hexcolor: ['#ffffff'],
    hostname: ['example.com', 'a.example.com'],
    ipv4: ['192.0.2.1', '192.0.2.2'],
    ipv6: ['2001:db8::1', '2001:db8::2'],
    isbn: ['0000000000'],
    isbn10: ['0000000000'],
    isbn13: ['9780000000002'],
    k8slongname: ['a', 'a.b-c'],
    k8sshortname: ['a', 'b-c'],
    mac: ['00:00:5e:00:53:01'],
    rgbcolor: ['rgb(0,0,0)'],
    ssn: ['000-00-0000'],
    uri: ['https://example.com', 'https://example.com:8443/a?b=c'],
    uuid: ['00000000-0000-4000-8000-000000000000'],
    uuid3: ['00000000-0000-3000-8000-000000000000'],
    uuid4: ['00000000-0000-4000-8000-000000000000'],
    uuid5: ['00000000-0000-5000-8000-000000000000'],
  }),
);

export const formatExamples = ({ format = '' }: CrdSchema): string[] | undefined =>
  FORMATS.get(format.replaceAll('-', ''));

const within = (value: Bound, least: Bound = -Infinity, most: Bound = Infinity): boolean =>
  value >= least && value <= most;

function allowsText(schema: CrdSchema, text: string): boolean {
  // A value that is listed may be one of a format that we have no example of.
  const formatted = schema.enum ?? formatExamples(schema);
  return (
    within([...text].length, schema.minLength, schema.maxLength) &&
    (!formatted || formatted.includes(text)) &&
    (schema.pattern === undefined || (patternOf(schema)?.matches(text) ?? schema.enum !== undefined))
  );
}

const allowsNumber = (schema: CrdSchema, value: Bound): boolean =>
  within(value, schema.minimum, schema.maximum) &&
  !(schema.exclusiveMinimum && value === schema.minimum) &&
  !(schema.exclusiveMaximum && value === schema.maximum) &&
  (!schema.multipleOf || Number.isInteger(Number(value) / Number(schema.multipleOf)));

/** What no two items of a list may share, if the list has such a rule. */
export function identityIn(list: CrdSchema, item: Json): string | undefined {
  const keys = listKeys(list);
  if (keys && isObject(item))
    return printJson(keys.map((key) => getOwn(item, key) ?? fieldOf(list.items, key)?.default));
  return list['x-kubernetes-list-type'] === 'set' ? printJson(item) : undefined;
}

export function hasDistinctItems(schema: CrdSchema, list: Json[]): boolean {
  const identities = list.flatMap((item) => identityIn(schema, item) ?? []);
  return new Set(identities).size === identities.length;
}

const allowsList = (schema: CrdSchema, list: Json[]): boolean =>
  within(list.length, schema.minItems, schema.maxItems) && hasDistinctItems(schema, list);

/** The required fields that an object lacks, and that no default fills in. */
export const missingIn = (schema: CrdSchema, object: JsonObject): string[] =>
  (schema.required ?? []).filter(
    (name) => getOwn(object, name) === undefined && fieldOf(schema, name)?.default === undefined,
  );

const allowsObject = (schema: CrdSchema, object: JsonObject): boolean =>
  within(Object.keys(object).length, schema.minProperties, schema.maxProperties) &&
  missingIn(schema, object).length === 0;

/** As `allows`, for a value whose members are known to be valid. */
export function allowsItself(schema: CrdSchema, value: Json): boolean {
  if (!holder(schema)(value)) return false;
  if (value === null) return true;
  const { allOf = [], anyOf, oneOf, not } = schema;
  const holds = (branch: CrdSchema): boolean => allows(branch, value);
  if (!allOf.every(holds) || (anyOf && !anyOf.some(holds)) || (not && holds(not))) return false;
  if (oneOf && oneOf.filter(holds).length !== 1) return false;
  if (typeof value === 'string') return allowsText(schema, value);
  if (typeof value !== 'object') return typeof value === 'boolean' || allowsNumber(schema, value);
  if (schema.enum && !schema.enum.some((listed) => isDeepStrictEqual(listed, value))) return false;
  return Array.isArray(value) ? allowsList(schema, value) : allowsObject(schema, value);
}

/** Whether the API server is sure to take a value, apart from CEL rules. Of a format, only our examples pass. */
export function allows(schema: CrdSchema, value: Json): boolean {
  if (!allowsItself(schema, value)) return false;
  if (typeof value !== 'object' || value === null) return true;
  return Object.entries(value).every(([key, member]) => {
    const inner = Array.isArray(value) ? schema.items : fieldOf(schema, key);
    return !inner || allows(inner, member);
  });
}
