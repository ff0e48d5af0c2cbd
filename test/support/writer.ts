import { readFileSync } from 'node:fs';
import { printJson } from '../../src/common/json.js';
import { requireKubeConfig } from '../../src/kube/kubeconfig/connect.js';
import { PlaneApi } from '../../src/control-plane/api.js';
import { pathOf } from '../../src/kube/resources.js';

/** Creates objects as a cluster's administrator. It resolves to refusals too, and with the warnings. */
export function writerFor(cluster) {
  const config = requireKubeConfig(cluster.plane.kubeconfig, {});
  const { server, caData, caFile } = config.getCurrentCluster();
  const ca = caData ? Buffer.from(caData, 'base64') : readFileSync(caFile);
  const plane = new PlaneApi(
    { server, ca, token: config.getCurrentUser().token },
    { user: 'writer', groups: ['system:masters'] },
  );
  const asSeen = ({ object, refusal, warnings }) => {
    const body = object ?? refusal;
    return { ok: !refusal, code: refusal?.code, body, text: printJson(body), warnings };
  };
  const requestOf = ({ patchType = 'apply-patch+yaml', ...request }) => ({
    ...request,
    contentType: request.method === 'PATCH' ? `application/${patchType}` : undefined,
  });
  const api = {
    send: (call) => plane.send(requestOf(call)).then(asSeen),
    must: (call) => plane.must(requestOf(call)).then(asSeen),
    close: () => plane.close(),
  };
  const create = (resource, metadata, query = {}) =>
    api.send({
      method: 'POST',
      path: pathOf(resource, metadata.namespace),
      query,
      body: { metadata: { generateName: 'probe-', ...metadata } },
    });
  return { api, create, close: () => api.close() };
}
