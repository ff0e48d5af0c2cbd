import { once } from 'node:events';
import https from 'node:https';
import { resource, services } from '../../src/kube/resources.js';
import { foreignCertificate } from './backend.js';

const apiServices = resource('apiregistration.k8s.io/v1', 'APIService', 'apiservices');

/** A small aggregated API that describes one kind, Kite, behind a real APIService. */
export class AggregatedApi {
  /** While set, a request for its OpenAPI document gets no answer. */
  hanging = false;
  hung = 0;

  static async start(t) {
    const api = new AggregatedApi(t.cluster, await foreignCertificate(['localhost']));
    await once(api.server.listen(0, '127.0.0.1'), 'listening');
    await t.cluster.client.create(services, {
      metadata: { name: api.name, namespace: 'default' },
      spec: { type: 'ExternalName', externalName: 'localhost' },
    });
    const registered = await t.cluster.client.create(apiServices, {
      metadata: { name: `v1.${api.group}` },
      spec: {
        group: api.group,
        version: 'v1',
        service: { namespace: 'default', name: api.name, port: api.server.address().port },
        insecureSkipTLSVerify: true,
        groupPriorityMinimum: 100,
        versionPriority: 100,
      },
    });
    t.defer(async () => {
      await t.cluster.delete(apiServices, registered);
      api.close();
    });
    return api;
  }

  constructor(cluster, { cert, key }) {
    this.cluster = cluster;
    this.name = cluster.unique('kites');
    this.group = `${this.name}.example.com`;
    this.kind = { group: this.group, version: 'v1', kind: 'Kite' };
    this.server = https.createServer({ cert, key }, (request, response) => {
      const path = request.url.split('?')[0];
      if (this.hanging && path.startsWith('/openapi/v3/')) return void this.hung++;
      const body = this.documents()[path];
      response.writeHead(body ? 200 : 404, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    });
  }

  documents() {
    const path = `apis/${this.group}/v1`;
    const Kite = {
      type: 'object',
      properties: { spec: { allOf: [{ $ref: '#/components/schemas/KiteSpec' }], default: {} } },
      'x-kubernetes-group-version-kind': [this.kind],
    };
    const KiteSpec = {
      type: 'object',
      properties: { height: { type: 'integer', description: 'In metres.' } },
    };
    return {
      [`/${path}`]: {
        apiVersion: 'v1',
        kind: 'APIResourceList',
        groupVersion: `${this.group}/v1`,
        resources: [
          { name: 'kites', singularName: 'kite', kind: 'Kite', namespaced: true, verbs: ['create'] },
        ],
      },
      '/openapi/v3': { paths: { [path]: { serverRelativeURL: `/openapi/v3/${path}?hash=1` } } },
      [`/openapi/v3/${path}`]: { openapi: '3.0.0', components: { schemas: { Kite, KiteSpec } } },
    };
  }

  close() {
    this.server.close();
    this.server.closeAllConnections();
  }

  /** The API server probes an APIService every 30 seconds, and at once when it is edited. */
  async goDown() {
    this.close();
    await this.cluster.patch(
      apiServices,
      { metadata: { name: `v1.${this.group}` } },
      { spec: { versionPriority: 99 } },
    );
  }
}
