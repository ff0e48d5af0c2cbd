import type { Finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { type Certificate, includes } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import { liveVersion } from '../registration/choice.js';
import { routeOf } from '../state/address.js';
import { type Entry, isConversion, type SetRecord, versionsOf } from '../state/record.js';
import type { Registrations } from '../state/registrations.js';
import { settleTimeOf } from '../state/trust.js';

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

  const route = set.status?.webhooks?.find(({ name }) => name === entry.name)?.route;
  // Its configuration may be missing only because someone deleted it.
  if (current && !isConversion(version) && route === routeOf(version)) return true;
  const rivals = versionsOf(entry).filter(
    (other) => registrations.destinationOf(other) === registrations.destinationOf(version),
  );
  return registrations.of(version).length > 0 && liveVersion(rivals, registrations, route) === version;
}

/** The entries without the retiring versions that nothing has called for a while. */
export function withoutRetired(
  run: Run,
  set: WebhookSet,
  entries: Entry[],
  registrations: Registrations,
  trust: Trust,
): Entry[] {
  const grace = Math.min(Math.max(settleTimeOf(set.spec.certificates), SHORTEST_GRACE), LONGEST_GRACE);
  const stays = (entry: Entry, version: Webhook): boolean =>
    isInUse(set, entry, version, registrations, trust) ||
    !run.lasted(`retired ${entry.name} ${routeOf(version)}`, grace);
  return entries
    .map((entry) => ({ ...entry, retiring: entry.retiring.filter((version) => stays(entry, version)) }))
    .filter((entry) => versionsOf(entry).length > 0);
}

/** A rename is a removal and an addition in one edit. The old webhook waits, briefly, for the new one. */
export function awaitsReplacements(
  run: Run,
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
    // A policy takes effect a while after it is written.
    added.some((webhook) => webhook.policy || registrations.of(webhook).length === 0);
  return arriving && !run.lasted(`replacements ${record.generation}`, LONGEST_GRACE);
}
