import { caSecretName } from '../../api/names.js';
import { type Finding, finding } from '../../api/reasons.js';
import { secretKeys, STANDARD_KEYS } from '../../api/tls.js';
import type { Webhook } from '../../api/webhook.js';
import { fromBase64 } from '../../common/base64.js';
import { describe, type Secret, secrets, single } from '../../kube/resources.js';
import { creatorOf } from '../../manifests/ownership.js';
import { includes, isValidAt, parseBundle, parseKeyPair } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { allSets, intent, isOurs } from '../objects/ownership.js';
import { Problem } from '../objects/problem.js';
import { kindOf } from '../registration/kinds/index.js';
import { addressOf, type SecretRef, secretKey, secretOf, serverNameOf } from '../../model/address.js';
import { inheritedKey, type TrustStore } from '../state/trust.js';
import type { Leaf } from './leaf-secret.js';
import type { View } from './view.js';

/** Someone else's Secret that these webhooks adopt. Throws if there is one that they may not have. */
export async function readAdoptable(
  run: Run,
  { settings }: Context,
  target: SetTarget,
  ref: SecretRef,
  users: Webhook[],
): Promise<Secret | undefined> {
  const adopt = users.some(({ tls }) => tls?.adopt);
  const secret = await run.get(
    { ...single(secrets, ref.name, ref.namespace), metadataOnly: !adopt },
    ref.name,
  );
  if (!secret || (!adopt && isOurs(secret, target))) return undefined;
  const what = describe(secrets, secret.metadata);
  const creator = creatorOf(secret);
  const rival = creator && creator !== target.set ? await run.get(allSets, creator, intent) : undefined;
  const inUse = rival && [
    secretKey({ namespace: settings.namespace, name: caSecretName(rival.metadata.name) }),
    ...rival.spec.webhooks
      .filter(({ tls }) => (tls?.source ?? 'Issued') === 'Issued')
      .map((webhook) => secretKey(secretOf(rival.metadata.name, webhook, settings))),
  ];
  if (inUse?.includes(secretKey(ref))) {
    throw new Problem(
      'NameConflict',
      `${what} is issued by set ${creator}, so it is left alone. Remove either webhook, or choose another name.`,
    );
  }
  if (adopt) {
    const names = users.map((user) => serverNameOf(addressOf(target.set, user, settings)));
    if (!wouldLoseCa(secret, users, names)) return secret;
    throw new Problem(
      'NameConflict',
      `${what} holds a CA and its private key, which adopting it would overwrite, so it is left alone. If its server signs its own certificates, follow it with tls.source Secret. Otherwise choose another tls.secretName.`,
    );
  }
  throw new Problem(
    'NameConflict',
    `${what} exists and was not created for this webhook, so it is left alone. Set tls.adopt to take it over, or tls.source to Secret to follow it.`,
  );
}

/** Whether issuing into a Secret would overwrite a CA's key, or the CA of a Secret that holds no serving certificate. */
export function wouldLoseCa({ data = {} }: Secret, users: Webhook[], names: string[]): boolean {
  const keys = [STANDARD_KEYS, ...users.map(({ tls }) => secretKeys(tls))];
  const overwritten = new Set(keys.flatMap(({ cert, key, ca }) => [cert, key, ca]));
  const texts = Object.entries(data).map(([key, value]) => ({ key, text: fromBase64(value) }));
  const certificates = texts.flatMap(({ key, text }) => parseBundle(text).map((found) => ({ key, found })));
  // A self-signed serving certificate often calls itself a CA.
  const serving = certificates.filter(({ found }) => names.some((name) => found.covers(name)));
  return certificates
    .filter((one) => one.found.x509.ca && !serving.includes(one))
    .some((ca) =>
      texts.some(
        ({ key, text }) =>
          (overwritten.has(key) || (serving.length === 0 && overwritten.has(ca.key))) &&
          parseKeyPair(ca.found.pem, text),
      ),
    );
}

// Without a Secret a pod cannot start, so its wait is short and depends on nothing.
const SHORTEST_WAIT = 1000;

/**
 * Why a server that works with someone else's certificate must not get ours yet. As in a rotation, every caller
 * has to trust our CA first.
 */
export async function takeoverDelay(
  run: Run,
  context: Context,
  target: SetTarget,
  { registrations, now, settleTime, quietTime }: View,
  { authority, inherited }: TrustStore,
  { ref, users, secret, ours, valid, foreign }: Leaf,
): Promise<Finding | undefined> {
  const inherits = users.some((user) => inherited[inheritedKey(user)]?.length);
  if (valid || (!inherits && (ours || !secret))) return undefined;
  const waiting = (until: string): Finding =>
    finding('Progressing', `Secret ${secretKey(ref)} gets its certificate once ${until}`);
  const settling = waiting("every API server has had time to see the set's CA.");
  if (!foreign || !isValidAt(foreign.certificate, now))
    return !inherits || run.elapsed(`empty ${secretKey(ref)}`, Math.max(quietTime, SHORTEST_WAIT))
      ? undefined
      : settling;

  for (const user of ours ? [] : users) {
    const { obstacle, incomplete } = (await kindOf(user).precheck?.({ run, context, target }, user)) ?? {};
    const cause = obstacle ?? incomplete;
    if (cause) return waiting(`every caller of its server can be given the set's CA. ${cause.message}`);
  }
  const ca = authority.current?.certificate;
  const bundles = users.flatMap((user) => registrations.bundlesOf(user));
  if (bundles.length === 0) return undefined;
  if (!ca || !bundles.every((bundle) => includes(bundle, ca)))
    return waiting("every caBundle holds the set's CA.");
  return run.elapsed(`trusted ${secretKey(ref)} ${ca.fingerprint}`, settleTime) ? undefined : settling;
}
