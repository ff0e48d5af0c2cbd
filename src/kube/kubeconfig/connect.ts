import { existsSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import type { Clock } from '../../common/clock.js';
import { Client } from '../client.js';
import { Transport } from '../transport.js';
import type { Io } from '../../common/io.js';
import { inClusterConfig, KubectlConfig } from './config.js';
import { mergeKubeconfigs, readKubeconfig } from './file.js';

/** The files that kubectl would read. */
function kubeconfigFiles(flag: string | undefined, { KUBECONFIG, HOME }: Io['env']): string[] {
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
export function findKubeConfig(flag: string | undefined, env: Io['env']): KubeConfig | undefined {
  const files = kubeconfigFiles(flag, env).map(readKubeconfig);
  if (files.length > 0) return new KubectlConfig(mergeKubeconfigs(files), env);
  return env.KUBERNETES_SERVICE_HOST ? inClusterConfig() : undefined;
}

export function requireKubeConfig(flag: string | undefined, env: Io['env']): KubeConfig {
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
