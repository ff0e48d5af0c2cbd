import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import https from 'node:https';
import { join } from 'node:path';
import { expect } from 'chai';
import { requireKubeConfig } from '../../src/kube/kubeconfig/connect.js';
import { foreignCertificate } from './backend.js';
import { NAMESPACE } from './cluster.js';
import { eventually } from './wait.js';

/**
 * Stands between an operator and the real API server, and passes everything on. It records each
 * request, and `intercept(request, response)` may take one over by returning true.
 */
export class ApiProxy {
  requests = [];
  intercept = undefined;
  /** The watches that are open. One that is `swallowed` stays open and gets nothing more. */
  watches = new Set();

  static async start(t) {
    const { cluster } = t;
    const config = requireKubeConfig(await cluster.plane.kubeconfigFor(NAMESPACE, 'webhookset'), {});
    const upstream = {};
    await config.applyToHTTPSOptions(upstream);
    const identity = await foreignCertificate(['127.0.0.1']);
    const proxy = new ApiProxy(cluster.plane.server, upstream.ca, identity);
    await once(proxy.server.listen(0, '127.0.0.1'), 'listening');
    t.defer(() => proxy.reset());
    t.finally(() => proxy.close());

    const server = `https://127.0.0.1:${proxy.server.address().port}`;
    config.clusters = [
      { name: config.getCurrentCluster().name, server, caData: Buffer.from(identity.ca).toString('base64') },
    ];
    proxy.kubeconfig = join(cluster.plane.dir, `${cluster.unique('proxy')}.kubeconfig`);
    await writeFile(proxy.kubeconfig, config.exportConfig());
    return proxy;
  }

  constructor(target, ca, { cert, key }) {
    this.agent = new https.Agent({ keepAlive: true, ca });
    this.server = https.createServer({ cert, key, keepAliveTimeout: 120_000 }, (request, response) => {
      const { pathname: path, searchParams } = new URL(request.url, target);
      const seen = {
        method: request.method,
        path,
        query: searchParams,
        watch: searchParams.has('watch'),
        at: performance.now(),
      };
      this.requests.push(seen);
      if (this.intercept?.(seen, response)) return;
      const watch = { path, response, swallowed: false };
      if (seen.watch) this.watches.add(watch);
      const outgoing = https.request(
        target + request.url,
        { method: request.method, headers: request.headers, agent: this.agent },
        (answer) => {
          response.writeHead(answer.statusCode, answer.headers).flushHeaders();
          answer.on('data', (chunk) => watch.swallowed || response.write(chunk));
          answer.on('end', () => watch.swallowed || response.end()).on('error', () => response.destroy());
        },
      );
      request.pipe(outgoing.on('error', () => response.destroy()));
      response.on('close', () => {
        this.watches.delete(watch);
        if (!response.writableFinished) outgoing.destroy();
      });
    });
  }

  /** The write requests since the one at index `from`, other than to Leases. */
  writes(from = 0) {
    return this.requests
      .slice(from)
      .filter(({ method, path }) => method !== 'GET' && !path.includes('/leases'))
      .map(({ method, path }) => `${method} ${path}`);
  }

  /** Resolves after two more renewals of a heartbeat. */
  heartbeats() {
    const count = () =>
      this.requests.filter(({ method, path }) => method === 'PUT' && path.includes('/leases/replica-'))
        .length;
    const target = count() + 2;
    return eventually(() => expect(count()).to.be.at.least(target));
  }

  /** Drops every connection, and each new request until `reset`. */
  cutOff() {
    this.intercept = (_, response) => response.destroy();
    this.server.closeAllConnections();
  }

  reset() {
    this.intercept = undefined;
  }

  close() {
    this.server.close().closeAllConnections();
    this.agent.destroy();
  }
}
