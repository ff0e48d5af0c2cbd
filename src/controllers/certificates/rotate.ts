import { parseDuration } from '../../api/duration.js';
import type { Status } from '../../api/status.js';
import { ROTATE_CA_ANNOTATION } from '../../api/webhookset.js';
import { type Certificate, includes } from '../../pki/certificate.js';
import { issueCa } from '../../pki/issue.js';
import { type Authority, nextMove } from '../../pki/rotation.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context } from '../context.js';
import { secretKey } from '../../model/address.js';
import { type RotationBlocker, blockersOf } from './evidence.js';
import type { Leaf } from './leaf-secret.js';
import type { View } from './view.js';

export interface Progress {
  /** The same object as before, unless a step was taken. */
  authority: Authority;
  event?: readonly [reason: string, message: string];
  rotation?: Status['rotation'];
  blockers: RotationBlocker[];
}

const EVENTS = {
  created: ['CACreated', 'Created a CA.'],
  started: ['RotationStarted', 'Created a new CA, which is published beside the old one.'],
  promoted: ['RotationTrusted', 'Every API server trusts the new CA, which now issues the certificates.'],
  completed: ['RotationCompleted', 'Dropped the old CA: nothing serves its certificates, or it has expired.'],
} as const;

/** Checks what the current rotation step waits for, and takes the next step if it is met. */
export async function rotate(
  run: Run,
  context: Context,
  view: View,
  authority: Authority,
  leaves: Leaf[],
): Promise<Progress> {
  const { set, record, registrations, now, unsteady, settleTime, quietTime } = view;
  const incoming = authority.next?.certificate;
  const promoted = !incoming && authority.previous.length > 0 ? authority.current?.certificate : undefined;
  const registered = view.issued.filter((webhook) => registrations.of(webhook).length > 0);

  const unpublished =
    incoming &&
    registered.find(
      (webhook) => !registrations.bundlesOf(webhook).every((bundle) => includes(bundle, incoming)),
    );
  // A Secret that cannot be written, and that no registration uses, does not block the rotation.
  const lags = ({ valid, users }: Leaf, ca: Certificate): boolean =>
    valid ? valid.issuer.fingerprint !== ca.fingerprint : users.some((user) => registered.includes(user));
  const unissued = promoted && leaves.find((leaf) => lags(leaf, promoted));
  const blockers =
    promoted && !unissued ? await blockersOf(run, context, set.metadata.name, registered, [promoted]) : [];

  const published = incoming !== undefined && !unpublished;
  const verified = promoted !== undefined && !unissued && blockers.length === 0;
  const evidence = {
    published,
    settled: published && run.elapsed(`published ${incoming.fingerprint}`, settleTime),
    reissued: !unissued,
    served: verified && run.elapsed(`served ${promoted.fingerprint}`, quietTime),
  };
  const lifetime = parseDuration(record.certificates.caDuration);
  const request = set.metadata.annotations?.[ROTATE_CA_ANNOTATION] || undefined;
  const move = nextMove(authority, evidence, { now, lifetime, request, unsteady });

  switch (move.kind) {
    case 'rest':
      return { authority, blockers };
    case 'store':
      return { authority: move.authority, blockers, event: move.event && EVENTS[move.event] };
    case 'create': {
      const created = move.authority(await issueCa(set.metadata.name, { now, lifetime }));
      return { authority: created, blockers, event: EVENTS[created.next ? 'started' : 'created'] };
    }
    case 'wait': {
      // Each names only the first thing that it waits for; a count would rewrite the status as each one arrives.
      const blocker = blockers.find(({ pending }) => !pending);
      const message = {
        Publishing: `Waiting for the caBundle of webhook ${unpublished?.name} to hold the new CA.`,
        Settling: `Waiting ${Math.round(settleTime / 100) / 10}s for every API server to see the new caBundle.`,
        Reissuing: `Waiting for Secret ${unissued && secretKey(unissued.ref)} to be issued by the new CA.`,
        Verifying: blocker
          ? `Webhook ${blocker.webhook}: ${blocker.message}`
          : 'Checking that every endpoint serves its new certificate.',
      }[move.step];
      return { authority, blockers, rotation: { step: move.step, message } };
    }
  }
}
