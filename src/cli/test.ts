import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { dnsLabel } from '../api/fields.js';
import { digest } from '../common/digest.js';
import { messageOf, UsageError } from '../common/errors.js';
import { interruption, type Io, PACKAGE_ROOT } from './io.js';
import { isError } from '../manifests/diagnostic.js';
import { readManifests } from '../manifests/read.js';
import type { BackendCommand } from '../tools/test/backends.js';
import { suiteIn, test, type TestSettings, withEnvironment } from '../tools/test/index.js';
import { isPassing, notRun, problem, type TestReport } from '../tools/test/report.js';
import { fingerprint, nextChange } from '../tools/test/watch.js';
import { filesOption, pluginCodeOption, pluginOption, type PluginOptions } from './options.js';
import { Progress } from './progress.js';
import { compileAll, type PluginModule, pluginModules } from './plugin-modules.js';
import { printJunit } from './reports/junit.js';
import { printReport } from './reports/test.js';

interface TestOptions extends PluginOptions {
  filename: string[];
  backend?: BackendCommand[];
  junit?: string;
}

type CommandSettings = Omit<TestSettings, 'modules'> & { modules: PluginModule[] };

export function addTestCommand(program: Command, io: Io): void {
  const command = program
    .command('test')
    .description('run WebhookSetTest cases on a throwaway control plane');
  withTestOptions(command, async (options, pluginFlags) => {
    const settings = settingsOf(options, pluginFlags, io);
    const report = await afterCompiling(settings, async () =>
      test(await readManifests(options.filename, io), settings),
    ).catch((error) => notRun([problem(messageOf(error))]));
    await publish(report, options, io);
    if (!isPassing(report)) io.exitCode = 1;
  });
}

export function addDevCommand(program: Command, io: Io): void {
  const command = program
    .command('dev')
    .description('keep a throwaway control plane up, and apply and test the files as they change');
  withTestOptions(command, (options, pluginFlags) =>
    develop(options, settingsOf(options, pluginFlags, io), io),
  );
}

/** Runs the cases unless a plugin does not compile. */
async function afterCompiling(
  { modules }: CommandSettings,
  run: () => Promise<TestReport>,
): Promise<TestReport> {
  const diagnostics = await compileAll(modules);
  if (diagnostics.some(isError)) return notRun(diagnostics);
  const report = await run();
  return { ...report, problems: [...diagnostics, ...report.problems] };
}

async function develop(options: TestOptions, settings: CommandSettings, io: Io): Promise<void> {
  if (options.filename.includes('-')) throw new UsageError('dev cannot watch standard input; give it files');
  await withEnvironment(settings, async (environment, signal) => {
    const { kubeconfig, dir } = environment.plane;
    io.stdout.write(`The control plane is up, with logs in ${dir}. In another terminal:\n`);
    io.stdout.write(`export KUBECONFIG=${shellWord(kubeconfig)}\n\n`);
    const read = async (): Promise<string> => {
      const files = await fingerprint(options.filename, settings);
      // What a plugin compiles to shows an edit in anything that it imports.
      return digest([files, await compileAll(settings.modules), settings.modules.map(codeOf)]);
    };
    // Taken before the files are read, so that an edit during a run starts another.
    for (let known = await read(); ;) {
      const suite = suiteIn(await readManifests(options.filename, io), settings);
      const report =
        suite.problems.length > 0
          ? notRun(suite.problems)
          : await afterCompiling(settings, () => environment.run(suite));
      signal.throwIfAborted();
      await environment.rest();
      await publish(report, options, io);
      io.stdout.write('Watching for changes. Ctrl-C stops.\n');
      known = await nextChange(known, read, signal);
      io.stdout.write('\nThe files changed.\n');
    }
  });
}

const codeOf = (module: PluginModule): string => (typeof module === 'string' ? module : module.code);

const shellWord = (text: string): string =>
  /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

const totalsOn = (progress: Progress): Progress['ofTotal'] => progress.ofTotal.bind(progress);

const settingsOf = (
  options: TestOptions,
  pluginFlags: string[],
  { env, cwd, stderr }: Io,
): CommandSettings => ({
  packageRoot: PACKAGE_ROOT,
  modules: pluginModules(options.plugin, cwd),
  allowPluginCode: options.allowPluginCode,
  pluginFlags,
  backends: options.backend ?? [],
  env,
  cwd,
  log: (message) => stderr.write(`${message}\n`),
  onProgress: totalsOn(new Progress(stderr)),
  interruption,
});

async function publish(report: TestReport, { junit }: TestOptions, io: Io): Promise<void> {
  io.stdout.write(printReport(report));
  if (junit === undefined) return;
  const file = resolve(io.cwd, junit);
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, printJunit(report));
}

function backendFlag(text: string, earlier: BackendCommand[] = []): BackendCommand[] {
  const [, namespace = '', name = '', command = ''] = /^([^/=]*)\/([^=]*)=(.*)$/s.exec(text) ?? [];
  if (![namespace, name].every((part) => dnsLabel.safeParse(part).success) || !command.trim())
    throw new InvalidArgumentError('must be NAMESPACE/SERVICE=COMMAND');
  if (earlier.some((other) => other.namespace === namespace && other.name === name))
    throw new InvalidArgumentError(`${namespace}/${name} already has a command`);
  return [...earlier, { namespace, name, command }];
}

const HELP = `
A backend's COMMAND is run by sh. It must serve HTTPS on 127.0.0.1:$PORT with the
certificate $TLS_CERT_FILE and the key $TLS_KEY_FILE, which are in $TLS_DIR.

etcd and kube-apiserver come from $KUBEBUILDER_ASSETS, or are fetched once.
Your own cluster and kubeconfig are never used.`;

/** Adds the flags that `test` and `dev` share, and the command's action. */
function withTestOptions(
  command: Command,
  action: (options: TestOptions, pluginFlags: string[]) => Promise<void>,
): void {
  command
    .usage('-f <file...> [options] [-- plugin flags]')
    .argument('[plugin flags...]', 'flags that plugins declare, after --')
    .addOption(filesOption())
    .addOption(pluginOption("load a plugin's module or TypeScript file"))
    .addOption(pluginCodeOption())
    .option(
      '--backend <namespace/service=command>',
      'run your server in place of that Service; repeatable',
      backendFlag,
    )
    .option('--junit <file>', 'also write the results as JUnit XML')
    .addHelpText('after', HELP)
    .action((pluginFlags: string[], options: TestOptions) => {
      const [first] = pluginFlags;
      if (first?.startsWith('--') === false)
        throw new UsageError(`unexpected argument ${first}; give files with -f`);
      return action(options, pluginFlags);
    });
}
