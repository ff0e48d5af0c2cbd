import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';

/** Certificates start this long before they are issued, so that a slow clock accepts them. */
export const BACKDATE = 3_600_000;

/** What the rotation logic needs to know of a certificate. */
export interface Validity {
  fingerprint: string;
  notBefore: number;
  notAfter: number;
}

export class Certificate implements Validity {
  readonly fingerprint: string;
  readonly notBefore: number;
  readonly notAfter: number;
  private text?: string;
  private readonly issuers = new Map<string, boolean>();

  constructor(readonly x509: X509Certificate) {
    this.fingerprint = x509.fingerprint256;
    this.notBefore = Date.parse(x509.validFrom);
    this.notAfter = Date.parse(x509.validTo);
  }

  get pem(): string {
    return (this.text ??= this.x509.toString());
  }

  isSignedBy({ fingerprint, x509 }: Certificate): boolean {
    const signed =
      this.issuers.get(fingerprint) ?? (this.x509.checkIssued(x509) && this.x509.verify(x509.publicKey));
    this.issuers.set(fingerprint, signed);
    return signed;
  }

  /** As the API server judges it: by the alternative names alone. */
  covers(name: string): boolean {
    return (
      (isIP(name) ? this.x509.checkIP(name) : this.x509.checkHost(name, { subject: 'never' })) !== undefined
    );
  }
}

export interface KeyPair<C = Certificate> {
  certificate: C;
  /** PEM. Never log it. */
  key: string;
}

/** The certificates in some PEM text. Like the API server, skips whatever else is in it. */
export function parseBundle(pem: string | undefined): Certificate[] {
  return (pem?.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return [new Certificate(new X509Certificate(block))];
    } catch {
      return [];
    }
  });
}

export const printBundle = (certificates: readonly Certificate[]): string =>
  certificates.map(({ pem }) => pem).join('');

/** Undefined unless both parse and belong together. */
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

export const includes = (bundle: readonly Validity[], { fingerprint }: Validity): boolean =>
  bundle.some((other) => other.fingerprint === fingerprint);

export const distinct = <C extends Validity>(certificates: readonly C[]): C[] => [
  ...new Map(certificates.map((certificate) => [certificate.fingerprint, certificate])).values(),
];

/** Two thirds into a certificate's life, or into `lifetime` if that has since been shortened. */
export function renewalTime({ notBefore, notAfter }: Validity, lifetime: number): number {
  const issued = notAfter - notBefore > BACKDATE ? notBefore + BACKDATE : notBefore;
  return issued + (Math.min(notAfter - issued, lifetime) * 2) / 3;
}
