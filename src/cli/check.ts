import { type Command, Option } from 'commander';
import * as z from 'zod';
import type { Installation } from '../api/guard.js';
import { UsageError } from '../common/errors.js';
import { CommandModules } from '../operator/modules/command.js';
import { DEFAULT_SAMPLING } from '../model/acceptance/handler.js';
import type { Sampling } from '../conversion/proof/prove.js';
import { check, draft } from '../tools/check/index.js';
import { printReport } from './reports/check.js';
import { printSuggestions } from './reports/suggestions.js';
import { commandThreads } from './threads/start.js';
import { conclude, type Io, PACKAGE_ROOT } from './io.js';
import { createLogger } from './logging.js';
import { isError, printDiagnostic } from '../manifests/diagnostic.js';
import { readManifests } from '../manifests/read.js';
import {
  addInstallationOptions,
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
import { moduleSources } from './plugin-modules.js';

interface CheckOptions extends Installation, Sampling, PluginOptions {
  filename: string[];
  object?: string[];
  output: Output;
  kubeconfig?: string;
  offline?: boolean;
  strict?: boolean;
  suggest?: boolean;
  hub?: string;
}

const wholeNumber = (least: number, most: number): ((text: string) => number) =>
  checkedBy(
    z
      .string()
      .refine(
        (text) => /^\d+$/.test(text) && Number(text) >= least && Number(text) <= most,
        `must be a whole number from ${least} to ${most}`,
      )
      .transform(Number),
  );

export function addCheckCommand(program: Command, io: Io): void {
  const command = program
    .command('check')
    .description('find mistakes in WebhookSets, with or without a cluster')
    .addOption(filesOption())
    .option('--object <file...>', 'also show what hosted webhooks would do to these objects')
    .addOption(outputOption())
    .option('--strict', 'also fail on warnings, and on what could not be checked')
    .option(
      '--samples <count>',
      'how many random objects of each version a conversion gets',
      wholeNumber(1, 10_000),
      DEFAULT_SAMPLING.samples,
    )
    .option('--seed <number>', 'picks those objects', wholeNumber(0, 2 ** 31 - 1), DEFAULT_SAMPLING.seed)
    .addOption(
      new Option('--suggest', 'print a draft of conversion rules for the CRDs, and no report').conflicts([
        'object',
        'strict',
      ]),
    )
    .option('--hub <version>', 'for --suggest: the hub of a new conversion (default: the newest version)')
    .addOption(pluginOption("load a plugin's module or TypeScript file"))
    .addOption(pluginCodeOption())
    .addOption(kubeconfigOption('no cluster'))
    .addOption(offlineOption());
  addInstallationOptions(command).action((options: CheckOptions) =>
    options.suggest ? printDraft(options, io) : printCheck(options, io),
  );
}

async function printCheck(options: CheckOptions, io: Io): Promise<void> {
  const { filename, object = [], plugin = [] } = options;
  if (options.hub !== undefined) throw new UsageError('--hub needs --suggest');
  if (filename.includes('-') && object.includes('-'))
    throw new UsageError('only one of -f and --object can read standard input');
  const logger = createLogger('error', io.stderr);
  const report = await check(await readManifests(filename, io), await readManifests(object, io), {
    cluster: { ...options, env: io.env },
    modules: new CommandModules(commandThreads(logger), options.allowPluginCode),
    pluginModules: await moduleSources(plugin, io),
    packageRoot: PACKAGE_ROOT,
    logger,
    installation: options,
    sampling: options,
    strict: options.strict,
  });
  conclude(io, options.output, report, printReport);
}

/** Standard output gets the whole draft or nothing, since it is likely to go into a file. */
async function printDraft(options: CheckOptions, io: Io): Promise<void> {
  const { suggestions, findings } = await draft(await readManifests(options.filename, io), {
    hub: options.hub,
    cluster: { ...options, env: io.env },
    logger: createLogger('error', io.stderr),
  });
  io.stderr.write(findings.map(printDiagnostic).join(''));
  if (findings.some(isError)) io.exitCode = 1;
  else io.stdout.write(printSuggestions(suggestions, options.output));
}
