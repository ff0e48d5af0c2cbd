// The paths of a JSON Patch, as far as they are known before a request.
import type { ASTNode } from '@marcbachmann/cel-js';
import { parsePointer } from '../../common/pointer.js';
import { valuesOf } from '../../schema/declared.js';
import type { Type } from '../cel/types.js';
import type { Remark } from '../observation.js';
import { quote } from '../../common/words.js';
import { fieldOf, itemOf, nameOf, type Place } from './place.js';

/** Stands for text that is computed. */
const COMPUTED = '\0';

/** The text of a string expression, with a mark for each part that is computed. */
export function outlineOf(node: ASTNode, typeOf: (node: ASTNode) => Type | undefined): string {
  if (node.op === '+') return node.args.map((part) => outlineOf(part, typeOf)).join('');
  if (node.op === 'rcall' && node.args[0] === 'format')
    return outlineOf(node.args[1], typeOf).replaceAll(/%[ds]/g, COMPUTED);
  return typeOf(node)?.constant ?? COMPUTED;
}

export function follow(outline: string, root: Place): Place & { remark?: Remark } {
  const unknown = (remark: Remark): Place & { remark: Remark } => ({ path: [], remark });
  const computed = unknown({ unchecked: 'a path is computed', inherent: true });
  if (outline.startsWith(COMPUTED)) return computed;
  if (!outline.startsWith('/') && outline !== '')
    return unknown({ problem: () => 'a path is a JSON Pointer, such as /spec/replicas' });

  let place = root;
  for (const segment of parsePointer(outline)) {
    const parent = place;
    if (!parent.schema) break;
    const isList = parent.schema.type === 'array';
    if (segment.includes(COMPUTED)) {
      if (!isList && !valuesOf(parent.schema)) return computed;
      place = itemOf(parent);
    } else if (isList) {
      const problem = (): string =>
        `${nameOf(parent)} is a list: use an index, or - to append, not ${quote(segment)}`;
      if (!/^(-|-?\d+)$/.test(segment)) return unknown({ problem });
      place = itemOf(parent);
    } else {
      const child = fieldOf(parent, segment);
      if (child.remark) return unknown(child.remark);
      place = child;
    }
  }
  return place;
}
