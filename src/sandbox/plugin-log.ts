// What the operator's log says about an author's code. The log itself goes with the control plane.
import * as z from 'zod';
import type { Diagnostic } from '../manifests/diagnostic.js';

const MOST_NOTES = 10;

const crashAtLoad = z.object({
  message: z.literal('A plugin module crashed'),
  cause: z.literal('load'),
  // On a busy machine, an import that ran out of time may pass when the operator tries again.
  error: z.string().refine((text) => !text.includes('no result within')),
});

const failedCall = z.object({
  message: z.literal('Call failed'),
  set: z.string(),
  webhook: z.string(),
  error: z.string(),
  cause: z.string().optional(),
  stack: z.string().default(''),
});

const entriesIn = <T>(lines: string[], schema: z.ZodType<T>): T[] =>
  lines.flatMap((line) => {
    try {
      return schema.safeParse(JSON.parse(line)).data ?? [];
    } catch {
      // A plugin may print anything.
      return [];
    }
  });

export const loadFailureIn = (lines: string[]): string | undefined => entriesIn(lines, crashAtLoad)[0]?.error;

/** What a failed call's answer leaves out: its cause, and the frames that are not in the files under `ownUrl`. */
export function failedCallsIn(lines: string[], ownUrl: string): Diagnostic[] {
  const isAuthors = (frame: string): boolean =>
    /^ +at .*:\d+\)?$/.test(frame) && !frame.includes(ownUrl) && !/[( ]node:/.test(frame);
  const messages = entriesIn(lines, failedCall).flatMap(({ set, webhook, error, cause, stack }) => {
    const frames = new Set(stack.split('\n').filter(isAuthors));
    const summary = `webhook ${set}/${webhook} failed: ${error}${cause ? `: ${cause}` : ''}`;
    return frames.size > 0 ? [summary, ...frames].join('\n') : [];
  });
  return [...new Set(messages)].slice(0, MOST_NOTES).map((message) => ({ severity: 'note', message }));
}
