import { timestamp } from '../../../common/clock.js';
import type { ProbeResult } from '../../../kube/backend/probe.js';
import { injectorAnnotation } from '../../../manifests/injection-targets.js';
import { decodeCaBundle, isValidAt } from '../../../pki/certificate.js';
import { consequenceOf, type Fault, outage, warning } from '../findings.js';
import type { Caller } from '../inventory.js';

const NOTICE = 30 * 86_400_000;

export const injectorOf = ({ object }: Caller): string | undefined =>
  injectorAnnotation(object.metadata.annotations);

function fixFor(caller: Caller, step: string): string {
  const injector = injectorOf(caller);
  return injector ? `${step} The annotation ${injector} asks an injector to do that: read its log.` : step;
}

/** CABundleMissing, CABundleExpired and CABundleExpiring. */
export function checkBundle(caller: Caller, installed: boolean, now: number): Fault[] {
  const { url, caBundle } = caller.clientConfig;
  // A URL without a caBundle is verified with the system's roots.
  if (caller.skipsVerification || (url && !caBundle)) return [];
  const bundle = decodeCaBundle(caBundle);
  // An injector or a job may fill in a manifest's caBundle.
  if (!installed && (bundle.length === 0 || injectorOf(caller))) return [];
  if (bundle.length === 0) {
    const cause = caBundle ? 'The caBundle holds no certificate' : 'There is no caBundle';
    const fix = fixFor(caller, "Put the CA of the backend's certificate in the caBundle.");
    return [outage(caller, 'CABundleMissing', cause, fix)];
  }
  // An old CA beside its successor is harmless.
  const end = Math.max(...bundle.map(({ notAfter }) => notAfter));
  const fix = fixFor(caller, 'Add a new CA to the caBundle, and serve a certificate from it.');
  if (end < now) return [outage(caller, 'CABundleExpired', `The caBundle expired at ${timestamp(end)}`, fix)];
  if (!bundle.some((ca) => isValidAt(ca, now)))
    return [outage(caller, 'CABundleExpired', 'No CA in the caBundle is valid yet', fix)];
  const why = `The caBundle expires at ${timestamp(end)}. From then on, ${consequenceOf(caller)}.`;
  return end < now + NOTICE ? [warning(caller, 'CABundleExpiring', why, fix)] : [];
}

/** A handshake that got as far as a certificate. */
export interface Handshake {
  /** The endpoint, for people. */
  server: string;
  serverName: string;
  result: ProbeResult;
}

function refusalOf({
  serverName,
  result: { reason, code, expiry, caExpired },
}: Handshake): string | undefined {
  if (reason === 'CertificateWrongName') return `is not for ${serverName}`;
  if (reason === 'CertificateExpired') return `${caExpired ? 'has a CA that ' : ''}expired at ${expiry}`;
  return reason === 'CertificateUntrusted' ? `does not verify (${code})` : undefined;
}

/** CertificateUntrusted and CertificateExpiring. */
export function checkServed(caller: Caller, handshake: Handshake, now: number): Fault[] {
  const { server, serverName, result } = handshake;
  const { url, caBundle } = caller.clientConfig;
  const faults: Fault[] = [];
  const refusal = refusalOf(handshake);
  if (refusal) {
    const cause = `${server} serves a certificate that ${refusal}`;
    const fix = `Serve a current certificate for ${serverName}, from a CA in the caBundle. Restart a server that does not reload.`;
    faults.push(
      url && !caBundle && result.reason === 'CertificateUntrusted'
        ? warning(
            caller,
            'CertificateUntrusted',
            `${cause} with this machine's roots. The API server's may differ.`,
            fix,
          )
        : outage(caller, 'CertificateUntrusted', cause, fix),
    );
  }
  const end = result.served?.notAfter ?? Infinity;
  if (end < now + NOTICE) {
    const why = `${server} serves a certificate that ${result.served?.cutShort ? 'has a CA that ' : ''}${end < now ? 'expired' : 'expires'} at ${timestamp(end)}.`;
    const step = result.served?.cutShort
      ? 'Renew that CA, or issue the certificate from a newer one'
      : 'Renew it';
    faults.push(
      warning(caller, 'CertificateExpiring', why, `${step}, and restart a server that does not reload.`),
    );
  }
  return faults;
}
