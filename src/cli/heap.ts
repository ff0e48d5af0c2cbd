import { PerformanceObserver } from 'node:perf_hooks';
import { setFlagsFromString } from 'node:v8';

const COLLECTIONS_UNTIL_BUSY = 400;

/**
 * Starting up would grow V8's young generation by 16 MB, which an idle process never gives back. A busy
 * one needs that room, or spends its time collecting. So it may grow once it has been collected often.
 */
export function growHeapOnlyWhenBusy(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  let collections = 0;
  const observer = new PerformanceObserver((list) => {
    collections += list.getEntries().length;
    if (collections < COLLECTIONS_UNTIL_BUSY) return;
    setFlagsFromString('--semi-space-growth-factor=2');
    observer.disconnect();
  });
  observer.observe({ entryTypes: ['gc'] });
}
