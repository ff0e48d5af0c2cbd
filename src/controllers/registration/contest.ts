import { type Finding, finding } from '../../api/reasons.js';
import { backoff } from '../../common/clock.js';
import type { Metadata } from '../../kube/resources.js';

const FREE_REPAIRS = 12;
const QUIET = 10_000;
const LONGEST_PAUSE = 30_000;

/** Notices that another writer keeps undoing our repairs, and slows us down so that the two do not spin. */
export class Contest {
  private repairs = 0;
  private lastRepair = -Infinity;
  private drifted = false;

  get contested(): boolean {
    return this.repairs >= FREE_REPAIRS;
  }

  /** How long a repair that is needed now has to wait. */
  pause(now: number): number {
    if (!this.drifted && now - this.lastRepair >= QUIET) this.repairs = 0;
    this.drifted = true;
    return this.contested
      ? this.lastRepair + backoff(this.repairs - FREE_REPAIRS + 1, 1000, LONGEST_PAUSE) - now
      : 0;
  }

  repaired(now: number): void {
    this.repairs++;
    this.lastRepair = now;
    this.drifted = false;
  }

  /** While the object is as we want it: how much longer it has to stay so for the contest to be over. */
  remaining(now: number): number {
    this.drifted = false;
    const left = this.lastRepair + QUIET - now;
    if (left <= 0) this.repairs = 0;
    return this.contested ? left : 0;
  }
}

/** The manager, other than us, that wrote last. */
export function rivalOf({ managedFields = [] }: Metadata): string | undefined {
  return managedFields
    .filter(({ manager, subresource }) => manager !== 'webhookset' && !subresource)
    .sort((a, b) => (a.time ?? '').localeCompare(b.time ?? ''))
    .at(-1)?.manager;
}

export const contestedFinding = (what: string, rival = 'another writer'): Finding =>
  finding(
    'Contested',
    `${what} keeps being overwritten by ${JSON.stringify(rival)}, so repairs are slowed down. Stop it from managing those fields.`,
  );
