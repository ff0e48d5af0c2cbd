import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { expect } from 'chai';
import { freePort } from '../../hack/control-plane/index.js';
import { mutatingConfigurations, secrets } from '../../src/kube/resources.js';
import { decoded, foreignCertificate } from '../support/backend.js';
import { NAMESPACE } from '../support/cluster.js';
import { ApiProxy } from '../support/proxy.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling } from '../support/webhooks.js';

describe("the API server's call to the operator", () => {
  const t = useCluster();
  const systemSecret = () => t.cluster.client.get(secrets, 'whs-system', NAMESPACE);

  /** Passes connections on to `target`. The API server's, which alone offer ALPN, go to `impostor` while there is one. */
  async function junction(target) {
    const sockets = new Set();
    const state = { port: await freePort(), impostor: undefined };
    const server = net.createServer((client) => {
      sockets.add(client.on('error', () => {}));
      client.once('data', (hello) => {
        const port = (hello.includes('http/1.1') && state.impostor?.address().port) || target;
        const upstream = net.connect(port, '127.0.0.1').on('error', () => client.destroy());
        client.on('close', () => upstream.destroy());
        upstream.write(hello);
        client.pipe(upstream).pipe(client);
      });
    });
    await once(server.listen(state.port, '127.0.0.1'), 'listening');
    state.divert = async (impostor) => {
      if (impostor) await once(impostor.listen(0, '127.0.0.1'), 'listening');
      state.impostor?.close();
      state.impostor = impostor;
      for (const socket of sockets) socket.destroy();
    };
    t.finally(() => state.divert(void server.close()));
    return state;
  }

  it('registers nothing while it ends at another server, and says what answered', async () => {
    const { cluster } = t;
    const webhookPort = await freePort();
    const route = await junction(webhookPort);
    const withCertificateFor = async (name) => https.createServer(await foreignCertificate([name]));
    const withOurCertificate = async (status) => {
      const { data } = await systemSecret();
      const pair = { cert: decoded(data['tls.crt']), key: decoded(data['tls.key']) };
      return https.createServer(pair, (_, response) => response.writeHead(status).end('no upstream'));
    };
    await route.divert(await withCertificateFor('kubelet.example.com'));
    await t.replica({ webhookPort, externalPort: route.port });
    await cluster.applySet('astray', [labelling('hosted')]);
    const reports = async (words) => {
      await cluster.until('astray', (set) => {
        const { reason, message } = conditionOf(entryOf(set, 'hosted'), 'BackendReady');
        expect(message).to.include(words);
        expect(reason).to.equal('APIServerBlocked');
      });
      expect(await cluster.owned(mutatingConfigurations, 'astray')).to.be.empty;
    };
    await reports('certificate is valid for kubelet.example.com');
    for (const [impostor, words] of [
      [http.createServer(), 'plain HTTP'],
      [await withOurCertificate(404), 'HTTP 404'],
      [await withOurCertificate(502), 'an HTTP error'],
      [await withCertificateFor(`whs-system.${NAMESPACE}.svc`), 'signed by unknown authority'],
    ]) {
      await route.divert(impostor);
      await reports(words);
    }
    await route.divert(undefined);
    await cluster.ready('astray');
  });

  it("raises no alarm while the operator's own certificate is being replaced", async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    const webhookPort = await freePort();
    const route = await junction(webhookPort);
    await t.replica({ kubeconfig: proxy.kubeconfig, webhookPort, externalPort: route.port });
    await cluster.live('before', [labelling('before')]);

    // The new certificate is served, and its CA does not get into the configuration.
    let refusals = 0;
    proxy.intercept = ({ method, path }, response) =>
      method === 'PUT' && path.includes('configurations/whs-system') && ++refusals && response.destroy();
    await cluster.delete(secrets, await systemSecret());
    await eventually(() => expect(refusals).to.be.above(1));
    await route.divert(undefined);
    const from = proxy.requests.length;
    await cluster.applySet('during', [labelling('during')]);
    await eventually(() => {
      const checks = proxy.requests
        .slice(from)
        .filter(({ path, query }) => path.endsWith('/configmaps') && query.has('dryRun'));
      expect(checks.at(-1).at - checks[0].at).to.be.above(12_000);
    });
    expect(await cluster.owned(mutatingConfigurations, 'during')).to.be.empty;
    expect(JSON.stringify((await cluster.getSet('during')).status)).not.to.include('APIServerBlocked');
    proxy.reset();
    await cluster.ready('during');
  });
});
