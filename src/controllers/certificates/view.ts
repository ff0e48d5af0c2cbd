import { tlsSource, type Webhook } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { outlivesSet } from '../../model/removal.js';
import { BACKDATE } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { readSet } from '../objects/ownership.js';
import { allVersions, readRecord, type SetRecord } from '../state/record.js';
import { Registrations } from '../registration/registrations.js';
import { settleTimeOf } from '../state/trust.js';

/** What every decision about a set's certificates starts from. */
export interface View {
  set: WebhookSet;
  record: SetRecord;
  registrations: Registrations;
  versions: Webhook[];
  /** The versions whose certificate we issue, and those whose Secret someone else keeps. */
  issued: Webhook[];
  following: Webhook[];
  /** By the API server's clock, since the API server verifies the certificates. */
  now: number;
  /** How far ahead our clock is, if by more than a certificate is backdated. */
  skew: number | undefined;
  /** The API server's own time has just jumped. */
  unsteady: boolean;
  settleTime: number;
  /** How long probes must keep succeeding: a load balancer may hide a stale server from one probe. */
  quietTime: number;
}

const LONGEST_QUIET = 5000;

export async function readView(run: Run, context: Context, target: SetTarget): Promise<View | undefined> {
  const { clock, settings } = context;
  const [set, stored] = [await readSet(run, target), await readRecord(run, target, settings)];
  if (!set || !stored || stored.record.newer) return undefined;
  const { record } = stored;
  // Only a conversion outlives the deletion of its set.
  const versions = allVersions(record).filter(
    (version) => !set.metadata.deletionTimestamp || outlivesSet(version),
  );
  if (set.metadata.deletionTimestamp && versions.length === 0) return undefined;
  const registrations = await Registrations.read(run, context, target, versions);
  run.follow('clock', clock.onStep);
  const settleTime = settleTimeOf(record.certificates);
  return {
    set,
    record,
    registrations,
    versions,
    issued: versions.filter((version) => tlsSource(version) === 'Issued'),
    following: versions.filter((version) => tlsSource(version) === 'Secret'),
    now: clock.now(),
    skew: Math.abs(clock.skew) > BACKDATE ? clock.skew : undefined,
    unsteady: clock.unsteady,
    settleTime,
    quietTime: Math.min(settleTime, LONGEST_QUIET),
  };
}
