import { type Command, Option } from 'commander';
import { dnsLabel, dnsName } from '../api/fields.js';
import { type Imported, importSet, type ImportSettings } from '../tools/import/set.js';
import { importTenantSet } from '../tools/import/tenant.js';
import type { SecretFlag } from '../tools/import/trust.js';
import type { Io } from './io.js';
import { printDiagnostic } from '../manifests/diagnostic.js';
import { printManifest } from '../manifests/dialect.js';
import { readManifests } from '../manifests/read.js';
import { addInstallationOptions, checkedBy, filesOption } from './options.js';

interface ImportOptions extends ImportSettings {
  filename: string[];
  namespaced?: string | true;
}

function secretFlags(text: string, earlier: SecretFlag[] = []): SecretFlag[] {
  const equals = text.indexOf('=');
  const service = equals < 0 ? undefined : checkedBy(dnsLabel)(text.slice(0, equals));
  return [...earlier, { service, secretName: checkedBy(dnsName)(text.slice(equals + 1)) }];
}

export function addImportCommand(program: Command, io: Io): void {
  const command = program
    .command('import')
    .description('print a WebhookSet that does what existing webhook configurations, policies and CRDs do')
    .addOption(filesOption())
    .requiredOption('--name <set>', 'the name of the set', checkedBy(dnsName.max(63)))
    .addOption(
      new Option(
        '--namespaced [namespace]',
        "print a NamespacedWebhookSet, and the grant that it needs (default: in the Services' namespace)",
      )
        .argParser(checkedBy(dnsLabel))
        .conflicts(['inject', 'lockoutGuard']),
    )
    .option('--inject', 'leave the originals in place, and keep only their certificates and caBundles')
    .option(
      '--tls-secret <[service=]secret>',
      'follow the ca.crt of this Secret, for one Service or for all; repeatable',
      secretFlags,
    )
    .addOption(
      new Option('--readiness <mode>', 'what registration waits for').choices(['Probe', 'Endpoints', 'None']),
    )
    .option('--no-lockout-guard', 'exempt no request that the originals see');
  addInstallationOptions(command).action(async (options: ImportOptions) => {
    const { namespaced } = options;
    const { manifests, problems } = await readManifests(options.filename, io);
    const { set, opened, diagnostics }: Imported =
      problems.length > 0
        ? { diagnostics: problems }
        : namespaced
          ? await importTenantSet(manifests, namespaced === true ? undefined : namespaced, options)
          : importSet(manifests, options);
    io.stderr.write(diagnostics.map(printDiagnostic).join(''));
    // Whoever reviews the file does not see standard error.
    const comment = opened ? `${opened.replace(/^/gm, '# ')}\n` : '';
    if (set) io.stdout.write(comment + printManifest(set));
    else io.exitCode = 1;
  });
}
