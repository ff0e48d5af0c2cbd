import { BlockList, isIPv6 } from 'node:net';
import * as asn from '@peculiar/asn1-x509';
import { type Certificate, includes, type Validity } from './certificate.js';
import { type Profile, profileOf } from './profile.js';

// The API server verifies with Go's crypto/x509, and this follows its rules. OpenSSL's differ both ways: it
// gives up after the first CA of the right name, and it accepts SHA-1 and CAs that do not say they are one.

/** Why a chain is refused, under OpenSSL's name for it. */
export interface Refusal {
  code: string;
  /** The certificate that is at fault. */
  culprit: Certificate;
}

/** The path from the leaf to a trusted certificate that lasts longest, or why there is none. */
export type Verdict = { path: Certificate[] } | Refusal;

interface Link extends Profile {
  certificate: Certificate;
}

/** Go has the same limit. It bounds the work that a server can cause with a tangle of certificates. */
const MAX_SIGNATURE_CHECKS = 100;

const WEAK_SIGNATURES = [
  '1.2.840.113549.1.1.4', // MD5 with RSA
  '1.2.840.113549.1.1.5', // SHA-1 with RSA
  '1.2.840.10045.4.1', // SHA-1 with ECDSA
];
const USAGES = {
  server: [asn.id_kp_serverAuth, asn.anyExtendedKeyUsage],
  client: [asn.id_kp_clientAuth, asn.anyExtendedKeyUsage],
};
type Purpose = keyof typeof USAGES;
const KNOWN_EXTENSIONS = [
  asn.id_ce_basicConstraints,
  asn.id_ce_keyUsage,
  asn.id_ce_extKeyUsage,
  asn.id_ce_subjectAltName,
  asn.id_ce_nameConstraints,
  asn.id_ce_cRLDistributionPoints,
  asn.id_ce_certificatePolicies,
  asn.id_ce_policyConstraints,
  asn.id_ce_policyMappings,
  asn.id_ce_inhibitAnyPolicy,
];

const linksOf = (certificates: readonly Certificate[]): Link[] =>
  certificates.flatMap((certificate) => {
    const profile = profileOf(certificate);
    return profile ? [{ ...profile, certificate }] : [];
  });

/** What rules a certificate out wherever it stands in a path. */
function ownFault(
  { certificate, criticalExtensions, extendedKeyUsage }: Link,
  now: number,
  purpose: Purpose,
): string | undefined {
  if (criticalExtensions.some((id) => !KNOWN_EXTENSIONS.includes(id))) return 'UNHANDLED_CRITICAL_EXTENSION';
  if (now < certificate.notBefore) return 'CERT_NOT_YET_VALID';
  if (now > certificate.notAfter) return 'CERT_HAS_EXPIRED';
  const serves =
    !extendedKeyUsage?.length || extendedKeyUsage.some((usage) => USAGES[purpose].includes(usage));
  return serves ? undefined : 'INVALID_PURPOSE';
}

/** Whether a name lies in a constraint's subtree; undefined if the constraint is for another type of name. */
function within({ dNSName, iPAddress }: asn.GeneralName, { base }: asn.GeneralSubtree): boolean | undefined {
  if (dNSName !== undefined && base.dNSName !== undefined) {
    const [name, domain] = [dNSName.toLowerCase(), base.dNSName.toLowerCase()];
    return name === domain || name.endsWith(domain === '' || domain.startsWith('.') ? domain : `.${domain}`);
  }
  if (iPAddress === undefined || base.iPAddress === undefined) return undefined;
  const [network = '', prefix] = base.iPAddress.split('/');
  const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIPv6(address) ? 'ipv6' : 'ipv4');
  try {
    const subnet = new BlockList();
    subnet.addSubnet(network, Number(prefix), familyOf(network));
    return familyOf(iPAddress) === familyOf(network) && subnet.check(iPAddress, familyOf(iPAddress));
  } catch {
    return undefined;
  }
}

