import { backoff } from '../common/clock.js';

// A wrong Retry-After header must not stop a cache for hours.
const LONGEST_RETRY_AFTER = 60_000;

/** A Retry-After header, which holds seconds or a date, in milliseconds from `now`. */
export function parseRetryAfter(header: string | undefined, now: number): number | undefined {
  if (!header) return undefined;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, 0), LONGEST_RETRY_AFTER);
}

/** How long to wait before a refused request is sent again. Undefined if it must not be. */
export function retryDelay(
  method: string,
  { code, retryAfter }: { code: number; retryAfter?: number },
  failures: number,
): number | undefined {
  const [throttled, invited] = [code === 429, retryAfter !== undefined];
  // A write that got a 5xx may have been stored, and a bare 429 may be a webhook's denial.
  const safe = method === 'GET' ? throttled || (code >= 500 && invited) : throttled && invited;
  return safe ? Math.max(retryAfter ?? 0, backoff(failures, 250, 4000)) : undefined;
}
