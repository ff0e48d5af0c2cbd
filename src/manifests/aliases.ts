// The library finds an alias's anchor, and a key's twin, by a search from the start, which is quadratic.
// Its own limit counts aliases and not what they stand for. So one pass here finds anchors, finds duplicate keys, and
// counts the size.
import { type Document, isAlias, isMap, isScalar, isSeq, type Node, type ParsedNode } from 'yaml';

/** What aliases may add to one file. The API server takes no larger request. */
export const MAX_EXPANSION = 3 * 1024 * 1024;
/** What a value counts for beside its text, so that empty ones count too. */
const VALUE_SIZE = 8;

export class NodeError extends Error {
  readonly offset: number;

  constructor(node: Node, message: string) {
    super(message);
    this.offset = node.range?.[0] ?? 0;
  }
}

interface Sized {
  node: ParsedNode;
  size: number;
}

/**
 * Puts each anchor's node in the place of its aliases, and returns the size that this adds.
 * Nothing is copied, so a document that would add more than `allowance` costs no more than its text.
 */
export function resolveAliases(document: Document.Parsed, allowance: number): number {
  const anchors = new Map<string, Sized>();
  let added = 0;

  function resolve(node: ParsedNode): Sized {
    if (!isAlias(node)) {
      const sized = { node, size: NaN };
      if (node.anchor) anchors.set(node.anchor, sized);
      sized.size = VALUE_SIZE + contentSize(node);
      return sized;
    }
    const anchor = anchors.get(node.source);
    // It is not quoted, since it may be a Secret's value.
    if (!anchor)
      throw new NodeError(
        node,
        'Unresolved alias: no such anchor stands before it; quote a text that starts with *',
      );
    if (Number.isNaN(anchor.size)) throw new NodeError(node, 'an anchor contains itself');
    if ((added += anchor.size) > allowance)
      throw new NodeError(
        node,
        `aliases expand this file by more than the limit of ${MAX_EXPANSION / 2 ** 20} MiB`,
      );
    return anchor;
  }

  function contentSize(parent: ParsedNode): number {
    if (isScalar(parent)) return parent.source.length;
    let size = 0;
    const child = (node: ParsedNode): ParsedNode => {
      const resolved = resolve(node);
      size += resolved.size;
      return resolved.node;
    };
    if (isSeq(parent)) parent.items = parent.items.map(child);
    const keys = new Set<unknown>();
    for (const pair of isMap(parent) ? parent.items : []) {
      const key = child(pair.key);
      if (!isScalar(key))
        throw new NodeError(
          pair.key,
          'a key cannot be a map or a list; if this is a template, render it first',
        );
      if (keys.has(key.value)) throw new NodeError(pair.key, 'Map keys must be unique');
      keys.add(key.value);
      pair.key = key;
      pair.value &&= child(pair.value);
    }
    return size;
  }

  if (document.contents) resolve(document.contents);
  return added;
}
