import type { Command } from 'commander';
import { dnsName } from '../api/fields.js';
import { systemClock } from '../common/clock.js';
import type { Client } from '../kube/client.js';
import type { Io } from './io.js';
import { withClient } from '../kube/kubeconfig/connect.js';
import { checkedBy, kubeconfigOption, namespaceOption } from './options.js';
import { readSets } from '../kube/sets.js';
import { checkLiveness, operatorNamespace } from '../tools/status/heartbeats.js';
import { isReady, printSet } from './reports/status.js';
import { printable } from '../common/terminal.js';

interface StatusOptions {
  kubeconfig?: string;
  namespace?: string;
}

export function addStatusCommand(program: Command, io: Io): void {
  program
    .command('status')
    .description('show the webhooks of one set or of all, and whatever is wrong with them')
    .argument('[set]', 'the name of a WebhookSet', checkedBy(dnsName))
    .addOption(kubeconfigOption())
    .addOption(namespaceOption(' (default: look for it)'))
    .action((name: string | undefined, { kubeconfig, namespace }: StatusOptions) =>
      withClient({ kubeconfig, env: io.env }, (client) => showStatus(client, name, namespace, io)),
    );
}

async function showStatus(
  client: Client,
  name: string | undefined,
  namespace: string | undefined,
  io: Io,
): Promise<void> {
  const sets = await readSets(client, name);
  if (name && sets.length === 0) throw new Error(`there is no WebhookSet named ${name}`);
  const operator = await checkLiveness(client, systemClock, namespace ?? operatorNamespace(sets));
  const stale = operator.state === 'Down';

  if (operator.state === 'Unknown') io.stderr.write(`note: ${printable(operator.message)}\n`);
  if (stale) io.stdout.write(`! ${printable(operator.message)}\n\n`);
  const trees = sets.map((set) => printSet(set, client.transport.clock.now(), { stale }));
  io.stdout.write(trees.join('\n') || 'No WebhookSets.\n');
  if (stale || !sets.every(isReady)) io.exitCode = 1;
}
