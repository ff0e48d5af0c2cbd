import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

const COLLECTIONS_UNTIL_BUSY = 400;
const YOUNG_GENERATION_BYTES = 12e6;

const youngGenerationSize = (): number =>
  getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')?.space_size ?? 0;

/**
 * V8 sizes its heap by the machine's memory, and an idle process gives little of it back. So the young
 * generation grows only once it has been collected often, and only so far, and the old one in small steps.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=30');
  setFlagsFromString('--semi-space-growth-factor=1');
  let collections = 0;
  new PerformanceObserver((list) => {
    collections += list.getEntries().length;
    const grow = collections >= COLLECTIONS_UNTIL_BUSY && youngGenerationSize() < YOUNG_GENERATION_BYTES;
    setFlagsFromString(`--semi-space-growth-factor=${grow ? 2 : 1}`);
  }).observe({ entryTypes: ['gc'] });
}
