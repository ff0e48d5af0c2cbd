export function messageOf(error: unknown): string {
  // Node reports a host with several addresses as an AggregateError with no message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** Where in its author's files a built plugin threw, such as `plugin.ts:21`. Only such frames have no column. */
export const sourceLineOf = (error: unknown): string | undefined =>
  error instanceof Error ? /^ +at (?:.*? \()?([^:\n]+:\d+)\)?$/m.exec(String(error.stack))?.[1] : undefined;

/** An error as plain data for a log. */
export interface ErrorFields {
  error: string;
  /** The messages of `error.cause`, of its cause, and so on. */
  cause?: string;
  /** With those of its causes. */
  stack?: string;
}

const MOST_CAUSES = 5;

export function errorFields(error: unknown): ErrorFields {
  const causes: unknown[] = [];
  for (let last = error; last instanceof Error && last.cause !== undefined && causes.length < MOST_CAUSES;)
    causes.push((last = last.cause));
  // An object may be a whole response or resource, which its author did not mean to log.
  const textOf = (cause: unknown): string =>
    cause && typeof cause === 'object' && !(cause instanceof Error)
      ? 'an object that is no Error'
      : messageOf(cause);
  const stacks = [error, ...causes].flatMap((one) =>
    one instanceof Error && typeof one.stack === 'string' ? one.stack : [],
  );
  return {
    error: messageOf(error),
    ...(causes.length > 0 && { cause: causes.map(textOf).join(': ') }),
    ...(stacks.length > 0 && { stack: stacks.join('\nCaused by: ') }),
  };
}

/** What was asked for makes no sense. A command then exits with status 2, and with 1 after any other error. */
export class UsageError extends Error {}
