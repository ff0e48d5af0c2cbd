import { isDeepStrictEqual } from 'node:util';
import * as cel from '@marcbachmann/cel-js';
import { SCHEDULED_TIME } from '../api/exceptions/workloads.js';
import { getOwn, isContainer, isObject, type Json, type JsonObject } from '../common/json.js';
import { operandsOf, Parser, regroup } from './cel.js';
import { allOf, anyOf, not, type Ternary } from './ternary.js';

// Decides the match conditions that test a request's attributes, as the lockout guard does, or an object's texts and
// flags, and a CRD's rules that also compare numbers and sizes. It is no CEL evaluator: whatever else an expression does,
// and whatever would be an error, gives `undefined`.

type Value = Json | undefined;

/** The variables that are known. A field that is `null` is known to be absent. */
interface Scope {
  variables: JsonObject;
  /** The variables that hold an object or a part of one. Unlike a request, an object is known in full. */
  whole: string[];
  budget: { steps: number };
  /** It is a CRD's rule. Its numbers have a known type, and two of its objects can be equal in another order. */
  isRule?: boolean;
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

function isOfObject(node: cel.ASTNode, scope: Scope): boolean {
  if (isSelection(node)) return isOfObject(node.args[0], scope);
  if (node.op === '?:') return isOfObject(node.args[1], scope) && isOfObject(node.args[2], scope);
  if (node.op === 'rcall') return node.args[0] === 'filter' && isOfObject(node.args[1], scope);
  return node.op === 'id' && scope.whole.includes(node.args);
}

/** Evaluates an index into a text. A number from an object is not used, since it may be a double. */
function integer(node: cel.ASTNode, scope: Scope): number {
  if (node.op === 'value') return typeof node.args === 'bigint' ? Number(node.args) : NaN;
  if (node.op === '-') return integer(node.args[0], scope) - integer(node.args[1], scope);
  if (node.op !== 'call') return NaN;
  const [name, [argument, ...more]] = node.args;
  const text = name === 'size' && argument && more.length === 0 && evaluate(argument, scope);
  return typeof text === 'string' ? [...text].length : NaN;
}

/** Negative if the first number is less, and NaN unless both are numbers that are known exactly. */
function difference(values: Value[], { isRule }: Scope): number {
  const [left = NaN, right = NaN] = values.map((one) =>
    isRule && typeof one === 'number' && Math.abs(one) <= Number.MAX_SAFE_INTEGER ? one : NaN,
  );
  return left - right;
}

function sizeOf(value: Value, { isRule }: Scope): Value {
  if (!isRule) return undefined;
  if (typeof value === 'string') return [...value].length;
  return isContainer(value) ? Object.keys(value).length : undefined;
}

function areEqual(operands: [cel.ASTNode, cel.ASTNode], scope: Scope): Ternary {
  const [left, right] = operands.map((one) => evaluate(one, scope));
  const apart = difference([left, right], scope);
  if (scope.isRule) return Number.isNaN(apart) ? equal(left, right) : apart === 0;
  const whole = isObject(left) && isObject(right) && operands.every((one) => isOfObject(one, scope));
  return whole ? isDeepStrictEqual(left, right) : equal(left, right);
}

/** `null` if the field is known to be absent. */
function select({ args: [owner, field] }: Selection, scope: Scope): Value {
  const parent = isOptional(owner) ? select(owner, scope) : evaluate(owner, scope);
  if (parent === null) return isOptional(owner) ? null : undefined;
  const name = typeof field === 'string' ? field : evaluate(field, scope);
  if (typeof name !== 'string') return undefined;
  const value = fieldOf(parent, name);
  return value === undefined && isObject(parent) && isOfObject(owner, scope) ? null : value;
}

function evaluate(node: cel.ASTNode, scope: Scope): Value {
  if (--scope.budget.steps < 0) return undefined;
  const valueOf = (child: cel.ASTNode): Value => evaluate(child, scope);
  regroup(node);
  switch (node.op) {
    case 'value':
      if (scope.isRule && ['bigint', 'number'].includes(typeof node.args)) return Number(node.args);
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
      return areEqual(node.args, scope);
    case '!=':
      return not(areEqual(node.args, scope));
    case '<':
    case '<=':
    case '>':
    case '>=': {
      const apart = difference(node.args.map(valueOf), scope);
      if (Number.isNaN(apart)) return undefined;
      return apart === 0 ? node.op.endsWith('=') : apart < 0 === node.op.startsWith('<');
    }
    case 'in': {
      const [item, list] = node.args.map(valueOf);
      if (isObject(list) && typeof item === 'string' && isOfObject(node.args[1], scope))
        return Object.hasOwn(list, item);
      return Array.isArray(list) ? anyOf(list.map((other) => equal(item, other))) : undefined;
    }
    case '+': {
      const [left, right] = node.args.map(valueOf);
      // A rule's lists may be sets, which merge.
      if (Array.isArray(left) && Array.isArray(right)) return scope.isRule ? undefined : [...left, ...right];
      if (typeof left !== 'string' || typeof right !== 'string') return undefined;
      // The length is limited, because each `map` in a chain could double a text.
      return left.length + right.length > STEPS ? undefined : left + right;
    }
    case 'call': {
      const [name, [argument]] = node.args;
      if (name === 'size' && argument) return sizeOf(valueOf(argument), scope);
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
  if (name === 'size' && !first) return sizeOf(evaluate(target, scope), scope);
  if (!first || third) return undefined;
  if (name === 'orValue' && isOptional(target)) {
    const field = select(target, scope);
    return field === null ? evaluate(first, scope) : field;
  }
  const receiver = evaluate(target, scope);
  if (second && name === 'substring' && typeof receiver === 'string') {
    const [characters, start, end] = [[...receiver], integer(first, scope), integer(second, scope)];
    const within = start >= 0 && start <= end && end <= characters.length;
    return within ? characters.slice(start, end).join('') : undefined;
  }
  if (second) {
    if (!Array.isArray(receiver) || first.op !== 'id') return undefined;
    const whole = scope.whole.filter((one) => one !== first.args);
    if (isOfObject(target, scope)) whole.push(first.args);
    const terms = receiver.map((item) =>
      evaluate(second, { ...scope, whole, variables: { ...scope.variables, [first.args]: item } }),
    );
    return resultOfMacro(name, receiver, terms);
  }
  const text = evaluate(first, scope);
  if (typeof receiver !== 'string' || typeof text !== 'string') return undefined;
  if (name === 'startsWith' || name === 'endsWith') return receiver[name](text);
  // RE2 and JavaScript read some patterns differently, so only the operator's own is decided.
  if (name === 'matches' && text === SCHEDULED_TIME.source) return SCHEDULED_TIME.test(receiver);
  return name === 'contains' ? receiver.includes(text) : undefined;
}

/** `terms` has the value of the macro's expression for each item. */
function resultOfMacro(name: string, items: Json[], terms: Value[]): Value {
  if (name === 'exists') return anyOf(terms);
  if (name === 'all') return allOf(terms);
  if (name === 'map') return terms.every(isScalar) ? terms : undefined;
  const decided = name === 'filter' && terms.every((term) => typeof term === 'boolean');
  return decided ? items.filter((_, index) => terms[index]) : undefined;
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

  /** Decides a rule of a CRD for a new object. A rule about an update, or with an escaped name, is not decided. */
  ruleHolds(rule: string, self: Json): Ternary {
    const root = /oldSelf|__/.test(rule) ? undefined : this.parsed(rule).root;
    return root && evaluateCondition(root, { self }, { whole: ['self'], isRule: true });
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

function evaluateCondition(
  root: cel.ASTNode,
  variables: JsonObject,
  kind: Pick<Scope, 'whole' | 'isRule'> = { whole: ['object', 'oldObject'] },
): Ternary {
  try {
    return allOf([evaluate(root, { ...kind, variables, budget: { steps: STEPS } })]);
  } catch (error) {
    // The parser accepts chains that are deeper than the stack.
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
