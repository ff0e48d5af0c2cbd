import { isBuiltin } from 'node:module';
import { type AnyNode, parse, type Program } from 'acorn';
import { messageOf } from '../../common/errors.js';
import { quote, some } from '../../common/words.js';

/** The packages that a built plugin imports from the operator. */
export const SUPPLIED = ['webhookset', 'zod'];

/** A fault that shows in a module's text, before it runs. */
export class CodeError extends Error {
  constructor(
    message: string,
    /** An offset into the module's text. */
    readonly offset = 0,
  ) {
    super(message);
  }
}

/** An import of a supplied package. Its specifier stands from `start` to `end`, quotes included. */
export interface SuppliedImport {
  name: string;
  start: number;
  end: number;
}

export function parseModule(code: string): Program {
  try {
    return parse(code, { ecmaVersion: 'latest', sourceType: 'module' });
  } catch (error) {
    const message = `is no JavaScript module: ${messageOf(error)}. Make it with webhookset build`;
    throw new CodeError(message, (error as { pos?: number }).pos);
  }
}

/** Every node of a syntax tree. Not recursive, since a long chain of `+` is a deep tree. */
export function nodesOf(program: Program): AnyNode[] {
  const nodes: AnyNode[] = [program];
  for (const node of nodes)
    for (const child of Object.values(node).flat() as (Partial<AnyNode> | null)[])
      if (typeof child?.type === 'string') nodes.push(child as AnyNode);
  return nodes;
}

/** In the order of the text. Throws if the module imports anything but supplied packages and Node's own modules. */
export function suppliedImports(code: string): SuppliedImport[] {
  const imports = nodesOf(parseModule(code))
    .flatMap((node) => ('source' in node && node.source ? [node.source] : []))
    .sort((a, b) => a.start - b.start)
    .map(({ start, end, ...source }) => ({
      name: source.type === 'Literal' ? String(source.value) : `import(${code.slice(start, end)})`,
      start,
      end,
    }))
    .filter(({ name }) => !isBuiltin(name));
  const foreign = imports.filter(({ name }) => !SUPPLIED.includes(name));
  if (foreign.length === 0) return imports;
  const names = some([...new Set(foreign.map(({ name }) => quote(name)))]);
  throw new CodeError(
    `imports ${names}. Only ${SUPPLIED.join(', ')} and Node's own modules are supplied; webhookset build bundles what is imported by a fixed name`,
    foreign[0]?.start,
  );
}
