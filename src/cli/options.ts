import { type Command, InvalidArgumentError, Option } from 'commander';
import type { z } from 'zod';
import { dnsLabel, dnsName } from '../api/fields.js';
import { DEFAULT_INSTALLATION } from '../api/names.js';

/** Parses a flag's text with a schema. */
export const checkedBy =
  <T>(schema: z.ZodType<T>) =>
  (text: string): T => {
    const { success, data, error } = schema.safeParse(text);
    if (!success) throw new InvalidArgumentError(error.issues[0]?.message ?? '');
    return data;
  };

export const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const filesOption = (): Option =>
  new Option(
    '-f, --filename <file...>',
    'YAML or JSON files, directories of them, or - for standard input',
  ).makeOptionMandatory();

export type Output = 'text' | 'json';

export const outputOption = (): Option =>
  new Option('-o, --output <format>', 'how to print the report').choices(['text', 'json']).default('text');

/** `last` is what the command does if it finds no kubeconfig. */
export const kubeconfigOption = (last?: string): Option =>
  new Option(
    '--kubeconfig <file>',
    `default: $KUBECONFIG, ${last ? `~/.kube/config, then ${last}` : 'then ~/.kube/config'}`,
  );

export const offlineOption = (condition = ''): Option =>
  new Option('--offline', `${condition}use no cluster, even if one is configured`).conflicts('kubeconfig');

export interface PluginOptions {
  plugin?: string[];
  allowPluginCode?: boolean;
}

export const pluginOption = (purpose = "load a plugin's module"): Option =>
  new Option('--plugin <module>', `${purpose}; repeatable`).argParser(repeatable);

export const pluginCodeOption = (description = 'run the plugin.code of sets, with your own rights'): Option =>
  new Option('--allow-plugin-code', description);

export const namespaceOption = (hint = ''): Option =>
  new Option('--namespace <name>', `the operator's namespace${hint}`).argParser(checkedBy(dnsLabel));

/** Where the operator runs and as whom, which decides what its lockout guard exempts. `env` is that of its own pod. */
export const addInstallationOptions = (command: Command, env: NodeJS.ProcessEnv = {}): Command =>
  command
    .addOption(namespaceOption().default(env.POD_NAMESPACE ?? DEFAULT_INSTALLATION.namespace))
    .option(
      '--service-account <name>',
      "the operator's ServiceAccount, which the lockout guard exempts",
      checkedBy(dnsName),
      env.POD_SERVICE_ACCOUNT ?? DEFAULT_INSTALLATION.serviceAccount,
    );
