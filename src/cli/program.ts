import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf, UsageError } from '../common/errors.js';
import type { Io } from './io.js';
import { printable } from '../common/terminal.js';

type AddCommand = (program: Command, io: Io, args: string[]) => Promise<void>;

/** Each is loaded on demand: that shortens every start, and keeps the others out of the operator's memory. */
const COMMANDS: Record<string, AddCommand> = {
  async run(program, io, args) {
    const { readPluginArguments } = await import('./plugin-flags.js');
    (await import('./run.js')).addRunCommand(program, io, await readPluginArguments(args, io));
  },
  audit: async (program, io) => (await import('./audit.js')).addAuditCommand(program, io),
  build: async (program, io) => (await import('./build.js')).addBuildCommand(program, io),
  check: async (program, io) => (await import('./check.js')).addCheckCommand(program, io),
  dev: async (program, io) => (await import('./test.js')).addDevCommand(program, io),
  doctor: async (program, io) => (await import('./doctor.js')).addDoctorCommand(program, io),
  explain: async (program, io) => (await import('./explain.js')).addExplainCommand(program, io),
  import: async (program, io) => (await import('./import.js')).addImportCommand(program, io),
  migrate: async (program, io) => (await import('./migrate.js')).addMigrateCommand(program, io),
  status: async (program, io) => (await import('./status.js')).addStatusCommand(program, io),
  test: async (program, io) => (await import('./test.js')).addTestCommand(program, io),
};

/** Runs one command line, and resolves to its exit status. */
export async function main(args: string[], io: Io): Promise<number> {
  try {
    const program = new Command('webhookset')
      .description('Runs admission and conversion webhooks from WebhookSets.')
      .version(manifest.version)
      .exitOverride()
      .configureOutput({
        writeOut: (text) => io.stdout.write(text),
        writeErr: (text) => io.stderr.write(text),
      });
    const [, asked] = Object.entries(COMMANDS).find(([name]) => name === args[0]) ?? [];
    if (asked) await asked(program, io, args);
    // Help lists every command, and a misspelt one is compared with them.
    else for (const add of Object.values(COMMANDS)) await add(program, io, []);
    await program.parseAsync(args, { from: 'user' });
    return io.exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    io.stderr.write(`error: ${printable(messageOf(error))}\n`);
    return error instanceof UsageError ? 2 : 1;
  }
}
