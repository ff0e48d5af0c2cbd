// The type of each sort of node.
import type { ASTNode } from '@marcbachmann/cel-js';
import { declaredField } from '../../schema/declared.js';
import type { Observation } from '../observation.js';
import { always, NEVER, not, POSSIBLE, type Reach } from '../reach.js';
import { didYouMean, nearest, quote } from '../../common/words.js';
import { index, select } from './access.js';
import { apply, call, method } from './calls.js';
import { equality, membership } from './comparisons.js';
import { FOREIGN_VARIABLES, TYPE_NAMES, TYPE_PACKAGES } from './library.js';
import { operandsOf } from '../../admission/cel.js';
import * as types from './types.js';
import type { Type } from './types.js';
import type { Node, Scope, Walk } from './walk.js';

export function visit(walk: Walk, node: ASTNode, scope: Scope, expected?: string[]): Type {
  switch (node.op) {
    case '?:':
      return choice(walk, node, scope, expected);
    case 'value':
      walk.literals.add(node);
      return literal(node);
    case 'id':
      return identifier(walk, node, scope);
    case '.':
    case '.?':
      return select(walk, node, scope);
    case '[]':
    case '[?]':
      return index(walk, node, scope);
    case 'call':
      return call(walk, node, scope);
    case 'rcall':
      return method(walk, node, scope);
    case 'list': {
      const items = node.args.map((item) => entry(walk, item, item, scope));
      return types.derived({ ...types.listOf(types.joinAll(items)), items }, items);
    }
    case 'map': {
      const keys = node.args.map(([key]) => walk.typeOf(key, scope));
      const values = node.args.map(([key, value]) => entry(walk, key, value, scope));
      return { ...types.mapOf(types.joinAll(keys), types.joinAll(values)), items: keys };
    }
    case '&&':
    case '||':
      return walk.junction(
        node.op,
        operandsOf(node).map((operand) => () => walk.expect(operand, scope, 'bool')),
      );
    case '!_': {
      const operand = walk.expect(node.args, scope, 'bool');
      return types.condition(not(types.truthOf(operand)), [operand]);
    }
    case '==':
    case '!=':
      return equality(walk, node, scope);
    case 'in':
      return membership(walk, node, scope);
    case '-_':
      return apply(walk, node, '-', [walk.typeOf(node.args, scope)], node.start);
    default: {
      const operands = node.args.map((operand) => walk.typeOf(operand, scope));
      return apply(walk, node, node.op, operands, walk.offsetAfter(node.args[0]));
    }
  }
}

function identifier(walk: Walk, node: Node<'id'>, scope: Scope): Type {
  const name = node.args;
  const found = scope.get(name);
  if (typeof found === 'object') {
    if (found.name === 'Authorizer') walk.note(node, { authorizes: true });
    return found;
  }
  if (TYPE_NAMES.includes(name)) return { ...types.named('type'), denotes: [name] };
  if (name === 'dyn' || TYPE_PACKAGES.includes(name)) return types.DYN;
  if (found !== undefined) return walk.fail(node, () => found);
  const meant = meantBy(name, scope);
  if (meant !== undefined || !VARIABLE_NAME.test(name))
    return walk.fail(node, () => `undeclared reference to ${quote(name)}${didYouMean(meant)}`);
  walk.note(node, { unchecked: `the checker does not know the variable ${quote(name)}`, needsKind: true });
  return types.UNCHECKED_TYPE;
}

/** As Kubernetes would name a new variable or library. A shorter name is a loop's, and a capital lacks its quotes. */
const VARIABLE_NAME = /^[a-z][a-zA-Z\d]{3,}$/;

function meantBy(name: string, scope: Scope): string | undefined {
  if (FOREIGN_VARIABLES.includes(name)) return 'object';
  const owner = ['variables', 'object', 'request'].find((one) => {
    const type = scope.get(one);
    return (
      typeof type === 'object' &&
      (type.fields?.has(name) || (type.schema && declaredField(type.schema, name)))
    );
  });
  return nearest(name, scope.keys()) ?? (owner && `${owner}.${name}`);
}

function entry(walk: Walk, first: ASTNode, value: ASTNode, scope: Scope): Type {
  if (!walk.optionals.has(first.start)) return walk.typeOf(value, scope);
  return types.param(walk.expect(value, scope, 'optional'));
}

function choice(
  walk: Walk,
  { args: [test, whenTrue, whenFalse] }: Node<'?:'>,
  scope: Scope,
  expected?: string[],
): Type {
  const branch = (node: ASTNode) => (): Type =>
    expected ? walk.expect(node, scope, ...expected) : walk.typeOf(node, scope);
  const from = walk.observations.length;
  const tested = walk.expect(test, scope, 'bool');
  const { yes, no } = types.truthOf(tested);
  const first = walk.behind(yes, branch(whenTrue));
  const beforeFallback = walk.observations.slice(from);
  const second = walk.behind(no, branch(whenFalse));
  if (isPartOfObject(second)) excuseOtherWorkloads(beforeFallback);
  if (yes === NEVER || no === NEVER) return types.derived(no === NEVER ? first : second, [tested]);
  const joined = types.derived(types.join(first, second), [tested]);
  if (joined.name !== 'bool') return joined;
  const [a, b] = [types.truthOf(first), types.truthOf(second)];
  const outcome = (key: 'yes' | 'no'): Reach => Math.max(Math.min(yes, a[key]), Math.min(no, b[key]));
  return { ...joined, truth: { yes: outcome('yes'), no: outcome('no') } };
}

const isPartOfObject = (type: Type): boolean =>
  types.membersOf(type).some((one) => one.schema ?? (one.name === 'list' && types.param(one).schema));

const WAYS_TO_PODS = ['template', 'jobTemplate', 'containers'];

/**
 * Policies share `has(object.spec.template) ? object.spec.template.spec : object.spec`, whichever workloads they
 * match. The fallback finds the Pod, so the branch for a kind that is not matched does no harm.
 */
function excuseOtherWorkloads(observations: Observation[]): void {
  const absent = observations.filter(({ missing }) => missing && WAYS_TO_PODS.includes(missing.name));
  if (absent[0]?.harmless)
    for (const seen of absent) if (seen.harmless || seen.reach !== POSSIBLE) seen.severity = 'warning';
}

function literal(node: Node<'value'>): Type {
  const value = node.args;
  if (typeof value === 'string') return { ...types.STRING, constant: value, literal: node };
  if (typeof value === 'boolean') return types.condition(always(value));
  if (typeof value === 'bigint') return types.INT;
  if (typeof value === 'number') return types.named('double');
  if (value === null) return types.NULL;
  return types.named(value instanceof Uint8Array ? 'bytes' : 'uint');
}
