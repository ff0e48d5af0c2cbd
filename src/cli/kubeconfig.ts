import { existsSync, statSync } from 'node:fs';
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
  const files = kubeconfigFiles(flag, env).map(readKubeConfig);
  const config = new KubeConfig();
  if (files.length > 0) {
    // A look-up finds the first entry of a name, as kubectl's does. mergeConfig would refuse a second.
    config.loadFromOptions({
      clusters: files.flatMap(({ clusters }) => clusters),
      users: files.flatMap(({ users }) => users),
      contexts: files.flatMap(({ contexts }) => contexts),
      currentContext: files.find(({ currentContext }) => currentContext)?.currentContext ?? '',
    });
  } else if (env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else return undefined;
  return config;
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
    // A half-written entry for another cluster does not stop kubectl either.
    config.loadFromFile(file, { onInvalidEntry: 'filter' });
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    throw new Error(`cannot read kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`, { cause: error });
  }
  return config;
}
