import { finding, isDone } from '../../api/reasons.js';
import { tlsSource, type Webhook } from '../../api/webhook.js';
import { takesOver } from '../../model/removal.js';
import { type Certificate, distinct, includes } from '../../pki/certificate.js';
import { bundleOf } from '../../pki/rotation.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context } from '../context.js';
import { inheritedKey, ownTrustOf, type TrustStore } from '../state/trust.js';
import { type RotationBlocker, blockersOf } from './evidence.js';
import type { Leaf } from './leaf-secret.js';
import type { CertificateState } from './report.js';
import type { View } from './view.js';

// A webhook that takes over a running server inherits the CAs that the API server trusted for it. They are stored
// for that webhook alone, since a re-apply can blank the caBundle that they came from, until no endpoint needs them.

// The caBundle of someone else's object must not be able to fill the CA Secret.
const MAX_CAS = 8;
const MAX_BYTES = 8192;

/** The unexpired CAs of `found` that fit the limits. The one that signed `served` comes first. */
export function worthInheriting(
  found: Certificate[],
  served: Certificate | undefined,
  now: number,
): Certificate[] {
  const signed = (ca: Certificate): number => Number(served?.isSignedBy(ca) ?? false);
  let bytes = 0;
  return distinct(found)
    .filter(({ notAfter }) => notAfter > now)
    .sort((a, b) => signed(b) - signed(a))
    .filter(({ pem }, index) => index < MAX_CAS && (bytes += pem.length) <= MAX_BYTES);
}

/** What each webhook still inherits. One that has no entry has not been taken over, and nothing is registered for it. */
export async function inheritTrust(
  run: Run,
  context: Context,
  view: View,
  trust: TrustStore,
  leaves: Leaf[],
): Promise<{ inherited: TrustStore['inherited']; blockers: RotationBlocker[] }> {
  const set = view.set.metadata.name;
  const inherited: TrustStore['inherited'] = {};
  const blockers: RotationBlocker[] = [];
  for (const webhook of view.versions) {
    const key = inheritedKey(webhook);
    const stored = trust.inherited[key];
    const leaf = leaves.find(({ users }) => users.includes(webhook));
    const issued = tlsSource(webhook) === 'Issued';
    const own = issued
      ? bundleOf(trust.authority)
      : (ownTrustOf(set, webhook, trust, context.settings) ?? []);
    const starts = takesOver(webhook) && (issued ? !leaf?.failure : own.length > 0);
    if (!starts && !(takesOver(webhook) ? stored : stored?.length)) continue;

    // Once the Secret is ours, another CA in a caBundle is drift.
    const looking = starts && (!stored || (leaf !== undefined && !leaf.ours));
    const registered = looking ? view.registrations.bundlesOf(webhook).flat() : [];
    const others = [...(stored ?? []), ...registered].filter((ca) => !includes(own, ca));
    // A Secret's own CA is the last resort, and never counts once the Secret is ours: a tenant can write it.
    const found = others.length === 0 && looking && !leaf?.ours ? (leaf?.foreign?.cas ?? []) : others;
    const cas = worthInheriting(found, leaf?.foreign?.certificate, view.now);
    inherited[key] = cas;
    if (cas.length === 0 || own.length === 0 || (issued && !leaf?.valid)) continue;

    const lagging = await blockersOf(run, context, set, [webhook], own);
    blockers.push(...lagging.filter(({ pending }) => !pending));
    if (lagging.length === 0 && run.elapsed(`left ${key}`, view.quietTime)) inherited[key] = [];
  }
  return { inherited, blockers };
}

/** Says why an inherited CA is still trusted. */
export const withBlockers = (
  states: Map<Webhook, CertificateState>,
  blockers: RotationBlocker[],
): Map<Webhook, CertificateState> =>
  new Map(
    [...states].map(([webhook, state]) => {
      const blocker = blockers.find((one) => one.webhook === webhook.name);
      const pending = blocker && isDone(state.condition ?? undefined);
      return [webhook, pending ? { ...state, condition: finding('ReloadPending', blocker.message) } : state];
    }),
  );