function permits(
  { permittedSubtrees, excludedSubtrees }: asn.NameConstraints,
  name: asn.GeneralName,
): boolean {
  const matches = (subtrees: asn.GeneralSubtree[] = []): boolean[] =>
    [...subtrees].flatMap((subtree) => within(name, subtree) ?? []);
  const permitted = matches(permittedSubtrees);
  return !matches(excludedSubtrees).includes(true) && (permitted.length === 0 || permitted.includes(true));
}

/** What keeps a certificate from vouching for those below it. */
function issuerFault(issuer: Link, below: Link[], trusted: boolean): string | undefined {
  const { basicConstraints, legacy, keyUsage, nameConstraints } = issuer;
  if (!(basicConstraints?.cA ?? (legacy && trusted))) return 'INVALID_CA';
  if (keyUsage && !(keyUsage & asn.KeyUsageFlags.keyCertSign)) return 'KEYUSAGE_NO_CERTSIGN';
  if (below.length - 1 > (basicConstraints?.pathLenConstraint ?? Infinity)) return 'PATH_LENGTH_EXCEEDED';
  const names = below.flatMap((link) => link.names);
  return nameConstraints && !names.every((name) => permits(nameConstraints, name))
    ? 'PERMITTED_VIOLATION'
    : undefined;
}

const endOf = (path: Certificate[]): number => Math.min(...path.map(({ notAfter }) => notAfter));

/** Whether Go, given `trust` as its roots, accepts a peer's certificates. It checks no host name. */
export function verifyChain(
  [served, ...others]: readonly [Certificate, ...Certificate[]],
  trust: readonly Certificate[],
  now: number,
  purpose: Purpose = 'server',
): Verdict {
  const [leaf] = linksOf([served]);
  if (!leaf) return { code: 'CERT_REJECTED', culprit: served };
  const fault = ownFault(leaf, now, purpose);
  if (fault) return { code: fault, culprit: served };
  if (includes(trust, served)) return { path: [served] };

  const candidates = linksOf([...trust, ...others.slice(0, MAX_SIGNATURE_CHECKS)]);
  let refusal: Refusal | undefined;
  let checks = 0;
  const extend = (path: Link[], child: Link): Link[][] =>
    candidates
      .filter((one) => one.subject === child.issuer && !path.includes(one))
      .flatMap((issuer) => {
        if (++checks > MAX_SIGNATURE_CHECKS || !child.certificate.isSignedWithKeyOf(issuer.certificate))
          return [];
        const trusted = includes(trust, issuer.certificate);
        const code = WEAK_SIGNATURES.includes(child.signatureAlgorithm)
          ? 'CA_MD_TOO_WEAK'
          : (issuerFault(issuer, path, trusted) ?? ownFault(issuer, now, purpose));
        if (code) refusal ??= { code, culprit: issuer.certificate };
        return code ? [] : trusted ? [[...path, issuer]] : extend([...path, issuer], issuer);
      });
  const [path] = extend([leaf], leaf)
    .map((links) => links.map(({ certificate }) => certificate))
    .sort((a, b) => endOf(b) - endOf(a) || endOf(b.slice(-1)) - endOf(a.slice(-1)));
  return path ? { path } : (refusal ?? { code: 'UNABLE_TO_VERIFY_LEAF_SIGNATURE', culprit: served });
}

/** A certificate's validity, where `notAfter` is the earliest expiry in its chain. */
export interface ChainValidity extends Validity {
  /** A CA in the chain expires before the certificate does. */
  cutShort?: boolean;
  /** When the trusted certificate at the top of the path ends. */
  anchorEnd?: number;
}

/** How long a certificate is accepted, or was until a CA above it expired. */
export function chainValidity(
  leaf: Certificate,
  verdict: Verdict,
  trust: readonly Certificate[],
): ChainValidity {
  const path =
    'path' in verdict ? verdict.path : verdict.code === 'CERT_HAS_EXPIRED' ? [verdict.culprit] : [];
  const notAfter = endOf([leaf, ...path]);
  return {
    fingerprint: leaf.fingerprint,
    notBefore: leaf.notBefore,
    notAfter,
    cutShort: notAfter < leaf.notAfter,
    anchorEnd: path.find((link) => includes(trust, link))?.notAfter,
  };
}
