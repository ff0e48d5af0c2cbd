import { hostedServiceName } from '../../api/names.js';
import { type Finding, finding } from '../../api/reasons.js';
import { isHosted, tlsSource, type Webhook } from '../../api/webhook.js';
import { timestamp } from '../../common/clock.js';
import type { Step } from '../../pki/rotation.js';
import type { Settings } from '../context.js';
import { secretKey, secretOf } from '../shared/address.js';
import type { WebhookReport } from '../status/report.js';
import type { Holdout } from './evidence.js';
import type { Leaf } from './leaves.js';

export interface CertificateState {
  condition: Finding;
  expiry?: number;
}

export function leafState(
  { ref, valid, failure }: Leaf,
  skew: Finding | undefined,
  holdout: Holdout | undefined,
): CertificateState {
  const expiry = valid?.certificate.notAfter;
  if (failure && !(valid && failure.reason === 'Progressing')) return { condition: failure, expiry };
  if (!valid)
    return { condition: finding('Progressing', 'It gets its certificate once the new CA is trusted.') };
  const issued = finding('Issued', `Secret ${secretKey(ref)} holds a certificate from the set's CA.`);
  return {
    condition: skew ?? (holdout && !holdout.pending ? finding('ReloadPending', holdout.message) : issued),
    expiry,
  };
}

export function webhookReport(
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

/** Whole hours, so that the message stays the same while the clocks tick. */
export const skewFinding = (skew: number): Finding =>
  finding(
    'ClockSkew',
    `The operator's clock is about ${Math.round(Math.abs(skew) / 3_600_000)}h ${skew > 0 ? 'ahead of' : 'behind'} the API server's. Working certificates are kept, and renewal waits. Correct the clock.`,
  );

export interface Waits {
  unpublished: Webhook[];
  unissued: Leaf[];
  holdouts: Holdout[];
  settleTime: number;
}

/** Names the first thing that a step waits for; a count would rewrite the status as each one arrives. */
export function rotationMessage(step: Step, { unpublished, unissued, holdouts, settleTime }: Waits): string {
  const holdout = holdouts.find(({ pending }) => !pending);
  return {
    Publishing: `Waiting for the caBundle of webhook ${unpublished[0]?.name} to hold the new CA.`,
    Settling: `Waiting ${Math.round(settleTime / 100) / 10}s for every API server to see the new caBundle.`,
    Reissuing: `Waiting for Secret ${unissued[0] && secretKey(unissued[0].ref)} to be issued by the new CA.`,
    Verifying: holdout
      ? `Webhook ${holdout.webhook}: ${holdout.message}`
      : 'Checking that every endpoint serves its new certificate.',
  }[step];
}
