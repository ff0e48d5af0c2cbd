// What no mutation may change, whichever backend makes it.
import { EVERY } from '../../common/pointer.js';
import type { GroupVersionKind, Schema } from '../schema.js';
import { BUILT_IN, type Deciding, OBJECT_META, type Update } from './built-in.js';
import { type Constraint, constraintOf, IMMUTABLE, UNTOUCHED } from './constraint.js';
import { transitionConstraints } from './transition-rules.js';

export type { Constraint } from './constraint.js';
export { transitionConstraints };

const METADATA = constraintOf(OBJECT_META);

// A terminating object is left alone: a change could make it invalid, and then nobody could remove its finalizers.
const TERMINATING = constraintOf({ '': IMMUTABLE, '/metadata/finalizers': UNTOUCHED });
const FINALIZING_NAMESPACE = constraintOf({ '/spec/finalizers': UNTOUCHED });

// The owner looks for a ReplicaSet or revision that equals its template, and keeps creating more while it finds none.
const TEMPLATE_COPIES = new Map([
  ['ReplicaSet', constraintOf({ '/spec/template': UNTOUCHED, '/spec/selector': UNTOUCHED })],
  ['ControllerRevision', constraintOf({ '/data': UNTOUCHED })],
]);

const nameOf = ({ kind, group }: GroupVersionKind): string => `${kind}.${group}`;

/** Whether the kind's schema may have transition rules. A CRD's group has a dot in it. */
export const mayBeCustom = (kind: GroupVersionKind): boolean =>
  kind.group.includes('.') && !Object.hasOwn(BUILT_IN, nameOf(kind));

/** What the object's controller relies on, from its creation on. */
export function ownerConstraint({ group, kind }: GroupVersionKind, sent: Deciding): Constraint | undefined {
  const constraint = group === 'apps' ? TEMPLATE_COPIES.get(kind) : undefined;
  return constraint && sent.metadata?.ownerReferences?.some(({ controller }) => controller)
    ? constraint
    : undefined;
}

/** The constraints on an update, apart from those in a CRD. */
export function updateConstraints(kind: GroupVersionKind, update: Update): Constraint[] {
  const { sent, stored, subresource } = update;
  const table = BUILT_IN[nameOf(kind)];
  // A container that is added to a terminating Pod still runs, and that request removes no finalizer.
  const terminating = stored.metadata?.deletionTimestamp && subresource !== 'ephemeralcontainers';
  return [
    METADATA,
    table && constraintOf(typeof table === 'function' ? table(update) : table),
    terminating ? TERMINATING : undefined,
    subresource === 'finalize' ? FINALIZING_NAMESPACE : undefined,
    ownerConstraint(kind, sent),
  ].filter((constraint) => constraint !== undefined);
}

/** The states of an object in which the fewest fields are immutable. */
const LEAST_CONSTRAINED: Deciding = {
  spec: { suspend: true, schedulingGates: [{}], volumeAttributesClassName: 'any' },
  status: { phase: 'Bound' },
};

/** Whether no update of the resource itself may change anything at this path, in any state of the object. */
export function isAlwaysImmutable(kind: GroupVersionKind, schema: Schema, path: string[]): boolean {
  const holds = (
    { lock, onceSet, fields }: Constraint,
    [key, ...rest]: string[],
    inherited: boolean,
    depth: number,
  ): boolean => {
    const immutable = lock ? lock === 'Immutable' : inherited;
    // The object itself and its spec are taken to be set.
    if (onceSet && depth > 1) return false;
    if (key === undefined || key === EVERY)
      return immutable && [...fields.values()].every((child) => holds(child, rest, immutable, depth + 1));
    const child = fields.get(key) ?? fields.get(EVERY);
    return child ? holds(child, rest, immutable, depth + 1) : immutable;
  };
  const update = { sent: LEAST_CONSTRAINED, stored: LEAST_CONSTRAINED };
  const custom = mayBeCustom(kind) ? transitionConstraints(schema) : [];
  return [...updateConstraints(kind, update), ...custom].some((constraint) =>
    holds(constraint, path, false, 0),
  );
}
