import type { ASTNode } from '@marcbachmann/cel-js';
import { didYouMean, nearest, quote } from '../../common/words.js';
import { has } from './access.js';
import { FALSE_FRIENDS, NAMESPACES } from './library.js';
import { macro, MACROS } from './macros.js';
import * as types from './types.js';
import type { Type } from './types.js';
import type { Node, Scope, Walk } from './walk.js';

export function call(walk: Walk, node: Node<'call'>, scope: Scope): Type {
  const [name, args] = node.args;
  if (name === 'has' && args[0] && args.length === 1) return has(walk, args[0], scope);
  const given = args.map((arg) => walk.typeOf(arg, scope));
  const result = apply(walk, node, name, given, node.start);
  // A field's type can differ between kinds, so a test of it may tell them apart.
  return name === 'type' ? { ...result, varies: true, denotes: runtimeTypes(given[0]) } : result;
}

// JSON has one type of number, so a whole one is an int whatever the schema says.
const AT_RUNTIME: Record<string, string[] | undefined> = {
  string: ['string'],
  int: ['int'],
  bool: ['bool'],
  double: ['int', 'double'],
  list: ['list'],
  map: ['map'],
};

function runtimeTypes(type: Type = types.DYN): string[] | undefined {
  const names = types.membersOf(type).map(({ name }) => AT_RUNTIME[name]);
  return names.includes(undefined) ? undefined : names.flatMap((one) => one ?? []);
}

export function method(walk: Walk, node: Node<'rcall'>, scope: Scope): Type {
  const [name, receiver, args] = node.args;
  const typesOf = (nodes: ASTNode[]): Type[] => nodes.map((arg) => walk.typeOf(arg, scope));
  const { overloads } = walk.surroundings;
  const isMethod = overloads.has(`.${name}`) || MACROS.has(name);
  const space =
    receiver.op === 'id' && (NAMESPACES.includes(receiver.args) || !isMethod) ? receiver.args : undefined;
  // A variable may be called `ip` or `format`.
  const qualified = space && (!scope.has(space) || overloads.has(`${space}.${name}`));
  if (!qualified && MACROS.has(name)) return macro(walk, node, scope);

  const full = qualified ? `${space}.${name}` : `.${name}`;
  const offset = qualified ? node.start : walk.offsetAfter(receiver);
  const first = qualified ? [] : typesOf([receiver]);
  // The arguments of an unknown macro may declare variables.
  if (!overloads.has(full)) return unknown(walk, node, full, offset);
  const result = apply(walk, node, full, [...first, ...typesOf(args)], offset);
  const truth = first[0]?.truth;
  if (full === '.includes') noteIncludes(walk, node, first[0], offset);
  // It may be no optional, and is then handed on.
  if (name === 'or' && first[0]?.name === 'dyn') return types.derived(types.DYN, [result]);
  if (name === 'hasValue') return { ...result, truth };
  // The fallback is all that a kind without the field sees, so what is done with it tells kinds apart.
  const absent = name === 'orValue' && first[0] && types.isNothing(types.param(first[0]));
  return absent
    ? {
        ...types.named(result.name, ...result.params),
        ...(result.schema && { schema: result.schema }),
        varies: true,
      }
    : result;
}

function noteIncludes(walk: Walk, node: ASTNode, receiver: Type | undefined, offset: number): void {
  walk.note(node, { unchecked: 'includes() needs Kubernetes 1.37 or later', inherent: true }, offset);
  const problem = (): string => 'includes() compares a whole string; to find a part of it, use contains()';
  if (receiver?.name === 'string') walk.note(node, { problem, severity: 'warning' }, offset);
}

/** Applies a function, a method or an operator. */
export function apply(walk: Walk, node: ASTNode, name: string, args: Type[], offset: number): Type {
  const { overloads } = walk.surroundings;
  if (!overloads.has(name)) return unknown(walk, node, name, offset);
  const result = overloads.resultOf(name, args);
  if (!result)
    return (
      mixed(walk, node, name, args, offset) ??
      notOptional(walk, node, name, args, offset) ??
      mismatched(walk, node, name, args, offset)
    );
  if (!args.some(types.isNothing)) walk.note(node);
  else if (result.name === 'union') return types.NOTHING;
  return types.derived(result, args);
}

