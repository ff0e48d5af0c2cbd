import type { Readable, Writable } from 'node:stream';

/** What a command knows of the process around it. */
export interface Io {
  stdin: Readable;
  stdout: Writable & { isTTY?: boolean };
  stderr: Writable & { isTTY?: boolean };
  env: Record<string, string | undefined>;
  cwd: string;
  /** The status to exit with once the command returns: 0 fine, 1 findings or failure. */
  exitCode: number;
}

/** The command line is wrong: exit status 2. Any other error is printed as one line, with status 1. */
export class UsageError extends Error {}
