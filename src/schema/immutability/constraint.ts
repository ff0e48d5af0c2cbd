import { parsePointer } from '../../common/pointer.js';

/**
 * - `Immutable`: a mutation can only restore the stored value.
 * - `Presence`: a mutation can change the value, but can neither add nor remove it.
 * - `Untouched`: it stays as the client sent it.
 * - `Mutable`: an exception within one of the others.
 */
export type Lock = 'Immutable' | 'Presence' | 'Untouched' | 'Mutable';

export interface FieldConstraint {
  /** With no lock of its own, the field is `Immutable` if its parent is. */
  lock?: Lock;
  /** Nothing here or below is locked while the stored object lacks this field. */
  onceSet?: boolean;
  /** For a list, the fields that identify an item. Without them, its position does. */
  keys?: string[];
}

/** What a mutation may do to a field and, by key or by `*`, to what is in it. */
export interface Constraint extends FieldConstraint {
  fields: Map<string, Constraint>;
}

/** By JSON Pointer. The empty pointer is the whole object. */
export type ConstraintTable = Record<string, FieldConstraint>;

export const IMMUTABLE: FieldConstraint = { lock: 'Immutable' };
export const IMMUTABLE_ONCE_SET: FieldConstraint = { lock: 'Immutable', onceSet: true };
export const MUTABLE: FieldConstraint = { lock: 'Mutable' };
export const UNTOUCHED: FieldConstraint = { lock: 'Untouched' };

export function constraintOf(table: ConstraintTable): Constraint {
  const root: Constraint = { fields: new Map() };
  for (const [pointer, field] of Object.entries(table))
    Object.assign(parsePointer(pointer).reduce(descend, root), field);
  return root;
}

function descend({ fields }: Constraint, key: string): Constraint {
  const child = fields.get(key) ?? { fields: new Map() };
  fields.set(key, child);
  return child;
}
