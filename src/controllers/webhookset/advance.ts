import type { Webhook } from '../../api/webhook.js';
import { revisionOf, routeOf } from '../shared/address.js';
import { type Entry, versionsOf } from '../shared/record.js';

export interface Edit {
  generation: number;
  webhooks: Webhook[];
  /** The names whose specified version passed every check. */
  accepted: Set<string>;
  suspended: boolean;
}

function advanceEntry(entry: Entry, specified: Webhook | undefined, { accepted, suspended }: Edit): Entry {
  const { current: before } = entry;
  const takesEdit = !suspended && (!specified || accepted.has(entry.name));
  let current = takesEdit ? specified : before;
  if (before && current && revisionOf(before) === revisionOf(current)) current = before;
  if (
    current &&
    specified &&
    current.type !== 'Conversion' &&
    Boolean(current.disabled) !== Boolean(specified.disabled)
  ) {
    current = { ...current, disabled: Boolean(specified.disabled) };
  }
  const route = current && routeOf(current);
  const retiring = versionsOf(entry).filter((version) => routeOf(version) !== route);
  return { name: entry.name, since: entry.since, ...(current && { current }), retiring };
}

/** The entries after an edit. A version that the edit displaces retires; it is not forgotten. */
export function advance(entries: Entry[], edit: Edit): Entry[] {
  const specified = new Map(edit.webhooks.map((webhook) => [webhook.name, webhook]));
  const known = new Set(entries.map(({ name }) => name));
  const added = edit.webhooks
    .filter(({ name }) => !known.has(name))
    .map(({ name }): Entry => ({ name, since: edit.generation, retiring: [] }));
  return [...entries, ...added]
    .map((entry) => advanceEntry(entry, specified.get(entry.name), edit))
    .filter((entry) => versionsOf(entry).length > 0);
}
