import type { Finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { groupBy } from '../../common/group.js';
import { modeOf } from '../../model/modes/index.js';
import { formOf, sameHostObject } from '../../model/registration/forms.js';
import { ownsObjects } from '../../model/removal.js';
import { webhookStatusOf } from '../../model/summary.js';
import { type Certificate, includes } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import { routeOf } from '../../model/address.js';
import { type Entry, type SetRecord, versionsOf } from '../state/record.js';
import { settleTimeOf } from '../state/trust.js';
import type { Registrations } from './registrations.js';

// The life of a webhook's version:
//   accepted   `advance` makes it the entry's `current`.
//   live       The API server calls it (`liveVersion`).
//   displaced  An edit of its backend or trust, or its removal, moves it to `retiring`. It may still be live.
//   retired    Nothing has called it for a while, so `withoutRetired` drops it, and its objects are pruned.

/** The accepted versions that renamed webhooks are waiting for. */
export const successorsIn = (entries: Entry[]): Webhook[] =>
  entries.flatMap(({ successor }) =>
    successor ? (entries.find(({ name }) => name === successor)?.current ?? []) : [],
  );

/** The names of those that the API server acts on, or that have no enforcement to take over. */
export function succeeded(
  run: Pick<Run, 'elapsed'>,
  successors: Webhook[],
  registrations: Registrations,
): Set<string> {
  const acts = (webhook: Webhook): boolean =>
    registrations.of(webhook).length > 0 && run.elapsed(`acts ${webhook.name}`, formOf(webhook).pickupTime);
  return new Set(successors.filter((one) => !modeOf(one).enforces(one) || acts(one)).map(({ name }) => name));
}

/** Entries for versions that no edit of this set accepted, and that are only there to be retired. */
export const asRetiring = (versions: Webhook[]): Entry[] =>
  [...groupBy(versions, ({ name }) => name)].map(([name, retiring]) => ({ name, since: 0, retiring }));

/**
 * The version that the API server calls, or did until someone deleted its registration.
 * `route` is the one last registered, and tells apart versions that differ only in trust.
 */
export function liveVersion(
  versions: Webhook[],
  registrations: Registrations,
  route: string | undefined,
): Webhook | undefined {
  const called = versions.filter((version) => registrations.of(version).length > 0);
  const remembered = versions.find((version) => routeOf(version) === route);
  return remembered && (called.length === 0 || called.includes(remembered)) ? remembered : called[0];
}

// Calls that matched a configuration just before it went still need its Service and handler.
const SHORTEST_GRACE = 2000;
const LONGEST_GRACE = 5000;

type Trust = (version: Webhook) => Certificate[];

function isInUse(
  set: WebhookSet,
  entry: Entry,
  version: Webhook,
  registrations: Registrations,
  trust: Trust,
): boolean {
  const { current } = entry;
  const ownCas = trust(version).filter((ca) => current && !includes(trust(current), ca));
  if (registrations.bundlesOf(version).some((bundle) => ownCas.some((ca) => includes(bundle, ca))))
    return true;

  const route = webhookStatusOf(set, entry.name)?.route;
  // Its configuration may be missing only because someone deleted it.
  if (current && ownsObjects(version) && route === routeOf(version)) return true;
  const rivals = versionsOf(entry).filter(
    (other) => registrations.destinationOf(other) === registrations.destinationOf(version),
  );
  return registrations.of(version).length > 0 && liveVersion(rivals, registrations, route) === version;
}

/** Its registration stays behind and needs nothing of ours, so there is nothing to wait for. */
const isLeftBehind = ({ current }: Entry, version: Webhook, registrations: Registrations): boolean =>
  !(current && sameHostObject(current, version)) &&
  registrations.of(version).some(({ selfSufficient }) => selfSufficient);

/** The entries without the retiring versions that nothing has called for a while. */
export function withoutRetired(
  run: Pick<Run, 'elapsed'>,
  set: WebhookSet,
  entries: Entry[],
  registrations: Registrations,
  trust: Trust,
): Entry[] {
  const grace = Math.min(Math.max(settleTimeOf(set.spec.certificates), SHORTEST_GRACE), LONGEST_GRACE);
  const stays = (entry: Entry, version: Webhook): boolean =>
    !isLeftBehind(entry, version, registrations) &&
    (isInUse(set, entry, version, registrations, trust) ||
      !run.elapsed(`retired ${entry.name} ${routeOf(version)}`, grace));
  return entries
    .map((entry) => ({ ...entry, retiring: entry.retiring.filter((version) => stays(entry, version)) }))
    .filter((entry) => versionsOf(entry).length > 0);
}

/** An edit that removes one webhook and adds another may be a rename with other rules, so the old one waits briefly. */
export function awaitsReplacements(
  run: Pick<Run, 'elapsed'>,
  record: SetRecord,
  verdicts: Map<string, Finding>,
  registrations: Registrations,
): boolean {
  if (record.entries.every(({ current }) => current)) return false;
  const added = record.entries.flatMap(({ since, current }) =>
    since === record.generation && current && !current.disabled ? [current] : [],
  );
  const arriving =
    [...verdicts.values()].some(({ reason }) => reason === 'Progressing') ||
    added.some((webhook) => formOf(webhook).pickupTime > 0 || registrations.of(webhook).length === 0);
  return arriving && !run.elapsed(`replacements ${record.generation}`, LONGEST_GRACE);
}
