import { existsSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { type Clock, systemClock } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { Client } from '../client.js';
import { hasCode, Transport } from '../transport.js';
import type { Credentials } from './access.js';
import { inClusterConfig, KubectlConfig } from './config.js';
import { mergeKubeconfigs, readKubeconfig } from './file.js';

/** The files that kubectl would read. */
function kubeconfigFiles(flag: string | undefined, { KUBECONFIG, HOME }: NodeJS.ProcessEnv): string[] {
  if (flag) return [flag];
  if (KUBECONFIG) {
    const listed = KUBECONFIG.split(delimiter).filter(Boolean);
    const filled = listed.filter((file) => statSync(file, { throwIfNoEntry: false })?.size);
    // With nothing to read, the error should name a file.
    return filled.length > 0 ? filled : listed;
  }
  return HOME ? [join(HOME, '.kube', 'config')].filter((file) => existsSync(file)) : [];
}

/** Undefined where no cluster is configured. client-node's own default would try localhost:8080. */
export function findKubeConfig(flag: string | undefined, env: NodeJS.ProcessEnv): KubeConfig | undefined {
  const files = kubeconfigFiles(flag, env).map(readKubeconfig);
  if (files.length > 0) return new KubectlConfig(mergeKubeconfigs(files), env);
  return env.KUBERNETES_SERVICE_HOST ? inClusterConfig() : undefined;
}

export function requireKubeConfig(flag: string | undefined, env: NodeJS.ProcessEnv): KubeConfig {
  const config = findKubeConfig(flag, env);
  if (!config) throw new Error('no kubeconfig found: pass --kubeconfig or set KUBECONFIG');
  return config;
}

/** Close it with `client.transport.close()`. */
export const connect = (config: KubeConfig, clock: Clock): Client => new Client(new Transport(config, clock));

/** Runs the kubeconfig's exec plugin, if it has one, outside the deadline of any request. */
export async function signIn(config: KubeConfig): Promise<KubeConfig> {
  if (config instanceof KubectlConfig) await config.signIn();
  return config;
}

export const credentialsOf = (config: KubeConfig): Credentials => ({
  cluster: config.getCurrentCluster(),
  file: config instanceof KubectlConfig ? config.file : undefined,
});

/** Which cluster a command is to use. */
export interface ClusterChoice {
  kubeconfig?: string;
  offline?: boolean;
  env: NodeJS.ProcessEnv;
}

/** Runs `work` with a client of the cluster that kubectl would use, and closes it. */
export async function withClient<T>(
  { kubeconfig, env }: ClusterChoice,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  const client = connect(await signIn(requireKubeConfig(kubeconfig, env)), systemClock);
  return work(client).finally(() => client.transport.close());
}

export interface Connection {
  config: KubeConfig;
  client: Client;
  /** The cluster, for people. */
  name: string;
}

const CONNECT_TIMEOUT = 5000;

/** Connects, and gives up soon on a cluster that does not answer. A failure of `prepare` counts as the cluster's. */
export async function openCluster<T>(
  config: KubeConfig,
  prepare: (connection: Connection) => T | Promise<T>,
): Promise<T> {
  const client = connect(config, systemClock);
  const name = `the cluster at ${config.getCurrentCluster()?.server}`;
  try {
    await signIn(config);
    await client.send({ path: '/version', timeout: CONNECT_TIMEOUT }).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
    });
    return await prepare({ config, client, name });
  } catch (error) {
    client.transport.close();
    throw new Error(`cannot use ${name}: ${messageOf(error)}`, { cause: error });
  }
}

/**
 * A cluster that --kubeconfig names must answer. If the default cluster does not, `skipped` is called with the reason.
 */
export async function optionalCluster<T>(
  { kubeconfig, offline, env }: ClusterChoice,
  open: (config: KubeConfig) => Promise<T>,
  skipped: (reason: string) => void,
): Promise<T | undefined> {
  try {
    const config = offline ? undefined : findKubeConfig(kubeconfig, env);
    return config && (await open(config));
  } catch (error) {
    if (kubeconfig) throw error;
    skipped(messageOf(error));
    return undefined;
  }
}
