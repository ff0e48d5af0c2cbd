import { messageOf } from '../../common/errors.js';
import type { JsonObject } from '../../common/json.js';
import { Limiter } from '../../common/limiter.js';
import { type Crd, crds, type KubeObject, pathOf } from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { invalidFields } from '../../conversion/invalid.js';
import { keptFor } from './kept-data.js';
import { entriesOf, versionOf } from './managed-fields.js';
import { isSameSince, resourceAt } from './plan.js';
import { examine, type ObjectFailure, type RewriteOutcome, rewrite, type Rewriter } from './rewrite.js';
import { Tally } from './tally.js';

const PAGE_SIZE = 100;
const CONCURRENCY = 8;
const MOST_FAILURES_IN_A_ROW = 8;
const MOST_SWEEPS = 3;

export interface MigrationCounts {
  total: number;
  rewritten: number;
  /** Already stored in the storage version. A dry run cannot tell, and counts these as rewritten. */
  unchanged: number;
  deleted: number;
  failed: number;
  /** Those whose managedFields named the retiring version. */
  managedFields: number;
}

export type OnProgress = (done: number, total: number, pass: 'Examining' | 'Rewriting') => void;

/** One run over a CRD's objects. It keeps no state in the cluster, so it can be repeated from the start. */
export class Migration {
  readonly counts: MigrationCounts = {
    total: 0,
    rewritten: 0,
    unchanged: 0,
    deleted: 0,
    failed: 0,
    managedFields: 0,
  };
  readonly failures = new Tally('other errors');
  readonly lostData = new Tally('other fields');
  readonly keptData = new Tally('other fields');
  readonly invalid = new Tally('other fields');
  readonly unowned = new Tally('other fields');
  /** As it was last read. */
  crd: Crd;
  private failuresInARow = 0;
  /** The UIDs of objects that could not be examined, and so are not written. */
  private readonly unexamined = new Set<string | undefined>();

  constructor(
    private readonly rewriter: Rewriter,
    private readonly onProgress: OnProgress,
  ) {
    this.crd = rewriter.plan.crd;
  }

  /** Whether removing the version would drop data without leave, or leave an object with no version that it is valid in. */
  get wouldHarm(): boolean {
    const { state, allowDataLoss } = this.rewriter.plan;
    const drops = this.keptData.groups.length > 0 && !allowDataLoss;
    return state !== 'Removed' && (drops || this.invalid.groups.length > 0);
  }

  /** Throws if it has to stop. `storedVersions` is trimmed only if no object failed. */
  async run(doubted: string[]): Promise<void> {
    const { plan, dryRun } = this.rewriter;
    for (const version of doubted) await this.examineAll(version);
    await this.rewriteAll();
    if (this.counts.failed > 0) return;
    if (plan.state === 'Removed' && this.counts.managedFields === 0) {
      const known = [...plan.schemas.keys()].join(', ');
      throw new Error(`the CRD has no version ${plan.retiring}, and no object names it; it has ${known}`);
    }
    if (plan.state !== 'Served' && !dryRun) await this.sweep();
    // Until the version is served no more, its clients can still mend what stands in the way.
    const isHeld = plan.state === 'Unserved' && this.wouldHarm;
    if (this.counts.failed === 0 && !isHeld) await this.trim();
  }

  /** Throws if a rewrite would lose anything that this version shows. */
  private async examineAll(version: string): Promise<void> {
    this.counts.total = 0;
    await this.eachObject(version, 'Examining', async (object) => {
      this.counts.total++;
      if (this.unexamined.has(object.metadata.uid)) return;
      const outcome = await examine(object, version, this.rewriter);
      this.countFailure('message' in outcome ? outcome : undefined, object);
      if ('message' in outcome) this.unexamined.add(object.metadata.uid);
      else
        this.lostData.add(
          outcome.lost.map((field) => `${field} of ${version}`),
          object,
        );
    });
    if (this.lostData.groups.length > 0)
      throw new Error('nothing was written; mend the conversion, or pass --allow-data-loss');
  }

  private async rewriteAll(): Promise<void> {
    const { state, retiring, storage, schemas } = this.rewriter.plan;
    this.counts.total = 0;
    await this.eachObject(storage, 'Rewriting', async (object) => {
      this.counts.total++;
      if (this.unexamined.has(object.metadata.uid)) return;
      this.keptData.add(keptFor(retiring, object, schemas.get(retiring)), object);
      this.invalid.add(invalidFields(object as unknown as JsonObject, schemas.get(storage) ?? {}), object);
      const outcome =
        state === 'Removed' && !this.namesVersion(object) ? undefined : await this.rewrite(object);
      if (!outcome || outcome.result === 'Unchanged') this.counts.unchanged++;
      else if (outcome.result === 'Rewritten') this.counts.rewritten++;
      else if (outcome.result === 'Deleted') this.counts.deleted++;
    });
  }

