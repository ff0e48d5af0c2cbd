// Each module of `plugin.code` takes a thread on every replica. These functions say which ones there is memory for,
// from stored state alone, so that every replica and every restart comes to the same result.
import { codeDigest } from '../../api/modules.js';
import { type Finding, finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { memoize } from '../../common/memo.js';
import { mountsOf } from '../modes/index.js';
import { type Entry, versionsOf } from '../record-format.js';
import { outlivesSet } from '../removal.js';

export const hasCode = ({ plugin }: Webhook): boolean => plugin?.code !== undefined;

/** A name for each thread that a version needs. Its shadow calls have one apart. */
export const threadsOf = memoize((webhook: Webhook): string[] => {
  const code = webhook.plugin?.code;
  return code === undefined ? [] : mountsOf('', webhook).map(({ role }) => `${role} ${codeDigest(code)}`);
});

/** The threads that stay once an entry's edits are through. */
export const lastingThreads = ({ current, retiring }: Entry): string[] =>
  (current ? [current] : retiring.filter(outlivesSet)).flatMap(threadsOf);

const ADVICE = 'Raise that limit, or build several plugins into one module.';

export const modulesFull = (limit: number): Finding =>
  finding(
    'ModulesFull',
    `Its plugin.code needs a further thread, and the operator's memory limit allows ${limit} for all sets. ${ADVICE}`,
  );

export const moduleLeftOut = (limit: number): Finding =>
  finding(
    'ModulesFull',
    `Its plugin.code is not started: under its memory limit the operator runs ${limit} threads at most. ${ADVICE}`,
  );

export interface ModuleEdit {
  /** The set's record before the edit. */
  entries: Entry[];
  /** The names of all its webhooks after the edit. */
  specified: Set<string>;
  /** The versions to accept. */
  candidates: Webhook[];
  /** The threads of other sets. */
  others: string[];
}

/**
 * The names of the candidates that there is no room for. An edit that adds no thread always fits, also past the limit.
 * New webhooks are left out before edits, and the last in the set first.
 */
export function crowdedOut({ entries, specified, candidates, others }: ModuleEdit, limit: number): string[] {
  const before = new Set([...others, ...entries.flatMap(lastingThreads)]);
  const kept = new Map(
    entries.filter(({ name }) => specified.has(name)).map((entry) => [entry.name, lastingThreads(entry)]),
  );
  const countWith = (taken: Webhook[]): number => {
    const after = new Map([...kept, ...taken.map((one) => [one.name, threadsOf(one)] as const)]);
    return new Set([...others, ...[...after.values()].flat()]).size;
  };
  const isEdit = ({ name }: Webhook): number => Number(Boolean(kept.get(name)?.length));

  let taken = candidates.toSorted((a, b) => isEdit(b) - isEdit(a));
  for (let count; (count = countWith(taken)) > Math.max(limit, before.size);) {
    // Webhooks that share a new module go together, or its thread would stay.
    const without = (thread: string): Webhook[] => taken.filter((one) => !threadsOf(one).includes(thread));
    const needed = [...new Set(taken.flatMap(threadsOf))].filter((thread) => !before.has(thread));
    const thread = needed.findLast((one) => countWith(without(one)) < count) ?? needed.at(-1);
    taken = without(thread as string);
  }
  return candidates.filter((one) => !taken.includes(one)).map(({ name }) => name);
}

/**
 * The threads of accepted versions that are not started. `records` are those of all sets, the oldest first. What is
 * being called comes before what is to replace it, and what enforces before shadows.
 */
export function threadsLeftOut(records: Entry[][], limit: number): Set<string> {
  const entries = records.flatMap((record) => record.toSorted((a, b) => a.since - b.since));
  const oldest = entries.flatMap((entry) => versionsOf(entry).slice(0, 1));
  const enforces = (version: Webhook): boolean =>
    !version.disabled && mountsOf('', version).some(({ role }) => role === 'enforced');
  const ranked = [...oldest.filter(enforces), ...oldest, ...entries.flatMap(versionsOf)];
  const started = new Set<string>();
  for (const version of ranked) {
    const further = threadsOf(version).filter((thread) => !started.has(thread));
    if (started.size + further.length <= limit) for (const thread of further) started.add(thread);
  }
  return new Set(ranked.flatMap(threadsOf).filter((thread) => !started.has(thread)));
}
