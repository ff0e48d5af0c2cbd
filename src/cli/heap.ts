import { Script } from 'node:vm';
import type { ResourceLimits } from 'node:worker_threads';
import { type Budget, MIB } from '../common/budget.js';

// Large enough that most of what a request or a run makes is garbage before it is collected.
const YOUNG = 24;

// Node sizes the main thread's heap from the same limit.
export const controlHeap = (budget: Budget): ResourceLimits => ({
  maxOldGenerationSizeMb: budget.controlHeap / MIB,
  // A small container has no room for it beside its modules.
  maxYoungGenerationSizeMb: budget.total < 1024 * MIB ? 6 : YOUNG,
});

/** Far enough above a module's share that a list which doubles in size does not get here first. */
export const pluginHeap = (budget: Budget): ResourceLimits => ({
  maxOldGenerationSizeMb: (3 * budget.oneModule) / MIB + 1024,
  maxYoungGenerationSizeMb: YOUNG,
});

/** It holds a few objects at a time, but their kept data may expand. */
export const listHeap = (budget: Budget): ResourceLimits => ({
  maxOldGenerationSizeMb: budget.controlHeap / MIB,
  maxYoungGenerationSizeMb: YOUNG,
});

/**
 * V8 gives memory back once a thread allocates little. That of Node 24 takes a rate of zero in its C++ heap for a high
 * one, and so keeps what a burst took. A Script is allocated there.
 */
export function letHeapShrink(): void {
  const allocate = (): unknown => new Script('');
  allocate();
  setInterval(allocate, 10_000).unref();
}
