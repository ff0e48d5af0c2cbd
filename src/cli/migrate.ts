import { type Command, Option } from 'commander';
import { duration, parseDuration } from '../api/duration.js';
import { dnsLabel, dnsName } from '../api/fields.js';
import { sleep, systemClock as clock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { printJson } from '../common/json.js';
import type { Client } from '../kube/client.js';
import { type Crd, crds } from '../kube/resources.js';
import { locateModule } from '../plugins/module.js';
import { codeFinder } from '../tools/check/code.js';
import { loadModule } from '../plugins/code/load.js';
import type { Io } from '../common/io.js';
import { connect, requireKubeConfig, signIn } from '../kube/kubeconfig/connect.js';
import { createLogger } from './logging.js';
import { printDiagnostic } from '../manifests/diagnostic.js';
import { Migration } from '../tools/migrate/migration.js';
import { planFor } from '../tools/migrate/plan.js';
import { awaitDiscovery, requireConversion, timeToSettle } from '../tools/migrate/preflight.js';
import { printReport, reportOf } from './reports/migrate.js';
import { findRules, type Sources } from '../tools/migrate/rules.js';
import { checkedBy, repeatable } from './options.js';
import { progressOn } from './progress.js';

interface MigrateOptions {
  retire: string;
  dryRun?: boolean;
  strict?: boolean;
  allowPruning?: boolean;
  plugin?: string[];
  allowPluginCode?: boolean;
  settle: string;
  output: 'text' | 'json';
  kubeconfig?: string;
}

/** The API server's own limit. A request may wait for several webhooks in turn. */
const REQUEST_TIMEOUT = 60_000;

export function addMigrateCommand(program: Command, io: Io): void {
  program
    .command('migrate')
    .description('make a version of a CRD safe to remove: rewrite its objects, and move their managedFields')
    .argument('<crd>', 'the name of the CRD, such as widgets.example.com', checkedBy(dnsName))
    .requiredOption('--retire <version>', 'the version to retire', checkedBy(dnsLabel))
    .option('--dry-run', 'send every write as a dry run, and report what would happen')
    .option('--strict', 'also fail on warnings, and while the version is served')
    .option('--allow-pruning', 'with no conversion webhook: drop the fields that the storage version lacks')
    .option(
      '--plugin <module>',
      'take the rules from the defineConversion in this module; repeatable',
      repeatable,
    )
    .option(
      '--allow-plugin-code',
      "run the conversion's plugin.code, with your own rights, to read its rules",
    )
    .option(
      '--settle <duration>',
      "how long every API server may need to see the CRD's last edit",
      checkedBy(duration('0s')),
      '5s',
    )
    .addOption(
      new Option('-o, --output <format>', 'how to print the report')
        .choices(['text', 'json'])
        .default('text'),
    )
    .option('--kubeconfig <file>', 'default: $KUBECONFIG, then ~/.kube/config')
    .action(async (name: string, options: MigrateOptions) => {
      const client = connect(await signIn(requireKubeConfig(options.kubeconfig, io.env)), clock);
      try {
        await migrate(client, name, options, io);
      } finally {
        client.transport.close();
      }
    });
}

async function migrate(client: Client, name: string, options: MigrateOptions, io: Io): Promise<void> {
  const { retire, dryRun = false, strict = false } = options;
  const crd = await readCrd(client, name);
  const withoutRules = planFor(crd, retire, options);
  const rules = await findRules(client, withoutRules, await sourcesOf(options, io));
  const plan = { ...withoutRules, conversion: rules?.conversion };

  const wait = timeToSettle(crd, parseDuration(options.settle), client.transport.clock.now());
  if (wait > 0)
    io.stderr.write(`Waiting ${Math.ceil(wait / 1000)}s for every API server to see the CRD's last edit\n`);
  await sleep(clock, wait);
  await awaitDiscovery(client, clock, plan);
  await requireConversion(client, plan);

  const migration = new Migration(
    { client: client.with({ timeout: REQUEST_TIMEOUT }), clock, plan, dryRun },
    progressOn(io.stderr, dryRun ? 'Trying objects' : 'Rewriting objects'),
  );
  const error = await migration.run().then(() => undefined, messageOf);
  const report = reportOf(plan, migration, { dryRun, strict, rules: rules?.source, error });
  io.stdout.write(options.output === 'json' ? `${printJson(report)}\n` : printReport(report, plan));
  if (!report.ok) io.exitCode = 1;
}

async function sourcesOf({ plugin, allowPluginCode = false }: MigrateOptions, io: Io): Promise<Sources> {
  const modules = plugin?.map((module) => loadModule(locateModule(module, io.cwd)));
  return {
    plugins: modules && (await Promise.all(modules)).flat(),
    findInCode: codeFinder(allowPluginCode, createLogger('error', io.stderr)),
    note: (message) => io.stderr.write(printDiagnostic({ severity: 'note', message })),
  };
}

async function readCrd(client: Client, name: string): Promise<Crd> {
  const crd = await client.get(crds, name).catch((error: unknown) => {
    const server = client.transport.server.href.replace(/\/$/, '');
    throw new Error(`cannot read CRD ${name} from ${server}: ${messageOf(error)}`, { cause: error });
  });
  if (!crd) throw new Error(`there is no CRD named ${name}; its name has the form PLURAL.GROUP`);
  return crd;
}
