import { once } from 'node:events';
import http from 'node:http';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';
import type { Reason } from '../../api/reasons.js';
import { type Clock, timestamp } from '../../common/clock.js';
import { memoizeWeakly } from '../../common/memo.js';
import { type Certificate, peerChainOf } from '../../pki/certificate.js';
import { type ChainValidity, chainValidity, verifyChain } from '../../pki/verify.js';
import { issuersOf, systemVerdict } from './system-roots.js';

export interface Probe {
  host: string;
  port: number;
  /** A connection that already leads to that port, such as a port-forward. */
  tunnel?: Duplex;
  timeout?: number;
  serverName: string;
  /** Empty for the system's roots. */
  trust: Certificate[];
  /** For a hosted webhook: the handler that must be loaded. */
  handler?: { path: string; revision: string };
  /** An application protocol to offer in the handshake, beside HTTP. */
  protocol?: string;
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
  /** When the certificate that was served, or a CA that it needs, expires. */
  expiry?: string;
  /** The certificate that was served. */
  served?: ChainValidity;
  /** A CA in the chain has expired, and not the certificate itself. */
  caExpired?: boolean;
  /** The server chose the probe's `protocol`. */
  speaksProtocol?: true;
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

// OpenSSL verifies only against the system's roots. A caBundle is left to verifyChain.
const contextFor = memoizeWeakly((system: boolean) => tls.createSecureContext(system ? {} : { ca: [] }));

/** Whether the API server would accept the certificates that were served. */
export function verifyPeer(socket: tls.TLSSocket, { serverName, trust }: Probe, now: number): ProbeResult {
  const issuers = trust.length > 0 ? undefined : issuersOf(socket);
  const [leaf, ...others] = peerChainOf(socket);
  if (!leaf) return { reason: 'HandshakeFailed' };
  const verdict = issuers
    ? systemVerdict(socket, [leaf, ...others], issuers, now)
    : verifyChain([leaf, ...others], trust, now);
  const served = chainValidity(leaf, verdict, trust);
  const expiry = timestamp(served.notAfter);
  if ('path' in verdict)
    return { reason: leaf.covers(serverName) ? 'Answering' : 'CertificateWrongName', expiry, served };
  const { code, culprit } = verdict;
  return code === 'CERT_HAS_EXPIRED'
    ? { reason: 'CertificateExpired', code, expiry, served, ...(culprit !== leaf && { caExpired: true }) }
    : { reason: 'CertificateUntrusted', code, expiry, served };
}

/** Starts a handshake that accepts any certificate. Call `verifyPeer` before sending anything. */
export function connectTls({ host, port, tunnel, serverName, trust, protocol }: Probe): tls.TLSSocket {
  const socket = tls.connect({
    host,
    port,
    socket: tunnel,
    servername: isIP(serverName) ? undefined : serverName,
    secureContext: contextFor(trust.length === 0),
    ALPNProtocols: protocol === undefined ? undefined : [protocol, 'http/1.1'],
    rejectUnauthorized: false,
    checkServerIdentity: () => undefined,
  });
  return socket.on('error', () => undefined);
}

/** Connects as the API server would, and sends a user's backend nothing but the handshake. */
export async function probe(target: Probe, clock: Clock): Promise<ProbeResult> {
  const { port, timeout = PROBE_TIMEOUT, handler } = target;
  // An EndpointSlice takes any port number, and Node throws on one that cannot exist.
  if (!(port > 0 && port < 65_536)) return { reason: 'Unreachable', code: 'EINVAL' };
  const socket = connectTls(target);
  const cancel = clock.after(timeout, () =>
    socket.destroy(Object.assign(new Error(), { code: 'ETIMEDOUT' })),
  );
  try {
    await once(socket, 'secureConnect');
    const result = verifyPeer(socket, target, clock.now());
    if (socket.alpnProtocol === target.protocol) result.speaksProtocol = true;
    if (result.reason !== 'Answering' || !handler) return result;
    const loaded = (await loadedRevision(socket, handler.path)) === handler.revision;
    return loaded ? result : { ...result, reason: 'HandlerNotLoaded' };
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
