import { isDeepStrictEqual } from 'node:util';
import type { Webhook } from '../api/webhook.js';
import { revisionOf, routeOf } from './address.js';
import { type Entry, type SetRecord, versionsOf } from './record-format.js';
import { ownsObjects } from './removal.js';

export interface Edit {
  generation: number;
  webhooks: Webhook[];
  /** The names whose specified version passed every check. */
  accepted: Set<string>;
  suspended: boolean;
  /** The successors of renamed webhooks that no longer need them. See `succeeded`. */
  succeeded?: Set<string>;
}

function advanceEntry(
  entry: Entry,
  specified: Webhook | undefined,
  successor: string | undefined,
  { accepted, suspended }: Edit,
): Entry {
  const { current: before } = entry;
  // A rename that is under way finishes even in a suspended set.
  const takesEdit = specified
    ? !suspended && accepted.has(entry.name)
    : !successor && (!suspended || entry.successor !== undefined);
  let current = takesEdit ? specified : before;
  if (before && current && revisionOf(before) === revisionOf(current)) current = before;
  if (
    current &&
    specified &&
    ownsObjects(current) &&
    Boolean(current.disabled) !== Boolean(specified.disabled)
  ) {
    current = { ...current, disabled: Boolean(specified.disabled) };
  }
  const route = current && routeOf(current);
  const retiring = versionsOf(entry).filter((version) => routeOf(version) !== route);
  return {
    name: entry.name,
    since: entry.since,
    ...(current && { current }),
    retiring,
    ...(successor && { successor }),
  };
}

/**
 * If one edit removes a webhook and adds another with its type and rules, that is a rename. The new one must act before
 * the old one goes.
 */
function successorOf(
  { current, successor }: Entry,
  { webhooks, suspended, succeeded }: Edit,
  isNew: (name: string) => boolean,
): string | undefined {
  if (!current?.rules || (successor && succeeded?.has(successor))) return undefined;
  if (suspended) return webhooks.find(({ name }) => name === successor)?.disabled ? undefined : successor;
  const isSuccessor = ({ name, type, rules }: Webhook): boolean =>
    name === successor || (isNew(name) && type === current.type && isDeepStrictEqual(rules, current.rules));
  return webhooks.find((webhook) => !webhook.disabled && isSuccessor(webhook))?.name;
}

/** The entries after an edit. A version that the edit displaces retires; it is not forgotten. */
export function advance(
  before: Pick<SetRecord, 'entries' | 'unaccepted'>,
  edit: Edit,
): Pick<SetRecord, 'entries' | 'unaccepted'> {
  const specified = new Map(edit.webhooks.map((webhook) => [webhook.name, webhook]));
  const known = new Map(before.entries.map((entry) => [entry.name, entry]));
  const added = edit.webhooks
    .filter(({ name }) => !known.has(name))
    .map(({ name }): Entry => ({ name, since: edit.generation, retiring: [] }));
  const refused = edit.suspended
    ? []
    : edit.webhooks.filter(({ name }) => !edit.accepted.has(name) && !known.get(name)?.current);
  const isNew = (name: string): boolean => !known.get(name)?.current && !before.unaccepted.includes(name);
  const entries = [...before.entries, ...added].map((entry) => {
    const successor = specified.has(entry.name) ? undefined : successorOf(entry, edit, isNew);
    return advanceEntry(entry, specified.get(entry.name), successor, edit);
  });
  return {
    entries: entries.filter((entry) => versionsOf(entry).length > 0),
    unaccepted: refused.map(({ name }) => name),
  };
}
