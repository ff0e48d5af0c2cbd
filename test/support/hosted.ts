import { once } from 'node:events';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { decoded } from './backend.js';

/** Calls a hosted webhook about a ConfigMap, as the API server would, and resolves to its response. */
export async function callHosted({ caBundle, service: { name, namespace, path, port } }) {
  const request = {
    uid: 'direct',
    operation: 'CREATE',
    kind: { group: '', version: 'v1', kind: 'ConfigMap' },
    resource: { group: '', version: 'v1', resource: 'configmaps' },
    userInfo: {},
    object: { metadata: { name: 'probe' } },
  };
  const outgoing = https
    .request({
      host: '127.0.0.1',
      port,
      path,
      method: 'POST',
      agent: false,
      servername: `${name}.${namespace}.svc`,
      ca: decoded(caBundle),
      headers: { 'content-type': 'application/json' },
    })
    .end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request }));
  const [response] = await once(outgoing, 'response');
  return (await json(response)).response;
}
