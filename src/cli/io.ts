import type { Readable, Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import type { Output } from './options.js';
import { printJson } from '../common/json.js';

/** What a command knows of the process around it. */
export interface Io {
  stdin: Readable;
  stdout: Writable & { isTTY?: boolean };
  stderr: Writable & { isTTY?: boolean };
  env: NodeJS.ProcessEnv;
  cwd: string;
  /** The status to exit with once the command returns: 0 fine, 1 findings or failure. */
  exitCode: number;
}

/** Two folders above this module, in src/cli and in dist/chunks alike. */
export const PACKAGE_ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Resolves when the user wants the command to end. From the call on, it must end itself. */
export const interruption = (): Promise<undefined> =>
  new Promise((wake) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => wake(undefined));
  });

/** Prints a report as `-o` asks, and fails the command unless it is ok. */
export function conclude<R extends { ok: boolean }>(
  io: Io,
  output: Output,
  report: R,
  print: (report: R) => string,
): void {
  io.stdout.write(output === 'json' ? `${printJson(report)}\n` : print(report));
  if (!report.ok) io.exitCode = 1;
}
