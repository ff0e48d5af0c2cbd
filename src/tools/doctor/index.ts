import type { KubeConfig } from '@kubernetes/client-node';
import { systemClock } from '../../common/clock.js';
import {
  type ClusterChoice,
  type Connection,
  openCluster,
  optionalCluster,
  requireKubeConfig,
  signIn,
} from '../../kube/kubeconfig/connect.js';
import { type Diagnostic, isError } from '../../manifests/diagnostic.js';
import type { ManifestFiles } from '../../manifests/read.js';
import { checkCalls } from './checks/calls.js';
import { ClusterReader } from './cluster.js';
import { examine } from './examine.js';
import { inventoryOf } from './files.js';
import { type Fault, type DoctorFinding, findingsOf } from './findings.js';
import { type Caller, callersIn, type Inventory, isAdmission, unknownSurroundings } from './inventory.js';
import { probeBackends, type Prober } from './probes.js';

/** What `doctor -o json` prints. */
export interface DoctorReport {
  ok: boolean;
  source: string;
  examined: { webhooks: number; crds: number; apiServices: number; certificates: number };
  findings: DoctorFinding[];
  /** What could not be read or probed, and what is wrong with the files. None of it is a finding. */
  diagnostics: Diagnostic[];
}

export interface DoctorSettings extends Pick<Prober, 'onProgress'> {
  /** What to examine in place of what the cluster has. */
  files?: ManifestFiles;
  cluster: ClusterChoice;
  /** How to reach the backends. Default: they are not probed. */
  route?: Prober['route'];
  strict?: boolean;
}

const NOTHING: Inventory = { configurations: [], crds: [], apiServices: [] };

export async function doctor(
  settings: DoctorSettings,
): Promise<{ report: DoctorReport; faults: Fault[]; callers: Caller[] }> {
  const { route, strict, onProgress } = settings;
  const files = settings.files && inventoryOf(settings.files.manifests);
  const diagnostics = [...problemsOf(settings), ...(files?.problems ?? [])];
  const cluster = files
    ? await optionalCluster(settings.cluster, open, (reason) =>
        diagnostics.push({ severity: 'note', message: `${reason}; examining the files without it` }),
      )
    : await open(requireKubeConfig(settings.cluster.kubeconfig, settings.cluster.env));
  try {
    const reader = cluster && new ClusterReader(cluster.client);
    const inventory = files?.inventory ?? (await reader?.inventory()) ?? NOTHING;
    const surroundings = files?.surroundings ?? unknownSurroundings({ installed: true });
    const callers = callersIn(inventory);
    const admission = callers.filter(isAdmission);
    // Files have had no calls, and the params of their policies may be yet to come.
    const installed = files ? undefined : reader;
    const [calls, ofPolicies = []] = await Promise.all([
      installed?.calls(admission),
      installed?.policyFaults(),
      reader?.complete(surroundings, callers),
    ]);
    const clock = cluster?.client.transport.clock ?? systemClock;
    const probes =
      route &&
      (await probeBackends(callers, surroundings, { route, config: cluster?.config, clock, onProgress }));

    const faults = [
      ...examine(inventory, surroundings, clock.now()),
      ...(probes?.faults ?? []),
      ...ofPolicies,
    ];
    if (calls) faults.push(...checkCalls(admission, calls, faults));
    const findings = findingsOf(faults);
    for (const message of [...(reader?.unread ?? []), ...(probes?.unreached ?? [])])
      diagnostics.push({ severity: 'unchecked', message });
    for (const message of reader?.skipped ?? []) diagnostics.push({ severity: 'note', message });
    const ok =
      !findings.some((finding) => strict || isError(finding)) &&
      diagnostics.every(({ severity }) => severity === 'note');
    if (callers.length > 0) diagnostics.push(...limitsOf(settings));
    const examined = {
      webhooks: admission.length,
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

const open = async (config: KubeConfig): Promise<Connection> =>
  openCluster(await signIn(config), (connection) => connection);

function problemsOf({ files }: DoctorSettings): Diagnostic[] {
  if (!files || files.manifests.length + files.problems.length > 0) return files?.problems ?? [];
  return [{ severity: 'error', message: `there is no object in ${files.origin}` }];
}

function limitsOf({ files, route }: DoctorSettings): Diagnostic[] {
  const note = (message: string): Diagnostic[] => [{ severity: 'note', message }];
  if (files)
    return note('endpoints, and a caBundle that is filled in later, show only once these are installed');
  return route ? [] : note('served certificates are checked only with --probe');
}
