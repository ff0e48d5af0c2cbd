import { X509Certificate } from 'node:crypto';
import { type DetailedPeerCertificate, rootCertificates, type TLSSocket } from 'node:tls';
import { groupBy } from '../../common/group.js';
import { memoize } from '../../common/memo.js';
import { type Certificate, includes, parseBundle } from '../../pki/certificate.js';
import { type Verdict, verifyChain } from '../../pki/verify.js';

const TIME_FAULTS = ['CERT_HAS_EXPIRED', 'CERT_NOT_YET_VALID'];

const bySubject = memoize((pems: readonly string[]) =>
  groupBy(pems, (pem) => new X509Certificate(pem).subject),
);

/** The peer's certificate and its issuers, up to one of the system's roots. Call it before `peerChainOf`. */
export function issuersOf(socket: TLSSocket): Certificate[] {
  const links = new Set<DetailedPeerCertificate>();
  // A root is its own issuer.
  for (
    let link = socket.getPeerCertificate(true);
    link?.raw && !links.has(link);
    link = link.issuerCertificate
  )
    links.add(link);
  return [...links].flatMap(({ raw }) => parseBundle(new X509Certificate(raw).toString()));
}

/**
 * OpenSSL knows which roots the system trusts, but goes by this machine's clock and does not show its path. So the
 * chain is verified again, against the roots that it leads to.
 */
export function systemVerdict(
  { authorized, authorizationError }: TLSSocket,
  sent: [Certificate, ...Certificate[]],
  issuers: Certificate[],
  now: number,
): Verdict {
  const [leaf] = sent;
  const code = String(authorizationError);
  if (!authorized && !TIME_FAULTS.includes(code)) return { code, culprit: leaf };
  const roots = [
    ...(authorized ? issuers.slice(-1) : issuers.filter((issuer) => !includes(sent, issuer))),
    // A server may send a cross-signed copy of a root, which ends before the root does.
    ...sent.flatMap(({ x509 }) => parseBundle(bySubject(rootCertificates).get(x509.issuer)?.join('\n'))),
  ];
  const verdict = verifyChain(sent, roots, now);
  if ('path' in verdict || !authorized) return verdict;
  // If it fails by OpenSSL's clock too, OpenSSL went another way: past a cross-signed copy of a root that was added.
  return 'path' in verifyChain(sent, roots, Date.now()) ? verdict : { path: [leaf] };
}
