import { type Command, Option } from 'commander';
import * as z from 'zod';
import type { Installation } from '../api/guard.js';
import { printJson } from '../common/json.js';
import { pluginRegistry } from '../plugins/builtin.js';
import { locateModule } from '../plugins/module.js';
import type { Sampling } from '../conversion/proof/prove.js';
import { codeFinder } from '../tools/check/code.js';
import { preview, type Preview } from '../tools/check/preview.js';
import { printReport, type Report } from './reports/check.js';
import { checkSets, isSet } from '../tools/check/sets.js';
import { printSuggestions, suggest } from '../tools/check/suggest.js';
import { surroundingsOf } from '../tools/check/surroundings.js';
import { loadModule } from '../plugins/code/load.js';
import { addInstallationOptions } from './installation.js';
import { type Io, UsageError } from '../common/io.js';
import { createLogger } from './logging.js';
import { isError, printDiagnostic } from '../manifests/diagnostic.js';
import { isTest } from '../manifests/kinds.js';
import { filesOption, readManifests } from '../manifests/read.js';
import { checkedBy, repeatable } from './options.js';

interface CheckOptions extends Installation, Sampling {
  filename: string[];
  object?: string[];
  plugin?: string[];
  allowPluginCode?: boolean;
  output: 'text' | 'json';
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
    .addOption(
      new Option('-o, --output <format>', 'how to print the report')
        .choices(['text', 'json'])
        .default('text'),
    )
    .option('--strict', 'also fail on warnings, and on what could not be checked')
    .option(
      '--samples <count>',
      'how many random objects of each version a conversion gets',
      wholeNumber(1, 10_000),
      100,
    )
    .option('--seed <number>', 'picks those objects', wholeNumber(0, 2 ** 31 - 1), 1)
    .addOption(
      new Option('--suggest', 'print a draft of conversion rules for the CRDs, and no report').conflicts([
        'object',
        'strict',
      ]),
    )
    .option('--hub <version>', 'for --suggest: the hub of a new conversion (default: the newest version)')
    .option('--plugin <module>', "load a plugin's module; repeatable", repeatable)
    .option('--allow-plugin-code', 'run the plugin.code of sets, with your own rights')
    .option('--kubeconfig <file>', 'default: $KUBECONFIG, ~/.kube/config, then no cluster')
    .addOption(new Option('--offline', 'use no cluster, even if one is configured').conflicts('kubeconfig'));
  addInstallationOptions(command).action(async (options: CheckOptions) => {
    if (options.suggest) return printDraft(options, io);
    if (options.hub !== undefined) throw new UsageError('--hub needs --suggest');
    const report = await check(options, io);
    io.stdout.write(options.output === 'json' ? `${printJson(report)}\n` : printReport(report));
    if (!report.ok) io.exitCode = 1;
  });
}

async function check(options: CheckOptions, io: Io): Promise<Report> {
  const { filename, object = [], plugin = [], strict } = options;
  if (filename.includes('-') && object.includes('-'))
    throw new UsageError('only one of -f and --object can read standard input');
  const plugins = pluginRegistry(
    (await Promise.all(plugin.map((module) => loadModule(locateModule(module, io.cwd))))).flat(),
  );
  const [files, samples] = [await readManifests(filename, io), await readManifests(object, io)];
  const sets = files.manifests.filter((manifest) => isSet(manifest) && !isTest(manifest));
  const logger = createLogger('error', io.stderr);
  const surroundings = await surroundingsOf(files.manifests, options, io, logger);
  try {
    const { diagnostics, webhooks, conversions } = await checkSets(sets, {
      ...surroundings,
      plugins,
      findInCode: codeFinder(options.allowPluginCode ?? false, logger),
      logger,
      installation: options,
      sampling: options,
    });
    const findings = [...files.problems, ...surroundings.diagnostics, ...diagnostics, ...samples.problems];
    if (sets.length === 0 && files.problems.length === 0) {
      findings.push({ severity: 'error', message: `there is no WebhookSet in ${filename.join(', ')}` });
    }
    if (object.length > 0 && samples.manifests.length + samples.problems.length === 0) {
      findings.push({ severity: 'error', message: `there is no object in ${object.join(', ')}` });
    }
    const objects: Preview[] = [];
    for (const sample of samples.manifests) {
      const result = await preview(sample, webhooks, surroundings, options);
      findings.push(...result.findings);
      if (result.shown) objects.push(result.shown);
    }
    await Promise.all(webhooks.flatMap(({ loaded }) => loaded?.release() ?? []));
    const ok =
      !findings.some((finding) => isError(finding) || (strict && finding.severity !== 'note')) &&
      objects.every(({ effects }) => effects.every(({ failure }) => failure === undefined));
    return { ok, source: surroundings.source, sets: sets.length, findings, objects, conversions };
  } finally {
    surroundings.close();
  }
}

/** Standard output gets the whole draft or nothing, since it is likely to go into a file. */
async function printDraft(options: CheckOptions, io: Io): Promise<void> {
  const { manifests, problems: unread } = await readManifests(options.filename, io);
  const surroundings = await surroundingsOf(manifests, options, io, createLogger('error', io.stderr));
  try {
    const sets = manifests.filter((manifest) => isSet(manifest) && !isTest(manifest));
    const { suggestions, problems } = await suggest(sets, manifests, options.hub, surroundings);
    const findings = [...unread, ...surroundings.diagnostics, ...problems];
    if (suggestions.length === 0 && !findings.some(isError)) {
      const message = `there is no CRD with several versions in ${options.filename.join(', ')}`;
      findings.push({ severity: 'error', message });
    }
    io.stderr.write(findings.map(printDiagnostic).join(''));
    if (findings.some(isError)) io.exitCode = 1;
    else io.stdout.write(printSuggestions(suggestions, options.output));
  } finally {
    surroundings.close();
  }
}
