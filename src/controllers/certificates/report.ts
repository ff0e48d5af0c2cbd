import { caSecretName, hostedServiceName } from '../../api/names.js';
import { type Finding, finding } from '../../api/reasons.js';
import { isHosted, tlsSource, type Webhook } from '../../api/webhook.js';
import { timestamp } from '../../common/clock.js';
import type { Settings } from '../context.js';
import { secretKey, secretOf } from '../state/address.js';
import { versionsOf } from '../state/record.js';
import type { Report, WebhookReport } from '../status/report.js';
import type { Holdout } from './evidence.js';
import type { Leaf } from './leaves.js';
import type { Progress } from './rotate.js';
import type { View } from './view.js';

export interface CertificateState {
  condition: Finding;
  expiry?: number;
}

/** Whole hours, so that the message stays the same while the clocks tick. */
const skewFinding = (skew: number): Finding =>
  finding(
    'ClockSkew',
    `The operator's clock is about ${Math.round(Math.abs(skew) / 3_600_000)}h ${skew > 0 ? 'ahead of' : 'behind'} the API server's. Working certificates are kept, and renewal waits. Correct the clock.`,
  );

function leafCondition(
  { ref, users, valid, failure }: Leaf,
  skew: number | undefined,
  holdouts: Holdout[],
): Finding {
  if (failure && !(valid && failure.reason === 'Progressing')) return failure;
  if (!valid) return finding('Progressing', 'It gets its certificate once the new CA is trusted.');
  if (skew) return skewFinding(skew);
  const holdout = holdouts.find(
    ({ webhook, pending }) => !pending && users.some(({ name }) => name === webhook),
  );
  return holdout
    ? finding('ReloadPending', holdout.message)
    : finding('Issued', `Secret ${secretKey(ref)} holds a certificate from the set's CA.`);
}

function webhookReport(
  set: string,
  webhook: Webhook,
  state: CertificateState | undefined,
  settings: Settings,
): WebhookReport {
  const secret = state && secretOf(set, webhook, settings);
  const bundle =
    tlsSource(webhook) === 'Bundle' ? finding('Provided', 'Trust comes from tls.caBundle.') : null;
  return {
    fields: {
      secretName: secret?.name,
      secretNamespace: secret?.namespace,
      serviceName: isHosted(webhook) ? hostedServiceName(set, webhook) : undefined,
      certificateExpiry: state?.expiry === undefined ? undefined : timestamp(state.expiry),
    },
    conditions: { CertificateReady: state?.condition ?? bundle },
  };
}

export function certificateReport(
  { set: { metadata }, record, skew }: View,
  { authority, rotation, holdouts }: Progress,
  leaves: Leaf[],
  followed: Map<Webhook, CertificateState>,
  settings: Settings,
): Report {
  const states = new Map(followed);
  for (const leaf of leaves) {
    const state = {
      condition: leafCondition(leaf, skew, holdouts),
      expiry: leaf.valid?.certificate.notAfter,
    };
    for (const user of leaf.users) states.set(user, state);
  }
  const latest = record.entries.flatMap((entry) => versionsOf(entry).slice(-1));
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
      latest.map((webhook) => [
        webhook.name,
        webhookReport(metadata.name, webhook, states.get(webhook), settings),
      ]),
    ),
  };
}
