import { type Clock, sleep, systemClock } from './clock.js';

/** Repeats `check` until it holds or `timeout` milliseconds have passed, and says which. A long wait asks less often. */
export async function holdsWithin(
  timeout: number,
  check: (elapsed: number) => Promise<unknown>,
  { clock = systemClock, interval }: { clock?: Clock; interval?: number } = {},
): Promise<boolean> {
  const start = clock.monotonic();
  for (;;) {
    const elapsed = clock.monotonic() - start;
    if (await check(elapsed)) return true;
    if (elapsed > timeout) return false;
    await sleep(clock, interval ?? Math.max(50, elapsed / 40));
  }
}

/** For what the API server does within moments, unless it is broken. */
export async function waitFor(what: string, check: (elapsed: number) => Promise<unknown>): Promise<void> {
  if (!(await holdsWithin(60_000, check))) throw new Error(`gave up waiting for ${what} after 60s`);
}
