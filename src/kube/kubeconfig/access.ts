import type { Cluster } from '@kubernetes/client-node';
import type { ClusterAccess } from '../transport.js';
import type { KubeconfigFile } from './file.js';

/** The kubeconfig as the control thread read it at the start, so that every thread talks to the same cluster. */
export interface Credentials {
  cluster: Cluster | null;
  /** Absent in a pod, which has its service account. */
  file?: KubeconfigFile;
}

/** Loads client-node with the first request, which most threads never make. */
export function lazyAccess({ cluster, file }: Credentials, env: NodeJS.ProcessEnv): ClusterAccess {
  let config: ClusterAccess | undefined;
  return {
    getCurrentCluster: () => cluster,
    async applyToHTTPSOptions(options) {
      const { inClusterConfig, KubectlConfig } = await import('./config.js');
      config ??= file ? new KubectlConfig(file, env) : inClusterConfig();
      await config.applyToHTTPSOptions(options);
    },
    forgetCredentials: () => config?.forgetCredentials?.(),
  };
}
