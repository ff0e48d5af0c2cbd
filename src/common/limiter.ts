interface Flow {
  waiting: (() => void)[];
  running: number;
  started: number;
}

/**
 * Limits how many tasks run at once, and shares that fairly between flows, such as sets. The flow that has started
 * the fewest tasks since the limiter was last idle goes next, so a small edit does not wait behind a large one.
 */
export class Limiter {
  private readonly flows = new Map<string | undefined, Flow>();
  private running = 0;

  /** `perFlow` keeps a flow whose tasks hang from taking every slot. Tasks without a flow may take them all. */
  constructor(
    private readonly slots: number,
    private readonly perFlow = slots,
  ) {}

  async run<T>(task: () => T | Promise<T>, name?: string): Promise<T> {
    const flow = this.flows.get(name) ?? { waiting: [], running: 0, started: 0 };
    this.flows.set(name, flow);
    await new Promise<void>((start) => {
      flow.waiting.push(start);
      this.startNext();
    });
    try {
      return await task();
    } finally {
      flow.running--;
      this.running--;
      this.startNext();
      if (this.running === 0) this.flows.clear();
    }
  }

  /** Resolves to the results in the order of `items`. */
  map<I, T>(items: Iterable<I>, task: (item: I) => Promise<T>): Promise<T[]> {
    return Promise.all(Array.from(items, (item) => this.run(() => task(item))));
  }

  private startNext(): void {
    if (this.running === this.slots) return;
    let next: Flow | undefined;
    for (const [name, flow] of this.flows) {
      const eligible = flow.waiting.length > 0 && (name === undefined || flow.running < this.perFlow);
      if (eligible && (!next || flow.started < next.started)) next = flow;
    }
    if (!next) return;
    this.running++;
    next.running++;
    next.started++;
    next.waiting.shift()?.();
  }
}
