import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { type Budget, MIB } from '../../common/budget.js';
import type { Cancel, Clock } from '../../common/clock.js';

/** A module's thread. Sizes are in bytes. */
export interface WatchedThread {
  /** Runs `heldByThread` on it. */
  held(collectAbove: number): Promise<number>;
  /** How often it has touched a new page of memory. Undefined where the system does not tell. */
  pageFaults(): number | undefined;
  end(cause: string): void;
}

export interface MemoryWatchOptions {
  budget: Pick<Budget, 'total' | 'modules' | 'oneModule'>;
  /** The resident memory of the whole process. */
  resident(): number;
  /** The part of it that the watching thread uses itself. */
  own(): number;
  /** Of the whole process. */
  pageFaults(): number;
  clock: Clock;
}

interface Watched {
  held: number;
  /** Since it was asked, while it has not answered. */
  silent?: { leastUnexplained: number; threadFaults: number; processFaults: number };
}

const TICK = 50;
const QUESTIONS_PER_LIMIT = 8;
const NEARLY_FULL = 7 / 8;
// The garbage collector's helpers touch pages on a thread's behalf.
const LEAST_SHARE_OF_FAULTS = 1 / 4;

/**
 * Holds modules to their memory limits. V8's own limit cannot: it leaves out Buffers, and ends the whole process when
 * a large array or Map grows past it. So the threads are asked whenever the process has grown.
 */
export class MemoryWatch {
  private readonly threads = new Map<WatchedThread, Watched>();
  private baseline = 0;
  /** The sum of each thread's last answer, also of those that have ended. */
  private answered = 0;
  private cancelTick?: Cancel;

  constructor(private readonly options: MemoryWatchOptions) {}

  add(thread: WatchedThread): Cancel {
    if (this.threads.size === 0) {
      this.baseline = this.options.resident();
      this.cancelTick = this.options.clock.after(TICK, this.tick);
    }
    this.threads.set(thread, { held: 0 });
    return () => {
      this.threads.delete(thread);
      if (this.threads.size === 0) this.cancelTick?.();
    };
  }

  private readonly tick = (): void => {
    const { budget, clock } = this.options;
    this.cancelTick = clock.after(TICK, this.tick);
    const resident = this.options.resident();
    this.judgeSilent(resident);
    this.baseline = Math.min(this.baseline, resident);
    if (resident - this.baseline < budget.oneModule / QUESTIONS_PER_LIMIT) return;
    this.baseline = resident;
    void this.askAll(resident);
  };

  private unexplained(resident: number): number {
    return resident - this.options.own() - this.answered;
  }

  /**
   * A thread that is too busy to answer is ended if the process grew by a whole limit that no other thread accounts
   * for, and it touched the new pages itself.
   */
  private judgeSilent(resident: number): void {
    for (const [thread, { silent }] of this.threads) {
      if (!silent) continue;
      const unexplained = this.unexplained(resident);
      silent.leastUnexplained = Math.min(silent.leastUnexplained, unexplained);
      if (unexplained - silent.leastUnexplained <= this.options.budget.oneModule) continue;
      const touched = (thread.pageFaults() ?? Infinity) - silent.threadFaults;
      if (touched >= (this.options.pageFaults() - silent.processFaults) * LEAST_SHARE_OF_FAULTS)
        thread.end(this.ownLimit);
    }
  }

  private async askAll(resident: number): Promise<void> {
    const { total, modules, oneModule } = this.options.budget;
    let nearlyFull = resident > total * NEARLY_FULL;
    const collectAbove = nearlyFull ? Math.min(modules / this.threads.size, oneModule) : oneModule;
    const free = [...this.threads].filter(([, { silent }]) => !silent);
    await Promise.all(
      free.map(async ([thread, watched]) => {
        await this.ask(thread, watched, resident, collectAbove);
        if (!nearlyFull || !this.isLargestOfTooMany(watched)) return;
        nearlyFull = false;
        thread.end(`all modules together may hold ${modules / MIB} MiB, and it held the most`);
      }),
    );
  }

  private async ask(
    thread: WatchedThread,
    watched: Watched,
    resident: number,
    collectAbove: number,
  ): Promise<void> {
    watched.silent = {
      leastUnexplained: this.unexplained(resident),
      threadFaults: thread.pageFaults() ?? 0,
      processFaults: this.options.pageFaults(),
    };
    // This fails only with the thread.
    const held = await thread.held(collectAbove).catch(() => watched.held);
    this.answered += held - watched.held;
    Object.assign(watched, { held, silent: undefined });
    if (held > this.options.budget.oneModule) thread.end(this.ownLimit);
  }

  /** Modules that each keep to their limit can still fill the container together. */
  private isLargestOfTooMany(candidate: Watched): boolean {
    const sizes = [...this.threads.values()].map(({ held }) => held);
    const together = sizes.reduce((sum, held) => sum + held, 0);
    return together > this.options.budget.modules && candidate.held === Math.max(...sizes);
  }

  private get ownLimit(): string {
    return `its limit is ${this.options.budget.oneModule / MIB} MiB`;
  }
}

/** This thread's heap and Buffers in bytes, garbage included. */
export function threadMemory(): number {
  const { total_physical_size, external_memory } = getHeapStatistics();
  return total_physical_size + external_memory;
}

/** What this thread's objects and Buffers take, in bytes. A result above `collectAbove` includes no garbage. */
export function heldByThread(collectAbove: number): number {
  const held = (): number => {
    const { used_heap_size, external_memory } = getHeapStatistics();
    return used_heap_size + external_memory;
  };
  const withGarbage = held();
  if (withGarbage <= collectAbove) return withGarbage;
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as () => void;
  // Buffers are counted as freed only when the next collection starts.
  collect();
  collect();
  return held();
}
