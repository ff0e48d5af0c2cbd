import type { AnyNode, ObjectExpression } from 'acorn';
import { nodesOf, parseModule } from '../../plugins/code/syntax.js';

const valueOf = ({ properties }: ObjectExpression, key: string): AnyNode | undefined =>
  properties.flatMap((one) =>
    one.type === 'Property' && (one.key.type === 'Identifier' ? one.key.name : textOf(one.key)) === key
      ? [one.value]
      : [],
  )[0];

const textOf = (node: AnyNode | null | undefined): string | undefined =>
  node?.type === 'Literal' && typeof node.value === 'string' ? node.value : undefined;

/**
 * The names of a module's plugins, read from its text, since `build` runs no code. Empty unless the text shows every
 * name.
 */
export function declaredNames(code: string): string[] {
  const nodes = nodesOf(parseModule(code));
  const constant = (name: string): string | undefined =>
    nodes
      .flatMap((node) =>
        node.type === 'VariableDeclarator' && node.id.type === 'Identifier' && node.id.name === name
          ? (textOf(node.init) ?? [])
          : [],
      )
      .at(0);
  const names = nodes.flatMap((node) => {
    // The argument of definePlugin or defineConversion.
    if (node.type !== 'ObjectExpression' || !(valueOf(node, 'init') ?? valueOf(node, 'hub'))) return [];
    const name = valueOf(node, 'name');
    const text = name?.type === 'Identifier' ? constant(name.name) : textOf(name);
    // A library's object may have `init` too.
    return text !== undefined || (name && (valueOf(node, 'config') ?? valueOf(node, 'versions')))
      ? [text]
      : [];
  });
  return names.every((name) => name !== undefined) ? names : [];
}
