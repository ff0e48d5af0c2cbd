import type { ASTNode } from '@marcbachmann/cel-js';
import { limit, type Observation, observe, type Remark, type Source } from '../observation.js';
import { allOf, always, anyOf, guardedByOthers, NEVER, not, POSSIBLE, type Reach } from '../reach.js';
import { didYouMean, nearest, quote, shorten } from '../suggest.js';
import { index, select } from './access.js';
import { apply, call, method } from './calls.js';
import { equality, membership } from './comparisons.js';
import { TYPE_NAMES, TYPE_PACKAGES } from './library.js';
import type { Overloads } from './overloads.js';
import { operandsOf, regroup } from './parse.js';
import * as types from './types.js';
import type { Type } from './types.js';

export type Node<Op extends ASTNode['op']> = Extract<ASTNode, { op: Op }>;

/** The names in reach of an expression. A string says why a name cannot be used there. */
export type Scope = ReadonlyMap<string, Type | string>;

export interface Surroundings {
  overloads: Overloads;
  /** How many more nodes may be visited. */
  budget: { steps: number };
}

export class TooLarge extends Error {}

// Kubernetes' parser has the same limit.
const DEEPEST = 250;

/** Finds the type of one expression for one kind, and notes what it sees on the way. It computes no values. */
export class Walk {
  readonly observations: Observation[] = [];
  private readonly literals = new Set<ASTNode>();
  private depth = 0;

  constructor(
    private readonly source: Source,
    private readonly optionals: Set<number>,
    readonly surroundings: Surroundings,
  ) {}

  typeOf(node: ASTNode, scope: Scope, expected?: string[]): Type {
    this.spend(1);
    if (++this.depth > DEEPEST) throw new TooLarge();
    regroup(node);
    const type = node.op === '?:' ? this.choice(node, scope, expected) : this.visit(node, scope);
    this.depth--;
    return type;
  }

  /** As `typeOf`, for a place that takes only some types. */
  expect(node: ASTNode, scope: Scope, ...names: string[]): Type {
    const type = this.typeOf(node, scope, names);
    // Each branch of a choice answers for itself.
    if (types.isNothing(type) || node.op === '?:') return type;
    const problem = (): string => `expected ${names.join(' or ')}, found ${types.show(type)}`;
    const remark = types.canBe(type, ...names) ? undefined : { problem };
    this.observations.push(observe(this.source, `${node.start}-${node.end}`, node.start, remark));
    return type;
  }

  note(node: ASTNode, remark?: Remark, offset = node.pos): void {
    this.observations.push(observe(this.source, node, offset, remark));
  }

  fail(node: ASTNode, problem: () => string, offset = node.pos): Type {
    this.note(node, { problem }, offset);
    return types.NOTHING;
  }

  /** Walks a part that only some requests get to. */
  behind<T>(reach: Reach, part: () => T): T {
    const from = this.observations.length;
    const result = part();
    this.limit(from, this.observations.length, reach);
    return result;
  }

  /** Parts joined by `&&` or `||`, or a macro that comes to the same. */
  junction(operator: '&&' | '||', parts: (() => Type)[]): Type {
    const starts: number[] = [];
    const results = parts.map((part) => {
      starts.push(this.observations.length);
      return part();
    });
    const truths = results.map(types.truthOf);
    guardedByOthers(operator === '&&' ? truths : truths.map(not)).forEach((reach, i) =>
      this.limit(starts[i] ?? 0, starts[i + 1] ?? this.observations.length, reach),
    );
    return types.condition((operator === '&&' ? allOf : anyOf)(truths), results);
  }

  /** A node's text on one line, for a message. */
  textOf({ start, end }: ASTNode): string {
    return shorten(this.source.text.slice(start, end).replace(/\s+/g, ' '));
  }

