import { Conditions } from '../../admission/conditions.js';
import type { Installation } from '../../api/guard.js';
import { valueAt } from '../../common/json.js';
import type { Logger } from '../../common/logger.js';
import type { Sampling } from '../../conversion/proof/prove.js';
import type { ClusterChoice } from '../../kube/kubeconfig/connect.js';
import { readTenancy } from '../../kube/tenants.js';
import { type Diagnostic, isError } from '../../manifests/diagnostic.js';
import { isGrant, isSet, isTest } from '../../manifests/kinds.js';
import type { Manifest } from '../../manifests/parse.js';
import type { ManifestFiles } from '../../manifests/read.js';
import { confineFiles, tenantFilesIn } from '../../model/tenants/files.js';
import type { CommandModules } from '../../operator/modules/command.js';
import type { ModuleSource } from '../../plugins/module.js';
import { leftOut } from './effect.js';
import { type Preview, preview } from './preview.js';
import { checkSets, type ConversionReport } from './sets.js';
import { suggest, type Suggestion } from './suggest.js';
import { type TargetApi, surroundingsOf } from './surroundings.js';
import { grantFindings } from './tenants.js';

/** What `check -o json` prints. */
export interface CheckReport {
  ok: boolean;
  /** Where built-in kinds came from. */
  source: string;
  sets: number;
  /** Present if the files have any. */
  grants?: number;
  findings: Diagnostic[];
  objects: Preview[];
  conversions: ConversionReport[];
}

export interface CheckSettings {
  cluster: ClusterChoice;
  modules: CommandModules;
  /** What `--plugin` loads. */
  pluginModules: ModuleSource[];
  logger: Logger;
  installation: Installation;
  packageRoot: string;
  sampling: Sampling;
  strict?: boolean;
}

const setsIn = ({ manifests }: ManifestFiles): Manifest[] =>
  manifests.filter((manifest) => isSet(manifest) && !isTest(manifest) && !isGrant(manifest));

/** Finds the mistakes in the sets of `files`, and what their hosted webhooks would do to `samples`. */
export async function check(
  files: ManifestFiles,
  samples: ManifestFiles,
  { cluster, strict, pluginModules, ...settings }: CheckSettings,
): Promise<CheckReport> {
  const { logger, installation, modules } = settings;
  const sets = setsIn(files);
  const grants = files.manifests.filter(isGrant).length || undefined;
  const homes = samples.manifests.map(
    ({ object }) => valueAt(object, ['metadata', 'namespace']) ?? 'default',
  );
  const ofTenants = tenantFilesIn(files.manifests, homes);
  // The threads start while the schemas are read.
  const loading = modules.pluginsOf(pluginModules);
  loading.catch(() => undefined);
  let surroundings: TargetApi | undefined;
  try {
    surroundings = await surroundingsOf(files.manifests, cluster, logger);
    const stored = surroundings.cluster && (await readTenancy(surroundings.cluster.client, ofTenants.sets));
    const plugins = await loading;
    const { diagnostics, webhooks, conversions, invalid } = await checkSets(sets, {
      ...surroundings,
      ...settings,
      plugins,
      fileModules: pluginModules.length,
      tenants: confineFiles(ofTenants, installation, stored),
    });
    const findings = [
      ...files.problems,
      ...surroundings.diagnostics,
      ...ofTenants.problems,
      ...(await grantFindings(ofTenants, surroundings.catalog)),
      ...diagnostics,
      ...samples.problems,
    ];
    if (sets.length === 0 && !grants && files.problems.length === 0) {
      findings.push({ severity: 'error', message: `there is no WebhookSet in ${files.origin}` });
    }
    if (samples.origin && samples.manifests.length + samples.problems.length === 0) {
      findings.push({ severity: 'error', message: `there is no object in ${samples.origin}` });
    }
    const objects: Preview[] = [];
    const conditions = new Conditions();
    for (const sample of samples.manifests) {
      const result = await preview(sample, webhooks, surroundings, installation, conditions);
      findings.push(...result.findings);
      result.shown?.effects.push(...invalid.map(leftOut));
      if (result.shown) objects.push(result.shown);
    }
    await Promise.all(webhooks.flatMap(({ loaded }) => loaded?.release() ?? []));
    findings.push(...modules.stop().map(({ message }): Diagnostic => ({ severity: 'error', message })));
    const ok =
      !findings.some((finding) => isError(finding) || (strict && finding.severity !== 'note')) &&
      objects.every(({ effects }) => effects.every(({ failure }) => failure === undefined));
    return { ok, source: surroundings.source, sets: sets.length, grants, findings, objects, conversions };
  } finally {
    modules.stop();
    surroundings?.close();
  }
}

/** Drafts conversion rules for the CRDs in `files`. */
export async function draft(
  files: ManifestFiles,
  { hub, cluster, logger }: Pick<CheckSettings, 'cluster' | 'logger'> & { hub?: string },
): Promise<{ suggestions: Suggestion[]; findings: Diagnostic[] }> {
  const surroundings = await surroundingsOf(files.manifests, cluster, logger);
  try {
    const { suggestions, problems } = await suggest(setsIn(files), files.manifests, hub, surroundings);
    const findings = [...files.problems, ...surroundings.diagnostics, ...problems];
    if (suggestions.length === 0 && !findings.some(isError))
      findings.push({
        severity: 'error',
        message: `there is no CRD with several versions in ${files.origin}`,
      });
    return { suggestions, findings };
  } finally {
    surroundings.close();
  }
}
