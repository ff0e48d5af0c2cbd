import { type Command, InvalidArgumentError } from 'commander';
import { dnsLabel } from '../api/fields.js';
import { UsageError } from '../common/io.js';
import { filesOption } from '../manifests/read.js';
import { repeatable } from './options.js';

export interface BackendFlag {
  namespace: string;
  name: string;
  command: string;
}

export interface TestOptions {
  filename: string[];
  plugin?: string[];
  allowPluginCode?: boolean;
  backend?: BackendFlag[];
  junit?: string;
  /** For `run`. */
  pluginFlags: string[];
}

function backendFlag(text: string, earlier: BackendFlag[] = []): BackendFlag[] {
  const [, namespace = '', name = '', command = ''] = /^([^/=]*)\/([^=]*)=(.*)$/s.exec(text) ?? [];
  if (![namespace, name].every((part) => dnsLabel.safeParse(part).success) || !command.trim())
    throw new InvalidArgumentError('must be NAMESPACE/SERVICE=COMMAND');
  if (earlier.some((other) => other.namespace === namespace && other.name === name))
    throw new InvalidArgumentError(`${namespace}/${name} already has a command`);
  return [...earlier, { namespace, name, command }];
}

const HELP = `
A backend's COMMAND is run by sh. It must serve HTTPS on 127.0.0.1:$PORT with the
certificate $TLS_CERT_FILE and the key $TLS_KEY_FILE, which are in $TLS_DIR.

etcd and kube-apiserver come from $KUBEBUILDER_ASSETS, or are fetched once.
Your own cluster and kubeconfig are never used.`;

/** Adds the flags that `test` and `dev` share, and the command's action. */
export function withTestOptions(command: Command, action: (options: TestOptions) => Promise<void>): void {
  command
    .usage('-f <file...> [options] [-- plugin flags]')
    .argument('[plugin flags...]', 'flags that plugins declare, after --')
    .addOption(filesOption())
    .option('--plugin <module>', "load a plugin's module; repeatable", repeatable)
    .option('--allow-plugin-code', 'run the plugin.code of sets, with your own rights')
    .option(
      '--backend <namespace/service=command>',
      'run your server in place of that Service; repeatable',
      backendFlag,
    )
    .option('--junit <file>', 'also write the results as JUnit XML')
    .addHelpText('after', HELP)
    .action((pluginFlags: string[], options: Omit<TestOptions, 'pluginFlags'>) => {
      const [first] = pluginFlags;
      if (first?.startsWith('--') === false)
        throw new UsageError(`unexpected argument ${first}; give files with -f`);
      return action({ ...options, pluginFlags });
    });
}
