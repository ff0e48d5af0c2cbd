import { getOwn, isObject, type Json, type JsonObject, setOwn } from '../common/json.js';
import { EVERY } from '../common/pointer.js';
import {
  type Constraint,
  mayBeCustom,
  ownerConstraint,
  transitionConstraints,
  updateConstraints,
} from '../schema/immutability/index.js';
import { contentOf, patchOf } from '../server/draft.js';
import type { AdmissionCall, AdmissionRequest, Awaitable } from '../server/plugin.js';
import { equal, isPartOf } from './identity.js';

/**
 * Takes back what a mutation did to the fields that it may not change. Call it after the last edit of the draft.
 * An immutable field that the request leaves out gets its stored value: a client that replaces an object leaves out
 * what a mutation added at its creation. One that the request edits is left to the API server, which may allow that.
 */
export function revertImmutable(
  draft: JsonObject,
  call: AdmissionCall,
  onUnreadable?: (error: unknown) => void,
): Awaitable<void> {
  const { kind, object: sent, oldObject: stored, subResource: subresource } = call.request;
  if (!sent) return;
  if (!stored) {
    const constraint = ownerConstraint(kind, sent);
    return constraint && revert(draft, sent, {}, [constraint]);
  }
  const patch = patchOf(sent, draft);
  if (patch.length === 0) return;
  revert(draft, sent, stored, updateConstraints(kind, { sent, stored, subresource }));
  // A CRD's rules see nothing of the metadata but the name.
  if (!mayBeCustom(kind) || patch.every(({ path }) => path.startsWith('/metadata/'))) return;
  return call.schema().then(
    (schema) => schema && revert(draft, sent, stored, transitionConstraints(schema)),
    // A library host may have no cluster to ask. The API server still enforces the rules.
    (error: unknown) => onUnreadable?.(error),
  );
}

/** The same for a built-in kind, without a draft. */
export function withoutImmutable(mutated: JsonObject, request: AdmissionRequest): JsonObject {
  const { kind, object: sent, oldObject: stored, subResource: subresource } = request;
  if (!sent) return mutated;
  const constraints = stored
    ? updateConstraints(kind, { sent, stored, subresource })
    : [ownerConstraint(kind, sent)];
  return allowedObject(
    { sent, mutated, stored: stored ?? {} },
    constraints.filter((one) => one !== undefined),
  );
}

const allowedObject = (versions: Versions<JsonObject>, constraints: Constraint[]): JsonObject =>
  constraints.reduce<Value>(
    (mutated, constraint) => allowedValue({ ...versions, mutated }, constraint, false),
    versions.mutated,
  ) as JsonObject;

function revert(draft: JsonObject, sent: JsonObject, stored: JsonObject, constraints: Constraint[]): void {
  const allowed = allowedObject({ sent, mutated: draft, stored }, constraints);
  for (const key of Object.keys(draft)) if (!Object.hasOwn(allowed, key)) delete draft[key];
  for (const [key, value] of Object.entries(allowed)) setOwn(draft, key, value);
}

type Value = Json | undefined;

/** One field as the client sent it, as the mutation left it, and as the API server has it. */
interface Versions<T = Value> {
  sent: T;
  mutated: T;
  stored: T;
}

const absent = (value: Value): value is null | undefined => value === undefined || value === null;
const asMap = (value: Value): JsonObject => (isObject(value) ? value : {});
const asList = (value: Value): Json[] => (Array.isArray(value) ? value : []);

const UNCONSTRAINED: Constraint = { fields: new Map() };
const childOf = ({ fields }: Constraint, key: string): Constraint =>
  fields.get(key) ?? fields.get(EVERY) ?? UNCONSTRAINED;

