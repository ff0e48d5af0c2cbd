import { KEY_ROLES, type SecretKeys, STANDARD_KEYS } from '../../api/tls.js';
import { fromBase64 } from '../../common/base64.js';
import { secret } from '../../manifests/foreign.js';
import { type Certificate, includes, parseBundle, parseKeyPair } from '../../pki/certificate.js';
import type { Manifest } from '../../manifests/parse.js';

interface SecretEntry {
  key: string;
  text: string;
  certificates: Certificate[];
}

export interface GivenSecret {
  name: string;
  namespace?: string;
  /** The standard keys come first. */
  entries: SecretEntry[];
}

const isStandard = (key: string): number => Number(Object.values<string>(STANDARD_KEYS).includes(key));

export const secretsIn = (manifests: Manifest[]): GivenSecret[] =>
  manifests.flatMap(({ object }) => {
    const { data: found } = secret.safeParse(object);
    if (!found) return [];
    const decoded = Object.entries(found.data ?? {}).map(
      ([key, value]) => [key, fromBase64(value ?? '')] as const,
    );
    const entries = [...new Map([...decoded, ...Object.entries(found.stringData ?? {})])]
      .map(([key, text]) => ({ key, text: text ?? '', certificates: parseBundle(text ?? '') }))
      .sort((a, b) => isStandard(b.key) - isStandard(a.key));
    return { name: found.metadata.name, namespace: found.metadata.namespace ?? undefined, entries };
  });

/**
 * Where a Secret holds a server's certificate, its key and its CA. `trusted` is the server's caBundle, if it has one.
 * Undefined if the Secret does not hold that server's CA.
 */
export function keysFor(
  { entries }: GivenSecret,
  serverName: string,
  trusted: Certificate[],
): Partial<SecretKeys> | undefined {
  const leaves = entries.filter(({ certificates: [leaf] }) => leaf?.covers(serverName));
  if (leaves.length === 0) {
    const ca = entries.find(({ certificates }) => certificates.some((one) => includes(trusted, one)));
    return ca && { ca: ca.key };
  }
  for (const cert of leaves) {
    const vouches = (ca: Certificate): boolean =>
      (trusted.length === 0 || includes(trusted, ca)) &&
      cert.certificates.some((link) => link.isSignedBy(ca));
    const holders = entries.filter(({ certificates }) => certificates.some(vouches));
    // The certificate's chain may end in the CA, but an entry that holds the CA apart is the better source.
    const ca = holders.find((entry) => entry !== cert) ?? holders[0];
    if (!ca) continue;
    const key = entries.find(({ text }) => parseKeyPair(cert.text, text));
    // With a self-signed certificate, several entries are equal, and nothing shows which one is meant as the CA.
    const name = (entry: SecretEntry): string =>
      cert.text === ca.text ? entry.key : furtherKey(entries, entry);
    return { cert: name(cert), ...(key && { key: name(key) }), ca: name(ca) };
  }
  return undefined;
}

/** A copy of a standard key is there because the server reads it, and only `tls.keys` gets it renewed. */
const furtherKey = (entries: SecretEntry[], entry: SecretEntry): string =>
  (entries.find(({ key, text }) => text === entry.text && !isStandard(key)) ?? entry).key;

/** For `tls.keys`: those that are not the standard ones, if any. */
export function unusualKeys(keys: Partial<SecretKeys> = {}): Partial<SecretKeys> | undefined {
  const roles = KEY_ROLES.filter((role) => keys[role] && keys[role] !== STANDARD_KEYS[role]);
  return roles.length > 0 ? Object.fromEntries(roles.map((role) => [role, keys[role]])) : undefined;
}
