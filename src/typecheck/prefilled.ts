// The fields that the API server fills in before it calls a webhook.
import { getOwn, isObject } from '../common/json.js';
import { memoize } from '../common/memo.js';
import { EVERY, printPointer, selectsItems } from '../common/pointer.js';
import { kindName } from '../schema/catalog.js';
import * as snapshot from './snapshot-prefilled.js';
import { declaredMember } from '../schema/declared.js';
import type { Subject } from './subjects.js';

/** By `kindName`, then by the pointer to a parent: the keys that appear in it, with spaces between them. */
export type Prefilled = Record<string, Record<string, string>>;

const recorded = memoize(({ PREFILLED }: typeof snapshot) => JSON.parse(PREFILLED) as Prefilled);

export interface Prefill {
  /** The outermost parent that may be absent. The API server fills in the field only where that is present. */
  optionalParent?: string[];
}

/** Present if a webhook finds the field set, though the client left it out. */
export function prefillOf(path: string[], { schema, endpoint }: Subject): Prefill | undefined {
  const builtIn = endpoint && recorded(snapshot)[kindName(endpoint.kind)];
  const pattern = path.map((key) => (selectsItems(key) ? EVERY : key));
  const firstCreated = pattern.lastIndexOf(EVERY) + 1;
  let optionalParent: string[] | undefined;
  let parent = schema;
  /** What the schema's defaults put here. */
  let value: unknown;
  for (const [depth, key] of path.entries()) {
    const child = parent.items ?? declaredMember(parent, key);
    if (!child) return undefined;
    value = (isObject(value) ? getOwn(value, key) : undefined) ?? child.default;
    const filled = builtIn
      ? builtIn[printPointer(pattern.slice(0, depth))]?.split(' ').includes(key)
      : value !== undefined;
    const next = path[depth + 1];
    if (next === undefined) return filled && depth >= firstCreated ? { optionalParent } : undefined;
    const present =
      filled ||
      depth < firstCreated ||
      parent.required?.includes(key) ||
      (depth === 0 && ['metadata', 'spec'].includes(key));
    // Where a custom resource lacks this parent, a default acts by creating it, unless that is not enough to be valid.
    if (
      !present &&
      !builtIn &&
      !child.required?.some((name) => name !== next && child.properties?.[name]?.default === undefined)
    )
      return undefined;
    if (!present) optionalParent ??= path.slice(0, depth + 1);
    parent = child;
  }
  return undefined;
}
