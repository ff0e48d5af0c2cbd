import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Clock } from '../common/clock.js';
import type { Headroom } from './headroom.js';

/**
 * Starts tasks one per turn of the event loop, which also answers admission calls: a thousand
 * reconcilers that wake together must not stand in their way. The next task waits `patience`
 * milliseconds at most for the one before it, so a task that hangs holds up nothing.
 */
export class Pacer {
  private readonly line = pLimit(1);

  constructor(
    private readonly clock: Clock,
    private readonly options: { patience?: number; headroom?: Headroom } = {},
  ) {}

  run<T>(task: () => Promise<T>): Promise<T> {
    const { patience, headroom } = this.options;
    return new Promise((resolve) => {
      void this.line(async () => {
        await headroom?.leave();
        await nextTurn();
        const result = task();
        resolve(result);
        if (!patience) return;
        await new Promise<void>((proceed) => {
          const cancel = this.clock.after(patience, proceed);
          void Promise.allSettled([result]).then(() => {
            cancel();
            proceed();
          });
        });
      });
    });
  }
}
