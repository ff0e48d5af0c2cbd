// Fields and indexes: `a.b`, `a.?b`, `a[b]`, `a[?b]` and `has(a.b)`.
import type { ASTNode } from '@marcbachmann/cel-js';
import { declaredField, isOpen, suggestField, valuesOf } from '../../schema/declared.js';
import type { Remark } from '../observation.js';
import { always, DOUBTFUL, EITHER, POSSIBLE, type Truth, UNFOLLOWED } from '../reach.js';
import { didYouMean, nearest, quote } from '../../common/words.js';
import { FALSE_FRIENDS } from './library.js';
import * as types from './types.js';
import type { Type } from './types.js';
import type { Node, Scope, Walk } from './walk.js';

export interface Field {
  type: Type;
  /** Whether the object in hand has it. */
  present: Truth;
}

interface Found extends Field {
  /** No schema says what it holds. */
  open?: boolean;
}

export interface Access {
  node: ASTNode;
  owner: ASTNode;
  name: string;
  /** Asking for a field that is not there is no error here, as in `has()`. */
  probing: boolean;
}

// People tell kinds apart by their fields, so the other branch is probably meant for another kind.
const DECLARED: Truth = { yes: POSSIBLE, no: DOUBTFUL };
const UNDECLARED: Truth = { yes: DOUBTFUL, no: POSSIBLE };

const ESCAPES: Record<string, string> = { underscores: '__', dot: '.', dash: '-', slash: '/' };
const KEYWORD =
  /^__(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)__$/;
const unescape = (name: string): string =>
  KEYWORD.exec(name)?.[1] ??
  name.replace(/__(underscores|dot|dash|slash)__/g, (_, symbol: string) => ESCAPES[symbol] ?? '');

/** A CRD's rules take escaped names. Admission hands CEL plain JSON, in which they find nothing. */
function isEscaped(owner: Type, { node, name }: Access): boolean {
  if (unescape(name) === name || owner.name === 'variables') return false;
  const schemas = types.membersOf(owner).flatMap(({ schema }) => schema ?? []);
  if (schemas.some((schema) => declaredField(schema, name))) return false;
  // In quotes, it may be a map's real key.
  return (
    node.op === '.' || node.op === '.?' || schemas.some((schema) => declaredField(schema, unescape(name)))
  );
}

function lookUp(owner: Type, name: string): Found | undefined {
  const known = owner.fields?.get(name);
  if (known) {
    const isSet = known.varies && known.constant !== undefined ? always(known.constant !== '') : undefined;
    return { type: known, present: isSet ?? (known.varies ? UNFOLLOWED : EITHER) };
  }
  if (owner.name === 'dyn') return { type: owner, present: owner.varies ? UNFOLLOWED : EITHER };
  if (owner.name === 'map') return { type: types.param(owner, 1), present: EITHER };
  const { schema } = owner;
  if (!schema) return undefined;
  const field = declaredField(schema, name) ?? valuesOf(schema);
  // Every kind has the same metadata, so its fields tell none apart.
  const shared = Boolean(schema.properties?.managedFields);
  if (field)
    return {
      type: types.typeOf(field),
      present: shared ? EITHER : DECLARED,
      open: !field.type && isOpen(field),
    };
  return isOpen(schema) ? { type: types.DYN, present: EITHER, open: true } : undefined;
}

export function fieldOf(walk: Walk, owner: Type, access: Access): Field {
  const { node, name, probing } = access;
  if (types.isNothing(owner)) return { type: owner, present: UNFOLLOWED };
  const offset =
    node.op === '.' || node.op === '.?' ? node.pos : node.op === 'in' ? node.start : access.owner.end;
  const absent = owner.absent ?? owner.fields?.get(name)?.absent;
  if (absent) {
    if (!probing) walk.note(node, { problem: () => absent, severity: 'warning', absent: true }, offset);
    // What is made of a fallback tells these requests from others.
    return { type: { ...types.NOTHING, varies: probing }, present: always(false) };
  }
  if (isEscaped(owner, access)) {
    const problem = (): string =>
      `admission does not resolve the escaped name ${quote(name)}; write [${quote(unescape(name))}]`;
    return { type: walk.fail(node, problem, offset), present: UNDECLARED };
  }
  const members = types.membersOf(owner);
  const schemas = members.flatMap(({ schema }) => schema ?? []);
  // The `{}` of `orValue({})` has no field, and must not vouch for a misspelt one.
  const found = members
    .filter(({ params }) => schemas.length === 0 || !params.some(types.isNothing))
    .flatMap((member) => lookUp(member, name) ?? []);
  const [first] = found;
  if (!first) {
    const missing = schemas[0] && { parent: schemas[0], name, inExpression: true };
    walk.note(
      node,
      { problem: () => describeMissing(walk, owner, access), harmless: probing, missing },
      offset,
    );
    return { type: types.NOTHING, present: UNDECLARED };
  }
  walk.note(node, remarkOn(walk, owner, first, access), offset);
  return found.length === 1
    ? first
    : { type: types.joinAll(found.map(({ type }) => type)), present: DECLARED };
}

