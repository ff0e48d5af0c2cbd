// The values of a JSON Patch that the API server cannot convert to JSON (kubernetes/kubernetes#142181).
import type { ASTNode } from '@marcbachmann/cel-js';
import type { Schema } from '../../schema/schema.js';
import type { Type } from '../cel/types.js';

/** The schema of every `Object{...}`, by which its type is known again in a variable. */
export const CONSTRUCTED: Schema = {};

export const NESTED_CONSTRUCTION =
  'the API server drops the connection for an Object{...} inside a list or a map; write it as a map, such as ' +
  '[{"name": dyn("a"), "tty": dyn(true)}], or add [] and then each item at PATH/- in the same mutation';

// Variables can nest a type without end.
const DEEPEST = 5;

const holds = (type: Type, nested: boolean, depth = 0): boolean =>
  type.schema === CONSTRUCTED
    ? nested
    : depth < DEEPEST &&
      type.params.some((one) => holds(one, nested || ['list', 'map'].includes(type.name), depth + 1));

/** Finds an `Object{...}` in a list or a map. What is inside another `Object{...}` is converted correctly. */
export function findNestedConstruction(
  node: ASTNode,
  typeOf: (node: ASTNode) => Type | undefined,
  nested = false,
): ASTNode | undefined {
  const among = (parts: ASTNode[], inside: boolean): ASTNode | undefined =>
    parts.map((part) => findNestedConstruction(part, typeOf, inside)).find(Boolean);
  const type = typeOf(node);
  if (!type) return undefined;
  if (type.schema === CONSTRUCTED) return nested ? node : undefined;
  // The parts are followed because `dyn()` hides their types.
  if (node.op === 'list' || node.op === 'map') return among(node.args.flat(), true);
  if (node.op === '?:' || node.op === '+') return among(node.args.slice(-2), nested);
  if (node.op === 'call' && node.args[0] === 'dyn') return among(node.args[1], nested);
  if (node.op === 'rcall' && ['map', 'transformList'].includes(node.args[0]))
    return among(node.args[2].slice(-1), true);
  return holds(type, nested) ? node : undefined;
}
