import type { Borrowed } from '../../common/shared.js';
import type { Cache } from '../../kube/cache.js';
import type { Caches } from '../../kube/caches.js';
import { type Lease, leases } from '../../kube/resources.js';
import type { QueueOptions } from '../queue.js';
import { Candidacy, type Job } from './candidacy.js';
import { type HeartbeatTiming, Membership } from './membership.js';

export interface ElectorOptions extends QueueOptions {
  identity: string;
  namespace: string;
  roles: readonly string[];
  caches: Caches;
  timing: HeartbeatTiming;
}

/** Spreads jobs over the live replicas, a Lease for each. */
export class Elector {
  readonly membership: Membership;
  private readonly groups = new Map<string, Map<string, Candidacy>>();

  static async start(options: ElectorOptions): Promise<Elector> {
    const cache = options.caches.borrow({ resource: leases, namespace: options.namespace });
    try {
      await cache.value.synced();
    } catch (error) {
      cache.release();
      throw error;
    }
    return new Elector(options, cache);
  }

  private constructor(
    private readonly options: ElectorOptions,
    private readonly cache: Borrowed<Cache<Lease>>,
  ) {
    this.membership = new Membership({
      ...options,
      cache: cache.value,
      client: options.caches.client,
      onChange: () => this.candidacies().forEach((candidacy) => candidacy.reconsider()),
    });
  }

  get leasesHeld(): number {
    return this.candidacies().filter(({ held }) => held).length;
  }

  has(group: string): boolean {
    return this.groups.has(group);
  }

  /** Replaces the jobs of one group, which is also the flow of their requests. */
  assign(group: string, jobs: Job[]): void {
    const { membership, options } = this;
    const before = this.groups.get(group) ?? new Map<string, Candidacy>();
    const after = new Map<string, Candidacy>();
    for (const job of jobs) {
      const { name } = job.lease;
      const logger = options.logger.child({ lease: name });
      const candidacy =
        before.get(name) ??
        new Candidacy(job, {
          ...options,
          logger,
          membership,
          cache: this.cache.value,
          client: options.caches.client.with({ flow: group }),
        });
      candidacy.update(job);
      after.set(name, candidacy);
    }
    for (const [name, candidacy] of before) if (!after.has(name)) candidacy.stop();
    if (after.size > 0) this.groups.set(group, after);
    else this.groups.delete(group);
  }

  async stop(): Promise<void> {
    for (const group of [...this.groups.keys()]) this.assign(group, []);
    try {
      await this.membership.leave();
    } finally {
      this.cache.release();
    }
  }

  private candidacies(): Candidacy[] {
    return [...this.groups.values()].flatMap((group) => [...group.values()]);
  }
}
