import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { closeSync, fstatSync, openSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { messageOf } from '../common/errors.js';
import { withoutPathSecrets } from '../common/secret-path.js';
import { holdsWithin } from '../common/wait.js';

const START_TIMEOUT = 120_000;

/** Runs a program to its end, with no shell. Resolves with its output and rejects with its error output. */
export function run(program: string, args: string[], input?: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { maxBuffer: Infinity }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      reject(new Error(`${basename(program)}: ${stderr.trim() || error.message}`, { cause: error }));
    });
    // A program may end before it has read its input; its exit status says why.
    child.stdin?.on('error', () => {}).end(input);
  });
}

// The kernel closes a child's standard input when this process ends, even by SIGKILL, which runs no exit handler.
const DIE_WITH_PARENT = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@"';
const REMOVE_AFTER_PARENT = 'read -r _; sleep 1; rm -rf "$1"';

/** Removes `dir` once this process has ended. Returns a function that calls that off. */
export function removeAfterExit(dir: string): () => void {
  const janitor = spawn('sh', ['-c', REMOVE_AFTER_PARENT, 'sh', dir], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  janitor.unref();
  return () => janitor.kill('SIGKILL');
}

/** Default: those of this process. */
export interface Surroundings {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

/** A server that logs to a file and never outlives this process. */
export class Daemon {
  readonly exited: Promise<unknown>;
  private readonly child: ChildProcess;
  private readonly title: string;
  private readonly logStart: number;

  constructor(
    program: string,
    args: string[],
    private readonly log: string,
    { title = basename(program), env, cwd }: Surroundings & { title?: string } = {},
  ) {
    this.title = title;
    const output = openSync(log, 'a');
    this.logStart = fstatSync(output).size;
    // `detached` gives the child its own process group, so its `kill 0` reaches nothing else.
    this.child = spawn('sh', ['-c', DIE_WITH_PARENT, 'sh', program, ...args], {
      env,
      cwd,
      detached: true,
      stdio: ['pipe', output, output],
    });
    closeSync(output);
    this.exited = new Promise((resolve) => this.child.once('exit', resolve));
  }

  get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Repeats `check` until it resolves. Fails with the end of the log if the server ends or takes too long. */
  async until(check: () => Promise<unknown>): Promise<void> {
    let reason = '';
    const passes = (): Promise<boolean> =>
      check().then(
        () => true,
        (error: unknown) => {
          if (!this.running) throw this.failure('exited');
          reason = messageOf(error);
          return false;
        },
      );
    if (!(await holdsWithin(START_TIMEOUT, passes, { interval: 100 })))
      throw this.failure(`is not ready (${reason})`);
  }

  async stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    // SIGKILL goes to the whole group, so that nothing which a shell started still holds a port.
    if (signal === 'SIGKILL' && this.running && this.child.pid) process.kill(-this.child.pid, signal);
    else this.child.kill(signal);
    await this.exited;
  }

  /** What it has logged so far. */
  lines(): string[] {
    return readFileSync(this.log).subarray(this.logStart).toString().trimEnd().split('\n');
  }

  failure(what: string): Error {
    const tail = this.lines().slice(-15).join('\n');
    return new Error(`${this.title} ${what}. Its log ends:\n${withoutPathSecrets(tail)}`);
  }
}