function remarkOn(walk: Walk, owner: Type, { open }: Found, { node, name }: Access): Remark | undefined {
  if (owner.name === 'variables') return { variable: name };
  return open ? { unchecked: `${walk.textOf(node)} has no schema`, inherent: true } : undefined;
}

function describeMissing(walk: Walk, owner: Type, { name, owner: ownerNode }: Access): string {
  const where = walk.textOf(ownerNode);
  const similar = nearest(name, owner.fields?.keys() ?? []);
  if (owner.name === 'variables') {
    const hint = didYouMean(similar);
    return `undefined variable ${quote(name)}${hint || '; a variable can be read only after it is defined'}`;
  }
  const schemas = types.membersOf(owner).flatMap(({ schema }) => schema ?? []);
  if (schemas.length === 0) {
    const hint = didYouMean(name === 'size' || FALSE_FRIENDS.get(name) === 'size' ? 'size()' : similar);
    return `undefined field ${quote(name)}: ${where} is of type ${types.show(owner)}${hint}`;
  }
  const suggestion = schemas.map((schema) => suggestField(schema, name)).find(Boolean);
  return `undefined field ${quote(name)} in ${where}${didYouMean(suggestion?.join('.'))}`;
}

/** Past one optional step, every later step is optional too. */
function ownerOf(walk: Walk, node: Node<'.' | '.?' | '[]' | '[?]'>, scope: Scope): [Type, boolean] {
  const owner = walk.typeOf(node.args[0], scope);
  return owner.name === 'optional' ? [types.param(owner), true] : [owner, node.op.includes('?')];
}

const wrap = ({ type, present }: Field, optional: boolean): Type =>
  optional ? types.derived({ ...types.optionalOf(type), truth: present }, [type]) : type;

export function select(walk: Walk, node: Node<'.' | '.?'>, scope: Scope): Type {
  const [owner, optional] = ownerOf(walk, node, scope);
  return wrap(
    fieldOf(walk, owner, { node, owner: node.args[0], name: node.args[1], probing: optional }),
    optional,
  );
}

export function has(walk: Walk, node: ASTNode, scope: Scope): Type {
  if (node.op !== '.')
    return walk.fail(
      node,
      () => 'has() takes a field, as in has(a.b); for a key, use "key in map"',
      node.start,
    );
  const [owner] = ownerOf(walk, node, scope);
  return types.condition(
    fieldOf(walk, owner, { node, owner: node.args[0], name: node.args[1], probing: true }).present,
  );
}

export function index(walk: Walk, node: Node<'[]' | '[?]'>, scope: Scope): Type {
  const [owner, optional] = ownerOf(walk, node, scope);
  const key = walk.typeOf(node.args[1], scope);
  if ((owner.schema ?? owner.fields ?? owner.absent) && key.constant !== undefined)
    return wrap(
      fieldOf(walk, owner, { node, owner: node.args[0], name: key.constant, probing: optional }),
      optional,
    );
  if (types.isNothing(owner)) return wrap({ type: owner, present: UNFOLLOWED }, optional);
  const found = types.membersOf(owner).flatMap((member) => itemOf(member, key) ?? []);
  const problem = (): string => `${types.show(owner)} cannot be indexed with ${types.show(key)}`;
  if (found.length === 0) return walk.fail(node, problem, node.args[1].start);
  walk.note(node);
  const type = types.derived(types.joinAll(found), [owner, key]);
  return wrap({ type, present: key.varies ? UNFOLLOWED : EITHER }, optional);
}

function itemOf(owner: Type, key: Type): Type | undefined {
  if (owner.name === 'list') return types.canEqual(key, types.INT) ? types.param(owner) : undefined;
  if (owner.name === 'map')
    return types.canEqual(key, types.param(owner)) ? types.param(owner, 1) : undefined;
  return owner.name === 'dyn' || (owner.schema && types.canBe(key, 'string')) ? types.DYN : undefined;
}