  /** Where the operator or method name after an operand stands. */
  offsetAfter({ end }: ASTNode): number {
    return end + Math.max(this.source.text.slice(end).search(/[^\s).]/), 0);
  }

  /** A value that came through a variable was written in another expression. */
  owns(node: ASTNode): boolean {
    return this.literals.has(node);
  }

  spend(steps: number): void {
    if ((this.surroundings.budget.steps -= steps) < 0) throw new TooLarge();
  }

  private limit(from: number, to: number, reach: Reach): void {
    if (reach === POSSIBLE) return;
    this.spend((to - from) / 16);
    limit(this.observations.slice(from, to), reach);
  }

  private visit(node: Exclude<ASTNode, Node<'?:'>>, scope: Scope): Type {
    switch (node.op) {
      case 'value':
        this.literals.add(node);
        return literal(node);
      case 'id':
        return this.identifier(node, scope);
      case '.':
      case '.?':
        return select(this, node, scope);
      case '[]':
      case '[?]':
        return index(this, node, scope);
      case 'call':
        return call(this, node, scope);
      case 'rcall':
        return method(this, node, scope);
      case 'list': {
        const items = node.args.map((item) => this.entry(item, item, scope));
        return types.derived({ ...types.listOf(types.joinAll(items)), items }, items);
      }
      case 'map': {
        const keys = node.args.map(([key]) => this.typeOf(key, scope));
        const values = node.args.map(([key, value]) => this.entry(key, value, scope));
        return { ...types.mapOf(types.joinAll(keys), types.joinAll(values)), items: keys };
      }
      case '&&':
      case '||':
        return this.junction(
          node.op,
          operandsOf(node).map((operand) => () => this.expect(operand, scope, 'bool')),
        );
      case '!_': {
        const operand = this.expect(node.args, scope, 'bool');
        return types.condition(not(types.truthOf(operand)), [operand]);
      }
      case '==':
      case '!=':
        return equality(this, node, scope);
      case 'in':
        return membership(this, node, scope);
      case '-_':
        return apply(this, node, '-', [this.typeOf(node.args, scope)], node.start);
      default: {
        const operands = node.args.map((operand) => this.typeOf(operand, scope));
        return apply(this, node, node.op, operands, this.offsetAfter(node.args[0]));
      }
    }
  }

  private identifier(node: Node<'id'>, scope: Scope): Type {
    const name = node.args;
    const found = scope.get(name);
    if (typeof found === 'object') return found;
    if (TYPE_NAMES.includes(name)) return types.named('type');
    if (TYPE_PACKAGES.includes(name)) return types.DYN;
    return this.fail(
      node,
      () => found ?? `undeclared reference to ${quote(name)}${didYouMean(nearest(name, scope.keys()))}`,
    );
  }

  private entry(first: ASTNode, value: ASTNode, scope: Scope): Type {
    if (!this.optionals.has(first.start)) return this.typeOf(value, scope);
    return types.param(this.expect(value, scope, 'optional'));
  }

  private choice({ args: [test, whenTrue, whenFalse] }: Node<'?:'>, scope: Scope, expected?: string[]): Type {
    const branch = (node: ASTNode) => (): Type =>
      expected ? this.expect(node, scope, ...expected) : this.typeOf(node, scope);
    const tested = this.expect(test, scope, 'bool');
    const { yes, no } = types.truthOf(tested);
    const first = this.behind(yes, branch(whenTrue));
    const second = this.behind(no, branch(whenFalse));
    if (yes === NEVER || no === NEVER) return types.derived(no === NEVER ? first : second, [tested]);
    const joined = types.derived(types.join(first, second), [tested]);
    if (joined.name !== 'bool') return joined;
    const [a, b] = [types.truthOf(first), types.truthOf(second)];
    const outcome = (key: 'yes' | 'no'): Reach => Math.max(Math.min(yes, a[key]), Math.min(no, b[key]));
    return { ...joined, truth: { yes: outcome('yes'), no: outcome('no') } };
  }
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
