import type { KubeConfig } from '@kubernetes/client-node';
import { type Command, Option } from 'commander';
import { dnsName } from '../api/fields.js';
import { systemClock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { printJson } from '../common/json.js';
import type { Client } from '../kube/client.js';
import { hasCode } from '../kube/transport.js';
import { ClusterReader } from '../tools/doctor/cluster.js';
import { examine } from '../tools/doctor/examine.js';
import { type Files, inventoryOf } from '../tools/doctor/files.js';
import { type Fault, findingsOf } from '../tools/doctor/findings.js';
import { injectionSet } from '../tools/doctor/injection.js';
import {
  type Caller,
  callersIn,
  type Inventory,
  isAdmission,
  unknownSurroundings,
} from '../tools/doctor/inventory.js';
import { probeBackends, type Prober, ROUTES } from '../tools/doctor/probes.js';
import { printReport, type Report } from './reports/doctor.js';
import { type Io, UsageError } from '../common/io.js';
import { connect, findKubeConfig, requireKubeConfig, signIn } from '../kube/kubeconfig/connect.js';
import { type Diagnostic, isError, printDiagnostic } from '../manifests/diagnostic.js';
import { printManifest } from '../manifests/dialect.js';
import { filesOption, readManifests } from '../manifests/read.js';
import { checkedBy } from './options.js';
import { progressOn } from './progress.js';

interface DoctorOptions {
  filename?: string[];
  output: 'text' | 'json';
  probe?: Prober['route'];
  inject?: string;
  strict?: boolean;
  kubeconfig?: string;
  offline?: boolean;
}

interface Cluster {
  config: KubeConfig;
  client: Client;
  name: string;
}

const CONNECT_TIMEOUT = 5000;
const NOTHING: Inventory = { configurations: [], crds: [], apiServices: [] };

export function addDoctorCommand(program: Command, io: Io): void {
  program
    .command('doctor')
    .description('find the webhooks that can take a cluster down; it only reads, and needs nothing installed')
    .addOption(filesOption().makeOptionMandatory(false))
    .addOption(
      new Option('--probe [route]', 'also connect to each backend, and check the certificate that it serves')
        .choices(ROUTES)
        .preset('auto'),
    )
    .addOption(
      new Option('-o, --output <format>', 'how to print the report')
        .choices(['text', 'json'])
        .default('text'),
    )
    .addOption(
      new Option('--inject <set>', 'print a WebhookSet of this name that would mend the certificate findings')
        .argParser(checkedBy(dnsName.max(63)))
        .conflicts('output'),
    )
    .option('--strict', 'also fail on warnings')
    .option('--kubeconfig <file>', 'default: $KUBECONFIG, then ~/.kube/config')
    .addOption(
      new Option('--offline', 'with -f: use no cluster, even if one is configured').conflicts('kubeconfig'),
    )
    .action(async (options: DoctorOptions) => {
      if (options.offline && !options.filename) throw new UsageError('--offline needs -f');
      const { report, faults, callers } = await doctor(options, io);
      if (!report.ok) io.exitCode = 1;
      if (options.inject) {
        const { set, diagnostics } = injectionSet(options.inject, faults, callers);
        io.stderr.write(printReport(report) + diagnostics.map(printDiagnostic).join(''));
        if (set) io.stdout.write(printManifest(set));
        if (diagnostics.some(isError)) io.exitCode = 1;
      } else io.stdout.write(options.output === 'json' ? `${printJson(report)}\n` : printReport(report));
    });
}

async function doctor(
  options: DoctorOptions,
  io: Io,
): Promise<{ report: Report; faults: Fault[]; callers: Caller[] }> {
  const { filename, probe: route, strict } = options;
  const files = filename && (await readFiles(filename, io));
  const diagnostics = files?.problems ?? [];
  const cluster = await clusterFor(options, io, diagnostics);
  try {
    const reader = cluster && new ClusterReader(cluster.client);
    const inventory = files?.inventory ?? (await reader?.inventory()) ?? NOTHING;
    const surroundings = files?.surroundings ?? unknownSurroundings({ installed: true });
    const callers = callersIn(inventory);
    await reader?.complete(surroundings, callers);
    const clock = cluster?.client.transport.clock ?? systemClock;
    const onProgress = progressOn(io.stderr, 'Probing endpoints');
    const probes =
      route &&
      (await probeBackends(callers, surroundings, { route, config: cluster?.config, clock, onProgress }));

    const faults = [...examine(inventory, surroundings, clock.now()), ...(probes?.faults ?? [])];
    const findings = findingsOf(faults);
    for (const message of [...(reader?.unread ?? []), ...(probes?.unreached ?? [])])
      diagnostics.push({ severity: 'unchecked', message });
    const ok =
      !findings.some((finding) => strict || isError(finding)) &&
      diagnostics.every(({ severity }) => severity === 'note');
    if (callers.length > 0) diagnostics.push(...limitsOf(options));
    const examined = {
      webhooks: callers.filter(isAdmission).length,
      crds: inventory.crds.length,
      apiServices: inventory.apiServices.length,
      certificates: probes?.probed ?? 0,
    };
    const source = [files && 'the files', cluster?.name].filter(Boolean).join(', against ');
    return { report: { ok, source, examined, findings, diagnostics }, faults, callers };
  } finally {
    cluster?.client.transport.close();
  }
}

function limitsOf({ filename, probe }: DoctorOptions): Diagnostic[] {
  const note = (message: string): Diagnostic[] => [{ severity: 'note', message }];
  if (filename)
    return note('endpoints, and a caBundle that is filled in later, show only once these are installed');
  return probe ? [] : note('served certificates are checked only with --probe');
}

async function readFiles(names: string[], io: Io): Promise<Files> {
  const { manifests, problems } = await readManifests(names, io);
  if (manifests.length + problems.length === 0)
    problems.push({ severity: 'error', message: `there is no object in ${names.join(', ')}` });
  const files = inventoryOf(manifests);
  return { ...files, problems: [...problems, ...files.problems] };
}

/** With files, a cluster that is configured but was not asked for is skipped if it does not answer. */
async function clusterFor(
  { filename, kubeconfig, offline }: DoctorOptions,
  io: Io,
  diagnostics: Diagnostic[],
): Promise<Cluster | undefined> {
  if (!filename || kubeconfig) return open(requireKubeConfig(kubeconfig, io.env));
  try {
    const config = offline ? undefined : findKubeConfig(undefined, io.env);
    return config && (await open(config));
  } catch (error) {
    diagnostics.push({ severity: 'note', message: `${messageOf(error)}; examining the files without it` });
    return undefined;
  }
}

async function open(config: KubeConfig): Promise<Cluster> {
  const client = connect(await signIn(config), systemClock);
  const name = `the cluster at ${config.getCurrentCluster()?.server}`;
  try {
    await client.send({ path: '/version', timeout: CONNECT_TIMEOUT });
  } catch (error) {
    if (hasCode(error, 403)) return { config, client, name };
    client.transport.close();
    throw new Error(`cannot use ${name}: ${messageOf(error)}`, { cause: error });
  }
  return { config, client, name };
}