/** The mutated value, less what the constraint forbids. It descends only where the mutation has been. */
function allowedValue(versions: Versions, constraint: Constraint, inImmutable: boolean): Value {
  const { sent, stored } = versions;
  const mutated = contentOf(versions.mutated);
  const { lock = inImmutable ? 'Immutable' : 'Mutable', onceSet, fields } = constraint;
  if (mutated === sent || (onceSet && absent(stored))) return mutated;
  if (lock === 'Untouched') return sent;
  if (lock === 'Presence')
    return absent(sent) === absent(stored) && absent(sent) !== absent(mutated) ? sent : mutated;

  const immutable = lock === 'Immutable';
  if (!immutable && fields.size === 0) return mutated;
  const shapes = [sent, mutated].filter((value) => immutable || !absent(value));
  let allowed: Json[] | JsonObject;
  if (shapes.every(isObject))
    allowed = allowedMap(
      { sent: asMap(sent), mutated: asMap(mutated), stored: asMap(stored) },
      constraint,
      immutable,
    );
  else if (shapes.every(Array.isArray))
    allowed = allowedList(
      { sent: asList(sent), mutated: asList(mutated), stored: asList(stored) },
      constraint,
      immutable,
    );
  else return immutable && (absent(sent) || equal(sent, stored)) ? stored : mutated;

  if (Object.keys(allowed).length > 0) return allowed;
  if (absent(mutated)) return mutated;
  // Within an immutable field, even an empty parent is a change.
  if (inImmutable && absent(sent) && absent(stored)) return sent;
  // A parent that was created only for what has been taken back goes too.
  return absent(sent) && Object.keys(mutated).length > 0 ? sent : allowed;
}

function allowedMap(
  { sent, mutated, stored }: Versions<JsonObject>,
  constraint: Constraint,
  immutable: boolean,
): JsonObject {
  const allowed: JsonObject = {};
  for (const key of new Set([...Object.keys(mutated), ...Object.keys(sent)])) {
    const field = { sent: getOwn(sent, key), mutated: getOwn(mutated, key), stored: getOwn(stored, key) };
    const value = allowedValue(field, childOf(constraint, key), immutable);
    if (value !== undefined) setOwn(allowed, key, value);
  }
  return allowed;
}

/** Whether the request does more to a list than leave out the items that the mutation adds. */
function isEdited({ sent, mutated, stored }: Versions<Json[]>): boolean {
  if (sent.length === 0 || equal(sent, stored)) return false;
  const comesBack = (old: Json): boolean =>
    mutated.some((item) => {
      const { name } = asMap(contentOf(item));
      // The step's value may have changed since.
      return (
        isPartOf(item, old) ||
        (name !== undefined && name === asMap(old).name && !sent.some((one) => asMap(one).name === name))
      );
    });
  const isStored = (item: Json): boolean => stored.some((old) => isPartOf(item, old));
  return !stored.every(comesBack) || !(sent.every(isStored) || mutated.every(isStored));
}

function allowedList(
  { sent, mutated, stored }: Versions<Json[]>,
  constraint: Constraint,
  immutable: boolean,
): Json[] {
  const { keys } = constraint;
  const inPlace = sent.length === mutated.length;
  if (immutable && !inPlace && !keys) return isEdited({ sent, mutated, stored }) ? mutated : stored;

  const identity = (item: Value, index: number): string | number =>
    keys ? keys.map((key) => JSON.stringify(getOwn(asMap(item), key))).join() : index;
  const byIdentity = (list: Json[]): Map<string | number, Json> =>
    new Map(list.map((item, index) => [identity(item, index), item]));
  const [sentItems, storedItems] = [byIdentity(sent), byIdentity(stored)];
  const allowedItem = (before: Value, after: Value, index: number): Value => {
    // The mutation may have changed a key, or filled in one that the client left out.
    const old = storedItems.get(identity(before, index)) ?? storedItems.get(identity(after, index));
    return allowedValue(
      { sent: before, mutated: after, stored: old },
      childOf(constraint, String(index)),
      immutable,
    );
  };

  const allowed = mutated.map((item, index) =>
    allowedItem(inPlace ? sent[index] : sentItems.get(identity(item, index)), item, index),
  );
  const remaining = byIdentity(mutated);
  for (const [index, item] of inPlace ? [] : sent.entries()) {
    const locked = immutable || childOf(constraint, String(index)).lock === 'Immutable';
    if (locked && !remaining.has(identity(item, index)))
      allowed.splice(index, 0, allowedItem(item, undefined, index));
  }
  return allowed.filter((item) => item !== undefined);
}
