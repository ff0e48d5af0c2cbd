import { type Finding, finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { memoize } from '../../common/memo.js';
import type { Secret } from '../../kube/resources.js';
import { type Certificate, includes, parseBundle } from '../../pki/certificate.js';
import { followedBundle } from '../../pki/rotation.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { secretKey, secretOf } from '../shared/address.js';
import { fromBase64 } from '../shared/base64.js';
import { attempt } from '../shared/problem.js';
import { readTlsSecret, servingPair } from '../shared/trust.js';
import { holdoutsOf } from './evidence.js';
import { isHosted } from '../../api/webhook.js';

/** A Secret that someone else keeps. */
export interface Followed {
  trusted: Certificate[];
  condition: Finding;
  expiry?: number;
}

// Whoever can write such a Secret must not be able to fill the CA Secret, which the whole set rests on.
const MAX_CA_BYTES = 16_384;

const announcedCas = memoize(({ data }: Secret) => {
  const pem = fromBase64(data?.['ca.crt']);
  return pem.length > MAX_CA_BYTES ? [] : parseBundle(pem);
});
const leafOf = memoize(({ data }: Secret) => parseBundle(fromBase64(data?.['tls.crt']))[0]);

export interface Following {
  users: Webhook[];
  /** The users that the API server calls. */
  registered: Webhook[];
  trusted: Certificate[];
  now: number;
  quietTime: number;
}

/** Follows the Secret's `ca.crt`, and keeps an earlier CA until every endpoint has left it. */
export async function follow(
  run: Run,
  context: Context,
  target: SetTarget,
  { users, registered, trusted, now, quietTime }: Following,
): Promise<Followed> {
  const user = users[0] as Webhook;
  const name = `Secret ${secretKey(secretOf(target.set, user, context.settings))}`;
  const { value: secret, failure } = await attempt(run, () =>
    readTlsSecret(run, target, user, context.settings),
  );
  if (!secret) {
    return {
      trusted,
      condition:
        failure ?? finding('SecretMissing', `${name} does not exist. Create it, or correct tls.secretName.`),
    };
  }
  const announced = announcedCas(secret);
  if (announced.length === 0) {
    const message = `${name} needs a ca.crt of PEM certificates, at most ${MAX_CA_BYTES / 1024} KiB. Add one, or use source Bundle or System.`;
    return { trusted, condition: finding('SecretInvalid', message) };
  }
  const overlap = trusted.some((certificate) => !includes(announced, certificate));
  const holdouts = overlap ? await holdoutsOf(run, context, target.set, registered, announced) : [];
  const served =
    !overlap || registered.length === 0 || (holdouts.length === 0 && run.lasted(`served ${name}`, quietTime));
  const holdout = holdouts.find(({ pending }) => !pending);

  let condition = holdout
    ? finding('ReloadPending', holdout.message)
    : finding('Provided', `Trust follows the ca.crt of ${name}.`);
  if (users.some(isHosted) && !servingPair(secret)) {
    condition = finding(
      'SecretInvalid',
      `${name} needs a tls.crt and a tls.key that belong together, for the operator to serve.`,
    );
  }
  return {
    trusted: followedBundle(trusted, announced, served, now),
    condition,
    expiry: leafOf(secret)?.notAfter,
  };
}
