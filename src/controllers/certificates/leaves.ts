import { isDeepStrictEqual } from 'node:util';
import { parseDuration } from '../../api/duration.js';
import { type Finding, finding } from '../../api/reasons.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import { toBase64 } from '../../common/base64.js';
import { groupBy } from '../../common/group.js';
import { namespaces, type Secret, secrets, single } from '../../kube/resources.js';
import { takesOver } from '../../model/removal.js';
import { type Certificate, includes, type KeyPair } from '../../pki/certificate.js';
import { issueLeaf } from '../../pki/issue.js';
import { bundleOf, issuerFor } from '../../pki/rotation.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { confirmUnchanged } from '../objects/confirm.js';
import { Creator } from '../objects/creator.js';
import { isOurs, labelledSecrets, readOurs } from '../objects/ownership.js';
import { attempt, Problem } from '../objects/problem.js';
import { RepairBackoff } from '../registration/repair-backoff.js';
import { addressOf, type SecretRef, secretKey, secretOf, serverNameOf } from '../../model/address.js';
import type { TrustStore } from '../state/trust.js';
import { foreignLeaf, type Leaf, leafMetadata, validLeaf, withAliases } from './leaf-secret.js';
import { rewriteSecret } from './rewrite.js';
import { readAdoptable, takeoverDelay } from './takeover.js';
import type { View } from './view.js';

/** Reads and writes the Secrets that a set's CA issues. */
export class Leaves {
  private readonly creator: Creator;
  private readonly firsts = new WeakSet<Certificate>();
  private readonly backoffs = new Map<string, RepairBackoff>();

  constructor(
    private readonly context: Context,
    private readonly target: SetTarget,
  ) {
    this.creator = new Creator(context.client, target);
  }

  read(run: Run, webhooks: Webhook[], cas: Certificate[]): Promise<Leaf[]> {
    const { settings } = this.context;
    const { set } = this.target;
    const shared = groupBy(webhooks, (webhook) => secretKey(secretOf(set, webhook, settings)));
    return Promise.all(
      [...shared.values()].map(async (users) => {
        const ref = secretOf(set, users[0], settings);
        const names = [...new Set(users.map((user) => serverNameOf(addressOf(set, user, settings))))];
        const takeover = users.some(takesOver);
        const { value: secret, failure } = await attempt(
          run,
          async () =>
            (await readOurs(
              run,
              this.target,
              labelledSecrets(this.target, ref.namespace, settings),
              ref.name,
            )) ?? (takeover ? readAdoptable(run, this.context, this.target, ref, users) : undefined),
        );
        const ours = secret !== undefined && isOurs(secret, this.target);
        const foreign = secret && takeover ? foreignLeaf(secret, users, cas) : undefined;
        const valid = secret && !foreign ? validLeaf(secret, names, cas) : undefined;
        const first = valid && this.firsts.has(valid.certificate);
        return { ref, users, names, secret, ours, failure, foreign, valid, first };
      }),
    );
  }

  /** Issues those that are missing, damaged or due, and resolves to all of them as they are afterwards. */
  async renew(run: Run, view: View, trust: TrustStore, found: Leaf[], caSecret: Secret): Promise<Leaf[]> {
    const { client, recordEvent } = this.context;
    const { record, registrations, now, unsteady } = view;
    const { authority } = trust;
    const leaves = await Promise.all(
      found.map(async (leaf) => ({
        ...leaf,
        delay:
          (await takeoverDelay(run, this.context, this.target, view, trust, leaf)) ??
          this.contested(run, leaf),
      })),
    );
    const term = { now, lifetime: parseDuration(record.certificates.duration) };
    const plans = leaves.map((leaf) => {
      const registered = leaf.users.flatMap((user) => registrations.bundlesOf(user));
      const trusted = leaf.valid && includes(bundleOf(authority), leaf.valid.issuer) ? leaf.valid : undefined;
      const ca = issuerFor(
        authority,
        { leaf: trusted, registered, hosted: !leaf.secret && leaf.users.every(isHosted) },
        { ...term, unsteady },
      );
      return { leaf, ca: (leaf.failure ?? leaf.delay) ? undefined : ca };
    });
    if (plans.some(({ leaf, ca }) => ca && leaf.secret)) await confirmUnchanged(client, secrets, caSecret);
    // One key at a time, so that a hundred sets that renew together do not block the thread for seconds.
    const writes: Promise<Leaf>[] = [];
    for (const { leaf, ca } of plans) {
      if (ca) await this.context.turns.next(this.target.set);
      const pair = ca && (await issueLeaf(ca, leaf.names, term));
      if (pair && !leaf.secret && leaf.users.every((user) => registrations.of(user).length === 0))
        this.firsts.add(pair.certificate);
      writes.push(pair ? this.store(run, leaf, ca, pair) : this.keep(run, leaf));
    }
    const after = await Promise.all(writes);
    const fresh = after
      .filter(({ valid }, index) => valid !== leaves[index]?.valid)
      .map(({ ref }) => secretKey(ref));
    if (fresh.length > 0) recordEvent('Issued', `Issued a certificate into Secret ${fresh.join(', ')}.`);
    return after;
  }

