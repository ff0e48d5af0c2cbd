import { isContainer } from '../common/json.js';

/** About a tenth of a second, and so at most 2 MB of output. */
const MOST_WORK = 2_000_000;
/** Some of the checks for conflicts compare items in pairs. */
const MOST_FIELDS = 20_000;
// A patch repeats the path of each field that it changes.
const PATH_PER_FIELD = 100;

/**
 * Bounds what one call may cost, where the author of the steps is not trusted with the thread that answers every call.
 * A unit is a field that is visited, or a character that is read or written.
 */
export class Meter {
  private spent = 0;
  /** The size of the object that was sent. */
  fields = 0;

  constructor(sent: unknown) {
    this.count(sent, 0);
  }

  spend(units: number): void {
    if ((this.spent += units) > MOST_WORK)
      throw new Error(
        'the steps do more work on this object than a NamespacedWebhookSet may; narrow their paths',
      );
  }

  /** Stops early, as a value that shares its parts can be far larger than it looks. */
  weigh(value: unknown): void {
    this.spend(typeof value === 'string' ? value.length + 1 : 1);
    if (!isContainer(value)) return;
    for (const [key, child] of Object.entries(value)) {
      this.spend(key.length);
      this.weigh(child);
    }
  }

  private count(value: unknown, pathLength: number): void {
    if ((this.fields += Math.max(1, pathLength / PATH_PER_FIELD)) > MOST_FIELDS)
      throw new Error(`the steps of a NamespacedWebhookSet take objects of at most ${MOST_FIELDS} fields`);
    if (!isContainer(value)) return;
    for (const [key, child] of Object.entries(value)) this.count(child, pathLength + key.length + 1);
  }
}
