import { finding, isDone } from '../../api/reasons.js';
import { secretKeys } from '../../api/tls.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import { fromBase64 } from '../../common/base64.js';
import { groupBy } from '../../common/group.js';
import { memoize } from '../../common/memo.js';
import type { Secret } from '../../kube/resources.js';
import { type Certificate, includes, parseBundle } from '../../pki/certificate.js';
import { followedBundle } from '../../pki/rotation.js';
import { chainValidity, verifyChain } from '../../pki/verify.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { attempt } from '../objects/problem.js';
import { secretKey, secretOf } from '../../model/address.js';
import { followedKey, readTlsSecret, servingPair, type TrustStore } from '../state/trust.js';
import { blockersOf } from './evidence.js';
import { bundleState, type CertificateState } from './report.js';
import type { View } from './view.js';

// Whoever can write such a Secret must not be able to fill the CA Secret, which the whole set rests on.
const MAX_CA_BYTES = 16_384;

const publishedCas = memoize(({ data }: Secret) => {
  const pem = fromBase64(data?.['ca.crt']);
  return pem.length > MAX_CA_BYTES ? [] : parseBundle(pem);
});
const chainOf = memoize(({ data }: Secret) => parseBundle(fromBase64(data?.['tls.crt'])));

/** What to trust for each Secret that someone else keeps. */
export async function followSecrets(
  run: Run,
  context: Context,
  target: SetTarget,
  view: View,
  before: TrustStore['followed'],
): Promise<{ followed: TrustStore['followed']; states: Map<Webhook, CertificateState> }> {
  const followed: TrustStore['followed'] = {};
  const states = new Map<Webhook, CertificateState>();
  const shared = groupBy(view.following, (version) => followedKey(target.set, version, context.settings));
  for (const [key, users] of shared) {
    const { trusted, ...state } = await follow(run, context, target, view, users, before[key] ?? []);
    followed[key] = trusted;
    for (const user of users) states.set(user, state);
  }
  return { followed, states };
}

/** Follows one Secret's `ca.crt`, and keeps an earlier CA until every endpoint has left it. */
async function follow(
  run: Run,
  context: Context,
  target: SetTarget,
  { registrations, now, quietTime }: View,
  users: [Webhook, ...Webhook[]],
  trusted: Certificate[],
): Promise<CertificateState & { trusted: Certificate[] }> {
  const name = `Secret ${secretKey(secretOf(target.set, users[0], context.settings))}`;
  const keys = secretKeys(users[0].tls);
  const { value: secret, failure } = await attempt(run, () =>
    readTlsSecret(run, target, users[0], context.settings),
  );
  if (!secret) {
    return {
      trusted,
      condition:
        failure ?? finding('SecretMissing', `${name} does not exist. Create it, or correct tls.secretName.`),
    };
  }
  const published = publishedCas(secret);
  if (published.length === 0) {
    const message = `${name} needs a ${keys.ca} of PEM certificates, at most ${MAX_CA_BYTES / 1024} KiB. Add one, name its key in tls.keys.ca, or use source Bundle or System.`;
    return { trusted, condition: finding('SecretInvalid', message) };
  }
  const registered = users.filter((user) => registrations.of(user).length > 0);
  const overlap = registered.length > 0 && trusted.some((certificate) => !includes(published, certificate));
  const blockers = overlap ? await blockersOf(run, context, target.set, registered, published) : [];
  const served = !overlap || (blockers.length === 0 && run.elapsed(`served ${name}`, quietTime));
  const blocker = blockers.find(({ pending }) => !pending);

  const bundle = bundleState(
    published,
    `the ${keys.ca} of ${name}`,
    `Trust follows the ${keys.ca} of ${name}.`,
    now,
  );
  let condition =
    blocker && isDone(bundle.condition) ? finding('ReloadPending', blocker.message) : bundle.condition;
  if (users.some(isHosted) && !servingPair(secret)) {
    condition = finding(
      'SecretInvalid',
      `${name} needs a ${keys.cert} and a ${keys.key} that belong together, for the operator to serve.`,
    );
  }
  const trust = followedBundle(trusted, published, served, now);
  const [certificate, ...others] = chainOf(secret);
  const chain =
    certificate && chainValidity(certificate, verifyChain([certificate, ...others], trust, now), trust);
  return {
    ...bundle,
    trusted: trust,
    condition,
    certificate,
    chainExpiry: chain?.notAfter,
    caBundleExpiry: chain?.anchorEnd ?? bundle.caBundleExpiry,
  };
}
