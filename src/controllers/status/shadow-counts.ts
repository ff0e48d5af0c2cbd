import { specifiedWebhooks } from '../../api/modules.js';
import { addCounts, NO_COUNTS, type Tally } from '../../api/shadow.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { type Cancel, type Clock, sleep, timestamp } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import type { Logger } from '../../common/logger.js';
import type { Cache } from '../../kube/cache.js';
import type { Client, PatchOperation } from '../../kube/client.js';
import { hasCode } from '../../kube/transport.js';
import { webhookSets } from '../../kube/sets.js';
import { revisionOf } from '../../model/address.js';

const indexOf = ({ status }: WebhookSet, { webhook, revision }: Tally): number =>
  status?.webhooks?.findIndex((entry) => entry.name === webhook && entry.revision === revision) ?? -1;

/** Whether the status speaks of this version, or soon will. */
const isCurrent = (set: WebhookSet, tally: Tally): boolean =>
  indexOf(set, tally) >= 0 || specifiedWebhooks(set.spec).some((one) => revisionOf(one) === tally.revision);

function addition(set: WebhookSet, tally: Tally, now: string): PatchOperation {
  const { revision, counts } = tally;
  const index = indexOf(set, tally);
  const stored = set.status?.webhooks?.[index]?.shadow;
  const before = stored?.revision === revision ? stored : { since: now, revision, ...NO_COUNTS };
  return {
    op: 'add',
    path: `/status/webhooks/${index}/shadow`,
    value: { ...before, ...addCounts(before, counts) },
  };
}

export interface ShadowCountsOptions {
  client: Pick<Client, 'get' | 'patch'>;
  sets: Pick<Cache<WebhookSet>, 'get' | 'subscribe'>;
  clock: Clock;
  logger: Logger;
}

interface Pending {
  /** By revision. */
  tallies: Map<string, Tally>;
  cancel: Cancel;
  writing?: Promise<unknown>;
}

// After a quiet minute, the first write waits only for the rest of a burst.
const FIRST_DELAY = 5000;
const INTERVAL = 60_000;
const CONFLICT_TRIES = 5;
const LAST_WRITE_TIMEOUT = 3000;

/**
 * Adds what this replica's shadows counted to the status, in at most one write a minute for each set. Every replica
 * does so under no Lease: a write carries a resourceVersion, so none undoes another's.
 */
export class ShadowCounts {
  private readonly pending = new Map<string, Pending>();
  private readonly unsubscribe: Cancel;
  private stopped = false;

  constructor(private readonly options: ShadowCountsOptions) {
    this.unsubscribe = options.sets.subscribe((current, previous) => {
      const { tallies } = this.pending.get((current ?? previous)?.metadata.name ?? '') ?? {};
      for (const tally of tallies?.values() ?? [])
        if (!current || !isCurrent(current, tally)) tallies?.delete(tally.revision);
    });
  }

  add(tallies: Tally[]): void {
    for (const tally of tallies) {
      const set = this.options.sets.get(tally.set);
      if (this.stopped || !set || !isCurrent(set, tally)) continue;
      const pending = this.pending.get(tally.set) ?? {
        tallies: new Map<string, Tally>(),
        cancel: this.schedule(tally.set, FIRST_DELAY),
      };
      this.pending.set(tally.set, pending);
      merge(pending, tally);
    }
  }

  /** Writes what is left, so that a rolling restart loses no count. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.unsubscribe();
    const writes = [...this.pending].map(async ([name, pending]) => {
      pending.cancel();
      await pending.writing;
      await this.write(name, pending);
    });
    const over = new AbortController();
    await Promise.race([Promise.all(writes), sleep(this.options.clock, LAST_WRITE_TIMEOUT, over.signal)]);
    over.abort();
  }

  private schedule(name: string, ms: number): Cancel {
    return this.options.clock.after(ms, () => {
      const pending = this.pending.get(name);
      if (!pending?.tallies.size) return void this.pending.delete(name);
      pending.writing = this.write(name, pending).then((sent) => {
        if (!this.stopped) pending.cancel = this.schedule(name, sent ? INTERVAL : FIRST_DELAY);
      });
    });
  }

  /** Resolves to whether it sent anything. What could not be written stays pending. */
  private async write(name: string, pending: Pending, tries = CONFLICT_TRIES): Promise<boolean> {
    const { client, clock, logger } = this.options;
    let taken: Tally[] = [];
    try {
      const set = pending.tallies.size > 0 ? await client.get(webhookSets, name) : undefined;
      taken = [...pending.tallies.values()].filter((tally) => set && indexOf(set, tally) >= 0);
      if (!set || taken.length === 0) return false;
      for (const { revision } of taken) pending.tallies.delete(revision);
      const operations = taken.map((tally) => addition(set, tally, timestamp(clock.now())));
      await client.patch(webhookSets, set, operations, 'status');
    } catch (error) {
      for (const tally of taken) merge(pending, tally);
      if (hasCode(error, 409) && tries > 1) return this.write(name, pending, tries - 1);
      logger.warn("Could not write the counts of a set's shadows", { set: name, error: messageOf(error) });
    }
    return true;
  }
}

function merge({ tallies }: Pending, tally: Tally): void {
  const before = tallies.get(tally.revision)?.counts ?? NO_COUNTS;
  tallies.set(tally.revision, { ...tally, counts: addCounts(before, tally.counts) });
}