/** An object's fields are dynamic, so at run time a fallback, or the items of a second list, can have any type. */
function mixed(
  walk: Walk,
  node: ASTNode,
  name: string,
  [first, second, ...rest]: Type[],
  offset: number,
): Type | undefined {
  if (!first || !second || rest.length > 0) return undefined;
  const both = (container: string): boolean => first.name === container && second.name === container;
  const unwraps = name === '.orValue' && first.name === 'optional';
  if (!unwraps && !(name === '.or' && both('optional')) && !(name === '+' && both('list'))) return undefined;
  const usual = name === '+' ? first : types.param(first);
  const other = name === '.or' ? types.param(second) : second;
  // `[]` and `{}` do for each other: nothing is in either.
  const empty = other.params.some(types.isNothing) && types.canBe(usual, 'list', 'map', 'object');
  const problem = (): string =>
    name === '+'
      ? `this joins ${types.show(usual)} and ${types.show(other)}`
      : `the fallback is ${types.show(other)}, where the value is ${types.show(usual)}`;
  walk.note(node, empty ? undefined : { problem, severity: 'warning' }, offset);
  return types.derived(types.join(unwraps ? usual : first, second), [first, second]);
}

/** `or` and `orValue` hand on a value that is not optional. */
function notOptional(
  walk: Walk,
  node: ASTNode,
  name: string,
  args: Type[],
  offset: number,
): Type | undefined {
  const [first, second] = args;
  if (!first || !second || args.length > 2 || (name !== '.or' && name !== '.orValue')) return undefined;
  const plain = first.name !== 'optional';
  const problem = (): string =>
    plain
      ? `this ${types.show(first)} is not optional, so the fallback is never used and a missing field fails the request; select the field with .?`
      : `the fallback is ${types.show(second)}, which is not optional; use orValue()`;
  walk.note(node, { problem, severity: 'warning' }, offset);
  return plain ? first : types.derived(types.DYN, args);
}

/** No overload that we know takes these arguments. */
function mismatched(walk: Walk, node: ASTNode, name: string, args: Type[], offset: number): Type {
  const { overloads } = walk.surroundings;
  const whole = args.map((arg) =>
    types.membersOf(arg).some(({ mayBeWhole }) => mayBeWhole) ? types.join(arg, types.INT) : arg,
  );
  const result = overloads.resultOf(name, whole);
  if (result) {
    const problem = (): string => `${describeMismatch(name, args)}, so this works only for whole numbers`;
    walk.note(node, { problem, severity: 'warning' }, offset);
    return types.derived(result, args);
  }
  if (!/\w/.test(name) || !overloads.isUnfamiliar(name, args))
    return walk.fail(node, () => describeMismatch(name, args), offset);
  walk.note(node, { unchecked: `the checker knows ${describeMismatch(name, args)}` }, offset);
  return types.UNCHECKED_TYPE;
}

function describeMismatch(name: string, args: Type[]): string {
  const shown = args.map((arg) => types.show(arg));
  const isMethod = name.startsWith('.');
  const applied = isMethod ? `${shown[0]}${name}(${shown.slice(1).join(', ')})` : `(${shown.join(', ')})`;
  return `no matching overload for ${quote(name.replace(/^\./, ''))} applied to ${applied}${hintFor(name, args)}`;
}

function hintFor(name: string, [first]: Type[]): string {
  if (first?.name === 'optional') return '; take its value with orValue()';
  if (name === '.contains' && types.canBe(first ?? types.NULL, 'list', 'map'))
    return '; use "item in collection"';
  return /^\.(is(Greater|Less)Than|compareTo)$/.test(name) && first?.name === 'string'
    ? '; wrap it in quantity()'
    : '';
}

/** A name that resembles none that we know may belong to a newer Kubernetes. */
function unknown(walk: Walk, node: ASTNode, name: string, offset: number): Type {
  const undotted = (one: string): string => one.replace(/^\./, '');
  const bare = undotted(name);
  const known = [...walk.surroundings.overloads.names().map(undotted), ...MACROS.keys(), 'has'];
  walk.spend(known.length);
  const meant = FALSE_FRIENDS.get(bare) ?? nearest(bare, known, bare.length < 8 ? 1 : 2);
  if (meant === undefined) {
    walk.note(node, { unchecked: `the checker does not know the function ${quote(bare)}` }, offset);
    return types.UNCHECKED_TYPE;
  }
  const hint = meant === bare ? `; it is ${name === bare ? 'a method' : 'not a method'}` : didYouMean(meant);
  return walk.fail(node, () => `undeclared function ${quote(bare)}${hint}`, offset);
}
