import { type Command, Option } from 'commander';
import * as z from 'zod';
import { dnsName } from '../api/fields.js';
import { systemClock as clock } from '../common/clock.js';
import { printJson } from '../common/json.js';
import type { Client } from '../kube/client.js';
import { fetchServed } from '../kube/served.js';
import { AuditApi, describeError } from '../tools/audit/api.js';
import { Auditor } from '../tools/audit/auditor.js';
import { printProposals, proposalsFor } from '../tools/audit/exceptions.js';
import { Tally } from '../tools/audit/findings.js';
import { type Hook, readHooks } from '../tools/audit/hooks.js';
import { Params } from '../tools/audit/params.js';
import { type Subject, subjectsOf } from '../tools/audit/plan.js';
import { Matcher } from '../tools/audit/reach.js';
import { printReport, Progress, type Report } from './reports/audit.js';
import type { Io } from '../common/io.js';
import { connect, requireKubeConfig, signIn } from '../kube/kubeconfig/connect.js';
import { checkedBy } from './options.js';
import { readSets } from './sets.js';

interface AuditOptions {
  output: 'text' | 'json';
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
    .addOption(
      new Option('-o, --output <format>', 'how to print the report')
        .choices(['text', 'json'])
        .default('text'),
    )
    .option('--exceptions', 'print the exceptions that would let the findings pass')
    .option('--qps <number>', 'the most requests to send in a second', checkedBy(qps), 200)
    .option('--trust-copies', "assume that no mutating webhook decides by an object's exact name")
    .option('--kubeconfig <file>', 'default: $KUBECONFIG, then ~/.kube/config')
    .action(async (name: string | undefined, options: AuditOptions) => {
      const client = connect(await signIn(requireKubeConfig(options.kubeconfig, io.env)), clock);
      try {
        const { report, subjects } = await audit(client, name, options, io);
        if (!report.ok) io.exitCode = 1;
        print(report, subjects, options, io);
      } finally {
        client.transport.close();
      }
    });
}

async function audit(
  client: Client,
  name: string | undefined,
  { qps, trustCopies = false }: AuditOptions,
  io: Io,
): Promise<{ report: Report; subjects: Subject[] }> {
  // Other sets' webhooks answer the same dry runs, and only their specs say which are shadows.
  const sets = await readSets(client);
  const audited = sets.filter(({ metadata }) => metadata.name === (name ?? metadata.name));
  if (name && audited.length === 0) throw new Error(`there is no WebhookSet named ${name}`);
  const api = new AuditApi(client, clock, qps);
  const [identity, served] = await Promise.all([api.identity(), fetchServed(client)]);

  let hooks: Hook[] = [];
  let subjects: Subject[];
  try {
    hooks = await readHooks(api, served, sets);
    subjects = subjectsOf(audited, hooks, served);
  } catch (error) {
    const errors = [`not judged: cannot list what is registered: ${describeError(error)}`];
    subjects = subjectsOf(audited, [], served).map((subject) => ({ ...subject, errors }));
  }

  const tally = new Tally(subjects);
  const progress = new Progress(io.stderr, clock);
  const [matcher, params] = [new Matcher(identity), new Params(api, served)];
  await new Auditor({ api, matcher, params, hooks, served, tally, trustCopies, progress }).run(subjects);
  progress.end();
  const { webhooks, findings } = tally.result();
  return {
    report: { ok: findings.length === 0, identity, objects: tally.objects, webhooks, findings },
    subjects,
  };
}

function print(report: Report, subjects: Subject[], { output, exceptions }: AuditOptions, io: Io): void {
  const proposals = exceptions && proposalsFor(subjects, report.findings, clock.now());
  if (output === 'json') io.stdout.write(`${printJson({ ...report, exceptions: proposals })}\n`);
  else if (!proposals) io.stdout.write(printReport(report));
  else {
    io.stderr.write(printReport(report));
    io.stdout.write(printProposals(proposals, report.findings));
  }
}
