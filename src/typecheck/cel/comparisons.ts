// `==`, `!=` and `in`: the comparisons that guards are made of.
import { always, anyOf, EITHER, not, type Truth, UNFOLLOWED } from '../reach.js';
import { didYouMean, nearest, quote } from '../../common/words.js';
import { fieldOf } from './access.js';
import * as types from './types.js';
import type { Type } from './types.js';
import type { Node, Scope, Walk } from './walk.js';

export function equality(walk: Walk, node: Node<'==' | '!='>, scope: Scope): Type {
  const [left, right] = [walk.typeOf(node.args[0], scope), walk.typeOf(node.args[1], scope)];
  if (!types.canEqual(left, right)) {
    const problem = (): string => `${types.show(left)} and ${types.show(right)} are never equal`;
    return walk.fail(node, problem, walk.offsetAfter(node.args[0]));
  }
  if (![left, right].some(types.isNothing)) walk.note(node);
  const truth = compare(walk, left, right);
  return types.condition(node.op === '==' ? truth : not(truth), [left, right]);
}

export function membership(walk: Walk, node: Node<'in'>, scope: Scope): Type {
  const [item, collection] = [walk.typeOf(node.args[0], scope), walk.typeOf(node.args[1], scope)];
  if (collection.schema && item.constant !== undefined) {
    const access = { node, owner: node.args[1], name: item.constant, probing: true };
    return types.condition(fieldOf(walk, collection, access).present);
  }
  const fits = (member: Type): boolean =>
    types.canBe(member, 'list', 'map', 'object') &&
    types.canEqual(item, member.schema ? types.STRING : types.param(member));
  if (!types.membersOf(collection).some(fits)) {
    const problem = (): string => `${types.show(item)} is never in ${types.show(collection)}`;
    return walk.fail(node, problem, walk.offsetAfter(node.args[0]));
  }
  if (![item, collection].some(types.isNothing)) walk.note(node);
  const { items } = collection;
  if (!items) return types.derived(types.BOOL, [item, collection]);
  walk.spend(items.length);
  return types.condition(anyOf(items.map((one) => compare(walk, item, one, items))), [item, collection]);
}

/** `list` is the written-out list that `b` is an item of. */
function compare(walk: Walk, a: Type, b: Type, list: Type[] = []): Truth {
  checkSpelling(walk, a, b);
  checkSpelling(walk, b, a, list);
  if (a.constant !== undefined && b.constant !== undefined) return always(a.constant === b.constant);
  if (a.name === 'null' && b.name === 'null') return always(true);
  if (a.denotes && b.denotes && !a.denotes.some((name) => b.denotes?.includes(name))) return always(false);
  if (a.denotes?.length === 1 && b.denotes?.length === 1) return always(true);
  const settled = among(a, b) ?? among(b, a);
  if (settled) return settled;
  // As in `variables.isPod == true`.
  if (a.name === 'bool' && b.name === 'bool') {
    const [x, y] = [types.truthOf(a), types.truthOf(b)];
    const agree = (p: Truth, q: Truth): number => Math.max(Math.min(p.yes, q.yes), Math.min(p.no, q.no));
    return { yes: agree(x, y), no: agree(x, not(y)) };
  }
  return a.varies || b.varies ? UNFOLLOWED : EITHER;
}

/** As in `request.operation == 'CONNECT'`, which holds for `pods/exec` and never for `pods`. */
function among({ constant }: Type, { oneOf, narrowed }: Type): Truth | undefined {
  if (constant === undefined || !narrowed || !oneOf?.includes(constant)) return undefined;
  if (!narrowed.includes(constant)) return always(false);
  return narrowed.length === 1 ? always(true) : undefined;
}

const SHORTEST_WITH_TYPO = 5;

/** A value that a field never has may be meant for another cluster. One that is a letter away from a real one is not. */
function checkSpelling(
  walk: Walk,
  { constant, literal }: Type,
  { oneOf, varies }: Type,
  list: Type[] = [],
): void {
  if (constant === undefined || !literal || !walk.literals.has(literal)) return;
  if (oneOf ? oneOf.includes(constant) : varies)
    return walk.note(literal, oneOf ? undefined : { needsKind: true });
  // Versions and numbered names differ by one character on purpose.
  const edits = constant.length < SHORTEST_WITH_TYPO || /\d/.test(constant) ? 0 : 1;
  const meant = nearest(constant, oneOf?.slice(0, 64) ?? [], edits);
  // A list that has the real value too spells it twice on purpose.
  if (meant === undefined || list.some((one) => one.constant === meant)) return;
  walk.note(literal, {
    problem: () => `the value is never ${quote(constant)}${didYouMean(meant)}`,
    harmless: true,
  });
}
