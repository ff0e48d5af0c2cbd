import type { Finding } from '../../api/reasons.js';
import { KEY_ROLES, secretKeys, STANDARD_KEYS } from '../../api/tls.js';
import type { Webhook } from '../../api/webhook.js';
import { GROUP } from '../../api/webhookset.js';
import { fromBase64 } from '../../common/base64.js';
import { getOwn } from '../../common/json.js';
import { type Metadata, mutatingConfigurations, type Secret } from '../../kube/resources.js';
import { KEEP } from '../../manifests/ownership.js';
import { metadataFor } from '../../model/metadata.js';
import { outlivesSet, takesOver } from '../../model/removal.js';
import { type Certificate, parseBundle } from '../../pki/certificate.js';
import type { SetTarget } from '../context.js';
import { mergeMetadata } from '../objects/creator.js';
import { isOurs } from '../objects/ownership.js';
import type { SecretRef } from '../../model/address.js';
import { servingPair } from '../state/trust.js';

// The data and metadata of an issued Secret.

/** One issued Secret, and the webhooks that share it. */
export interface Leaf {
  ref: SecretRef;
  users: Webhook[];
  names: string[];
  /** Ours, or someone else's that is to be adopted. */
  secret?: Secret;
  ours: boolean;
  /** Present if the Secret is whole, has every name, and is signed by one of our CAs. */
  valid?: { certificate: Certificate; issuer: Certificate };
  /** No server can have another certificate for it: we created the Secret while nothing was registered. */
  first?: boolean;
  foreign?: ForeignLeaf;
  failure?: Finding;
  /** Why it is not taken over yet. */
  delay?: Finding;
}

type Data = Record<string, string>;

/** `data`, with the further keys that its webhooks ask for. */
export function withAliases(data: Data, users: Webhook[]): Data {
  const aliases = users.flatMap(({ tls }) =>
    KEY_ROLES.map((role): [string, string] => [secretKeys(tls)[role], data[STANDARD_KEYS[role]] ?? '']),
  );
  return { ...data, ...Object.fromEntries(aliases) };
}

/** The Secret's certificate, if it is whole, has every name, and is signed by one of our CAs. */
export function validLeaf(
  secret: Secret,
  names: string[],
  cas: Certificate[],
): { certificate: Certificate; issuer: Certificate } | undefined {
  const certificate = servingPair(secret)?.certificate;
  const issuer = certificate && cas.find((ca) => certificate.isSignedBy(ca));
  const whole =
    issuer &&
    fromBase64(secret.data?.['ca.crt']) === issuer.pem &&
    names.every((name) => certificate.covers(name));
  return whole ? { certificate, issuer } : undefined;
}

export interface ForeignLeaf {
  certificate: Certificate;
  /** The CAs that the Secret names beside it. */
  cas: Certificate[];
}

/** The certificate that the server reads from the Secret, if none of our CAs signed it. */
export function foreignLeaf(
  { data = {} }: Secret,
  users: Webhook[],
  cas: Certificate[],
): ForeignLeaf | undefined {
  const named = [...users.map(({ tls }) => secretKeys(tls)), STANDARD_KEYS];
  for (const keys of named) {
    const [certificate] = parseBundle(fromBase64(getOwn(data, keys.cert) as string | undefined));
    if (certificate && !cas.some((ca) => certificate.isSignedBy(ca)))
      return { certificate, cas: parseBundle(fromBase64(getOwn(data, keys.ca) as string | undefined)) };
  }
  return undefined;
}

// The set, and the configurations and policies that it made.
const OUR_OWNERS = [GROUP, mutatingConfigurations.apiVersion.replace(/\/.*/, '')];

export function leafMetadata(
  target: SetTarget,
  ref: SecretRef,
  users: Webhook[],
  existing?: Secret,
): Metadata {
  const kept = users.some(takesOver);
  const desired = metadataFor(target, {
    ...ref,
    webhook: users[0]?.name,
    owned: !kept && !users.some(outlivesSet),
  });
  if (kept) desired.labels = { ...desired.labels, [KEEP]: 'true' };
  if (!existing) return desired;
  const marked = mergeMetadata(existing.metadata, desired);
  if (!kept) return marked;
  const owners = marked.ownerReferences?.filter(
    ({ apiVersion }) => !OUR_OWNERS.some((group) => apiVersion.startsWith(`${group}/`)),
  );
  return {
    ...marked,
    ...(!isOurs(existing, target) && { annotations: { ...marked.annotations, ...desired.annotations } }),
    ...(owners && { ownerReferences: owners }),
  };
}
