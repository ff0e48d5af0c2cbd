import { parseDuration } from '../../api/duration.js';
import { caSecretName } from '../../api/names.js';
import { KEY_ROLES, secretKeys, STANDARD_KEYS } from '../../api/tls.js';
import { tlsSource, type Webhook } from '../../api/webhook.js';
import type { CertificateSettings } from '../../api/webhookset.js';
import { fromBase64, toBase64 } from '../../common/base64.js';
import { digest } from '../../common/digest.js';
import { getOwn } from '../../common/json.js';
import { memoize } from '../../common/memo.js';
import { type Secret, secrets, single } from '../../kube/resources.js';
import {
  type Certificate,
  distinct,
  type KeyPair,
  parseBundle,
  parseKeyPair,
  printBundle,
} from '../../pki/certificate.js';
import { canSign } from '../../pki/issue.js';
import { type Authority, bundleOf } from '../../pki/rotation.js';
import type { Run } from '../../runtime/reconciler.js';
import type { SetTarget, Settings } from '../../model/settings.js';
import { labelled, labelledSecrets, readOurs } from '../objects/ownership.js';
import { backendRouteOf, secretKey, secretOf } from '../../model/address.js';

/** What the CA Secret holds: everything that a set's caBundles are made from. */
export interface TrustStore {
  authority: Authority;
  /** For each Secret that someone else keeps, by `followedKey`, the CAs that are trusted for it. */
  followed: Record<string, Certificate[]>;
  /** For each webhook that took over a running server, by `inheritedKey`, the CAs from before that it still trusts. */
  inherited: Record<string, Certificate[]>;
}

const FOLLOWED = 'followed-';
const INHERITED = 'inherited-';

export function followedKey(set: string, webhook: Webhook, settings: Settings): string {
  const secret = secretKey(secretOf(set, webhook, settings));
  const { ca } = secretKeys(webhook.tls);
  return `${FOLLOWED}${digest(ca === STANDARD_KEYS.ca ? secret : [secret, ca])}.crt`;
}

export const inheritedKey = memoize(
  (webhook: Webhook): string => `${INHERITED}${digest([webhook.name, backendRouteOf(webhook)])}.crt`,
);

export function encodeTrust({ authority, followed, inherited }: TrustStore): Record<string, string> {
  const texts = {
    'ca.crt': printBundle(bundleOf(authority)),
    'tls.crt': authority.current?.certificate.pem,
    'tls.key': authority.current?.key,
    'next.crt': authority.next?.certificate.pem,
    'next.key': authority.next?.key,
    'previous.crt': printBundle(authority.previous),
    requested: authority.requested,
    handled: authority.handled,
    ...Object.fromEntries(Object.entries(followed).map(([key, bundle]) => [key, printBundle(bundle)])),
    // The key stays when its CAs are gone, to say that the webhook was taken over.
    ...Object.fromEntries(
      Object.entries(inherited).map(([key, bundle]) => [key, printBundle(bundle) || '\n']),
    ),
  };
  return Object.fromEntries(
    Object.entries(texts).flatMap(([key, text]) => (text ? [[key, toBase64(text)]] : [])),
  );
}

/** Whatever is damaged counts as absent. */
export const decodeTrust = memoize(({ data = {} }: Secret): TrustStore => {
  const text = (key: string): string | undefined => fromBase64(data[key]) || undefined;
  const signer = (stem: string): KeyPair | undefined => {
    const pair = parseKeyPair(text(`${stem}.crt`), text(`${stem}.key`));
    return pair && canSign(pair) ? pair : undefined;
  };
  const bundles = (prefix: string): Record<string, Certificate[]> =>
    Object.fromEntries(
      Object.keys(data)
        .filter((key) => key.startsWith(prefix))
        .map((key) => [key, parseBundle(text(key))]),
    );
  return {
    authority: {
      current: signer('tls'),
      next: signer('next'),
      previous: parseBundle(text('previous.crt')),
      requested: text('requested'),
      handled: text('handled'),
    },
    followed: bundles(FOLLOWED),
    inherited: bundles(INHERITED),
  };
});

const pairIn = memoize((data: Record<string, string>) =>
  parseKeyPair(fromBase64(data['tls.crt']), fromBase64(data['tls.key'])),
);
export const servingPair = ({ data }: Secret): KeyPair | undefined => data && pairIn(data);

export const readCaSecret = (
  run: Run,
  target: SetTarget,
  { namespace }: Settings,
): Promise<Secret | undefined> =>
  readOurs(run, target, labelled(secrets, namespace), caSecretName(target.set));

const underStandardKeys = memoize((secret: Secret) =>
  memoize(({ tls }: Webhook): Secret => {
    const entries = KEY_ROLES.map((role) => [
      STANDARD_KEYS[role],
      getOwn(secret.data ?? {}, secretKeys(tls)[role]) ?? '',
    ]);
    return { ...secret, data: Object.fromEntries(entries) as Record<string, string> };
  }),
);

/**
 * A webhook's own Secret, issued or not, with the standard keys whatever `tls.keys` calls them. Someone else's is
 * watched by name, so that no other reaches us.
 */
export async function readTlsSecret(
  run: Run,
  target: SetTarget,
  webhook: Webhook,
  settings: Settings,
): Promise<Secret | undefined> {
  const { name, namespace } = secretOf(target.set, webhook, settings);
  if (tlsSource(webhook) === 'Issued')
    return readOurs(run, target, labelledSecrets(target, namespace, settings), name);
  const secret = await run.get(single(secrets, name, namespace), name);
  return secret && webhook.tls?.keys ? underStandardKeys(secret)(webhook) : secret;
}

const issuedBundle = memoize((authority: Authority) => bundleOf(authority));
const specifiedBundle = memoize((webhook: Webhook) => parseBundle(webhook.tls?.caBundle));

export const inheritedBy = (webhook: Webhook, caSecret: Secret | undefined): Certificate[] | undefined =>
  caSecret && decodeTrust(caSecret).inherited[inheritedKey(webhook)];

/** A webhook's caBundle: empty for the system's roots, undefined while it is not known. */
export function trustOf(
  set: string,
  webhook: Webhook,
  caSecret: Secret | undefined,
  settings: Settings,
): Certificate[] | undefined {
  const own = ownTrustOf(set, webhook, caSecret && decodeTrust(caSecret), settings);
  const inherited = inheritedBy(webhook, caSecret);
  return own && inherited?.length ? distinct([...inherited, ...own]) : own;
}

/** The part of a webhook's caBundle that its `tls.source` gives. */
export function ownTrustOf(
  set: string,
  webhook: Webhook,
  store: TrustStore | undefined,
  settings: Settings,
): Certificate[] | undefined {
  const source = tlsSource(webhook);
  if (source === 'Bundle') return specifiedBundle(webhook);
  if (source !== 'Issued' && source !== 'Secret') return [];
  if (source === 'Secret') return store?.followed[followedKey(set, webhook, settings)];
  // A damaged Secret is about to be mended from the registered bundles, which must not shrink before then.
  return (store?.authority.current ?? store?.authority.next) ? issuedBundle(store.authority) : undefined;
}

/** Capped, so that a rotation that starts at two thirds of the CA's life ends before the CA does. */
export const settleTimeOf = ({ settleTime, caDuration }: CertificateSettings): number =>
  Math.min(parseDuration(settleTime), parseDuration(caDuration) / 6);
