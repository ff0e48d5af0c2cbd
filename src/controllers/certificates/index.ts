import { isDeepStrictEqual } from 'node:util';
import { parseDuration } from '../../api/duration.js';
import { caSecretName } from '../../api/names.js';
import { type Secret, secrets } from '../../kube/resources.js';
import { metadataFor } from '../../model/metadata.js';
import { needsFinalizer, takesOver } from '../../model/removal.js';
import { renewalTime, type Validity } from '../../pki/certificate.js';
import { bundleOf } from '../../pki/rotation.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { confirmSet } from '../objects/confirm.js';
import { Creator, hasMetadata, mergeMetadata } from '../objects/creator.js';
import { decodeTrust, encodeTrust, inheritedKey, readCaSecret, type TrustStore } from '../state/trust.js';
import { followSecrets } from './followed.js';
import { inheritTrust, withBlockers } from './inherited.js';
import type { Leaf } from './leaf-secret.js';
import { Leaves } from './leaves.js';
import { withRegisteredTrust } from './recovery.js';
import { certificateReport, certificateStates } from './report.js';
import { Restarter } from './restart.js';
import { rewriteSecret } from './rewrite.js';
import { rotate } from './rotate.js';
import { withServed } from './served.js';
import { readView, type View } from './view.js';

/** Issues and renews one set's CA and certificates, and rotates the CA. */
export class CertificateReconciler {
  private readonly creator: Creator;
  private readonly leaves: Leaves;
  private readonly restarter: Restarter;

  constructor(
    private readonly context: Context,
    private readonly target: SetTarget,
  ) {
    this.creator = new Creator(context.client, target);
    this.leaves = new Leaves(context, target);
    this.restarter = new Restarter(context, target);
  }

  async reconcile(run: Run): Promise<void> {
    const { context, target } = this;
    const view = await readView(run, context, target);
    if (!view) return;
    const caSecret = await readCaSecret(run, target, context.settings);
    const before = withRegisteredTrust(caSecret && decodeTrust(caSecret), view, context.settings);
    const found = await this.leaves.read(run, view.issued, bundleOf(before.authority));

    const { followed, states } = await followSecrets(run, context, target, view, before.followed);
    const { inherited, blockers } = await inheritTrust(run, context, view, { ...before, followed }, found);
    // A webhook that could not be taken over holds up no rotation.
    const issued = view.issued.filter((webhook) => !takesOver(webhook) || inherited[inheritedKey(webhook)]);
    const progress = await rotate(run, context, { ...view, issued }, before.authority, found);
    const trust = { authority: progress.authority, followed, inherited };
    const stored = await this.store(run, view, trust, caSecret);
    if (progress.event) context.recordEvent(...progress.event);
    // The rotation advanced. The write triggers another run, which checks the leaves against the new state.
    if (caSecret && trust.authority !== before.authority) return;

    const leaves = await this.leaves.renew(run, view, trust, found, stored);
    run.again(timeToNextRun(view, trust, leaves));
    const stores = withBlockers(certificateStates(view, progress, leaves, states), blockers);
    const observed = await withServed(run, context, view, stores, stored);
    const restarted = await this.restarter.restartDue(run, view, observed);
    context.report(certificateReport(view, progress, restarted, context.settings));
  }

  private async store(
    run: Run,
    { set, record }: View,
    trust: TrustStore,
    existing: Secret | undefined,
  ): Promise<Secret> {
    const { client, settings } = this.context;
    const name = caSecretName(this.target.set);
    const metadata = metadataFor(this.target, {
      name,
      namespace: settings.namespace,
      owned: !needsFinalizer(record),
    });
    const data = encodeTrust(trust);
    if (!existing) {
      await confirmSet(client, set);
      return this.creator.create(run, secrets, { metadata, type: 'Opaque', data });
    }
    if (isDeepStrictEqual(data, existing.data) && hasMetadata(existing.metadata, metadata)) return existing;
    return rewriteSecret(this.context, {
      ...existing,
      metadata: mergeMetadata(existing.metadata, metadata),
      data,
    });
  }
}

// Timers do not follow a suspended machine.
const LONGEST_WAIT = 600_000;
const LONGEST_WAIT_WHILE_UNSTEADY = 10_000;

/** Renewal is scheduled: the next run is due when the first certificate is. */
function timeToNextRun(
  { record, now, unsteady }: View,
  { authority, followed, inherited }: TrustStore,
  leaves: Leaf[],
): number {
  const moments = (certificate: Validity | undefined, lifetime: string): number[] =>
    certificate ? [renewalTime(certificate, parseDuration(lifetime)), certificate.notAfter] : [];
  const due = [
    ...[...bundleOf(authority), ...Object.values({ ...followed, ...inherited }).flat()].map(
      ({ notAfter }) => notAfter,
    ),
    ...moments(authority.current?.certificate, record.certificates.caDuration),
    ...leaves.flatMap(({ valid }) => moments(valid?.certificate, record.certificates.duration)),
  ];
  return Math.min(
    unsteady ? LONGEST_WAIT_WHILE_UNSTEADY : LONGEST_WAIT,
    ...due.filter((time) => time > now).map((time) => time - now),
  );
}
