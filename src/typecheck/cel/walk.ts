import type { ASTNode } from '@marcbachmann/cel-js';
import { limit, type Observation, observe, type Remark, type Source } from '../observation.js';
import { allOf, anyOf, guardedByOthers, not, POSSIBLE, type Reach } from '../reach.js';
import { shorten } from '../../common/words.js';
import type { Overloads } from './overloads.js';
import { regroup } from '../../admission/cel.js';
import * as types from './types.js';
import type { Type } from './types.js';

export type Node<Op extends ASTNode['op']> = Extract<ASTNode, { op: Op }>;

/** The names in reach of an expression. A string says why a name cannot be used there. */
export type Scope = ReadonlyMap<string, Type | string>;

export interface Surroundings {
  /** Finds the type of one node, and asks the walk for those of its parts. */
  visit: (walk: Walk, node: ASTNode, scope: Scope, expected?: string[]) => Type;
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
  /** Those written in this expression. A value that came through a variable was written in another. */
  readonly literals = new Set<ASTNode>();
  private depth = 0;

  constructor(
    private readonly source: Source,
    readonly optionals: Set<number>,
    readonly surroundings: Surroundings,
  ) {}

  typeOf(node: ASTNode, scope: Scope, expected?: string[]): Type {
    this.spend(1);
    if (++this.depth > DEEPEST) throw new TooLarge();
    regroup(node);
    const type = this.surroundings.visit(this, node, scope, expected);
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

  /** As `note`, for a second remark on a node. `site` tells it from the first. */
  noteOn(site: string, offset: number, remark?: Remark): void {
    this.observations.push(observe(this.source, site, offset, remark));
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

  spend(steps: number): void {
    if ((this.surroundings.budget.steps -= steps) < 0) throw new TooLarge();
  }

  private limit(from: number, to: number, reach: Reach): void {
    if (reach === POSSIBLE) return;
    this.spend((to - from) / 16);
    limit(this.observations.slice(from, to), reach);
  }
}
