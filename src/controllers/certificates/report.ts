import { caSecretName, hostedServiceName } from '../../api/names.js';
import { type Finding, finding } from '../../api/reasons.js';
import { isHosted, tlsSource, type Webhook } from '../../api/webhook.js';
import { timestamp } from '../../common/clock.js';
import { memoize } from '../../common/memo.js';
import { type Certificate, isValidAt, parseBundle } from '../../pki/certificate.js';
import type { Settings } from '../context.js';
import { secretKey, secretOf } from '../../model/address.js';
import { versionsOf } from '../state/record.js';
import type { Report, WebhookReport } from '../../model/report.js';
import type { RotationBlocker } from './evidence.js';
import type { Leaf } from './leaf-secret.js';
import type { Progress } from './rotate.js';
import type { View } from './view.js';

export interface CertificateState {
  /** Null where it does not apply, and undefined to leave it as it is. */
  condition: Finding | null | undefined;
  /** The one in the Secret. */
  certificate?: Certificate;
  /** It is the first that a server could have loaded. */
  first?: boolean;
  /** When that certificate or a CA that it needs ends, if the CAs are someone else's. */
  chainExpiry?: number;
  /** When the CA in use ends, or where that is not known the last CA. */
  caBundleExpiry?: number;
  /** When a CA next starts or ends. */
  bundleChangesAt?: number;
  /** Absent while a probe is under way, which leaves the status as it is. */
  served?: { expiry: number | undefined };
  /** The Secret's certificate, while an endpoint is `seen` to serve an older one, or cannot be probed. */
  unloaded?: { fingerprint: string; renewed: number; seen: boolean };
  warning?: Finding;
}

/** The state of CAs that someone else provides. */
export function bundleState(
  cas: Certificate[],
  origin: string,
  message: string,
  now: number,
): { condition: Finding; caBundleExpiry?: number; bundleChangesAt?: number } {
  const provided = finding('Provided', message);
  if (cas.length === 0) return { condition: provided };
  const caBundleExpiry = Math.max(...cas.map(({ notAfter }) => notAfter));
  const bundleChangesAt = Math.min(
    ...cas.flatMap(({ notBefore, notAfter }) => [notBefore, notAfter]).filter((time) => time > now),
  );
  const times = { caBundleExpiry, bundleChangesAt };
  if (cas.some((ca) => isValidAt(ca, now))) return { ...times, condition: provided };
  const cause =
    caBundleExpiry <= now
      ? `The last CA in ${origin} expired ${timestamp(caBundleExpiry)}`
      : `No CA in ${origin} is valid before ${timestamp(bundleChangesAt)}`;
  return {
    ...times,
    condition: finding(
      'CABundleExpired',
      `${cause}, so the API server trusts no certificate. Put a valid CA there.`,
    ),
  };
}

/** Whole hours, so that the message stays the same while the clocks tick. */
const skewFinding = (skew: number): Finding =>
  finding(
    'ClockSkew',
    `The operator's clock is about ${Math.round(Math.abs(skew) / 3_600_000)}h ${skew > 0 ? 'ahead of' : 'behind'} the API server's. The operator goes by the API server's. Correct the clock of its node.`,
  );

function leafCondition(
  { ref, users, valid, failure, delay }: Leaf,
  skew: number | undefined,
  blockers: RotationBlocker[],
): Finding {
  if (failure && !(valid && failure.reason === 'Progressing')) return failure;
  if (!valid) return delay ?? finding('Progressing', 'It gets its certificate once the new CA is trusted.');
  const blocker = blockers.find(
    ({ webhook, pending }) => !pending && users.some(({ name }) => name === webhook),
  );
  if (blocker) return finding('ReloadPending', blocker.message);
  return skew
    ? skewFinding(skew)
    : finding('Issued', `Secret ${secretKey(ref)} holds a certificate from the set's CA.`);
}

/** The state of each webhook's latest version, as far as Secrets and the spec tell. */
export function certificateStates(
  { record, now, skew }: View,
  { blockers }: Progress,
  leaves: Leaf[],
  followed: Map<Webhook, CertificateState>,
): Map<Webhook, CertificateState> {
  const states = new Map(followed);
  for (const leaf of leaves) {
    const condition = leafCondition(leaf, skew, blockers);
    const warning = condition.reason === 'ClockSkew' ? condition : undefined;
    const state = { condition, warning, certificate: leaf.valid?.certificate, first: leaf.first };
    for (const user of leaf.users) states.set(user, state);
  }
  const withoutSecret = (webhook: Webhook): CertificateState =>
    tlsSource(webhook) === 'Bundle'
      ? bundleState(specifiedCas(webhook), 'tls.caBundle', 'Trust comes from tls.caBundle.', now)
      : { condition: null };
  const latest = record.entries.flatMap((entry) => versionsOf(entry).slice(-1));
  return new Map(latest.map((webhook) => [webhook, states.get(webhook) ?? withoutSecret(webhook)]));
}

const specifiedCas = memoize((webhook: Webhook) => parseBundle(webhook.tls?.caBundle));

const printed = (time: number | undefined): string | undefined =>
  time === undefined ? undefined : timestamp(time);

function webhookReport(
  set: string,
  webhook: Webhook,
  { condition, certificate, chainExpiry, caBundleExpiry, served, warning }: CertificateState,
  settings: Settings,
): WebhookReport {
  const source = tlsSource(webhook);
  const secret = source === 'Issued' || source === 'Secret' ? secretOf(set, webhook, settings) : undefined;
  return {
    fields: {
      secretName: secret?.name,
      secretNamespace: secret?.namespace,
      serviceName: isHosted(webhook) ? hostedServiceName(set, webhook) : undefined,
      certificateExpiry: printed(chainExpiry ?? certificate?.notAfter),
      caBundleExpiry: printed(caBundleExpiry),
      ...(served && { servedCertificateExpiry: printed(served.expiry) }),
    },
    conditions: { CertificateReady: condition },
    warning,
  };
}

export function certificateReport(
  { set: { metadata }, record }: View,
  { authority, rotation }: Progress,
  states: Map<Webhook, CertificateState>,
  settings: Settings,
): Report {
  const ca = authority.current ?? authority.next;
  return {
    generation: record.generation,
    interim: rotation?.step === 'Publishing' || rotation?.step === 'Reissuing',
    set: {
      caSecretName: caSecretName(metadata.name),
      caExpiry: ca && timestamp(ca.certificate.notAfter),
      rotation,
      ...(authority.handled && { lastHandledRotateCA: authority.handled }),
    },
    webhooks: Object.fromEntries(
      [...states].map(([webhook, state]) => [
        webhook.name,
        webhookReport(metadata.name, webhook, state, settings),
      ]),
    ),
  };
}
