import type { Command } from 'commander';
import * as z from 'zod';
import { dnsName } from '../api/fields.js';
import { systemClock as clock } from '../common/clock.js';
import { audit } from '../tools/audit/index.js';
import { Progress } from './progress.js';
import { printProposals, printReport, printUncovered } from './reports/audit.js';
import { conclude, type Io } from './io.js';
import { withClient } from '../kube/kubeconfig/connect.js';
import { checkedBy, kubeconfigOption, type Output, outputOption } from './options.js';

interface AuditOptions {
  output: Output;
  exceptions?: boolean;
  qps: number;
  trustCopies?: boolean;
  kubeconfig?: string;
}

const QPS_RANGE = 'must be a number from 1 to 10000';
const qps = z.coerce.number(QPS_RANGE).min(1, QPS_RANGE).max(10_000, QPS_RANGE);

export function addAuditCommand(program: Command, io: Io): void {
  program
    .command('audit')
    .description(
      'show what the webhooks of one set or of all would do to existing objects; it writes nothing',
    )
    .argument('[set]', 'the name of a WebhookSet', checkedBy(dnsName))
    .addOption(outputOption())
    .option('--exceptions', 'print the exceptions that would let the findings pass')
    .option('--qps <number>', 'the most requests to send in a second', checkedBy(qps), 200)
    .option('--trust-copies', "assume that no mutating webhook decides by an object's exact name")
    .addOption(kubeconfigOption())
    .action((name: string | undefined, options: AuditOptions) => printAudit(name, options, io));
}

async function printAudit(name: string | undefined, options: AuditOptions, io: Io): Promise<void> {
  const progress = new Progress(io.stderr);
  const { report, propose } = await withClient({ ...options, env: io.env }, (client) =>
    audit(client, {
      ...options,
      name,
      clock,
      onProgress: (resource, done, total) => progress.ofPart(clock, `Auditing ${resource}`, done, total),
    }),
  );
  progress.erase();
  const exceptions = options.exceptions ? propose() : undefined;
  conclude(io, options.output, { ...report, exceptions }, () => {
    if (!exceptions) return printReport(report);
    io.stderr.write(printReport(report) + printUncovered(exceptions));
    return printProposals(exceptions, report.findings);
  });
}
