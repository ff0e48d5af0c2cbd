import type { ASTNode } from '@marcbachmann/cel-js';
import { isOpen, valuesOf } from '../../schema/declared.js';
import type { Schema } from '../../schema/schema.js';
import { EITHER, type Truth, UNFOLLOWED } from '../reach.js';

/** A CEL type, with whatever else is known of the value that helps to follow a guard. */
export interface Type {
  name: string;
  /** Of `list`, `map` and `optional`; the members of a `union`. */
  params: Type[];
  /** Of an `object`. */
  schema?: Schema;
  /** Fields of an `object` of which more is known than the schema says. */
  fields?: Map<string, Type>;

  /** A string whose value is known. */
  constant?: string;
  /** Where that value was written. */
  literal?: ASTNode;
  /** The values that a string can have. */
  oneOf?: string[];
  /** Those of them that it has in requests of this kind. */
  narrowed?: string[];
  /** The items of a list that was written out. */
  items?: Type[];
  /** The value depends on the kind of the request. */
  varies?: boolean;
  /** The request does not have this value: it is null, or a field that is not set. Says why, and what to do. */
  absent?: string;
  /** A `double` from an object. JSON has one type of number, so a whole one arrives as an int. */
  mayBeWhole?: boolean;
  /** Of a `type`: the names that it can have. */
  denotes?: string[];
  /** Of a `bool`; of an `optional`, whether it has a value. */
  truth?: Truth;
}

export const named = (name: string, ...params: Type[]): Type => ({ name, params });

export const DYN = named('dyn');
/** The result of what we could not check, which may have been a guard. */
export const UNCHECKED_TYPE: Type = { ...DYN, varies: true };
/** No value: the item of `[]`, or the result of a mistake. It fits everywhere, so one mistake is told once. */
export const NOTHING = named('nothing');
export const BOOL = named('bool');
export const INT = named('int');
export const STRING = named('string');
export const NULL = named('null');

export const listOf = (item: Type): Type => named('list', item);
export const mapOf = (key: Type, value: Type): Type => named('map', key, value);
export const optionalOf = (value: Type): Type => named('optional', value);
export const param = (type: Type, index = 0): Type => type.params[index] ?? DYN;
export const membersOf = (type: Type): Type[] => (type.name === 'union' ? type.params : [type]);
export const isNothing = ({ name }: Type): boolean => name === 'nothing';
export const fitsAnything = (type: Type): boolean => type.name === 'dyn' || isNothing(type);

export const truthOf = (type: Type): Truth => type.truth ?? (type.varies ? UNFOLLOWED : EITHER);
export const condition = (truth: Truth, from: Type[] = []): Type => ({ ...derived(BOOL, from), truth });

/** A result computed from `inputs`, which varies if they do. */
export const derived = (type: Type, inputs: Type[]): Type =>
  inputs.some(({ varies }) => varies) ? { ...type, varies: true } : type;

const SCALARS = {
  string: STRING,
  integer: INT,
  number: { ...named('double'), mayBeWhole: true },
  boolean: BOOL,
};

/** Admission hands CEL plain JSON, so a quantity, a time or base64 data is a string. */
export function typeOf(schema: Schema, depth = 0): Type {
  if (schema.format === 'quantity') return STRING;
  if (schema['x-kubernetes-int-or-string']) return named('union', INT, STRING);
  if (!schema.type || depth > DEEPEST) return DYN;
  if (schema.type === 'array') return listOf(schema.items ? typeOf(schema.items, depth + 1) : DYN);
  if (schema.type === 'object') {
    const values = valuesOf(schema);
    const isMap = values && !schema.properties && !isOpen(schema);
    return isMap ? mapOf(STRING, typeOf(values, depth + 1)) : { ...named('object'), schema };
  }
  const oneOf = schema.enum?.filter((value) => typeof value === 'string');
  return oneOf?.length ? { ...STRING, oneOf } : SCALARS[schema.type];
}

// Variables can nest and double a type without end. Past these limits it counts as dyn.
const DEEPEST = 5;
const MOST_MEMBERS = 8;

/** The type of a value that is one or the other. */
export function join(a: Type, b: Type, depth = 0): Type {
  if (a === b || isNothing(b)) return a;
  if (isNothing(a)) return b;
  if (a.name === 'dyn' || b.name === 'dyn' || depth > DEEPEST) return derived(DYN, [a, b]);
  const members = membersOf(a).map(bare);
  for (const member of membersOf(b)) {
    const twin = members.find(({ name, schema }) => name === member.name && schema === member.schema);
    if (twin && member.mayBeWhole) twin.mayBeWhole = true;
    if (twin) twin.params = twin.params.map((one, index) => join(one, param(member, index), depth + 1));
    else members.push(bare(member));
  }
  const [only = DYN] = members;
  const joined = members.length === 1 ? only : named('union', ...members);
  return derived(members.length > MOST_MEMBERS ? DYN : joined, [a, b]);
}

export const joinAll = (types: Type[]): Type => types.reduce((a, b) => join(a, b), NOTHING);

const bare = ({ name, params, schema, fields, mayBeWhole }: Type): Type => ({
  name,
  params,
  schema,
  fields,
  mayBeWhole,
});

/** Whether a value of this type can be a `name`. */
export const canBe = (type: Type, ...names: string[]): boolean =>
  fitsAnything(type) || membersOf(type).some(({ name }) => names.includes(name));

const FAMILIES: Record<string, string> = { uint: 'int', double: 'int', object: 'map' };
const familyOf = ({ name }: Type): string => FAMILIES[name] ?? name;

/** Whether values of the two types can ever be equal. */
export function canEqual(a: Type, b: Type, depth = 0): boolean {
  if (depth > DEEPEST || canBe(a, 'null') || canBe(b, 'null')) return true;
  return membersOf(a).some((x) =>
    membersOf(b).some(
      (y) =>
        familyOf(x) === familyOf(y) &&
        x.params.every((one, index) => canEqual(one, param(y, index), depth + 1)),
    ),
  );
}

export function show(type: Type, depth = 0): string {
  if (isNothing(type) || depth > 2) return 'dyn';
  const params = type.params.map((one) => show(one, depth + 1));
  if (type.name === 'union') return params.join(' or ');
  return params.length ? `${type.name}(${params.join(', ')})` : type.name;
}
