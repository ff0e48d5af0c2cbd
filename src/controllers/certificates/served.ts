import { isDone } from '../../api/reasons.js';
import type { WebhookStatus } from '../../api/status.js';
import { secretKeys } from '../../api/tls.js';
import { isHosted, tlsSource, type Webhook } from '../../api/webhook.js';
import { timestamp } from '../../common/clock.js';
import { type Secret, secrets } from '../../kube/resources.js';
import { type Certificate, issueTime } from '../../pki/certificate.js';
import type { ChainValidity } from '../../pki/verify.js';
import type { Run } from '../../runtime/reconciler.js';
import { nameOf } from '../../kube/backend/endpoints.js';
import { observeServed } from '../backend/observe.js';
import { readAddress, readEndpoints } from '../backend/service.js';
import type { Context } from '../context.js';
import { attempt } from '../objects/problem.js';
import { type SecretRef, secretKey, secretOf, serverNameOf } from '../../model/address.js';
import { trustOf } from '../state/trust.js';
import { conditionOf } from '../../model/summary.js';
import { graceFor, lagCondition } from './reload.js';
import type { CertificateState } from './report.js';
import type { View } from './view.js';

interface Subject {
  webhook: Webhook;
  state: CertificateState;
  /** What was last reported, by whichever replica. */
  reported: WebhookStatus | undefined;
}

interface ServedState {
  /** The Secret's certificate, if the endpoints could serve it. A Secret may be followed for its CA alone. */
  wanted?: Certificate;
  /** The first to expire comes first. */
  seen: { endpoint: string; served: ChainValidity }[];
  /** It has `tls.restart` and is not probed, so every new certificate causes a restart. */
  blind?: boolean;
}

// A timer cannot be set for much more than three weeks.
const LONGEST_WAIT = 600_000;

const reportedReason = ({ reported }: Subject): string | undefined =>
  conditionOf(reported, 'CertificateReady')?.reason;

const wasLagging = (subject: Subject): boolean =>
  ['ReloadPending', 'StaleCertificate'].includes(reportedReason(subject) ?? '');

/** Adds what the endpoints serve to what the Secrets hold. */
export async function withServed(
  run: Run,
  context: Context,
  view: View,
  states: Map<Webhook, CertificateState>,
  caSecret: Secret,
): Promise<Map<Webhook, CertificateState>> {
  const entries = new Map(view.set.status?.webhooks?.map((entry) => [entry.name, entry]));
  const observed = [...states].map(async ([webhook, state]) => {
    const subject = { webhook, state, reported: entries.get(webhook.name) };
    if (state.bundleChangesAt) wakeAt(run, view, state.bundleChangesAt);
    // BackendReady reports a backend that cannot be looked up. That must not block the other webhooks.
    const { value } = await attempt(run, async () => {
      const found = await observeEndpoints(run, context, view, subject, caSecret);
      return found && servedCondition(run, context, view, subject, found);
    });
    return [webhook, value ?? undecided(subject)] as const;
  });
  return new Map(await Promise.all(observed));
}

function wakeAt(run: Run, { now }: View, time: number): void {
  if (time > now) run.again(Math.min(time - now, LONGEST_WAIT));
}

/** A new Lease holder keeps what earlier probes showed until its own first probe. */
function undecided(subject: Subject): CertificateState {
  const reported = subject.state.caBundleExpiry && Date.parse(subject.reported?.caBundleExpiry ?? '');
  const state = { ...subject.state, ...(reported ? { caBundleExpiry: reported } : {}) };
  return wasLagging(subject) && isDone(state.condition ?? undefined)
    ? { ...state, condition: undefined }
    : state;
}

