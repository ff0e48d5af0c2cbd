import { readFileSync } from 'node:fs';
import { requireKubeConfig } from '../../src/kube/kubeconfig/connect.js';
import { Api } from '../../src/control-plane/api.js';
import { pathOf } from '../../src/kube/resources.js';

/** Creates objects as a cluster's administrator. It resolves to refusals too, and with the warnings. */
export function writerFor(cluster) {
  const config = requireKubeConfig(cluster.plane.kubeconfig, {});
  const { server, caData, caFile } = config.getCurrentCluster();
  const ca = caData ? Buffer.from(caData, 'base64') : readFileSync(caFile);
  const api = new Api(
    { server, ca, token: config.getCurrentUser().token },
    { user: 'writer', groups: ['system:masters'] },
  );
  const create = (resource, metadata, query = {}) =>
    api.send({
      method: 'POST',
      path: pathOf(resource, metadata.namespace),
      query,
      body: { metadata: { generateName: 'probe-', ...metadata } },
    });
  return { api, create, close: () => api.close() };
}
