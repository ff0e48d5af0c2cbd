import { once } from 'node:events';
import https from 'node:https';
import net from 'node:net';
import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import { freePort } from '../../hack/control-plane/index.js';
import { webhookSets } from '../../src/kube/sets.js';
import {
  configMaps,
  mutatingConfigurations,
  services,
  validatingConfigurations,
} from '../../src/kube/resources.js';
import { Backend, foreignCertificate } from '../support/backend.js';
import { ApiProxy } from '../support/proxy.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, served } from '../support/webhooks.js';

describe('a firewall between the API server and the operator', () => {
  const t = useCluster();

  /** Lets the operator's probes through. While `closed`, it swallows the API server, which alone offers ALPN. */
  async function firewall(target) {
    const sockets = new Set();
    const state = { closed: true, port: await freePort() };
    const server = net.createServer((client) => {
      sockets.add(client.on('error', () => {}));
      client.once('data', (hello) => {
        if (state.closed && hello.includes('http/1.1')) return;
        const upstream = net.connect(target, '127.0.0.1').on('error', () => client.destroy());
        client.on('close', () => upstream.destroy());
        upstream.write(hello);
        client.pipe(upstream).pipe(client);
      });
    });
    await once(server.listen(state.port, '127.0.0.1'), 'listening');
    state.close = () => {
      state.closed = true;
      for (const socket of sockets) socket.destroy();
    };
    t.finally(() => {
      server.close();
      state.close();
    });
    return state;
  }

  const registered = async (set) =>
    (await t.cluster.owned(mutatingConfigurations, set))
      .map(({ metadata }) => metadata.labels['webhookset.dev/webhook'])
      .sort();
  const isCheck = ({ path, query }) => path.endsWith('/configmaps') && query.has('dryRun');

  it('keeps a hosted webhook unregistered until it opens, and unregisters none', async () => {
    const { cluster } = t;
    const webhookPort = await freePort();
    const wall = await firewall(webhookPort);
    await t.replica({ webhookPort, externalPort: wall.port });
    const unmatched = { objectSelector: { matchLabels: { matches: 'nothing' } } };
    const first = [
      labelling('probed'),
      labelling('unprobed', 'yes', { readiness: 'Endpoints' }),
      labelling('unchecked', 'yes', { readiness: 'None', ...unmatched }),
    ];
    await cluster.applySet('walled', first);
    for (const webhook of ['probed', 'unprobed']) {
      const { message } = await cluster.reason('walled', webhook, 'BackendReady', 'APIServerBlocked');
      expect(message).to.include('firewall').and.include(`port ${wall.port}`);
    }
    await cluster.reason('walled', 'unchecked', 'Registered', 'Registered');
    expect(await registered('walled')).to.eql(['unchecked']);
    expect(await cluster.admittedLabels()).to.eql({});

    wall.closed = false;
    await cluster.ready('walled');
    await eventually(async () =>
      expect(await cluster.admittedLabels()).to.eql({ probed: 'yes', unprobed: 'yes' }),
    );

    wall.close();
    await cluster.applySet('walled', [labelling('probed', 'edited'), ...first.slice(1), labelling('late')]);
    await cluster.reason('walled', 'late', 'BackendReady', 'APIServerBlocked');
    await cluster.reason('walled', 'probed', 'Registered', 'Registered');
    expect(await registered('walled')).to.eql(['probed', 'unchecked', 'unprobed']);
    wall.closed = false;
  });

  it('shows on a shadow that a step back registered without a check', async () => {
    const { cluster } = t;
    const webhookPort = await freePort();
    const wall = await firewall(webhookPort);
    await t.replica({ webhookPort, externalPort: wall.port });
    const backend = (await Backend.start(t)).follow();
    const webhook = served('patch', backend, { objectSelector: { matchLabels: { matches: 'nothing' } } });
    await cluster.live('eased', [webhook]);
    await cluster.applySet('eased', [{ ...webhook, mode: 'Shadow' }]);
    await cluster.reason('eased', 'patch', 'Registered', 'Registered');
    await cluster.reason('eased', 'patch', 'BackendReady', 'APIServerBlocked');
    wall.closed = false;
    await cluster.ready('eased');
  });

  it('is checked once for many webhooks, and holds nothing back where it cannot be checked', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    await t.replica({ kubeconfig: proxy.kubeconfig });
    await cluster.live('first', [labelling('first')]);
    const from = proxy.requests.length;
    const many = Array.from({ length: 12 }, (_, index) => labelling(`w${index}`));
    await cluster.live('many', many);
    expect(proxy.requests.slice(from).filter(isCheck).length).to.be.within(1, many.length / 2);

    proxy.intercept = (request, response) => isCheck(request) && response.writeHead(403).end();
    const set = await cluster.live('refused', [labelling('refused')]);
    expect(conditionOf(entryOf(set, 'refused'), 'BackendReady').message).to.include(
      'Whether the API server can reach the operator was not checked',
    );
  });
});

