import pLimit, { type LimitFunction } from 'p-limit';
import { Shared } from '../common/shared.js';

/** Limits how many tasks run at once for each key, so that those of a slow one hold up no other. */
export class Lanes {
  private readonly lanes = new Shared<{ limit: LimitFunction; stop(): void }>();

  constructor(private readonly width: number) {}

  run<T>(key: string, task: () => Promise<T>): Promise<T> {
    const { value, release } = this.lanes.borrow(key, () => ({ limit: pLimit(this.width), stop() {} }));
    return value.limit(task).finally(release);
  }
}
