import { isDeepStrictEqual } from 'node:util';
import { parseDuration } from '../../api/duration.js';
import { caSecretName } from '../../api/names.js';
import { tlsSource, type Webhook } from '../../api/webhook.js';
import { ROTATE_CA_ANNOTATION, type WebhookSet } from '../../api/webhookset.js';
import { timestamp } from '../../common/clock.js';
import { groupBy } from '../../common/group.js';
import { type Secret, secrets } from '../../kube/resources.js';
import {
  BACKDATE,
  type Certificate,
  distinct,
  includes,
  renewalTime,
  type Validity,
} from '../../pki/certificate.js';
import { issueCa } from '../../pki/issue.js';
import { type Authority, bundleOf, issuerFor, nextMove, type Step } from '../../pki/rotation.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { secretKey, secretOf } from '../shared/address.js';
import { metadataFor, readSet } from '../shared/objects.js';
import { allVersions, isConversion, readRecord, type SetRecord, versionsOf } from '../shared/record.js';
import { Registrations } from '../shared/registrations.js';
import {
  decodeTrust,
  encodeTrust,
  followedKey,
  readCaSecret,
  settleTimeOf,
  type TrustStore,
} from '../shared/trust.js';
import { confirmUnchanged, Creator, hasMarks, withMarks } from '../shared/writer.js';
import {
  type CertificateState,
  leafState,
  rotationMessage,
  skewFinding,
  type Waits,
  webhookReport,
} from './conditions.js';
import { holdoutsOf } from './evidence.js';
import { follow } from './followed.js';
import { type Leaf, Leaves } from './leaves.js';

// The Date header has whole seconds and arrives late, so less than this is noise.
const SKEW_NOISE = 30_000;
const SKEW_RECHECK = 10_000;
// Evidence has to hold this long: a balancer may hide a straggler from any one probe.
const LONGEST_QUIET = 5000;

interface View {
  set: WebhookSet;
  record: SetRecord;
  registrations: Registrations;
  /** By the API server's clock, which is the one that judges certificates. */
  now: number;
  skewed: boolean;
  settleTime: number;
}

/** Keeps one set's CA and certificates, and rotates them on evidence. */
export class CertificateReconciler {
  private readonly creator: Creator;
  private readonly leaves: Leaves;

  constructor(
    private readonly context: Context,
    private readonly target: SetTarget,
  ) {
    this.creator = new Creator(context.client, target);
    this.leaves = new Leaves(context, target);
  }

  async reconcile(run: Run): Promise<void> {
    const { client, clock, settings } = this.context;
    const [set, stored] = [await readSet(run, this.target), await readRecord(run, this.target, settings)];
    if (!set || !stored) return;
    const { record } = stored;
    const versions = allVersions(record).filter(
      (version) => !set.metadata.deletionTimestamp || isConversion(version),
    );
    if (set.metadata.deletionTimestamp && versions.length === 0) return;
    const { clockSkew } = client.transport;
    const view: View = {
      set,
      record,
      registrations: await Registrations.read(run, this.target, versions, settings),
      now: clock.now() - (Math.abs(clockSkew) > SKEW_NOISE ? clockSkew : 0),
      skewed: Math.abs(clockSkew) > BACKDATE,
      settleTime: settleTimeOf(record.certificates),
    };
    const caSecret = await readCaSecret(run, this.target, settings);
    const before = this.withRegisteredTrust(
      caSecret ? decodeTrust(caSecret) : { authority: { previous: [] }, followed: {} },
      view,
    );
    const issued = versions.filter((version) => tlsSource(version) === 'Issued');
    const found = await this.leaves.read(run, issued, bundleOf(before.authority));

    const { authority, step, waits, event } = await this.rotate(run, view, before.authority, issued, found);
    const { followed, states } = await this.followSecrets(run, view, versions, before.followed);
    const written = await this.store(run, view, { authority, followed }, caSecret);
    if (event) this.context.announce(...event);
    // A step was taken. The next run, which the write starts, judges the leaves against it.
    if (authority !== before.authority && caSecret) return;

    const leaves = await this.renew(run, view, authority, found, written);
    const skew = view.skewed ? skewFinding(clockSkew) : undefined;
    for (const leaf of leaves) {
      const holdout = waits.holdouts.find(({ webhook }) => leaf.users.some(({ name }) => name === webhook));
      for (const user of leaf.users) states.set(user, leafState(leaf, skew, holdout));
    }
    this.schedule(run, view, { authority, followed }, leaves);
    this.report(view, authority, states, step && { step, message: rotationMessage(step, waits) });
  }

