import { setTimeout as sleep } from 'node:timers/promises';

const INTERVAL = 50;

/** Repeats `check` until it holds or `timeout` milliseconds have passed, and says which. */
export async function holdsWithin(
  timeout: number,
  check: (elapsed: number) => Promise<unknown>,
): Promise<boolean> {
  const start = performance.now();
  for (;;) {
    const elapsed = performance.now() - start;
    if (await check(elapsed)) return true;
    if (elapsed > timeout) return false;
    await sleep(Math.max(INTERVAL, elapsed / 40));
  }
}

/** For what the API server does within moments, unless it is broken. */
export async function waitFor(what: string, check: (elapsed: number) => Promise<unknown>): Promise<void> {
  if (!(await holdsWithin(60_000, check))) throw new Error(`gave up waiting for ${what} after 60s`);
}
