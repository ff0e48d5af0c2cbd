import type * as cel from '@marcbachmann/cel-js';
import type { ASTNode } from '@marcbachmann/cel-js';

/** Why there is no tree: a mistake, or a limit of this parser. */
type Remark = { problem: () => string } | { unchecked: string };

export type Parsed =
  | {
      root: ASTNode;
      /** Where the optional entries of list and map literals start. */
      optionals: Set<number>;
    }
  | { root?: undefined; offset?: number; remark: Remark };

const CHARACTERS_PER_STEP = 32;
// Each optional entry costs another parse of the expression.
const MOST_OPTIONAL_ENTRIES = 32;
// Valid CEL that this parser refuses: `.5`, `.name`, quoted field names, `Type{}`, `[,]`, a form feed, and some raw strings.
const UNSUPPORTED_AT = /^(\.\w|`|\{|\f|,\s*[\]}])/;
const UNSUPPORTED_STRING = /\b(br|rb)['"]|\br('+[^']*\\'|"+[^"]*\\")/i;

export const TOO_LARGE: Remark = { unchecked: 'the expression is too large to check' };

export class Parser {
  private readonly environment: cel.Environment;

  constructor(private readonly library: typeof cel) {
    this.environment = new library.Environment({ enableOptionalTypes: true, limits: { maxAstNodes: 5000 } });
  }

  parse(expression: string, budget: { steps: number }): Parsed {
    const optionals = new Set<number>();
    for (let text = expression, tries = 0; tries <= MOST_OPTIONAL_ENTRIES; tries++) {
      if ((budget.steps -= text.length / CHARACTERS_PER_STEP) < 0) break;
      try {
        return { root: this.environment.parse(text).ast, optionals };
      } catch (error) {
        // The parser's depth limit does not cover a run of unary operators.
        if (error instanceof RangeError) break;
        if (!(error instanceof this.library.ParseError)) throw error;
        if (error.code === 'limit_exceeded') break;
        const offset = error.range?.start ?? 0;
        const [before, after] = [text.slice(0, offset), text.slice(offset)];
        const mark = /[[{,]$/.test(before.trimEnd()) && /^\?[\s(]*/.exec(after);
        if (!mark) return { offset, remark: describe(error, text, after) };
        // The parser knows neither `[?x]` nor `{?k: v}`. A space in place of the mark keeps every offset.
        optionals.add(offset + mark[0].length);
        text = `${before} ${after.slice(1)}`;
      }
    }
    return { remark: TOO_LARGE };
  }
}

const describe = (error: cel.ParseError, text: string, rest: string): Remark =>
  UNSUPPORTED_AT.test(rest) || UNSUPPORTED_STRING.test(text)
    ? { unchecked: 'the expression uses syntax that the checker cannot read' }
    : { problem: () => `syntax error: ${error.summary.slice(0, 100)}` };

/** The parser nests a chain to the left, however long it is. */
export function operandsOf(chain: ASTNode): ASTNode[] {
  const operands: ASTNode[] = [];
  let node: ASTNode = chain;
  for (; (node.op === '&&' || node.op === '||') && node.op === chain.op; node = node.args[0])
    operands.push(node.args[1]);
  return [node, ...operands.reverse()];
}

const isRelation = (node: ASTNode): node is Extract<ASTNode, { op: '<' | '<=' | '>' | '>=' | 'in' }> =>
  ['<', '<=', '>', '>=', 'in'].includes(node.op);

/** CEL reads `a == b < c` from left to right, where the parser binds `<` first. Turns the node in place. */
export function regroup(node: ASTNode): void {
  if (node.op !== '==' && node.op !== '!=') return;
  const [left, right] = node.args;
  if (!isRelation(right) || node.input.slice(left.end, right.start).includes('(')) return;
  const {
    op,
    args: [middle, last],
  } = right;
  Object.assign(right, { op: node.op, args: [left, middle], start: left.start, end: middle.end });
  Object.assign(node, { op, args: [right, last] });
}
