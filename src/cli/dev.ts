import type { Command } from 'commander';
import { type Io, UsageError } from '../common/io.js';
import type { Environment } from '../tools/test/environment.js';
import { type TestOptions, withTestOptions } from './test-options.js';
import { notRun } from './reports/test.js';
import { publish, readSuite, withEnvironment } from './test-session.js';
import { fingerprint, nextChange } from '../tools/test/watch.js';

export function addDevCommand(program: Command, io: Io): void {
  const command = program
    .command('dev')
    .description('keep a throwaway control plane up, and apply and test the files as they change');
  withTestOptions(command, async (options) => {
    if (options.filename.includes('-'))
      throw new UsageError('dev cannot watch standard input; give it files');
    await withEnvironment(options, io, (environment, signal) => develop(environment, options, io, signal));
  });
}

async function develop(
  environment: Environment,
  options: TestOptions,
  io: Io,
  signal: AbortSignal,
): Promise<never> {
  const { kubeconfig, dir } = environment.plane;
  io.stdout.write(`The control plane is up, with logs in ${dir}. In another terminal:\n`);
  io.stdout.write(`export KUBECONFIG=${shellWord(kubeconfig)}\n\n`);
  const read = (): Promise<string> => fingerprint(options, io.cwd);
  // Taken before the files are read, so that an edit during a run starts another.
  for (let known = await read(); ;) {
    const suite = await readSuite(options, io);
    const report = suite.problems.length > 0 ? notRun(suite.problems) : await environment.run(suite);
    signal.throwIfAborted();
    await publish(report, options, io);
    io.stdout.write('Watching for changes. Ctrl-C stops.\n');
    known = await nextChange(known, read, signal);
    io.stdout.write('\nThe files changed.\n');
  }
}

const shellWord = (text: string): string =>
  /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
