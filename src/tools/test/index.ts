import { TEST_PREFIX } from '../../api/tenants/names.js';
import type { BinariesOptions } from '../../control-plane/binaries.js';
import { prepareControlPlane } from '../../control-plane/servers.js';
import type { ManifestFiles } from '../../manifests/read.js';
import { tenantFilesIn } from '../../model/tenants/files.js';
import { standInsFor } from '../../sandbox/tenants.js';
import { Environment, type EnvironmentSettings } from './environment.js';
import { duplicatesIn, isCalled } from '../../sandbox/plan.js';
import { notRun, problem, type TestReport } from './report.js';
import { type Suite, suiteOf } from './suite.js';

export interface TestSettings extends EnvironmentSettings, Pick<BinariesOptions, 'onProgress'> {
  /** Told of downloads. */
  log: (message: string) => void;
  /** Called once there are servers to stop. Resolves when the user wants that. */
  interruption: () => Promise<undefined>;
}

export function suiteIn(files: ManifestFiles, { backends }: TestSettings): Suite {
  const suite = suiteOf(files, files.origin);
  if (suite.problems.length > 0) return suite;
  const homes = suite.cases.map(({ object }) => object.metadata.namespace ?? 'default');
  // The Service of a --backend has no pods.
  const {
    manifests: objects,
    problems,
    ...ofTenants
  } = standInsFor(tenantFilesIn(suite.objects, homes), { prefix: TEST_PREFIX });
  if (problems.length > 0) return { ...suite, problems: [...ofTenants.notes, ...problems] };
  const unused = backends
    .filter((service) => !isCalled(service, objects))
    .map(({ namespace, name }) =>
      problem(`--backend names the Service ${namespace}/${name}, which no webhook calls`),
    );
  return { ...suite, ...ofTenants, objects, problems: [...duplicatesIn(suite.objects), ...unused] };
}

/** Runs the cases of `files` once, in an environment of their own. */
export async function test(files: ManifestFiles, settings: TestSettings): Promise<TestReport> {
  const suite = suiteIn(files, settings);
  if (suite.problems.length > 0) return notRun(suite.problems);
  if (suite.cases.length === 0)
    return notRun([problem(`there is no case in ${files.origin}; add a WebhookSetTest`)]);
  const report = await withEnvironment(settings, (environment) => environment.run(suite));
  return report ?? notRun([problem('interrupted')]);
}

/** Runs `work` in a new environment, and stops that. Resolves to undefined if it is interrupted. */
export async function withEnvironment<T>(
  settings: TestSettings,
  work: (environment: Environment, signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  const { env, log, onProgress } = settings;
  const environment = new Environment(await prepareControlPlane(env, log, { onProgress }), settings);
  const ended = new AbortController();
  try {
    return await Promise.race([
      settings.interruption(),
      environment.start().then(() => work(environment, ended.signal)),
    ]);
  } finally {
    ended.abort();
    await environment.stop();
  }
}
