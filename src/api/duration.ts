import type { z } from 'zod';
import { text, withRules } from './fields.js';

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const LONGEST = '876000h';

export const parseDuration = (duration: string): number =>
  [...duration.matchAll(/([\d.]+)(ms|s|m|h)/g)].reduce(
    (total, [, amount, unit = '']) => total + Number(amount) * (UNITS[unit] ?? NaN),
    0,
  );

/** A Go duration of at least `shortest`. */
export const duration = (shortest: string): z.ZodString =>
  withRules(
    text(32).regex(/^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$/, 'must be a duration in h, m, s or ms, such as 1h30m'),
    [
      {
        cel: `duration(self) >= duration('${shortest}') && duration(self) <= duration('${LONGEST}')`,
        holds: (value) =>
          parseDuration(value) >= parseDuration(shortest) && parseDuration(value) <= parseDuration(LONGEST),
        message: `must be a duration from ${shortest} to ${LONGEST}`,
      },
    ],
  );
