import type { Cancel, Clock } from '../common/clock.js';

/** Tells a handler that its call is out of time. An AbortSignal takes microseconds to make, so it waits for a reader. */
export class Deadline {
  passed = false;
  /** For a handler on another thread. */
  onPass?: () => void;
  private controller?: AbortController;

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.passed) this.abort();
    return this.controller.signal;
  }

  pass(): void {
    this.passed = true;
    this.abort();
    this.onPass?.();
  }

  private abort(): void {
    this.controller?.abort(new DOMException('the call has missed its deadline', 'TimeoutError'));
  }
}

/** Runs one call outside a server. Rejects when its time is up. */
export function within<T>(
  clock: Clock,
  ms: number,
  work: (deadline: Deadline) => T | Promise<T>,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const deadline = new Deadline();
    const end = clock.monotonic() + ms;
    const expire = (): void => {
      reject(new Error(`no answer within ${ms / 1000} s`));
      deadline.pass();
    };
    const cancel = clock.after(ms, expire);
    const finish = (): void => {
      cancel();
      // Work that blocks the thread also holds up the timer.
      if (!deadline.passed && clock.monotonic() > end) expire();
    };
    void Promise.resolve(deadline).then(work).finally(finish).then(resolve, reject);
  });
}

export interface Expiring {
  readonly route: object;
  readonly deadline: Deadline;
  /** On the monotonic clock. */
  readonly expiresAt: number;
  expire(): void;
}

const TICK_MS = 25;

/** One timer for all calls. Most end within a millisecond, and a timer each adds a twentieth to their cost. */
export class Deadlines {
  private readonly open = new Set<Expiring>();
  private readonly waiting = new Set<{ calls: Expiring[]; resolve: () => void }>();
  private ticking?: Cancel;

  constructor(private readonly clock: Clock) {}

  add(call: Expiring): void {
    this.open.add(call);
    this.ticking ??= this.clock.after(TICK_MS, this.tick);
  }

  delete(call: Expiring): void {
    this.open.delete(call);
  }

  /** Resolves within a tick of when the calls that are now open on `route` have ended. */
  ended(route: object): Promise<void> {
    const calls = [...this.open].filter((call) => call.route === route);
    return new Promise((resolve) => (calls.length > 0 ? this.waiting.add({ calls, resolve }) : resolve()));
  }

  /** Gives up on every open call. */
  clear(): void {
    for (const { deadline } of this.open) deadline.pass();
    this.open.clear();
    this.wake();
  }

  private wake(): void {
    for (const waiter of this.waiting) {
      if (waiter.calls.some((call) => this.open.has(call))) continue;
      this.waiting.delete(waiter);
      waiter.resolve();
    }
  }

  private readonly tick = (): void => {
    const now = this.clock.monotonic();
    for (const call of this.open) if (call.expiresAt <= now && this.open.delete(call)) call.expire();
    this.wake();
    this.ticking = this.open.size > 0 ? this.clock.after(TICK_MS, this.tick) : undefined;
  };
}
