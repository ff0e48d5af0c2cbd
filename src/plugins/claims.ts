// Admission runs before an object is stored, so no cache can tell that a name is about to be taken. A Lease for each
// name can: it is created, or replaced at the resourceVersion that was read, so only one of two rivals writes it.
import { createHash } from 'node:crypto';
import type { Cancel, Clock } from '../common/clock.js';
import type { Cache } from '../kube/cache.js';
import type { Client } from '../kube/client.js';
import { type Collection, type KubeObject, type Lease, leases } from '../kube/resources.js';
import { hasCode } from '../kube/transport.js';

export const CLAIM_LABEL = 'webhookset.dev/claim';
const CLAIMED = 'webhookset.dev/claimed';
const PENDING = 'webhookset.dev/pending';

// The API server gives up on a write after 34 s, admission included.
export const CLAIM_LAPSES = 35_000;
// For this long, a claim's Lease names the namespace of a holder that a cache may not show yet.
export const CLAIM_KEPT = 120_000;
const MAX_PENDING = 32;

/** A write that was admitted, and may yet be stored. One without a `uid` ends only when the claim lapses. */
export interface Write {
  request: string;
  uid?: string;
  generation?: number;
}

export interface Claimant extends Write {
  namespace: string;
}

export interface Rival {
  name: string;
  namespace: string;
  /** Whether the rival's object is stored. If not, its write is still under way, or has failed. */
  stored: boolean;
}

export interface ClaimsOptions {
  /** Where the Leases are. */
  namespace: string;
  client: Client;
  clock: Clock;
  leases: Cache<Lease>;
  objects: Cache;
  /** Asks the API server, not a cache. */
  holds(namespace: string, name: string): Promise<boolean>;
}

export const claimsIn = (namespace: string): Collection<Lease> => ({
  resource: leases,
  namespace,
  labelSelector: CLAIM_LABEL,
});

const leaseName = (name: string): string =>
  `whs-claim-${createHash('sha256').update(name).digest('hex').slice(0, 40)}`;

function pendingIn({ metadata }: Lease): Write[] {
  try {
    return (JSON.parse(metadata.annotations?.[PENDING] ?? '') as Write[]).map((write) => ({ ...write }));
  } catch {
    return [{ request: 'unreadable' }];
  }
}

/** Gives each name to one namespace at a time. Ages are on this replica's monotonic clock, so no skew shortens one. */
export class Claims {
  private readonly firstSeen = new WeakMap<Lease, number>();
  /**
   * When each object was deleted, by UID and oldest first. An entry is kept while a claim may still name the object.
   */
  private readonly deleted = new Map<string | undefined, number>();
  private readonly turns = new Map<string, Promise<unknown>>();
  private readonly subscriptions: Cancel[];

  constructor(private readonly options: ClaimsOptions) {
    const { clock, objects } = options;
    const see = (lease: Lease | undefined): void =>
      void (lease && this.firstSeen.set(lease, clock.monotonic()));
    options.leases.list().forEach(see);
    this.subscriptions = [
      options.leases.subscribe(see),
      objects.subscribe((current, previous) => current || this.noteDeletion(previous as KubeObject)),
    ];
  }

  stop(): void {
    for (const cancel of this.subscriptions) cancel();
  }

  /** Claims all of the names, or none if one has a rival. */
  async claim(names: string[], claimant: Claimant, signal: AbortSignal): Promise<Rival | undefined> {
    const taken: string[] = [];
    const take = async (name: string): Promise<Rival | undefined> => {
      const rival = await this.inTurn(name, () => this.take(name, claimant, signal), signal);
      if (!rival) taken.push(name);
      return rival;
    };
    // The first name is claimed alone. Otherwise two requests for the same names could each get some, and both be
    // denied.
    const [first, ...rest] = names.toSorted();
    if (first === undefined) return undefined;
    const rival = (await take(first)) ?? (await Promise.all(rest.map(take))).find(Boolean);
    // A claim that cannot be withdrawn lapses.
    if (rival)
      await Promise.allSettled(
        taken.map((name) => this.inTurn(name, () => this.withdraw(name, claimant), signal)),
      );
    return rival;
  }

  /** Repeats `step` after a conflict. This replica's own requests wait for each other, so those are few. */
  private inTurn<T>(name: string, step: () => Promise<T>, signal: AbortSignal): Promise<T> {
    const attempt = async (): Promise<T> => {
      signal.throwIfAborted();
      return step().catch((error: unknown) => {
        if (hasCode(error, 409)) return attempt();
        throw error;
      });
    };
    const turn = (this.turns.get(name) ?? Promise.resolve()).then(attempt, attempt);
    this.turns.set(name, turn);
    return turn.finally(() => this.turns.get(name) === turn && this.turns.delete(name));
  }

  private async take(
    name: string,
    { namespace, ...write }: Claimant,
    signal: AbortSignal,
  ): Promise<Rival | undefined> {
    const lease = await this.read(name);
    const holder = lease?.spec?.holderIdentity;
    // Pending writes are read before `holds` is asked, so that one of the two sees a write that ends in between.
    const pending = lease ? this.stillPending(lease) : [];
    if (holder && holder !== namespace) {
      const stored = await this.options.holds(holder, name);
      if (stored || pending.length > 0) return { name, namespace: holder, stored };
    }
    signal.throwIfAborted();
    await this.write(
      name,
      lease,
      namespace,
      pending.length < MAX_PENDING ? [...pending, write] : [{ request: 'many' }, write],
    );
    return undefined;
  }

  private async withdraw(name: string, { namespace, request }: Claimant): Promise<void> {
    const lease = await this.read(name);
    if (lease?.spec?.holderIdentity !== namespace) return;
    const others = pendingIn(lease).filter((write) => write.request !== request);
    await this.write(name, lease, namespace, others);
  }

  private stillPending(lease: Lease): Write[] {
    const { clock, objects } = this.options;
    const cached = this.options.leases.get(lease.metadata.name);
    const since =
      cached?.metadata.resourceVersion === lease.metadata.resourceVersion &&
      this.firstSeen.get(cached as Lease);
    if (typeof since === 'number' && clock.monotonic() - since >= CLAIM_LAPSES) return [];
    const all = objects.list();
    const hasEnded = ({ uid, generation = Infinity }: Write): boolean =>
      this.deleted.has(uid) ||
      all.some(({ metadata }) => metadata.uid === uid && (metadata.generation ?? 0) >= generation);
    return pendingIn(lease).filter((write) => !write.uid || !hasEnded(write));
  }

  private noteDeletion({ metadata }: KubeObject): void {
    const now = this.options.clock.monotonic();
    for (const [uid, time] of this.deleted) {
      if (now - time < CLAIM_KEPT) break;
      this.deleted.delete(uid);
    }
    this.deleted.set(metadata.uid, now);
  }

  private read(name: string): Promise<Lease | undefined> {
    return this.options.client.get(leases, leaseName(name), this.options.namespace);
  }

  private async write(
    name: string,
    existing: Lease | undefined,
    holder: string,
    pending: Write[],
  ): Promise<void> {
    const { client, namespace } = this.options;
    await client[existing ? 'replace' : 'create'](leases, {
      metadata: {
        name: leaseName(name),
        namespace,
        uid: existing?.metadata.uid,
        resourceVersion: existing?.metadata.resourceVersion,
        labels: { [CLAIM_LABEL]: 'true' },
        annotations: { [CLAIMED]: name, [PENDING]: JSON.stringify(pending) },
      },
      spec: { holderIdentity: holder },
    });
  }
}
