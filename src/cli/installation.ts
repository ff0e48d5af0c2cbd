import type { Command } from 'commander';
import { dnsLabel, dnsName } from '../api/fields.js';
import { checkedBy } from './options.js';

/** For commands that run outside the operator and have to know what its lockout guard exempts. */
export const addInstallationOptions = (command: Command): Command =>
  command
    .option('--namespace <name>', "the operator's namespace", checkedBy(dnsLabel), 'webhookset-system')
    .option('--service-account <name>', "the operator's ServiceAccount", checkedBy(dnsName), 'webhookset');
