import { type Command, Option } from 'commander';
import { dnsLabel, dnsName } from '../api/fields.js';
import { systemClock } from '../common/clock.js';
import type { Client } from '../kube/client.js';
import type { Io } from './io.js';
import { withClient } from '../kube/kubeconfig/connect.js';
import { checkedBy, kubeconfigOption, namespaceOption } from './options.js';
import { readSets, webhookSets } from '../kube/sets.js';
import { tenantSets } from '../kube/tenants.js';
import { hasCode } from '../kube/transport.js';
import type { WebhookSet } from '../api/webhookset.js';
import { checkLiveness, operatorNamespace } from '../tools/status/heartbeats.js';
import { isReady, printSet } from './reports/status.js';
import { printable } from '../common/terminal.js';

interface StatusOptions {
  kubeconfig?: string;
  /** The operator's. */
  namespace?: string;
  tenant?: string;
  allNamespaces?: boolean;
}

export function addStatusCommand(program: Command, io: Io): void {
  program
    .command('status')
    .description('show the webhooks of one set or of all, and whatever is wrong with them')
    .argument('[set]', 'the name of a set', checkedBy(dnsName))
    .option(
      '-n, --tenant <namespace>',
      'show the NamespacedWebhookSets of this namespace',
      checkedBy(dnsLabel),
    )
    .addOption(new Option('-A, --all-namespaces', 'show those of every namespace').conflicts('tenant'))
    .addOption(kubeconfigOption())
    .addOption(namespaceOption(' (default: look for it)'))
    .action((name: string | undefined, { kubeconfig, ...options }: StatusOptions) =>
      withClient({ kubeconfig, env: io.env }, (client) => showStatus(client, name, options, io)),
    );
}

async function chosenSets(
  client: Client,
  name: string | undefined,
  { tenant, allNamespaces }: StatusOptions,
): Promise<WebhookSet[]> {
  if (tenant ?? allNamespaces) return readSets(client, name, tenantSets, tenant);
  return readSets(client, name).catch((error: Error) => {
    if (!hasCode(error.cause, 403)) throw error;
    throw new Error(`${error.message}; for the sets of one namespace, pass -n NAMESPACE`, { cause: error });
  });
}

async function showStatus(
  client: Client,
  name: string | undefined,
  options: StatusOptions,
  io: Io,
): Promise<void> {
  const { namespace, tenant, allNamespaces } = options;
  const kind = (tenant ?? allNamespaces) ? tenantSets.kind : webhookSets.kind;
  const where = tenant ? ` in namespace ${tenant}` : '';
  const sets = await chosenSets(client, name, options);
  if (name && sets.length === 0) throw new Error(`there is no ${kind} named ${name}${where}`);
  const operator = await checkLiveness(client, systemClock, namespace ?? operatorNamespace(sets));
  const stale = operator.state === 'Down';

  if (operator.state === 'Unknown') io.stderr.write(`note: ${printable(operator.message)}\n`);
  if (stale) io.stdout.write(`! ${printable(operator.message)}\n\n`);
  const trees = sets.map((set) => printSet(set, client.transport.clock.now(), { stale }));
  io.stdout.write(trees.join('\n') || `No ${kind}s${where}.\n`);
  if (stale || !sets.every(isReady)) io.exitCode = 1;
}
