import type { Command } from 'commander';
import { MAX_CODE_BYTES } from '../api/backends.js';
import { messageOf, UsageError } from '../common/errors.js';
import { updateFile } from '../tools/build/file.js';
import { withCode } from '../tools/build/into.js';
import { declaredNames } from '../tools/build/names.js';
import type { Io } from './io.js';
import { printDiagnostic } from '../manifests/diagnostic.js';
import { repeatable } from './options.js';
import { printable } from '../common/terminal.js';

interface BuildOptions {
  into?: string;
  webhook?: string[];
  minify?: boolean;
}

export function addBuildCommand(program: Command, io: Io): void {
  program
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
    .action((file: string, options: BuildOptions) => build(file, options, io));
}

async function build(file: string, { into, webhook, minify }: BuildOptions, io: Io): Promise<void> {
  if (webhook && into === undefined) throw new UsageError('--webhook needs --into');
  // On demand: the image has no esbuild, and its help lists this command too.
  const { bundle } = await import('../tools/build/bundle.js').catch((error: unknown) => {
    throw new Error(`build needs the npm package, which brings esbuild: ${messageOf(error)}`);
  });
  const { code, diagnostics } = await bundle(file, { cwd: io.cwd, minify });
  io.stderr.write(diagnostics.map(printDiagnostic).join(''));
  if (code === undefined) return void (io.exitCode = 1);
  if (into === undefined) return void io.stdout.write(code);

  const choice = webhook ? { webhooks: webhook } : { plugins: declaredNames(code) };
  const { changed, places } = await updateFile(into, io.cwd, (text) => withCode(into, text, code, choice));
  const outcome = changed ? `wrote ${Buffer.byteLength(code)} bytes to` : 'no change to';
  io.stderr.write(printable(`${into}: ${outcome} ${places}\n`));
}