/** Undefined while a first probe is under way. */
async function observeEndpoints(
  run: Run,
  context: Context,
  { set: { metadata }, registrations }: View,
  subject: Subject,
  caSecret: Secret,
): Promise<ServedState | undefined> {
  const { webhook, state } = subject;
  const probed = tlsSource(webhook) && (webhook.readiness ?? 'Probe') === 'Probe';
  const restarts = webhook.tls?.restart !== undefined;
  if (!probed) return { seen: [], wanted: state.certificate, blind: restarts };
  // It may take a restart before a backend can be registered.
  if (registrations.of(webhook).length === 0 && !restarts) return { seen: [] };
  const address = await readAddress(run, context, metadata.name, webhook);
  const endpoints = await readEndpoints(run, address, { set: metadata.name, webhook });
  if (!Array.isArray(endpoints)) return { seen: [] };

  const serverName = serverNameOf(address);
  const trust = trustOf(metadata.name, webhook, caSecret, context.settings) ?? [];
  const wanted = state.certificate?.covers(serverName) ? state.certificate : undefined;
  const expected = {
    wanted: wanted?.fingerprint,
    final: isHosted(webhook) && tlsSource(webhook) === 'Issued',
    suspect: wasLagging(subject),
  };
  // It was registered after every replica had answered a probe, and none had another certificate to show.
  const proven = expected.final && state.first && wanted ? { served: wanted } : undefined;
  const results = endpoints
    .filter(({ ready }) => ready)
    .map((endpoint) => ({
      endpoint,
      result: proven ?? observeServed(run, context, endpoint, { serverName, trust }, expected),
    }));
  if (results.some(({ result }) => !result)) return undefined;
  const seen = results.flatMap(({ endpoint, result }) =>
    result?.served ? [{ endpoint: nameOf(endpoint), served: result.served }] : [],
  );
  return { wanted, seen: seen.sort((a, b) => a.served.notAfter - b.served.notAfter) };
}

/** The state with its reload condition. Undefined while it is too early to report a lag. */
function servedCondition(
  run: Run,
  context: Context,
  view: View,
  subject: Subject,
  { wanted, seen, blind }: ServedState,
): CertificateState | undefined {
  const { webhook, reported } = subject;
  const state: CertificateState = { ...subject.state, served: { expiry: seen[0]?.served.notAfter } };
  const anchorEnds = seen.flatMap(({ served }) => served.anchorEnd ?? []);
  if (state.caBundleExpiry && anchorEnds.length > 0) state.caBundleExpiry = Math.min(...anchorEnds);
  const old = seen.find(({ served }) => served.fingerprint !== wanted?.fingerprint);
  if (!wanted || !(old ?? blind) || !isDone(state.condition ?? undefined)) return state;

  const secret = secretOf(view.set.metadata.name, webhook, context.settings);
  const renewed =
    tlsSource(webhook) === 'Issued'
      ? issueTime(wanted)
      : observeRenewal(run, context, view, { ...secret, key: secretKeys(webhook.tls).cert }, wanted);
  if (renewed === undefined) return undefined;
  // It is newer than the Secret, so the server has its certificates from elsewhere, unless it is not valid yet.
  if (old && old.served.notBefore > renewed && old.served.notBefore <= view.now) return state;
  state.unloaded = { fingerprint: wanted.fingerprint, renewed, seen: !blind };
  if (!old) return state;

  const expiry = old.served.notAfter;
  const stale =
    reportedReason(subject) === 'StaleCertificate' && reported?.servedCertificateExpiry === timestamp(expiry);
  const lag = { endpoint: old.endpoint, secret: secretKey(secret), renewed, expiry, stale };
  const elapsed = run.elapsed(`lag ${webhook.name} ${wanted.fingerprint}`, graceFor(lag));
  if (!elapsed && !wasLagging(subject)) return state;
  const { changesAt, ...verdict } = lagCondition(lag, view.now);
  if (changesAt) wakeAt(run, view, changesAt);
  return { ...state, ...verdict };
}

/**
 * When someone else put this certificate into their Secret. Its own dates do not tell, as issuers backdate them.
 * The API server's record of the write is the same for every replica, and caches leave it out.
 */
function observeRenewal(
  run: Run,
  { client }: Context,
  { now }: View,
  secret: SecretRef & { key: string },
  { fingerprint }: Certificate,
): number | undefined {
  return run.poll(`renewal ${secretKey(secret)} ${fingerprint}`, {
    async run() {
      const live = await client.get(secrets, secret.name, secret.namespace, { metadataOnly: true });
      const writes = (live?.metadata.managedFields ?? []).flatMap((entry) =>
        entry.time && JSON.stringify(entry).includes(`"f:${secret.key}"`) ? [Date.parse(entry.time)] : [],
      );
      return Math.min(now, ...writes);
    },
    delay: () => undefined,
  }).value;
}
