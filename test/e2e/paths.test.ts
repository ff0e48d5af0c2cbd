import { expect } from 'chai';
import { webhookSets } from '../../src/kube/sets.js';
import { systemConfigurationName } from '../../src/controllers/system/manifests.js';
import { configMaps, secrets, validatingConfigurations } from '../../src/kube/resources.js';
import { hostedServiceName } from '../../src/api/names.js';
import { Backend, foreignCertificate } from '../support/backend.js';
import { caSecret, startRotation } from '../support/certificates.js';
import { NAMESPACE } from '../support/cluster.js';
import { gadgets } from '../support/crds.js';
import { atPath, hostedCalls, replacedAndClosed, sendHosted } from '../support/hosted.js';
import { guardedLoad } from '../support/load.js';
import { having, samplesOf } from '../support/metrics.js';
import { ApiProxy } from '../support/proxy.js';
import { webhookset } from '../support/replica.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection, steadily } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, QUICK, served } from '../support/webhooks.js';

const SHADOW = { mode: 'Shadow' };
const CANARY = { ...SHADOW, enforceIn: { key: 'kubernetes.io/metadata.name', values: ['default'] } };

const plainOf = ({ service }) => service.path.replace(/\/secret\.\w+$/, '');
const secretOf = ({ service }) => service.path.slice(-32);

