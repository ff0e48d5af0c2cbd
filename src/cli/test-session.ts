import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type { Io } from '../common/io.js';
import { readManifests } from '../manifests/read.js';
import { Environment } from '../tools/test/environment.js';
import { printJunit } from './reports/junit.js';
import type { TestOptions } from './test-options.js';
import { duplicatesIn, isCalled } from '../tools/test/plan.js';
import { printReport, problem, type Report } from './reports/test.js';
import { prepareControlPlane } from '../control-plane/servers.js';
import { type Suite, suiteOf } from '../tools/test/suite.js';

export async function readSuite({ filename, backend = [] }: TestOptions, io: Io): Promise<Suite> {
  const suite = suiteOf(await readManifests(filename, io), filename.join(', '));
  if (suite.problems.length > 0) return suite;
  const unused = backend
    .filter((service) => !isCalled(service, suite.objects))
    .map(({ namespace, name }) =>
      problem(`--backend names the Service ${namespace}/${name}, which no webhook calls`),
    );
  return { ...suite, problems: [...duplicatesIn(suite.objects), ...unused] };
}

export async function publish(report: Report, { junit }: TestOptions, io: Io): Promise<void> {
  io.stdout.write(printReport(report));
  if (junit === undefined) return;
  const file = resolve(io.cwd, junit);
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, printJunit(report));
}

/** Runs `work` in a new environment, and stops that. Resolves to undefined if a signal comes first. */
export async function withEnvironment<T>(
  options: TestOptions,
  io: Io,
  work: (environment: Environment, signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  const environment = new Environment(await prepareControlPlane(io), options, io);
  const ended = new AbortController();
  const interrupted = new Promise<undefined>((wake) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => wake(undefined));
  });
  try {
    return await Promise.race([interrupted, environment.start().then(() => work(environment, ended.signal))]);
  } finally {
    ended.abort();
    await environment.stop();
  }
}
