import { once } from 'node:events';
import http from 'node:http';
import { isIP } from 'node:net';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';
import type { Reason } from '../../api/reasons.js';
import { type Clock, timestamp } from '../../common/clock.js';
import { memoizeWeakly } from '../../common/memo.js';
import { Certificate, printBundle } from '../../pki/certificate.js';

export interface Probe {
  host: string;
  port: number;
  timeout?: number;
  serverName: string;
  /** Empty for the system's roots. */
  trust: Certificate[];
  /** For a hosted webhook: the handler that must be loaded. */
  handler?: { path: string; revision: string };
}

export type ProbeReason = Extract<
  Reason,
  | 'Answering'
  | 'ConnectionRefused'
  | 'TimedOut'
  | 'Unreachable'
  | 'HandshakeFailed'
  | 'CertificateUntrusted'
  | 'CertificateWrongName'
  | 'CertificateExpired'
  | 'HandlerNotLoaded'
>;

export interface ProbeResult {
  reason: ProbeReason;
  /** An error code; never an error's message, which may differ from one try to the next. */
  code?: string;
  /** When the certificate that was served expires. */
  expiry?: string;
}

export const PROBE_TIMEOUT = 3000;

const NETWORK: Record<string, ProbeReason> = {
  ECONNREFUSED: 'ConnectionRefused',
  ETIMEDOUT: 'TimedOut',
  ENOTFOUND: 'Unreachable',
  EAI_AGAIN: 'Unreachable',
  EHOSTUNREACH: 'Unreachable',
  ENETUNREACH: 'Unreachable',
};

// Go trusts every certificate in a bundle, whether or not it is a root.
const contextFor = memoizeWeakly((bundle: string) =>
  tls.createSecureContext({ ca: bundle || undefined, allowPartialTrustChain: true }),
);

/** Connects as the API server would, and sends a user's backend nothing but the handshake. */
export async function probe(
  { host, port, timeout = PROBE_TIMEOUT, serverName, trust, handler }: Probe,
  clock: Clock,
): Promise<ProbeResult> {
  // An EndpointSlice takes any port number, and Node throws on one that cannot exist.
  if (!(port > 0 && port < 65_536)) return { reason: 'Unreachable', code: 'EINVAL' };
  const socket = tls.connect({
    host,
    port,
    servername: isIP(serverName) ? undefined : serverName,
    secureContext: contextFor(printBundle(trust)),
    // Judged below, where the certificate can be described, and the name by Go's stricter rule.
    rejectUnauthorized: false,
    checkServerIdentity: () => undefined,
  });
  socket.on('error', () => undefined);
  const cancel = clock.after(timeout, () =>
    socket.destroy(Object.assign(new Error(), { code: 'ETIMEDOUT' })),
  );
  try {
    await once(socket, 'secureConnect');
    const served = socket.getPeerX509Certificate();
    if (!served) return { reason: 'HandshakeFailed' };
    const certificate = new Certificate(served);
    const expiry = timestamp(certificate.notAfter);
    if (!socket.authorized) {
      const code = String(socket.authorizationError);
      return {
        reason: code === 'CERT_HAS_EXPIRED' ? 'CertificateExpired' : 'CertificateUntrusted',
        code,
        expiry,
      };
    }
    if (!certificate.covers(serverName)) return { reason: 'CertificateWrongName', expiry };
    const loaded = !handler || (await loadedRevision(socket, handler.path)) === handler.revision;
    return { reason: loaded ? 'Answering' : 'HandlerNotLoaded', expiry };
  } catch (error) {
    const { code = 'unknown' } = error as NodeJS.ErrnoException;
    return { reason: NETWORK[code] ?? 'HandshakeFailed', code };
  } finally {
    cancel();
    // A reset in the middle of a handshake would fill the backend's log.
    socket.destroySoon();
  }
}

async function loadedRevision(socket: tls.TLSSocket, path: string): Promise<string> {
  const request = http.get({ path: `/revision${path}`, createConnection: () => socket });
  request.on('error', () => undefined);
  const [response] = (await once(request, 'response')) as [http.IncomingMessage];
  return text(response);
}
