import type { Command } from 'commander';
import { dnsLabel, dnsName } from '../api/fields.js';
import type { Io } from '../common/io.js';
import { checkedBy } from './options.js';

export const DEFAULT_NAMESPACE = 'webhookset-system';

/** Where the operator runs and as whom, which decides what its lockout guard exempts. `env` is that of its own pod. */
export const addInstallationOptions = (command: Command, env: Io['env'] = {}): Command =>
  command
    .option(
      '--namespace <name>',
      "the operator's namespace",
      checkedBy(dnsLabel),
      env.POD_NAMESPACE ?? DEFAULT_NAMESPACE,
    )
    .option(
      '--service-account <name>',
      "the operator's ServiceAccount, which the lockout guard exempts",
      checkedBy(dnsName),
      env.POD_SERVICE_ACCOUNT ?? 'webhookset',
    );
