import type { Command } from 'commander';
import { messageOf } from '../common/errors.js';
import type { Io } from '../common/io.js';
import { type TestOptions, withTestOptions } from './test-options.js';
import { isPassing, notRun, problem, type Report } from './reports/test.js';
import { publish, readSuite, withEnvironment } from './test-session.js';

export function addTestCommand(program: Command, io: Io): void {
  const command = program
    .command('test')
    .description('run WebhookSetTest cases on a throwaway control plane');
  withTestOptions(command, async (options) => {
    const report = await test(options, io).catch((error) => notRun([problem(messageOf(error))]));
    await publish(report, options, io);
    if (!isPassing(report)) io.exitCode = 1;
  });
}

async function test(options: TestOptions, io: Io): Promise<Report> {
  const suite = await readSuite(options, io);
  if (suite.problems.length > 0) return notRun(suite.problems);
  if (suite.cases.length === 0)
    return notRun([problem(`there is no case in ${options.filename.join(', ')}; add a WebhookSetTest`)]);
  const report = await withEnvironment(options, io, (environment) => environment.run(suite));
  return report ?? notRun([problem('interrupted')]);
}
