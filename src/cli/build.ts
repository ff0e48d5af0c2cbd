import type { Command } from 'commander';
import { MAX_CODE_BYTES } from '../api/backends.js';
import type { Installation } from '../api/guard.js';
import { UsageError } from '../common/errors.js';
import { updateFile } from '../tools/build/file.js';
import { withCode } from '../tools/build/into.js';
import { declaredNames } from '../tools/build/names.js';
import { rolesFor } from '../tools/build/roles.js';
import { loadBundler } from '../tools/build/source.js';
import { CommandModules } from '../operator/modules/command.js';
import { printManifest } from '../manifests/dialect.js';
import type { ModuleSource } from '../plugins/module.js';
import { createLogger } from './logging.js';
import { commandThreads } from './threads/start.js';
import type { Io } from './io.js';
import { printDiagnostic } from '../manifests/diagnostic.js';
import { addInstallationOptions, repeatable } from './options.js';
import { printable } from '../common/terminal.js';

interface BuildOptions extends Installation {
  rbac?: boolean;
  into?: string;
  webhook?: string[];
  minify?: boolean;
}

export function addBuildCommand(program: Command, io: Io): void {
  const command = program
    .command('build')
    .description(
      `print a plugin as one module of at most ${MAX_CODE_BYTES / 1024} KiB, for plugin.code or --plugin`,
    )
    .argument('<file>', 'TypeScript or JavaScript whose default export is a plugin, or a list of them')
    .option(
      '--into <file>',
      'write it to plugin.code or spec.modules in this manifest, and leave the rest as it is',
    )
    .option(
      '--webhook <[set/]name>',
      'with --into: which webhook gets it; repeatable (default: those that name its plugins)',
      repeatable,
    )
    .option('--minify', 'make it smaller, and harder to read')
    .option('--rbac', 'run it, and print the ClusterRole and binding that it needs in place of the module');
  addInstallationOptions(command).action((file: string, options: BuildOptions) => build(file, options, io));
}

async function build(file: string, options: BuildOptions, io: Io): Promise<void> {
  const { into, webhook, minify, rbac } = options;
  if (webhook && into === undefined) throw new UsageError('--webhook needs --into');
  const { bundle } = await loadBundler();
  const { code, diagnostics } = await bundle(file, {
    cwd: io.cwd,
    minify,
    anySize: rbac && into === undefined,
  });
  io.stderr.write(diagnostics.map(printDiagnostic).join(''));
  if (code === undefined) return void (io.exitCode = 1);
  if (rbac) await printRoles({ name: file, code }, options, io);
  if (into === undefined) return void (rbac ?? io.stdout.write(code));

  const choice = webhook ? { webhooks: webhook } : { plugins: declaredNames(code) };
  const { changed, places } = await updateFile(into, io.cwd, (text) => withCode(into, text, code, choice));
  const outcome = changed ? `wrote ${Buffer.byteLength(code)} bytes to` : 'no change to';
  io.stderr.write(printable(`${into}: ${outcome} ${places}\n`));
}

async function printRoles(source: ModuleSource, operator: Installation, io: Io): Promise<void> {
  const modules = new CommandModules(commandThreads(createLogger('error', io.stderr)));
  const plugins = await modules.pluginsOf([source]).finally(() => modules.stop());
  const objects = plugins.flatMap((plugin) => rolesFor(plugin, operator));
  const say = (severity: 'warning' | 'note', message: string): void =>
    void io.stderr.write(printDiagnostic({ file: source.name, severity, message }));
  const undeclared = plugins.filter(({ client }) => client === 'Undeclared');
  for (const { name } of undeclared)
    say('warning', `plugin ${name} wants a client; say in its rbac what that does`);
  if (objects.length + undeclared.length === 0) say('note', 'it needs no rights');
  io.stdout.write(objects.map((object) => `---\n${printManifest(object)}`).join(''));
}
