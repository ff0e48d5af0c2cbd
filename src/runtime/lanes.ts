import pLimit, { type LimitFunction } from 'p-limit';
import type { Cancel } from '../common/clock.js';
import { Shared } from '../common/shared.js';

/** Limits how many callers are at work for each key, so that those of a slow one hold up no other. */
export class Lanes {
  private readonly lanes = new Shared<{ limit: LimitFunction; stop(): void }>();

  constructor(private readonly width: number) {}

  /** Resolves once there is room, to a function that leaves the lane. */
  enter(key: string): Promise<Cancel> {
    const { value, release } = this.lanes.borrow(key, () => ({ limit: pLimit(this.width), stop() {} }));
    return new Promise((entered) => {
      void value.limit(() => new Promise<void>((leave) => entered(() => leave()))).then(release);
    });
  }
}