  /** Where the CA Secret is lost or damaged, what the API server trusts now is kept until it is replaced. */
  private withRegisteredTrust(
    { authority, followed }: TrustStore,
    { record, registrations }: View,
  ): TrustStore {
    const recovered = { authority, followed: { ...followed } };
    for (const versions of record.entries.map(versionsOf)) {
      const keys = new Set(
        versions.map((version) =>
          tlsSource(version) === 'Secret' ? this.followedKeyOf(version) : tlsSource(version),
        ),
      );
      const [key] = keys;
      // Between two sources a bundle holds both, and a foreign CA must not spread to other webhooks.
      if (keys.size > 1 || !key || key === 'Bundle' || key === 'System') continue;
      if (key === 'Issued' ? (authority.current ?? authority.next) : followed[key]) continue;
      const trusted = versions.flatMap((version) => registrations.bundlesOf(version).flat());
      if (key === 'Issued')
        recovered.authority = {
          ...authority,
          previous: distinct([...recovered.authority.previous, ...trusted]),
        };
      else recovered.followed[key] = distinct([...(recovered.followed[key] ?? []), ...trusted]);
    }
    return recovered;
  }

  private async rotate(
    run: Run,
    { set, record, registrations, now, skewed, settleTime }: View,
    authority: Authority,
    issued: Webhook[],
    leaves: Leaf[],
  ): Promise<{ authority: Authority; waits: Waits; step?: Step; event?: [reason: string, message: string] }> {
    const { current, next, previous } = authority;
    const registered = issued.filter((webhook) => registrations.of(webhook).length > 0);
    const retiring = current && !next && previous.length > 0 ? current.certificate : undefined;
    const unpublished = registered.filter(
      (webhook) =>
        next && !registrations.bundlesOf(webhook).every((bundle) => includes(bundle, next.certificate)),
    );
    // A Secret that cannot be written at all, and that nothing is registered with, holds nobody up.
    const unissued = leaves.filter(
      ({ valid, users }) =>
        retiring &&
        (valid
          ? valid.issuer.fingerprint !== retiring.fingerprint
          : users.some((user) => registered.includes(user))),
    );
    const holdouts =
      retiring && unissued.length === 0
        ? await holdoutsOf(run, this.context, this.target.set, registered, [retiring])
        : [];

    const published = next !== undefined && unpublished.length === 0;
    const verified = retiring !== undefined && unissued.length === 0 && holdouts.length === 0;
    const evidence = {
      published,
      settled: published && run.lasted(`published ${next.certificate.fingerprint}`, settleTime),
      reissued: unissued.length === 0,
      served: verified && run.lasted(`served ${retiring.fingerprint}`, Math.min(settleTime, LONGEST_QUIET)),
    };
    const lifetime = parseDuration(record.certificates.caDuration);
    const request = set.metadata.annotations?.[ROTATE_CA_ANNOTATION] || undefined;
    const move = nextMove(authority, evidence, { now, lifetime, request, skewed });
    const waits = { unpublished, unissued, holdouts, settleTime };

    if (move.kind === 'rest' || move.kind === 'wait')
      return { authority, waits, step: move.kind === 'wait' ? move.step : undefined };
    if (move.kind === 'store')
      return { authority: move.authority, waits, event: move.event && EVENTS[move.event] };
    const created = move.authority(
      await this.context.crypto.run(() => issueCa(this.target.set, { now, lifetime })),
    );
    return { authority: created, waits, event: EVENTS[created.next ? 'started' : 'created'] };
  }

  private async followSecrets(
    run: Run,
    { registrations, now, settleTime }: View,
    versions: Webhook[],
    before: TrustStore['followed'],
  ): Promise<{ followed: TrustStore['followed']; states: Map<Webhook, CertificateState> }> {
    const followed: TrustStore['followed'] = {};
    const states = new Map<Webhook, CertificateState>();
    const following = versions.filter((version) => tlsSource(version) === 'Secret');
    for (const [key, users] of groupBy(following, (version) => this.followedKeyOf(version))) {
      const registered = users.filter((user) => registrations.of(user).length > 0);
      const quietTime = Math.min(settleTime, LONGEST_QUIET);
      const { trusted, ...state } = await follow(run, this.context, this.target, {
        users,
        registered,
        trusted: before[key] ?? [],
        now,
        quietTime,
      });
      followed[key] = trusted;
      for (const user of users) states.set(user, state);
    }
    return { followed, states };
  }

