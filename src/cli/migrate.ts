import type { Command } from 'commander';
import { duration, parseDuration } from '../api/duration.js';
import { dnsLabel, dnsName } from '../api/fields.js';
import { systemClock as clock } from '../common/clock.js';
import { CommandModules } from '../operator/modules/command.js';
import { commandThreads } from './threads/start.js';
import { conclude, type Io } from './io.js';
import { withClient } from '../kube/kubeconfig/connect.js';
import { migrate } from '../tools/migrate/index.js';
import { createLogger } from './logging.js';
import { printDiagnostic } from '../manifests/diagnostic.js';
import { printReport } from './reports/migrate.js';
import type { RuleSources } from '../tools/migrate/rules.js';
import {
  checkedBy,
  kubeconfigOption,
  type Output,
  outputOption,
  pluginCodeOption,
  pluginOption,
  type PluginOptions,
} from './options.js';
import { moduleSources } from './plugin-modules.js';
import { Progress } from './progress.js';

interface MigrateOptions extends PluginOptions {
  retire: string;
  dryRun?: boolean;
  strict?: boolean;
  allowPruning?: boolean;
  allowDataLoss?: boolean;
  settle: string;
  output: Output;
  kubeconfig?: string;
}

export function addMigrateCommand(program: Command, io: Io): void {
  program
    .command('migrate')
    .description('make a version of a CRD safe to remove: rewrite its objects, and move their managedFields')
    .argument('<crd>', 'the name of the CRD, such as widgets.example.com', checkedBy(dnsName))
    .requiredOption('--retire <version>', 'the version to retire', checkedBy(dnsLabel))
    .option('--dry-run', 'send every write as a dry run, and report what would happen')
    .option('--strict', 'also fail on warnings, and while the version is served')
    .option('--allow-pruning', 'with no conversion webhook: drop the fields that the storage version lacks')
    .option('--allow-data-loss', 'go on although data may be lost with the version')
    .addOption(pluginOption('take the rules from the defineConversion in this module'))
    .addOption(pluginCodeOption("run the conversion's plugin.code, with your own rights, to read its rules"))
    .option(
      '--settle <duration>',
      "how long every API server may need to see the CRD's last edit",
      checkedBy(duration('0s')),
      '5s',
    )
    .addOption(outputOption())
    .addOption(kubeconfigOption())
    .action((name: string, options: MigrateOptions) => printMigration(name, options, io));
}

async function printMigration(name: string, options: MigrateOptions, io: Io): Promise<void> {
  const progress = new Progress(io.stderr);
  const labels = {
    Examining: 'Looking for losses',
    Rewriting: options.dryRun ? 'Trying objects' : 'Rewriting objects',
  };
  const sources = await sourcesOf(options, io);
  const { report, plan } = await withClient({ ...options, env: io.env }, (client) =>
    migrate(client, name, {
      ...options,
      settle: parseDuration(options.settle),
      sources,
      clock,
      onWait: (ms) =>
        io.stderr.write(`Waiting ${Math.ceil(ms / 1000)}s for every API server to see the CRD's last edit\n`),
      onProgress: (done, total, pass) => progress.ofTotal(labels[pass], done, total),
    }),
  );
  conclude(io, options.output, report, () => printReport(report, plan));
}

async function sourcesOf({ plugin, allowPluginCode }: MigrateOptions, io: Io): Promise<RuleSources> {
  return {
    modules: new CommandModules(commandThreads(createLogger('error', io.stderr)), allowPluginCode),
    pluginModules: plugin && (await moduleSources(plugin, io)),
    note: (message) => io.stderr.write(printDiagnostic({ severity: 'note', message })),
  };
}
