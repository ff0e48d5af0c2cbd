// The methods that declare variables: `all`, `map`, `optMap` and their like.
import type { ASTNode } from '@marcbachmann/cel-js';
import { DOUBTFUL, NEVER, POSSIBLE } from '../reach.js';
import * as types from './types.js';
import type { Type } from './types.js';
import type { Node, Scope, Walk } from './walk.js';

interface Loop {
  over: Type;
  /** The type of the first variable. */
  item: Type;
  /** The type of the last argument. */
  body: Type;
}

interface Macro {
  /** How many variables it can declare. */
  variables: number[];
  /** Whether a filter may stand before the last argument. */
  filter?: boolean;
  /** The types that it works on. */
  over?: string[];
  /** The type that its last argument must have. */
  body?: string;
  result(loop: Loop): Type;
}

const quantifier = (result: Macro['result']): Macro => ({ variables: [1, 2], body: 'bool', result });
const transform = (result: Macro['result']): Macro => ({ variables: [2], filter: true, result });
const exactlyOne = quantifier(({ over, body }) => types.derived(types.BOOL, [over, body]));

export const MACROS = new Map<string, Macro>(
  Object.entries({
    all: quantifier(({ over, body }) =>
      types.condition({ yes: POSSIBLE, no: types.truthOf(body).no }, [over, body]),
    ),
    exists: quantifier(({ over, body }) =>
      types.condition({ yes: types.truthOf(body).yes, no: POSSIBLE }, [over, body]),
    ),
    exists_one: exactlyOne,
    existsOne: exactlyOne,
    filter: {
      variables: [1],
      body: 'bool',
      result: ({ item, body }) =>
        types.derived(types.listOf(types.truthOf(body).yes === NEVER ? types.NOTHING : item), [body]),
    },
    map: { variables: [1], filter: true, result: ({ body }) => types.listOf(body) },
    sortBy: { variables: [1], over: ['list'], result: ({ item }) => types.listOf(item) },
    transformList: transform(({ body }) => types.listOf(body)),
    transformMap: transform(({ item, body }) => types.mapOf(item, body)),
    transformMapEntry: { ...transform(({ body }) => body), body: 'map' },
    optMap: { variables: [1], over: ['optional'], result: ({ body }) => types.optionalOf(body) },
    // A body that is not optional is handed on as it is.
    optFlatMap: { variables: [1], over: ['optional'], result: ({ body }) => body },
  } satisfies Record<string, Macro>),
);

export function macro(walk: Walk, node: Node<'rcall'>, scope: Scope): Type {
  const [name, receiver, args] = node.args;
  const shape = MACROS.get(name);
  const count = shape?.variables.find(
    (n) => args.length === n + 1 || (shape.filter && args.length === n + 2),
  );
  const names = args.slice(0, count).flatMap((arg) => (arg.op === 'id' ? arg.args : []));
  const last = args.at(-1);
  if (count === undefined && args.length > 2 && args.slice(0, 2).every(({ op }) => op === 'id')) {
    const unchecked = `the checker does not know ${name}() with these arguments`;
    walk.note(node, { unchecked }, walk.offsetAfter(receiver));
    return types.UNCHECKED_TYPE;
  }
  if (!shape || !last || names.length !== count)
    return walk.fail(
      node,
      () => `${name}() takes a variable's name and then an expression`,
      walk.offsetAfter(receiver),
    );

  const over = walk.expect(receiver, scope, ...(shape.over ?? ['list', 'map', 'object']));
  const variables = variablesOf(over, count);
  const within = (values: Type[]): Scope =>
    new Map([...scope, ...names.map((one, i) => [one, values[i] ?? types.DYN] as const)]);
  const bodyIn = (inner: Scope): Type =>
    shape.body ? walk.expect(last, inner, shape.body) : walk.typeOf(last, inner);

  const from = walk.observations.length;
  const inner = within(variables);
  const filter: ASTNode | undefined = args.length === count + 2 ? args[count] : undefined;
  const reach = filter ? types.truthOf(walk.expect(filter, inner, 'bool')).yes : POSSIBLE;
  // A kind without the field loops over nothing in `object.spec.?containers.orValue([])`.
  const entered = variables.some(types.isNothing) ? DOUBTFUL : POSSIBLE;
  const body = walk.behind(Math.min(reach, entered), () => bodyIn(inner));

  // `['Job', 'Pod'].exists(kind, object.kind == kind)` is a guard, to be followed item by item.
  if (body.varies && over.items && count === 1 && (name === 'all' || name === 'exists')) {
    walk.observations.length = from;
    return walk.junction(
      name === 'all' ? '&&' : '||',
      over.items.map((item) => () => bodyIn(within([item]))),
    );
  }
  return shape.result({
    over,
    item: variables[0] ?? types.DYN,
    body: reach === NEVER ? types.NOTHING : body,
  });
}

/** One variable is a list's item or a map's key; two are the index or key, and the value. */
function variablesOf(over: Type, count: number): Type[] {
  const pairs = types.membersOf(over).flatMap((member): Type[][] => {
    if (member.name === 'list' && count === 2) return [[types.INT, types.param(member)]];
    if (member.name === 'object') return [[types.STRING, types.DYN]];
    if (member.name === 'dyn') return [[]];
    return ['list', 'map', 'optional'].includes(member.name) ? [member.params] : [];
  });
  return [0, 1].map((i) => types.joinAll(pairs.map((pair) => pair[i] ?? types.DYN)));
}
