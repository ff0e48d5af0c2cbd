import { setImmediate as nextTurn } from 'node:timers/promises';
import { Limiter } from '../common/limiter.js';

/**
 * Gives each turn of the event loop to one set. If a hundred sets all ran in one turn, every step of another
 * set's edit would wait for all of them.
 */
export class Turns {
  private readonly limiter = new Limiter(1);
  private readonly waiting = new Map<string, Promise<void>>();

  /** Resolves in the set's next turn, for all who wait for it. */
  next(set: string): Promise<void> {
    const turn =
      this.waiting.get(set) ?? this.limiter.run(nextTurn, set).then(() => void this.waiting.delete(set));
    this.waiting.set(set, turn);
    return turn;
  }
}