  /** Another controller may still write an adopted Secret, so repairs back off. */
  private contested(run: Run, { ref, foreign }: Leaf): Finding | undefined {
    const pause = foreign && this.backoffs.get(secretKey(ref))?.pause(this.context.clock.monotonic());
    if (!pause || pause <= 0) return undefined;
    run.again(pause);
    return finding(
      'Contested',
      `Secret ${secretKey(ref)} keeps getting someone else's certificate, so repairs are slowed down. Stop that writer, or follow it with source Secret.`,
    );
  }

  /** Repairs the labels, annotations and extra keys of a Secret, and keeps its certificate. */
  private async keep(run: Run, leaf: Leaf): Promise<Leaf> {
    const { ref, users, secret, ours, valid } = leaf;
    if (!secret || !(ours || valid)) return leaf;
    const metadata = users.some(takesOver) ? leafMetadata(this.target, ref, users, secret) : secret.metadata;
    const data = valid ? withAliases(secret.data ?? {}, users) : secret.data;
    if (isDeepStrictEqual([metadata, data], [secret.metadata, secret.data])) {
      await attempt(run, () => this.creator.markOriginal(secrets, secret));
      return leaf;
    }
    const { failure } = await attempt(run, () => rewriteSecret(this.context, { ...secret, metadata, data }));
    return { ...leaf, failure };
  }

  private async store(run: Run, leaf: Leaf, ca: KeyPair, { certificate, key }: KeyPair): Promise<Leaf> {
    const { settings, clock, recordEvent } = this.context;
    const { ref, users, secret } = leaf;
    const { value, failure } = await attempt(run, async () => {
      if (!secret && ref.namespace !== settings.namespace) await requireNamespace(run, ref);
      const metadata = leafMetadata(this.target, ref, users, secret);
      const issued = {
        'tls.crt': toBase64(certificate.pem),
        'tls.key': toBase64(key),
        'ca.crt': toBase64(ca.certificate.pem),
      };
      const data = withAliases({ ...secret?.data, ...issued }, users);
      await (secret
        ? rewriteSecret(this.context, { ...secret, metadata, data })
        : this.creator.create(run, secrets, { metadata, type: 'kubernetes.io/tls', data }));
      return { certificate, issuer: ca.certificate };
    });
    if (value && secret && !leaf.ours) recordEvent('Adopted', `Took over Secret ${secretKey(ref)}.`);
    if (value && leaf.foreign) {
      const backoff = this.backoffs.get(secretKey(ref)) ?? new RepairBackoff();
      this.backoffs.set(secretKey(ref), backoff);
      backoff.repaired(clock.monotonic());
    }
    return { ...leaf, valid: value ?? leaf.valid, first: !value && leaf.first, failure };
  }
}

async function requireNamespace(run: Run, { namespace, name }: SecretRef): Promise<void> {
  const found = await run.get({ ...single(namespaces, namespace), metadataOnly: true }, namespace);
  if (found && !found.metadata.deletionTimestamp) return;
  const state = found ? 'is being deleted' : 'does not exist';
  throw new Problem(
    'NamespaceMissing',
    `Namespace ${namespace} ${state}, so Secret ${name} cannot be issued. Create it, or correct service.namespace.`,
  );
}