  private async store(
    run: Run,
    { record }: View,
    trust: TrustStore,
    existing: Secret | undefined,
  ): Promise<Secret> {
    const { client, settings } = this.context;
    const owned = !allVersions(record).some(isConversion);
    const metadata = metadataFor(this.target, {
      name: caSecretName(this.target.set),
      namespace: settings.namespace,
      owned,
    });
    const data = encodeTrust(trust);
    if (!existing) return this.creator.create(run, secrets, { metadata, type: 'Opaque', data });
    if (isDeepStrictEqual(data, existing.data) && hasMarks(existing.metadata, metadata)) return existing;
    return client.replace(secrets, { ...existing, metadata: withMarks(existing.metadata, metadata), data });
  }

  private async renew(
    run: Run,
    { record, registrations, now, skewed }: View,
    authority: Authority,
    leaves: Leaf[],
    caSecret: Secret,
  ): Promise<Leaf[]> {
    const term = { now, lifetime: parseDuration(record.certificates.duration) };
    const plans = leaves.map((leaf) => {
      const registered = leaf.users.flatMap((user) => registrations.bundlesOf(user));
      const trusted = leaf.valid && includes(bundleOf(authority), leaf.valid.issuer) ? leaf.valid : undefined;
      return {
        leaf,
        ca: leaf.failure
          ? undefined
          : issuerFor(authority, { leaf: trusted, registered }, { ...term, skewed }),
      };
    });
    if (plans.some(({ leaf, ca }) => ca && leaf.secret))
      await confirmUnchanged(this.context.client, secrets, caSecret);
    const after = await Promise.all(
      plans.map(async ({ leaf, ca }) => (ca ? this.leaves.issue(run, leaf, ca, term) : leaf)),
    );
    const fresh = after
      .filter(({ valid }, index) => valid !== leaves[index]?.valid)
      .map(({ ref }) => secretKey(ref));
    if (fresh.length > 0)
      this.context.announce('Issued', `Issued a certificate into Secret ${fresh.join(', ')}.`);
    return after;
  }

  /** Nothing polls for renewal: the next run is due when the first certificate is. */
  private schedule(
    run: Run,
    { record, now, skewed }: View,
    { authority, followed }: TrustStore,
    leaves: Leaf[],
  ): void {
    const moments = (certificate: Validity | undefined, lifetime: string): number[] =>
      certificate ? [renewalTime(certificate, parseDuration(lifetime)), certificate.notAfter] : [];
    const cas: Certificate[] = [...bundleOf(authority), ...Object.values(followed).flat()];
    const due = [
      ...cas.map(({ notAfter }) => notAfter),
      ...moments(authority.current?.certificate, record.certificates.caDuration),
      ...leaves.flatMap(({ valid }) => moments(valid?.certificate, record.certificates.duration)),
    ];
    // A timer knows nothing of a clock that is set, or a machine that sleeps.
    run.again(
      Math.min(
        skewed ? SKEW_RECHECK : BACKDATE / 6,
        ...due.filter((time) => time > now).map((time) => time - now + 5),
      ),
    );
  }

  private report(
    { record }: View,
    authority: Authority,
    states: Map<Webhook, CertificateState>,
    rotation?: { step: Step; message: string },
  ): void {
    const { set } = this.target;
    const ca = authority.current ?? authority.next;
    const webhooks = record.entries.flatMap((entry) =>
      versionsOf(entry)
        .slice(-1)
        .map(
          (webhook) =>
            [entry.name, webhookReport(set, webhook, states.get(webhook), this.context.settings)] as const,
        ),
    );
    this.context.report({
      generation: record.generation,
      set: {
        caSecretName: caSecretName(set),
        caExpiry: ca && timestamp(ca.certificate.notAfter),
        rotation: rotation && { ...rotation, message: rotation.message.slice(0, 1024) },
        ...(authority.handled && { lastHandledRotateCA: authority.handled }),
      },
      webhooks: Object.fromEntries(webhooks),
    });
  }

  private followedKeyOf(webhook: Webhook): string {
    return followedKey(secretOf(this.target.set, webhook, this.context.settings));
  }
}

const EVENTS: Record<'created' | 'started' | 'promoted' | 'completed', [reason: string, message: string]> = {
  created: ['CACreated', 'Created a CA.'],
  started: ['RotationStarted', 'Created a new CA, which is published beside the old one.'],
  promoted: ['RotationTrusted', 'Every API server trusts the new CA, which now issues the certificates.'],
  completed: ['RotationCompleted', 'Dropped the old CA: nothing serves its certificates, or it has expired.'],
};
