import { parseArgs } from 'node:util';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { UsageError } from '../common/errors.js';
import { type Inspected, inspectModule } from '../operator/modules/modules.js';
import { builtinPlugins, pluginRegistry, summarize } from '../plugins/builtin.js';
import { locateModule } from '../plugins/module.js';
import type { Io } from './io.js';
import { createLogger } from './logging.js';
import { printable } from '../common/terminal.js';
import { pluginThreads } from './threads/start.js';

/** What plugins add to the command line of `run`. */
export interface PluginArguments {
  modules: Inspected[];
  /** The text after every flag, by its name. Which of them are plugins' is known only once their modules load. */
  flags: Record<string, string>;
}

/** The flags of `run` that take no value. */
const SWITCHES = ['help', 'allow-plugin-code'];

/** Asks each module of `--plugin`, on a thread of its own, for its plugins and what they make of the flags. */
export async function readPluginArguments(args: string[], io: Io): Promise<PluginArguments> {
  const names = args
    .flatMap((arg) => /^--([a-z][a-z0-9-]*)/.exec(arg)?.[1] ?? [])
    .filter((name) => !SWITCHES.includes(name));
  const options = Object.fromEntries(names.map((name) => [name, { type: 'string' } as const]));
  const given = parseArgs({ args, options, strict: false, tokens: true }).tokens.flatMap((token) =>
    token.kind === 'option' && token.value !== undefined ? [[token.name, token.value] as const] : [],
  );
  const flags = Object.fromEntries(given);
  const start = pluginThreads({ flags, logLevel: 'error' }, createLogger('error', io.stderr));
  const sources = given.flatMap(([name, value]) => (name === 'plugin' ? locateModule(value, io.cwd) : []));
  return { modules: await Promise.all(sources.map((source) => inspectModule(source, start))), flags };
}

export function addPluginFlags(command: Command, { modules, flags }: PluginArguments): void {
  const isTaken = (name: string): boolean =>
    name === 'help' || command.options.some(({ long }) => long === `--${name}`);
  const added = modules.flatMap(({ plugins }) => plugins);
  // Refuses two plugins with one name or one flag.
  pluginRegistry(added);
  const plugins = [...builtinPlugins.map((plugin) => summarize(plugin, flags)), ...added];
  for (const plugin of plugins) {
    for (const [name, { description, issue }] of Object.entries(plugin.flags ?? {})) {
      if (isTaken(name))
        throw new UsageError(`plugin ${plugin.name} declares --${name}, which is a flag of the operator`);
      command.option(`--${name} <value>`, `${description} (plugin ${plugin.name})`, (value: string) => {
        if (issue !== undefined && value === flags[name]) throw new InvalidArgumentError(issue);
        return value;
      });
    }
  }
  const failures = modules.flatMap(({ crash }) => crash?.message ?? []);
  if (failures.length === 0) return;
  command.addHelpText(
    'after',
    ['', 'Not shown, the flags of modules that failed:', ...failures.map(printable)].join('\n'),
  );
  // An unknown flag may belong to a module that failed to load. The flag is checked when its plugin starts.
  for (const name of Object.keys(flags))
    if (!isTaken(name)) command.addOption(new Option(`--${name} <value>`).hideHelp());
}