  /** Looks again until no object names the version: a write that began while it was served may have ended since. */
  private async sweep(): Promise<void> {
    for (let sweeps = 0; sweeps < MOST_SWEEPS; sweeps++) {
      let found = false;
      await this.eachObject(this.rewriter.plan.storage, undefined, async (object) => {
        if (!this.namesVersion(object)) return;
        found = true;
        await this.rewrite(object);
      });
      if (!found || this.counts.failed > 0) return;
    }
    throw new Error(
      `something keeps writing managedFields that name ${this.rewriter.plan.retiring}; stop it first`,
    );
  }

  private async trim(): Promise<void> {
    const { client, plan, dryRun } = this.rewriter;
    for (let tries = 1; ; tries++) {
      await this.confirmCrd();
      const { metadata, status } = this.crd;
      if (!status?.storedVersions?.includes(plan.retiring)) return;
      const storedVersions = status.storedVersions.filter((version) => version !== plan.retiring);
      try {
        const trimmed = await client.send<Crd>({
          method: 'PATCH',
          path: `${pathOf(crds, undefined, metadata.name)}/status`,
          query: { dryRun: dryRun ? 'All' : undefined },
          contentType: 'application/merge-patch+json',
          body: { metadata: { resourceVersion: metadata.resourceVersion }, status: { storedVersions } },
        });
        if (!dryRun) this.crd = trimmed;
        return;
      } catch (error) {
        if (!hasCode(error, 409) || tries === 5)
          throw new Error(`cannot trim status.storedVersions: ${messageOf(error)}`, { cause: error });
      }
    }
  }

  private async eachObject(
    version: string,
    pass: Parameters<OnProgress>[2] | undefined,
    visit: (object: KubeObject) => Promise<void>,
  ): Promise<void> {
    const { client, plan } = this.rewriter;
    const limiter = new Limiter(CONCURRENCY);
    const isDown = (): boolean => this.failuresInARow >= MOST_FAILURES_IN_A_ROW;
    let done = 0;
    for await (const page of client.pages({ resource: resourceAt(plan.crd, version) }, PAGE_SIZE)) {
      // Waits for every visit, even after one throws, so that no write is in flight when the report is made.
      const visits = await Promise.allSettled(
        page.items.map((object) => limiter.run(() => (isDown() ? undefined : visit(object)))),
      );
      await this.confirmCrd();
      for (const visit of visits) if (visit.status === 'rejected') throw visit.reason;
      if (isDown())
        throw new Error(`${MOST_FAILURES_IN_A_ROW} objects in a row failed, so the others were not tried`);
      done += page.items.length;
      if (pass) this.onProgress(done, done + (page.remaining ?? 1), pass);
    }
  }

  private async rewrite(object: KubeObject): Promise<RewriteOutcome> {
    const outcome = await rewrite(object, this.rewriter);
    this.countFailure('message' in outcome ? outcome : undefined, object);
    if ('moved' in outcome) {
      if (outcome.moved) this.counts.managedFields++;
      this.unowned.add(outcome.unowned, object);
    }
    return outcome;
  }

  private countFailure(failure: ObjectFailure | undefined, object: KubeObject): void {
    if (failure?.result === 'Failed') this.failuresInARow++;
    // Once the limit is reached, objects are skipped. A late success must not reset the count and hide that.
    else if (this.failuresInARow < MOST_FAILURES_IN_A_ROW) this.failuresInARow = 0;
    if (!failure) return;
    this.counts.failed++;
    this.failures.add([failure.message.replaceAll(`"${object.metadata.name}"`, '"NAME"')], object);
  }

  private namesVersion(object: KubeObject): boolean {
    return entriesOf(object).some((entry) => versionOf(entry) === this.rewriter.plan.retiring);
  }

  private async confirmCrd(): Promise<void> {
    const now = await this.rewriter.client.get(crds, this.crd.metadata.name);
    const same = now && isSameSince(this.crd, now);
    this.crd = now ?? this.crd;
    if (!same)
      throw new Error('the CRD changed during the run, so objects may have been stored in another version');
  }
}
