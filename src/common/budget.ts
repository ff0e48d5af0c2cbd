import { totalmem } from 'node:os';

export const MIB = 2 ** 20;

/** How a replica divides its memory, in bytes. Every bound on what it holds for someone comes from here. */
export interface Budget {
  /** The container's limit. */
  total: number;
  /** The control thread's heap. */
  controlHeap: number;
  /** Request bodies in flight, with what is made of them. */
  bodies: number;
  /** The threads of all plugin modules, at rest. */
  modules: number;
  /** The heap and Buffers of one plugin module. */
  oneModule: number;
  /** The reviews that all shadows have yet to judge. */
  shadows: number;
  /** What one thread may log at once, and again in each ten seconds. */
  log: number;
}

// The more a heap may have, the longer V8 lets garbage lie.
const MOST_FOR_HEAPS = 2048 * MIB;

/** The shares add up to more than the whole: the heaps' are ceilings, which a replica at work stays far below. */
export function budgetOf(total: number): Budget {
  const capped = Math.min(total, MOST_FOR_HEAPS);
  const share = (bytes: number, leastMib: number): number =>
    Math.max(Math.floor(bytes / MIB), leastMib) * MIB;
  return {
    total,
    controlHeap: share(capped / 2, 128),
    bodies: share(total / 4, 64),
    modules: share(total / 2, 128),
    oneModule: share(capped / 4, 128),
    shadows: share(capped / 64, 8),
    log: share(capped / 1024, 1),
  };
}

/** Where there is no limit, the machine's memory counts. */
export const containerBudget = (): Budget =>
  budgetOf(Math.min(process.constrainedMemory() || Infinity, totalmem()));
