import * as cel from '@marcbachmann/cel-js';
import { getOwn, isObject, type Json, type JsonObject } from '../common/json.js';
import { operandsOf, Parser, regroup } from './cel.js';
import { allOf, anyOf, not, type Ternary } from './ternary.js';

// Decides the match conditions that test a request's attributes, as the lockout guard does, or an object's texts and
// flags. It is no CEL evaluator: whatever else an expression does, and whatever would be an error, gives `undefined`.

type Value = Json | undefined;

/** The variables that are known. A field that is `null` is known to be absent. */
interface Scope {
  variables: JsonObject;
  budget: { steps: number };
}

const STEPS = 20_000;

const isScalar = (value: Value): value is string | boolean =>
  typeof value === 'string' || typeof value === 'boolean';
function equal(a: Value, b: Value): Ternary {
  if (a === undefined || b === undefined) return undefined;
  return a === null || b === null || (isScalar(a) && typeof a === typeof b) ? a === b : undefined;
}
const fieldOf = (value: Value, name: string): Value => (isObject(value) ? getOwn(value, name) : undefined);

type Selection = Extract<cel.ASTNode, { op: '.' | '.?' | '[]' | '[?]' }>;
const isSelection = (node: cel.ASTNode): node is Selection => ['.', '.?', '[]', '[?]'].includes(node.op);
const isOptional = (node: cel.ASTNode): node is Selection => node.op === '.?' || node.op === '[?]';

/** Unlike a request, an object is known in full. */
const isOfObject = (node: cel.ASTNode): boolean =>
  isSelection(node) ? isOfObject(node.args[0]) : node.op === 'id' && /^(object|oldObject)$/.test(node.args);

/** `null` if the field is known to be absent. */
function select({ args: [owner, field] }: Selection, scope: Scope): Value {
  const parent = isOptional(owner) ? select(owner, scope) : evaluate(owner, scope);
  if (parent === null) return isOptional(owner) ? null : undefined;
  const name = typeof field === 'string' ? field : evaluate(field, scope);
  if (typeof name !== 'string') return undefined;
  const value = fieldOf(parent, name);
  return value === undefined && isObject(parent) && isOfObject(owner) ? null : value;
}

function evaluate(node: cel.ASTNode, scope: Scope): Value {
  if (--scope.budget.steps < 0) return undefined;
  const valueOf = (child: cel.ASTNode): Value => evaluate(child, scope);
  regroup(node);
  switch (node.op) {
    case 'value':
      return node.args === null || typeof node.args === 'string' || typeof node.args === 'boolean'
        ? node.args
        : undefined;
    case 'id':
      return fieldOf(scope.variables, node.args);
    case '.':
    case '[]':
      return isOptional(node.args[0]) ? undefined : (select(node, scope) ?? undefined);
    case 'list': {
      const items = node.args.map(valueOf);
      return items.every(isScalar) ? items : undefined;
    }
    case '!_':
      return not(valueOf(node.args));
    case '&&':
    case '||': {
      const decisive = node.op === '||';
      let verdict: Ternary = !decisive;
      for (const operand of operandsOf(node)) {
        const value = valueOf(operand);
        if (value === decisive) return decisive;
        if (value !== !decisive) verdict = undefined;
      }
      return verdict;
    }
    case '?:': {
      const test = valueOf(node.args[0]);
      return typeof test === 'boolean' ? valueOf(node.args[test ? 1 : 2]) : undefined;
    }
    case '==':
      return equal(valueOf(node.args[0]), valueOf(node.args[1]));
    case '!=':
      return not(equal(valueOf(node.args[0]), valueOf(node.args[1])));
    case 'in': {
      const [item, list] = node.args.map(valueOf);
      if (isObject(list) && typeof item === 'string' && isOfObject(node.args[1]))
        return Object.hasOwn(list, item);
      return Array.isArray(list) ? anyOf(list.map((other) => equal(item, other))) : undefined;
    }
    case '+': {
      const [left, right] = node.args.map(valueOf);
      return typeof left === 'string' && typeof right === 'string' ? left + right : undefined;
    }
    case 'call': {
      const [name, [argument]] = node.args;
      if (name !== 'has' || argument?.op !== '.') return undefined;
      const field = select(argument, scope);
      return field === undefined ? undefined : field !== null;
    }
    case 'rcall':
      return evaluateMethod(...node.args, scope);
    default:
      return undefined;
  }
}

function evaluateMethod(name: string, target: cel.ASTNode, args: cel.ASTNode[], scope: Scope): Value {
  const [first, second, third] = args;
  if (!first || third) return undefined;
  if (name === 'orValue' && isOptional(target)) {
    const field = select(target, scope);
    return field === null ? evaluate(first, scope) : field;
  }
  const receiver = evaluate(target, scope);
  if (second) {
    if (!Array.isArray(receiver) || first.op !== 'id') return undefined;
    const terms = receiver.map((item) =>
      evaluate(second, { ...scope, variables: { ...scope.variables, [first.args]: item } }),
    );
    if (name === 'exists') return anyOf(terms);
    return name === 'all' ? allOf(terms) : undefined;
  }
  const text = evaluate(first, scope);
  if (typeof receiver !== 'string' || typeof text !== 'string') return undefined;
  if (name === 'startsWith' || name === 'endsWith') return receiver[name](text);
  return name === 'contains' ? receiver.includes(text) : undefined;
}

interface Parsed {
  root?: cel.ASTNode;
  verdicts: Map<string, Ternary>;
}

/** Evaluates match conditions. Many webhooks have the same, so it parses each once and keeps its verdicts. */
export class Conditions {
  private readonly parser = new Parser(cel);
  private readonly seen = new Map<string, Parsed>();

  /** `variables` has what is known of `request`, `object` and `oldObject`. */
  holds(expression: string, variables: JsonObject): Ternary {
    const { root, verdicts } = this.parsed(expression);
    // A request for one object will not come again, so its verdict is not kept.
    if (variables.object ?? variables.oldObject ?? fieldOf(variables.request, 'name') !== undefined)
      return root && evaluateCondition(root, variables);
    const key = JSON.stringify(variables);
    if (!verdicts.has(key)) verdicts.set(key, root && evaluateCondition(root, variables));
    return verdicts.get(key);
  }

  private parsed(expression: string): Parsed {
    const condition = this.seen.get(expression) ?? {
      root: this.parser.parse(expression, { steps: STEPS }).root,
      verdicts: new Map<string, Ternary>(),
    };
    this.seen.set(expression, condition);
    return condition;
  }
}

function evaluateCondition(root: cel.ASTNode, variables: JsonObject): Ternary {
  try {
    return allOf([evaluate(root, { variables, budget: { steps: STEPS } })]);
  } catch (error) {
    // The parser accepts chains that are deeper than the stack.
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