describe('deleting a set with a hosted webhook', () => {
  const t = useCluster();

  /** Someone else's webhook, which runs before ours and holds ConfigMaps labelled `held` until `release`. */
  async function gate() {
    const { ca, cert, key } = await foreignCertificate(['127.0.0.1']);
    const waiting = [];
    const server = https.createServer({ cert, key }, async (request, response) => {
      const { apiVersion, kind, request: review } = await json(request);
      const allowed = review.object.metadata.labels.held === 'yes';
      if (allowed) await new Promise((resolve) => waiting.push(resolve));
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ apiVersion, kind, response: { uid: review.uid, allowed } }));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const configuration = await t.cluster.client.create(mutatingConfigurations, {
      metadata: { name: 'a-gate' },
      webhooks: [
        {
          name: 'gate.example.com',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          timeoutSeconds: 30,
          rules: ON_CONFIGMAPS,
          objectSelector: { matchExpressions: [{ key: 'held', operator: 'Exists' }] },
          clientConfig: {
            url: `https://127.0.0.1:${server.address().port}/`,
            caBundle: Buffer.from(ca).toString('base64'),
          },
        },
      ],
    });
    t.defer(async () => {
      await t.cluster.delete(mutatingConfigurations, configuration);
      server.close().closeAllConnections();
    });
    // The API server learns of configurations in order, so by now it knows the set's too.
    await eventually(() => rejection(t.cluster.admittedLabels('default', { held: 'no' })));
    return { waiting, release: () => waiting.forEach((resolve) => resolve()) };
  }

  async function settled(name) {
    const objectSelector = { matchLabels: { held: 'yes' } };
    const set = await t.cluster.live(name, [labelling('hosted', 'yes', { objectSelector })]);
    await eventually(async () =>
      expect((await t.cluster.owned(configMaps, name))[0].metadata.ownerReferences).to.have.length(2),
    );
    return set;
  }

  for (const propagationPolicy of ['Background', 'Foreground']) {
    it(`fails no request that is already in admission: ${propagationPolicy}`, async () => {
      const { cluster } = t;
      const name = `flight-${propagationPolicy.toLowerCase()}`;
      await t.replica();
      // Nothing calls it beforehand: the API server looks up a Service only for a new connection.
      const set = await settled(name);
      const { waiting, release } = await gate();
      const inFlight = cluster.admittedLabels('default', { held: 'yes' }).catch((error) => error.message);
      await eventually(() => expect(waiting).to.have.length(1));

      const refusals = async () => {
        const metrics = await cluster.kubectl(['get', '--raw', '/metrics']);
        // By name, since earlier tests leave their webhooks' counts in the shared API server.
        return metrics
          .match(/^apiserver_admission_webhook_rejection_count.*name="grace\.system\..*/gm)
          ?.join();
      };
      const before = await refusals();
      await cluster.delete(webhookSets, set, { propagationPolicy });
      // The garbage collector has come to the Service: it has deleted it, or has been refused.
      await eventually(async () => {
        const gone = (await cluster.owned(services, name)).length === 0;
        expect(gone || (await refusals()) !== before).to.equal(true);
      });
      release();
      expect(await inFlight).to.eql({ held: 'yes', hosted: 'yes' });
      await eventually(async () => expect(await cluster.everythingOf(name)).to.be.empty);
    });
  }

  it('completes after the operator was killed', async () => {
    const { cluster } = t;
    const replica = await t.replica();
    const sets = { Background: await settled('killed-a'), Foreground: await settled('killed-b') };
    await replica.stop('SIGKILL');
    for (const [propagationPolicy, set] of Object.entries(sets))
      await cluster.delete(webhookSets, set, { propagationPolicy });
    for (const { metadata } of Object.values(sets))
      await eventually(async () => expect(await cluster.everythingOf(metadata.name)).to.be.empty);

    // What is left goes with the install.
    const { items } = await cluster.client.list({ resource: validatingConfigurations });
    const owners = items.flatMap(({ metadata }) => metadata.ownerReferences.map(({ kind }) => kind));
    expect(owners).to.eql(['Namespace']);
    // A replica that starts again under the same identity spares later tests the wait for its heartbeat.
    await replica.start();
  });
});
