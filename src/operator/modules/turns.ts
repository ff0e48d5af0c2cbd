import { Limiter } from '../../common/limiter.js';

interface Turn {
  begun: Promise<void>;
  holders: number;
  end(): void;
}

/** Lets a few modules at a time do something. All work for one module shares a turn, since it shares a thread. */
export class ModuleTurns {
  private readonly limiter: Limiter;
  private readonly turns = new Map<string, Turn>();

  constructor(atOnce: number) {
    this.limiter = new Limiter(atOnce);
  }

  /** Resolves, once it is the module's turn, to the function that leaves it. Call that once. */
  async take(module: string): Promise<() => void> {
    const turn = this.turns.get(module) ?? this.queue(module);
    turn.holders++;
    await turn.begun;
    return () => {
      if (--turn.holders > 0) return;
      this.turns.delete(module);
      turn.end();
    };
  }

  private queue(module: string): Turn {
    let end!: () => void;
    const ended = new Promise<void>((resolve) => (end = resolve));
    const begun = new Promise<void>((begin) => void this.limiter.run(() => (begin(), ended), module));
    const turn = { begun, holders: 0, end };
    this.turns.set(module, turn);
    return turn;
  }
}
