import { writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { binaries, type BinariesOptions } from './binaries.js';
import { ControlPlane, prepare } from './control-plane.js';
import { mutatingPolicyFlags, NO_SERVICE_ACCOUNT_ADMISSION, podSecurityExemption } from './flags.js';
import { minorOf } from './versions.js';

/** These make up most of /metrics, which `test` reads after every case once the API server has ignored a failure. */
const LARGE_METRICS = [
  'apiserver_request_body_size_bytes',
  'apiserver_request_duration_seconds',
  'apiserver_request_sli_duration_seconds',
  'apiserver_response_sizes',
  'apiserver_watch_cache_read_wait_seconds',
  'apiserver_watch_list_duration_seconds',
  'etcd_request_duration_seconds',
];

export interface PlaneOptions extends Pick<BinariesOptions, 'near' | 'onProgress'> {
  /** Whether a Pod gets, and so needs, a ServiceAccount, as in a real cluster. */
  serviceAccounts?: boolean;
  /** The users to whom Pod Security does not apply. */
  exempt?: string[];
}

/** A control plane from the user's binaries, with every API that a set can use. It has yet to be started. */
export async function prepareControlPlane(
  env: NodeJS.ProcessEnv,
  log: (message: string) => void,
  { near, onProgress, serviceAccounts, exempt }: PlaneOptions = {},
): Promise<ControlPlane> {
  const bin = await binaries({
    // Users' pipelines set K8S_VERSION for other tools, and their own binaries need not agree with it.
    env: env.KUBEBUILDER_ASSETS ? { ...env, K8S_VERSION: undefined } : env,
    cache: join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'webhookset'),
    programs: ['etcd', 'kube-apiserver'],
    near,
    log,
    onProgress,
  });
  const setup = await prepare(bin);
  if (near && minorOf(near) !== minorOf(setup.version))
    log(`Kubernetes ${setup.version} stands in for ${near}, so built-in defaults and CEL may differ.`);
  const admission = join(setup.dir, 'admission.json');
  if (exempt) await writeFile(admission, JSON.stringify(podSecurityExemption(exempt)));
  return new ControlPlane(
    setup,
    [
      ...(serviceAccounts ? [] : [NO_SERVICE_ACCOUNT_ADMISSION]),
      ...(exempt ? [`--admission-control-config-file=${admission}`] : []),
      ...mutatingPolicyFlags(setup.version),
      `--disabled-metrics=${LARGE_METRICS.join(',')}`,
    ],
    serverEnv(env),
  );
}

/** etcd refuses a variable that repeats a flag, and the API server would call a Service through a proxy. */
function serverEnv(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const kept = Object.entries(env).filter(([name]) => !name.startsWith('ETCD_'));
  const direct = [env.NO_PROXY ?? env.no_proxy, '.svc'].filter(Boolean).join(',');
  return { ...Object.fromEntries(kept), NO_PROXY: direct };
}
