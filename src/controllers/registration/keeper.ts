import type { Finding } from '../../api/reasons.js';
import { digest } from '../../common/digest.js';
import { describe, type KubeObject, type Metadata, type Resource } from '../../kube/resources.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context } from '../context.js';
import { Contest, contestedFinding, rivalOf } from './contest.js';

export interface Upkeep {
  resource: Resource;
  metadata: Metadata;
  existing: KubeObject | undefined;
  /** Everything that we want of the object. */
  desired: unknown;
  inSync: boolean;
  write: () => Promise<KubeObject>;
}

/** Keeps one object as we want it, telling our own edits from drift, and drift from a fight. */
export class Keeper {
  private readonly contest = new Contest();
  private settled?: { desired: string; resourceVersion?: string };
  private rival?: string;

  constructor(private readonly context: Context) {}

  /** Resolves to a finding while the object is contested. */
  async keep(
    run: Run,
    { resource, metadata, existing, desired, inSync, write }: Upkeep,
  ): Promise<Finding | undefined> {
    const { clock, client, announce } = this.context;
    const what = describe(resource, metadata);
    const wanted = digest(desired);
    const unedited = this.settled?.desired === wanted;
    const resourceVersion = existing?.metadata.resourceVersion;

    // Whatever the API server made of our own write is not drift, even where we did not foresee it.
    if (inSync || (unedited && existing && resourceVersion === this.settled?.resourceVersion)) {
      this.settled = { desired: wanted, resourceVersion };
    } else {
      const pause = unedited ? this.contest.pause(clock.monotonic()) : 0;
      if (unedited && this.contest.contested) {
        const live = await client.get(resource, metadata.name, metadata.namespace, { metadataOnly: true });
        this.rival = (live && rivalOf(live.metadata)) ?? this.rival;
      }
      if (pause > 0) {
        run.again(pause);
        return contestedFinding(what, this.rival);
      }
      this.settled = { desired: wanted, resourceVersion: (await write()).metadata.resourceVersion };
      if (unedited) this.contest.repaired(clock.monotonic());
      if (unedited && !this.contest.contested)
        announce('Repaired', `Restored ${what}, which was ${existing ? 'edited' : 'deleted'}.`);
    }
    const remaining = this.contest.remaining(clock.monotonic());
    if (remaining <= 0 || !this.rival) return undefined;
    run.again(remaining);
    return contestedFinding(what, this.rival);
  }
}
