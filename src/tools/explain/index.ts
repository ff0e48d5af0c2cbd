import { inTenantsNames } from '../../api/tenants/names.js';
import { prepareControlPlane } from '../../control-plane/servers.js';
import type { Impersonated } from '../../kube/impersonation.js';
import { openCluster, requireKubeConfig, type ClusterChoice } from '../../kube/kubeconfig/connect.js';
import { type Diagnostic, isError } from '../../manifests/diagnostic.js';
import { isTest } from '../../manifests/kinds.js';
import type { ManifestFiles } from '../../manifests/read.js';
import type { OperatorSettings } from '../../sandbox/operator.js';
import { additionsIn } from './additions.js';
import { ExplainedCluster } from './cluster.js';
import { type ExplainedObject, type ExplainReport, isClean } from './report.js';
import { ExplainSession, type ExplainTask } from './session.js';
import {
  type ExplainSubject,
  makesPods,
  type ObjectReference,
  sendersOf,
  storedSubject,
  subjectIn,
} from './subjects.js';
import { storedTenants, tenantsAmong, unreadTenantSets, withTenantsNames } from './tenants.js';

export interface ExplainSettings extends Pick<ExplainTask, 'onProgress'> {
  files?: ManifestFiles;
  references: ObjectReference[];
  /** What is not applied yet. */
  additions?: ManifestFiles;
  namespace?: string;
  cluster: ClusterChoice;
  operator: OperatorSettings;
  /** Told of downloads. */
  log: (message: string) => void;
  /** Called once there are servers to stop. Resolves when the user wants that. */
  interruption: () => Promise<undefined>;
}

const OFFLINE_USER: Impersonated = { user: 'webhookset-explain', groups: ['system:authenticated'] };

const error = (message: string): Diagnostic => ({ severity: 'error', message });

const reportOf = (objects: ExplainedObject[], diagnostics: Diagnostic[]): ExplainReport => ({
  ok: diagnostics.every(({ severity }) => severity === 'note') && objects.every(isClean),
  objects,
  diagnostics,
});

/** Shows what every webhook and admission policy does to each object. */
export async function explain(settings: ExplainSettings): Promise<ExplainReport> {
  const { kubeconfig, offline, env } = settings.cluster;
  if (offline) return explainIn(undefined, settings);
  const cluster = await openCluster(
    requireKubeConfig(kubeconfig, env),
    (opened) => new ExplainedCluster(opened),
  );
  return explainIn(cluster, settings).finally(() => cluster.client.transport.close());
}

async function explainIn(
  cluster: ExplainedCluster | undefined,
  settings: ExplainSettings,
): Promise<ExplainReport> {
  const { files, references, operator, log, onProgress } = settings;
  const namespace = settings.namespace ?? cluster?.namespace ?? 'default';
  const standIns = await tenantsAmong(settings.additions?.manifests ?? [], namespace, cluster);
  const additions = additionsIn(standIns.manifests);
  const found = [
    ...(cluster ? await Promise.all(references.map((one) => storedSubject(cluster, one, namespace))) : []),
    ...(files?.manifests ?? []).filter((one) => !isTest(one)).map(subjectIn),
  ];
  const subjects = found.filter((one): one is ExplainSubject => 'object' in one);
  const unusable = [
    ...(settings.additions?.problems ?? []),
    ...standIns.problems,
    ...(standIns.problems.length > 0 ? [] : additions.problems),
  ];
  const problems = [
    ...(files?.problems ?? []),
    ...found.filter((one) => 'severity' in one),
    ...standIns.notes,
    ...unusable,
  ];
  if (settings.additions?.manifests.length === 0 && unusable.length === 0)
    return reportOf([], [...problems, error(`there is no object in ${settings.additions.origin}`)]);
  if (subjects.length === 0 || unusable.some(isError))
    return reportOf([], problems.length > 0 ? problems : [error(`there is no object in ${files?.origin}`)]);

  const pod = subjects.find(makesPods)?.object;
  const [stored, user = OFFLINE_USER, near, serviceAccounts = true] = await Promise.all([
    storedTenants(cluster),
    cluster?.user(),
    cluster?.version(),
    pod && cluster?.admitsServiceAccounts(pod.metadata.namespace || namespace),
  ]);
  // Pod Security would end the chain before any validating webhook or policy. It is asked apart.
  const exempt = sendersOf(subjects, user);
  const plane = await prepareControlPlane(operator.env, log, { near, onProgress, serviceAccounts, exempt });
  const session = new ExplainSession(plane, {
    subjects,
    additions,
    cluster,
    user,
    namespace,
    serviceAccounts,
    operator,
    onProgress,
  });
  try {
    const result = await Promise.race([settings.interruption(), session.run()]);
    if (!result) return reportOf([], [error('interrupted')]);
    const { secrets } = session;
    const tenants = new Map([...stored, ...standIns.tenants]);
    const gaps = [...(cluster?.gaps ?? [])]
      .sort()
      .map((message): Diagnostic => ({ severity: 'warning', message }));
    const unread = await unreadTenantSets(cluster, namespace, tenants);
    return reportOf(
      result.objects.map((object) => withTenantsNames(secrets.hideFrom(object), tenants)),
      [...problems, ...result.diagnostics, ...gaps, ...unread].map((one) => ({
        ...one,
        message: inTenantsNames(secrets.hideIn(one.message), tenants),
      })),
    );
  } finally {
    await session.stop();
  }
}
