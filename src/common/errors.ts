export function messageOf(error: unknown): string {
  // Node reports a host with several addresses as an AggregateError with no message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** What was asked for makes no sense. A command then exits with status 2, and with 1 after any other error. */
export class UsageError extends Error {}
