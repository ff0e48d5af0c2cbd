import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { fromBase64 } from '../common/base64.js';
import { memoizeWeakly } from '../common/memo.js';

/** Certificates start this long before they are issued, so that a slow clock accepts them. */
export const BACKDATE = 3_600_000;

/** What the rotation logic needs to know of a certificate. */
export interface Validity {
  fingerprint: string;
  notBefore: number;
  notAfter: number;
}

export class Certificate implements Validity {
  readonly pem: string;
  readonly fingerprint: string;
  readonly notBefore: number;
  readonly notAfter: number;
  private parsed: WeakRef<X509Certificate>;
  private readonly answers = new Map<string, boolean>();

  constructor(x509: X509Certificate) {
    this.pem = x509.toString();
    this.fingerprint = x509.fingerprint256;
    this.notBefore = Date.parse(x509.validFrom);
    this.notAfter = Date.parse(x509.validTo);
    this.parsed = new WeakRef(x509);
  }

  /** Held weakly: OpenSSL's form is ten times the size of the text, and seldom needed twice. */
  get x509(): X509Certificate {
    const x509 = this.parsed.deref() ?? new X509Certificate(this.pem);
    this.parsed = new WeakRef(x509);
    return x509;
  }

  isSignedBy(issuer: Certificate): boolean {
    return this.ask(
      `signed by ${issuer.fingerprint}`,
      (x509) => x509.checkIssued(issuer.x509) && x509.verify(issuer.x509.publicKey),
    );
  }

  /** Checks only the signature, and ignores names and key identifiers. */
  isSignedWithKeyOf(issuer: Certificate): boolean {
    return this.ask(`key of ${issuer.fingerprint}`, (x509) => {
      try {
        return x509.verify(issuer.x509.publicKey);
      } catch {
        // OpenSSL does not know this type of key.
        return false;
      }
    });
  }

  /**
   * Whether the certificate is for `name`. Like the API server, reads only the alternative names, where a wildcard is a
   * whole label.
   */
  covers(name: string): boolean {
    return this.ask(
      name,
      (x509) =>
        (isIP(name)
          ? x509.checkIP(name)
          : x509.checkHost(name, { subject: 'never', partialWildcards: false })) !== undefined,
    );
  }

  private ask(question: string, compute: (x509: X509Certificate) => boolean): boolean {
    const answer = this.answers.get(question) ?? compute(this.x509);
    this.answers.set(question, answer);
    return answer;
  }
}

export interface KeyPair<C = Certificate> {
  certificate: C;
  /** PEM. Never log it. */
  key: string;
}

// A Secret's readers and the probes meet the same certificate, and each would parse and verify it again.
export const certificateFrom = memoizeWeakly((block: string) => new Certificate(new X509Certificate(block)));

/** The certificates in some PEM text. Like the API server, skips whatever else is in it. */
export function parseBundle(pem: string | undefined): Certificate[] {
  return (pem?.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return [certificateFrom(block)];
    } catch {
      return [];
    }
  });
}

/** The certificates that the other end of a connection sent, its own first. */
export function peerChainOf(socket: TLSSocket): Certificate[] {
  const chain: Certificate[] = [];
  for (let link = socket.getPeerX509Certificate(); link; link = link.issuerCertificate)
    chain.push(...parseBundle(link.toString()));
  return chain;
}

export const printBundle = (certificates: readonly Certificate[]): string =>
  certificates.map(({ pem }) => pem).join('');

/** Undefined unless the certificate and the key both parse, and the key is the certificate's. */
export function parseKeyPair(
  certificatePem: string | undefined,
  key: string | undefined,
): KeyPair | undefined {
  const [certificate] = parseBundle(certificatePem);
  try {
    return key && certificate?.x509.checkPrivateKey(createPrivateKey(key)) ? { certificate, key } : undefined;
  } catch {
    return undefined;
  }
}

/** Neither expired, nor dated by a clock that was ahead. */
export const isValidAt = ({ notBefore, notAfter }: Validity, now: number): boolean =>
  notBefore <= now && now < notAfter;

export const includes = (bundle: readonly Validity[], { fingerprint }: Validity): boolean =>
  bundle.some((other) => other.fingerprint === fingerprint);

export const distinct = <C extends Validity>(certificates: readonly C[]): C[] => [
  ...new Map(certificates.map((certificate) => [certificate.fingerprint, certificate])).values(),
];

/** When a certificate of ours was issued. */
export const issueTime = ({ notBefore, notAfter }: Validity): number =>
  notAfter - notBefore > BACKDATE ? notBefore + BACKDATE : notBefore;

/** Two thirds into a certificate's life, or into `lifetime` if that has since been shortened. */
export function renewalTime(certificate: Validity, lifetime: number): number {
  const issued = issueTime(certificate);
  return issued + (Math.min(certificate.notAfter - issued, lifetime) * 2) / 3;
}

/** A registered caBundle. The webhooks of a set have the same one, so it is parsed once for all. */
export const decodeCaBundle = memoizeWeakly((caBundle: string | undefined) =>
  parseBundle(fromBase64(caBundle)),
);
