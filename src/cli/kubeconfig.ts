import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import type { Clock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { Client } from '../kube/client.js';
import { Transport } from '../kube/transport.js';
import type { Io } from './io.js';

/** The files that kubectl would read. */
function kubeconfigFiles(flag: string | undefined, { KUBECONFIG, HOME }: Io['env']): string[] {
  if (flag) return [flag];
  if (KUBECONFIG) return KUBECONFIG.split(delimiter).filter(Boolean);
  return HOME ? [join(HOME, '.kube', 'config')].filter((file) => existsSync(file)) : [];
}

/** Undefined where no cluster is configured. client-node's own default would try localhost:8080. */
export function findKubeConfig(flag: string | undefined, env: Io['env']): KubeConfig | undefined {
  const [first, ...others] = kubeconfigFiles(flag, env).map(readKubeConfig);
  if (first) {
    for (const other of others) first.mergeConfig(other, Boolean(first.currentContext));
    return first;
  }
  if (!env.KUBERNETES_SERVICE_HOST) return undefined;
  const inCluster = new KubeConfig();
  inCluster.loadFromCluster();
  return inCluster;
}

export function requireKubeConfig(flag: string | undefined, env: Io['env']): KubeConfig {
  const config = findKubeConfig(flag, env);
  if (!config) throw new Error('no kubeconfig found: pass --kubeconfig or set KUBECONFIG');
  return config;
}

/** Close it with `client.transport.close()`. */
export const connect = (config: KubeConfig, clock: Clock): Client => new Client(new Transport(config, clock));

function readKubeConfig(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    throw new Error(`cannot read kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`, { cause: error });
  }
  return config;
}
