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
  /** The calls that have timed out, and still wait for one module's thread. */
  backlog: number;
  /** What one module's thread may log and print in a second. */
  log: number;
}

/** How many threads the modules of `plugin.code` may have. */
export interface ModuleLimits {
  /** No edit that needs a further thread is accepted past this. */
  accepted: number;
  /** No more are started. Only what was accepted under a higher limit, or by an earlier release, gets here. */
  running: number;
}

// The more a heap may have, the longer V8 lets garbage lie.
const MOST_FOR_HEAPS = 2048 * MIB;
// Where a container has no limit, the machine's memory is not all ours.
const MOST_FOR_BODIES = 1024 * MIB;

/** The shares add up to more than the whole: the heaps' are ceilings, which a replica at work stays far below. */
export function budgetOf(total: number): Budget {
  const capped = Math.min(total, MOST_FOR_HEAPS);
  const share = (bytes: number, leastMib: number): number =>
    Math.max(Math.floor(bytes / MIB), leastMib) * MIB;
  return {
    total,
    controlHeap: share(capped / 2, 128),
    bodies: share(Math.min(total / 4, MOST_FOR_BODIES), 64),
    modules: share(total / 2, 128),
    oneModule: share(capped / 4, 128),
    shadows: share(capped / 64, 8),
    backlog: share(capped / 64, 8),
    log: Math.floor(capped / 2048),
  };
}

/** Where there is no limit, the machine's memory counts. */
export const containerBudget = (): Budget =>
  budgetOf(Math.min(process.constrainedMemory() || Infinity, totalmem()));

const IDLE_REPLICA = 120 * MIB;
const IDLE_THREAD = 25 * MIB;
const WORKING_THREAD = 30 * MIB;
// For the checks and replacements of an edit.
const SPARE_THREADS = 5;
// So that a change of mode, which runs both versions for a while, can go ahead.
const RETIRING_THREADS = 2;

/** `fileModules` is the number of modules of `--plugin`, which come first. */
export function moduleLimitsOf({ total, modules }: Budget, fileModules = 0): ModuleLimits {
  const running = Math.max(Math.floor((total - IDLE_REPLICA) / IDLE_THREAD) - SPARE_THREADS, 4);
  const accepted = Math.min(Math.floor(modules / WORKING_THREAD), running - RETIRING_THREADS);
  return { accepted: Math.max(accepted - fileModules, 0), running };
}
