import { once } from 'node:events';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { crds, mutatingConfigurations, validatingConfigurations } from '../../src/kube/resources.js';
import { isProtection } from '../../src/manifests/ownership.js';
import { decoded } from './backend.js';
import { eventually } from './wait.js';

const REVIEW = JSON.stringify({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  request: {
    uid: 'direct',
    operation: 'CREATE',
    kind: { group: '', version: 'v1', kind: 'ConfigMap' },
    resource: { group: '', version: 'v1', resource: 'configmaps' },
    namespace: 'default',
    userInfo: {},
    object: { metadata: { name: 'probe' } },
  },
});

/** Sends a review of a ConfigMap to the operator's port, or with GET nothing. Resolves to the status and the body. */
export async function sendHosted({ caBundle, service: { name, namespace, path, port } }, method = 'POST') {
  const outgoing = https
    .request({
      host: '127.0.0.1',
      port,
      path,
      method,
      agent: false,
      servername: `${name}.${namespace}.svc`,
      ca: decoded(caBundle),
      headers: { 'content-type': 'application/json' },
    })
    .end(method === 'POST' ? REVIEW : undefined);
  const [response] = await once(outgoing, 'response');
  return { status: response.statusCode, body: await text(response) };
}

/** Calls a hosted webhook about a ConfigMap, as the API server would, and resolves to its response. */
export const callHosted = async (clientConfig) => JSON.parse((await sendHosted(clientConfig)).body).response;

export const atPath = (clientConfig, path) => ({
  ...clientConfig,
  service: { ...clientConfig.service, path },
});

/** Each distinct clientConfig by which the API server calls the operator for a set, in a stable order. */
export async function hostedCalls(cluster, set) {
  const configurations = await Promise.all(
    [mutatingConfigurations, validatingConfigurations].map((kind) => cluster.owned(kind, set)),
  );
  const all = [
    ...configurations
      .flat()
      .filter((one) => !isProtection(one))
      .flatMap(({ webhooks }) => webhooks),
    ...(await cluster.client.list({ resource: crds })).items.map(({ spec }) => spec.conversion?.webhook),
  ].map((entry) => entry?.clientConfig);
  const ours = all.filter(
    (one) => one?.service?.name.startsWith('whs-') && one.service.path.split('/')[2] === set,
  );
  return [...new Map(ours.map((one) => [one.service.path, one])).values()];
}

/** Waits until the API server calls none of `before` any more, and each of the replicas has closed them. */
export const replacedAndClosed = (cluster, set, before, replicas) =>
  eventually(async () => {
    const now = await hostedCalls(cluster, set);
    expect(now).to.have.length(before.length);
    for (const [index, { caBundle, service }] of now.entries()) {
      const { path } = before[index].service;
      expect(service.path).not.to.equal(path);
      for (const { webhookPort: port } of replicas)
        expect((await sendHosted({ caBundle, service: { ...service, path, port } })).status, path).to.equal(
          404,
        );
    }
  }, 90_000);
