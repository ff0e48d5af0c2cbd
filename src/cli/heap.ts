import { subscribe } from 'node:diagnostics_channel';
import type { IncomingMessage } from 'node:http';
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

const COLLECTIONS_UNTIL_BUSY = 400;
// What an idle process collects, as for a scrape, must never add up to being busy.
const COLLECTION_FORGOTTEN_AFTER = 100;
const YOUNG_GENERATION_BYTES = 6e6;
const OLD_GENERATION_STEP_PERCENT = 20;
const LARGE_REQUEST_BYTES = 1e6;
const FREE_FOR = 60_000;

const youngGenerationSize = (): number =>
  getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')?.space_size ?? 0;

/**
 * V8 sizes its heap by the machine's memory, and an idle process gives little of it back. So the heap is kept
 * small, and a little less so while the process is busy. After a large request, such as a long list to convert,
 * it is left to V8.
 */
export function keepHeapSmall(): void {
  let collections = 0;
  let lastCollection = 0;
  let freeUntil = 0;
  const adjust = (): void => {
    const free = performance.now() < freeUntil;
    const cramped = collections >= COLLECTIONS_UNTIL_BUSY && youngGenerationSize() < YOUNG_GENERATION_BYTES;
    setFlagsFromString(`--semi-space-growth-factor=${free || cramped ? 2 : 1}`);
    setFlagsFromString(`--heap-growing-percent=${free ? 0 : OLD_GENERATION_STEP_PERCENT}`);
  };
  adjust();
  new PerformanceObserver((list) => {
    const now = performance.now();
    const remembered = Math.max(collections - (now - lastCollection) / COLLECTION_FORGOTTEN_AFTER, 0);
    collections = Math.min(remembered + list.getEntries().length, COLLECTIONS_UNTIL_BUSY);
    lastCollection = now;
    adjust();
  }).observe({ entryTypes: ['gc'] });
  subscribe('http.server.request.start', (message) => {
    const { headers } = (message as { request: IncomingMessage }).request;
    if (!(Number(headers['content-length']) > LARGE_REQUEST_BYTES)) return;
    freeUntil = performance.now() + FREE_FOR;
    adjust();
  });
}
