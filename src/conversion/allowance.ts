// DEFLATE expands up to a thousandfold, and whoever may edit an object chooses what it expands to.

/** What one JSON value costs to parse and hold, in bytes of text. */
const VALUE_WEIGHT = 16;
/** Ordinary data weighs less than this for each byte of its annotation, and draws on no allowance. */
const FREE_RATIO = 64;
/** More than the heaviest annotation that can be written, so one object always converts. */
const ALLOWANCE = 160 * 2 ** 20;
const PAUSE_AFTER = 2 ** 20;

export class AllowanceSpent extends Error {}

/** Bounds what the annotations of one ConversionReview may expand to, beyond their own size. */
export class Allowance {
  private drawn = 0;
  private sincePause = 0;

  /** Throws rather than leave an object's kept data out. */
  charge(annotationBytes: number, expandedBytes: number, values: number): void {
    const weight = expandedBytes + VALUE_WEIGHT * values;
    this.sincePause += weight;
    this.drawn += Math.max(weight - FREE_RATIO * annotationBytes, 0);
    if (this.drawn <= ALLOWANCE) return;
    throw new AllowanceSpent(
      `the kept data of this list's objects expands too far, here from ${annotationBytes} bytes to ${expandedBytes}; list fewer objects at a time, or remove the annotation if it is forged`,
    );
  }

  /** True once for each stretch of work, after which other requests should have a turn. */
  wantsPause(): boolean {
    if (this.sincePause < PAUSE_AFTER) return false;
    this.sincePause = 0;
    return true;
  }
}

const LISTS = 64;

/** The batches of a long list share an allowance. Nothing says when a list ends, so the latest few are remembered. */
export class Allowances {
  private readonly lists = new Map<string, Allowance>();

  of(list: string | undefined): Allowance {
    if (list === undefined) return new Allowance();
    const allowance = this.lists.get(list) ?? new Allowance();
    this.lists.delete(list);
    this.lists.set(list, allowance);
    if (this.lists.size > LISTS) this.lists.delete(this.lists.keys().next().value as string);
    return allowance;
  }
}