describe('the paths of hosted webhooks', () => {
  const t = useCluster();

  it('answer, relay and count nothing for a caller who lacks the secret', async () => {
    const { cluster } = t;
    const operator = await t.replica();
    const [backend, crd] = [(await Backend.start(t)).follow(), await gadgets(t)];
    const objectSelector = { matchLabels: { never: 'set' } };
    const mutations = [{ path: '/metadata/labels/a', valueFrom: '/namespaceObject/metadata/name' }];
    await cluster.live('closed', [
      { name: 'reader', type: 'Mutating', rules: ON_CONFIGMAPS, objectSelector, mutations },
      labelling('canary', 'yes', { ...CANARY, objectSelector }),
      served('relayed', backend, { ...SHADOW, objectSelector }),
      crd.webhook(),
    ]);
    const system = await cluster.client.get(
      validatingConfigurations,
      systemConfigurationName({ namespace: NAMESPACE }),
    );
    const calls = [...(await hostedCalls(cluster, 'closed')), system.webhooks[0].clientConfig];
    const counts = async () => {
      const samples = samplesOf((await operator.get('/metrics')).text);
      return ['webhookset_calls_total', 'webhookset_shadow_calls_total'].flatMap((name) =>
        having(samples, name),
      );
    };
    const before = await counts();
    const unknown = await sendHosted(atPath(calls[0], '/unknown'));
    expect(unknown.status).to.equal(404);

    for (const [index, call] of calls.entries()) {
      const plain = plainOf(call);
      for (const path of [plain, `${plain}/`, `${plain}/secret.${secretOf(calls.at(index - 1))}`]) {
        expect(await sendHosted(atPath(call, path)), path).to.eql(unknown);
        expect(await sendHosted(atPath(call, `/revision${path}`), 'GET'), path).to.eql(unknown);
      }
    }
    expect([await counts(), backend.servers[0].calls]).to.eql([before, 0]);

    expect(new Set(calls.map(secretOf)).size).to.equal(6);
    for (const call of calls) expect((await sendHosted(call)).status).not.to.equal(404);
    await eventually(() => expect(backend.servers[0].calls).to.equal(1));
    expect(await counts()).not.to.eql(before);
  });

  it('change with a rotation and with a lost CA, whatever state the set is in, and fail no request', async () => {
    const { cluster } = t;
    const operator = await t.replica();
    const [backend, paused, kept] = [(await Backend.start(t)).follow(), await gadgets(t), await gadgets(t)];
    const own = labelling('own', 'yes', { tls: { source: 'Secret', secretName: 'own-tls' } });
    const { data } = await foreignCertificate([`${hostedServiceName('running', own)}.${NAMESPACE}.svc`]);
    const secret = { metadata: { name: 'own-tls', namespace: NAMESPACE }, data };
    await cluster.apply(secrets, secret);
    t.finally(() => cluster.delete(secrets, secret));
    const sets = {
      running: [own, labelling('canary', 'yes', CANARY), served('relayed', backend, SHADOW)],
      unprobed: [labelling('unprobed', 'yes', { readiness: 'None' })],
      suspended: [labelling('suspended'), paused.webhook()],
      deleted: [kept.webhook()],
      stuck: [labelling('stuck')],
    };
    const names = Object.keys(sets);
    await Promise.all(names.map((name) => cluster.live(name, sets[name], QUICK)));
    await Promise.all([paused.converts(), kept.converts()]);
    await cluster.live('suspended', sets.suspended, { ...QUICK, suspend: true });
    await cluster.delete(webhookSets, { metadata: { name: 'deleted' } });
    await cluster.reason('deleted', 'gadgets', 'Released', 'ConversionStillNeeded');
    await cluster.applySet(
      'stuck',
      [labelling('stuck', 'edited', { tls: { source: 'Secret', secretName: 'absent' } })],
      QUICK,
    );
    await cluster.reason('stuck', 'stuck', 'Registered', 'WaitingForBackend');

    const request = async () => {
      expect(await cluster.admittedLabels()).to.have.keys('own', 'canary', 'unprobed', 'suspended', 'stuck');
      for (const crd of [paused, kept]) await cluster.client.get(crd.at('v1'), 'one');
    };
    await eventually(request);
    const load = steadily(request);
    t.defer(load.stop);
    const changeBy = (step, some) =>
      Promise.all(
        some.map(async (name) => {
          const before = await hostedCalls(cluster, name);
          expect(before).not.to.be.empty;
          await step(name);
          await replacedAndClosed(cluster, name, before, [operator]);
        }),
      );
    await changeBy((name) => startRotation(cluster, name), names);
    await changeBy(
      async (name) => cluster.delete(secrets, await caSecret(cluster, name)),
      ['running', 'unprobed', 'suspended', 'deleted'],
    );
    expect((await load.stop()).failures).to.eql([]);
    const events = (await Promise.all(names.map((name) => cluster.events(name)))).flat();
    expect(events.map(({ reason }) => reason)).not.to.include('Repaired');
  });

  it('stay as they are while a replica does not answer on the new ones', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    const host = await t.replica({ kubeconfig: proxy.kubeconfig, args: ['--controllers=typecheck'] });
    await t.replica({ externalPort: host.webhookPort });
    await cluster.live('lagging', [labelling('hosted')], QUICK);
    const paths = async () => (await hostedCalls(cluster, 'lagging')).map(({ service }) => service.path);
    const before = await paths();
    const load = await guardedLoad(t, 'hosted');

    proxy.cutOff();
    const rotated = await startRotation(cluster, 'lagging');
    await cluster.reason('lagging', 'hosted', 'BackendReady', 'HandlerNotLoaded');
    expect(await paths()).to.eql(before);
    proxy.reset();
    await rotated();
    await eventually(async () => expect(await paths()).not.to.eql(before));
    await load.finish();
  });

  it('show their secrets in no status, Event, log, metric or command, even when calls fail', async () => {
    const { cluster } = t;
    const operator = await t.replica();
    const crd = await gadgets(t);
    await cluster.live('quiet', [labelling('hosted'), labelling('shadow', 'yes', SHADOW), crd.webhook()]);
    await crd.converts();
    const calls = await hostedCalls(cluster, 'quiet');
    const texts = [(await operator.get('/metrics')).text];
    await operator.stop();
    t.defer(() => operator.start());

    const direct = await rejection(cluster.kubectl(['create', 'configmap', 'probe', '--dry-run=server']));
    expect(calls.some((call) => direct.message.includes(secretOf(call)))).to.equal(true);
    const quoted = await rejection(
      cluster.admit(configMaps, { metadata: { name: 'a', namespace: 'default' } }),
    );
    expect(quoted.message).to.include('/mutate/quiet/hosted?');
    texts.push(
      quoted.message,
      operator.log,
      JSON.stringify([await cluster.getSet('quiet'), await cluster.events('quiet')]),
    );

    const env = { KUBECONFIG: cluster.plane.kubeconfig };
    const input = await cluster.kubectl(['get', 'mutatingwebhookconfigurations,crds', '--output=yaml']);
    const commands = [
      ['status', 'quiet'],
      ['doctor', '--probe'],
      ['doctor', '--output=json'],
      ['audit', 'quiet'],
      ['migrate', crd.name, '--retire=v1', '--dry-run'],
      ['import', '-'],
      ['import', '--inject', '-'],
    ];
    for (const args of commands) {
      const { stdout, stderr } = await webhookset(args, { env, input });
      expect(stderr).not.to.match(/unknown option|--help/);
      expect(stdout + stderr, args.join(' ')).not.to.be.empty;
      texts.push(stdout + stderr);
    }
    for (const text of texts) for (const call of calls) expect(text).not.to.include(secretOf(call));
  });
});
