import { type Command, InvalidArgumentError, Option } from 'commander';
import { dnsLabel } from '../api/fields.js';
import { systemClock } from '../common/clock.js';
import { UsageError } from '../common/errors.js';
import { isError } from '../manifests/diagnostic.js';
import { readManifests } from '../manifests/read.js';
import { explain } from '../tools/explain/index.js';
import type { ExplainReport } from '../tools/explain/report.js';
import type { ObjectReference } from '../tools/explain/subjects.js';
import { conclude, interruption, type Io, PACKAGE_ROOT } from './io.js';
import {
  checkedBy,
  filesOption,
  kubeconfigOption,
  offlineOption,
  type Output,
  outputOption,
  pluginCodeOption,
  pluginOption,
  type PluginOptions,
} from './options.js';
import { compileAll, pluginModules } from './plugin-modules.js';
import { Progress } from './progress.js';
import { printExplanation } from './reports/explain.js';

interface ExplainOptions extends PluginOptions {
  filename?: string[];
  with?: string[];
  namespace?: string;
  all?: boolean;
  output: Output;
  kubeconfig?: string;
  offline?: boolean;
}

const HELP = `
It writes nothing to the cluster, and every review that it sends is a dry run.
It copies the chain to a throwaway control plane, whose etcd and kube-apiserver
come from $KUBEBUILDER_ASSETS, or are fetched once.`;

export function addExplainCommand(program: Command, io: Io): void {
  program
    .command('explain')
    .description('show what every webhook and admission policy does to an object; it needs nothing installed')
    .argument('[type/name...]', 'stored objects, such as deployment/web', reference)
    .addOption(filesOption().makeOptionMandatory(false))
    .addOption(
      new Option('-n, --namespace <name>', "for objects that name none; default: the context's").argParser(
        checkedBy(dnsLabel),
      ),
    )
    .option('--with <file...>', 'sets, configurations, policies and their params that are not applied yet')
    .option('--all', 'also show what was skipped and why, and what Kubernetes itself changed')
    .addOption(outputOption())
    .addOption(pluginOption("load a plugin's module, for the sets of --with"))
    .addOption(pluginCodeOption())
    .addOption(kubeconfigOption())
    .addOption(offlineOption('with -f and --with: '))
    .addHelpText('after', HELP)
    .action((references: ObjectReference[], options: ExplainOptions) => run(references, options, io));
}

function reference(text: string, earlier: ObjectReference[] = []): ObjectReference[] {
  const [, type, name] = /^([^/]+)\/([^/]+)$/.exec(text) ?? [];
  if (!type || !name)
    throw new InvalidArgumentError('must be TYPE/NAME, such as deployment/web; give files with -f');
  return [...earlier, { type, name }];
}

async function run(references: ObjectReference[], options: ExplainOptions, io: Io): Promise<void> {
  const { filename, offline } = options;
  if (!filename && references.length === 0)
    throw new UsageError('name an object as TYPE/NAME, or give files with -f');
  if (offline && references.length > 0)
    throw new UsageError('--offline reads no stored object; give files with -f');
  if (offline && !options.with) throw new UsageError('--offline needs --with');
  if (filename?.includes('-') && options.with?.includes('-'))
    throw new UsageError('only one of -f and --with can read standard input');

  const colour = Boolean(io.stdout.isTTY) && !io.env.NO_COLOR && io.env.TERM !== 'dumb';
  const print = (report: ExplainReport): void =>
    conclude(io, options.output, report, () => printExplanation(report, { all: options.all, colour }));
  const modules = pluginModules(options.plugin, io.cwd);
  const diagnostics = await compileAll(modules);
  if (diagnostics.some(isError)) return print({ ok: false, objects: [], diagnostics });

  const progress = new Progress(io.stderr);
  const report = await explain({
    references,
    files: filename && (await readManifests(filename, io)),
    additions: options.with && (await readManifests(options.with, io)),
    namespace: options.namespace,
    cluster: { ...options, env: io.env },
    operator: { ...options, packageRoot: PACKAGE_ROOT, modules, pluginFlags: [], env: io.env, cwd: io.cwd },
    interruption,
    log(message) {
      progress.erase();
      io.stderr.write(`${message}\n`);
    },
    onProgress: (label, done, total) =>
      done === undefined ? progress.stage(label) : progress.ofPart(systemClock, label, done, total),
  }).finally(() => progress.erase());
  print(report);
}
