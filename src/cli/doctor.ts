import { type Command, Option } from 'commander';
import { dnsName } from '../api/fields.js';
import { DEFAULT_INSTALLATION } from '../api/names.js';
import { UsageError } from '../common/errors.js';
import { causesOf } from '../tools/doctor/findings.js';
import { doctor } from '../tools/doctor/index.js';
import { needingInjection } from '../tools/doctor/injection.js';
import { type Prober, ROUTES } from '../tools/doctor/probes.js';
import { type Imported, importSet } from '../tools/import/set.js';
import { printReport } from './reports/doctor.js';
import { conclude, type Io } from './io.js';
import { isError, printDiagnostic } from '../manifests/diagnostic.js';
import { printManifest } from '../manifests/dialect.js';
import { readManifests } from '../manifests/read.js';
import {
  checkedBy,
  filesOption,
  kubeconfigOption,
  offlineOption,
  type Output,
  outputOption,
} from './options.js';
import { Progress } from './progress.js';

interface DoctorOptions {
  filename?: string[];
  output: Output;
  probe?: Prober['route'];
  inject?: string;
  strict?: boolean;
  kubeconfig?: string;
  offline?: boolean;
}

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
    .addOption(outputOption())
    .addOption(
      new Option('--inject <set>', 'print a WebhookSet of this name that would mend the certificate findings')
        .argParser(checkedBy(dnsName.max(63)))
        .conflicts('output'),
    )
    .option('--strict', 'also fail on warnings')
    .addOption(kubeconfigOption())
    .addOption(offlineOption('with -f: '))
    .action((options: DoctorOptions) => printExamination(options, io));
}

async function printExamination(options: DoctorOptions, io: Io): Promise<void> {
  const { filename, inject } = options;
  if (options.offline && !filename) throw new UsageError('--offline needs -f');
  const progress = new Progress(io.stderr);
  const { report, faults, callers } = await doctor({
    files: filename && (await readManifests(filename, io)),
    cluster: { ...options, env: io.env },
    route: options.probe,
    strict: options.strict,
    onProgress: (done, total) => progress.ofTotal('Probing endpoints', done, total),
  });
  const text = (): string => printReport(report, causesOf(faults));
  if (!inject) return conclude(io, options.output, report, text);

  const manifests = needingInjection(faults, callers);
  // An injection has no guard, and keeps its Secret beside the Service, so the installation does not matter.
  const settings = { name: inject, inject: true, ...DEFAULT_INSTALLATION, lockoutGuard: false };
  const { set, diagnostics }: Imported =
    manifests.length > 0
      ? importSet(manifests, settings)
      : {
          diagnostics: [
            { severity: 'note', message: 'there is no certificate finding, so no set is printed' },
          ],
        };
  io.stderr.write(text() + diagnostics.map(printDiagnostic).join(''));
  if (set) io.stdout.write(printManifest(set));
  if (!report.ok || diagnostics.some(isError)) io.exitCode = 1;
}
