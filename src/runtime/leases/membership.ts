import { type Cancel, type Clock } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import { FailureLog } from '../../common/failure-log.js';
import type { Logger } from '../../common/logger.js';
import type { Cache } from '../../kube/cache.js';
import type { Client } from '../../kube/client.js';
import { type Lease, leases } from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { Queue } from '../queue.js';
import type { Replica } from './placement.js';

export interface HeartbeatTiming {
  renewEvery: number;
  /** A replica stops writing this long after it sent its last successful renewal. */
  stopAfter: number;
  /** Others remove a heartbeat that they have not seen change for this long. */
  lapseAfter: number;
}

export const HEARTBEAT_TIMING: HeartbeatTiming = { renewEvery: 2000, stopAfter: 6000, lapseAfter: 8000 };

/** The label of a heartbeat Lease. */
export const HEARTBEAT: [string, string] = ['webhookset.dev/heartbeat', 'true'];
/** Another label of a heartbeat. Release 18c42de does not set it, so a watch can select its replicas alone. */
export const PROTOCOL: [string, string] = ['webhookset.dev/protocol', '1'];
const ROLES_ANNOTATION = 'webhookset.dev/controllers';
/** A replica of release 18c42de holds back edits while it sees a heartbeat without this. */
const FORMAT_ANNOTATION = 'webhookset.dev/record-format';

export interface MembershipOptions {
  identity: string;
  namespace: string;
  roles: readonly string[];
  /** Every Lease of the namespace, so that heartbeats and the Leases that rest on them arrive in order. */
  cache: Cache<Lease>;
  client: Client;
  clock: Clock;
  logger: Logger;
  timing: HeartbeatTiming;
  onChange: () => void;
}

export const microTime = (ms: number): string => new Date(ms).toISOString().replace('Z', '000Z');

const holderOf = (lease?: Lease): string | undefined => lease?.spec?.holderIdentity;
/** The controllers that a heartbeat's replica runs, with commas between them. */
export const rolesOf = (lease?: Lease): string | undefined => lease?.metadata.annotations?.[ROLES_ANNOTATION];

/**
 * Which replicas are alive: those whose heartbeat Lease exists. A silent replica's heartbeat is
 * deleted on condition that it has not changed, so either the deletion or its next renewal fails,
 * and no two replicas ever disagree on which.
 */
export class Membership {
  private readonly client: Client;
  private readonly renewals: Queue;
  private readonly evictions: Queue;
  private readonly failures: FailureLog;
  private readonly lastChange = new Map<string, number>();
  private readonly unsubscribe: Cancel;
  private own?: Lease;
  private aliveUntil = 0;
  private cancelLapse?: Cancel;
  private renewing = Promise.resolve();

  constructor(private readonly options: MembershipOptions) {
    const { cache, client, clock, logger, timing, identity, onChange } = options;
    this.client = client.with({ urgent: true, timeout: timing.stopAfter - timing.renewEvery });
    this.failures = new FailureLog(options);
    this.renewals = new Queue(() => (this.renewing = this.renew()), { clock, logger });
    this.evictions = new Queue(() => this.evictLapsed(), { clock, logger });
    this.unsubscribe = cache.subscribe((current, previous) => {
      this.lastChange.delete((current ?? previous)?.metadata.name ?? '');
      this.evictions.trigger();
      if (holderOf(current) === holderOf(previous) && rolesOf(current) === rolesOf(previous)) return;
      if (holderOf(previous) === identity) this.renewals.trigger();
      onChange();
    }, HEARTBEAT.join('='));
    this.renewals.trigger();
  }

  /** Names our heartbeat while we may write. It differs after every eviction and restart. */
  get incarnation(): string | undefined {
    return this.options.clock.monotonic() < this.aliveUntil ? this.own?.metadata.uid : undefined;
  }

  /** The live replicas, and the roles that each runs. */
  replicas(): Replica[] {
    return this.options.cache.withLabel(...HEARTBEAT).map((lease) => ({
      identity: holderOf(lease) ?? '',
      roles: rolesOf(lease)?.split(',') ?? [],
      older: !lease.metadata.labels?.[PROTOCOL[0]],
    }));
  }

  /** Deletes our heartbeat, which frees every Lease that we hold in one write. */
  async leave(): Promise<void> {
    this.unsubscribe();
    this.renewals.stop();
    this.evictions.stop();
    await this.renewing;
    this.cancelLapse?.();
    this.aliveUntil = 0;
    if (this.own)
      await this.client.delete(leases, { metadata: { ...this.own.metadata, resourceVersion: undefined } });
  }

  private async renew(): Promise<void> {
    const { clock, logger, timing, onChange } = this.options;
    const before = this.incarnation;
    const sent = clock.monotonic();
    try {
      this.own = await this.writeHeartbeat();
    } catch (error) {
      this.failures.add('Could not renew the heartbeat', error);
      this.renewals.triggerAfter(timing.renewEvery / 4);
      return;
    }
    const lapsed = !this.incarnation;
    this.aliveUntil = sent + timing.stopAfter;
    this.cancelLapse?.();
    this.cancelLapse = clock.after(this.aliveUntil - clock.monotonic() + 5, () => {
      logger.warn('Heartbeat lapsed: reconciling pauses, hosted webhooks keep answering');
      onChange();
    });
    this.renewals.triggerAfter(timing.renewEvery);
    // Our outage may have affected the other replicas too, so they get a whole period to renew.
    if (lapsed) this.lastChange.clear();
    if (lapsed || before !== this.incarnation) onChange();
    this.evictions.trigger();
  }

  private async writeHeartbeat(): Promise<Lease> {
    const { identity, namespace, roles, clock, timing } = this.options;
    const name = `replica-${digest(identity)}`;
    const write = (existing?: Lease): Promise<Lease> =>
      this.client[existing ? 'replace' : 'create'](leases, {
        metadata: {
          ...existing?.metadata,
          name,
          namespace,
          labels: Object.fromEntries([HEARTBEAT, PROTOCOL]),
          annotations: { [ROLES_ANNOTATION]: roles.join(','), [FORMAT_ANNOTATION]: '2' },
        },
        spec: {
          holderIdentity: identity,
          leaseDurationSeconds: Math.ceil(timing.lapseAfter / 1000),
          renewTime: microTime(clock.now()),
        },
      });
    try {
      return await write(this.own);
    } catch (error) {
      if (!hasCode(error, 404, 409)) throw error;
      return write(await this.client.get(leases, name, namespace));
    }
  }

  private async evictLapsed(): Promise<void> {
    const { cache, clock, logger, identity, timing } = this.options;
    if (!this.incarnation) return;
    for (const lease of cache.withLabel(...HEARTBEAT).filter((lease) => holderOf(lease) !== identity)) {
      const since = this.lastChange.get(lease.metadata.name) ?? clock.monotonic();
      this.lastChange.set(lease.metadata.name, since);
      const left = since + timing.lapseAfter - clock.monotonic();
      if (left > 0) {
        this.evictions.triggerAfter(left);
        continue;
      }
      this.lastChange.delete(lease.metadata.name);
      await this.client.delete(leases, lease);
      logger.info('Removed a lapsed heartbeat', { replica: holderOf(lease) });
    }
  }
}
