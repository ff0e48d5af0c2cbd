import { systemClock } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { type Deadline, within } from '../../server/deadlines.js';
import type { Awaitable } from '../../server/plugin.js';
import type { Change } from '../../common/diff.js';
import type { Checked } from './sets.js';

/** What one webhook does to an object. */
export interface Effect {
  /** `SET/WEBHOOK`. */
  webhook: string;
  /** For a conversion, the version. */
  to?: string;
  changes: Change[];
  /** Why it was not run, what it warned of, or what the result rests on. */
  notes: string[];
  /** A denial, or the handler's error. */
  failure?: string;
}

/** Says what leaves an effect in doubt. */
export type Doubt = (effect: Effect, message: string) => void;

export const NO_BACKEND = 'its backend cannot run here';

export const effectOf = ({ set, webhook }: Checked): Effect => ({
  webhook: `${set}/${webhook.name}`,
  changes: [],
  notes: [],
});

export const notRun = (effect: Effect, why: string): Effect => ({ ...effect, notes: [`not run: ${why}`] });

/** For a webhook that does not fit the schema. */
export const leftOut = (webhook: string): Effect =>
  notRun({ webhook, changes: [], notes: [] }, 'it has an error, so what it matches is not known');

/** A handler that throws or hangs fails its own effect only. */
export async function attempt(
  effect: Effect,
  { webhook, loaded }: Checked,
  work: (deadline: Deadline) => Awaitable<void>,
): Promise<void> {
  const { timeoutSeconds = 10 } = webhook;
  try {
    await loaded?.revive?.();
    await within(systemClock, timeoutSeconds * 1000, work);
  } catch (error) {
    effect.failure = messageOf(error);
  }
}
