import { expect } from 'chai';
import { READ_EVERY } from '../../src/controllers/answering/history.js';
import { configMaps, validatingConfigurations } from '../../src/kube/resources.js';
import { Backend } from '../support/backend.js';
import { manualClock } from '../support/clock.js';
import { configuration, entry } from '../support/doctor.js';
import { inProcess } from '../support/in-process.js';
import { having, samplesOf } from '../support/metrics.js';
import { ApiProxy } from '../support/proxy.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { ON_CONFIGMAPS, served } from '../support/webhooks.js';

describe('the condition Answering', () => {
  const t = useCluster();

  /** Starts a replica whose readings of the counters happen only when the test asks for one. */
  async function reader(options = {}) {
    const callClock = manualClock();
    const replica = await inProcess(t, { callClock, ...options });
    const idle = () => eventually(() => expect(callClock.pending()).to.equal(1));
    const read = async (times = 1) => {
      for (let done = 0; done < times; done++) {
        await idle();
        await callClock.advance(READ_EVERY);
        await idle();
      }
    };
    const samples = async (name, labels) =>
      having(samplesOf(await replica.registry.metrics()), `webhookset_${name}`, labels).map(
        ({ value }) => value,
      );
    return { read, samples, port: replica.webhookPort };
  }

  /** Judges the ConfigMaps with the label `for: NAME`. The backend hangs or denies by the path. */
  const judging = (name, backend, path, more = {}) =>
    served(name, backend, {
      type: 'Validating',
      service: { ...backend.reference, path },
      objectSelector: { matchLabels: { for: name } },
      timeoutSeconds: path === '/hang' ? 1 : 10,
      ...more,
    });
  const call = (name, namespace = 'default') =>
    t.cluster.admit(configMaps, { metadata: { name: 'probe', namespace, labels: { for: name } } });
  const thrice = (send) => Promise.all([send(), send(), send()]);
  const reasons = async (set, type = 'Answering') =>
    Object.fromEntries(
      (await t.cluster.getSet(set)).status.webhooks.map((one) => [one.name, conditionOf(one, type)?.reason]),
    );

  it('clears Ready while calls time out, whatever the failurePolicy, and not for denials', async () => {
    const { read, samples } = await reader();
    const backend = (await Backend.start(t)).follow();
    const set = t.cluster.unique('calls');
    const webhooks = [
      judging('closed', backend, '/hang'),
      judging('open', backend, '/hang', { failurePolicy: 'Ignore' }),
      judging('strict', backend, '/deny'),
      judging('twice', backend, '/hang'),
      judging('shadow', backend, '/hang', { mode: 'Shadow' }),
    ];
    await t.cluster.live(set, webhooks);
    await read();
    await eventually(async () => expect((await rejection(call('strict'))).message).to.include('denied'));
    await Promise.all([
      ...['closed', 'strict'].map((name) => thrice(() => rejection(call(name)))),
      ...['open', 'shadow'].map((name) => thrice(() => call(name))),
      rejection(call('twice')),
      rejection(call('twice')),
    ]);
    await read();
    const failing = { closed: 'CallsFailing', open: 'CallsFailing' };
    const none = { strict: undefined, twice: undefined, shadow: undefined };
    expect(await reasons(set)).to.eql({ ...failing, ...none });
    expect(await reasons(set, 'Ready')).to.include({ ...failing, strict: 'Ready' });
    expect(await reasons(set, 'Registered')).to.include({ closed: 'Registered', open: 'Registered' });
    expect(await samples('calls_failing', { webhook: 'closed' })).to.eql([1]);
    expect(await samples('calls_failing', { webhook: 'strict' })).to.eql([0]);
    expect(await samples('apiserver_calls_total', { webhook: 'open' })).to.eql([0, 0, 3]);
    expect(await samples('apiserver_calls_total', { webhook: 'strict' })).to.eql([0, 4, 0]);
    expect((await samples('apiserver_call_seconds_total', { webhook: 'open' }))[0]).to.be.at.least(3);
    await eventually(async () =>
      expect((await t.cluster.events(set)).map(({ reason }) => reason)).to.include('CallsFailing'),
    );

    // The edit is applied, and the failures of the version before do not count against it.
    await thrice(() => rejection(call('closed')));
    await t.cluster.applySet(set, [judging('closed', backend, '/allow'), ...webhooks.slice(1)]);
    await t.cluster.reason(set, 'closed', 'Ready', 'Ready');
    await t.cluster.reason(set, 'open', 'Answering', 'CallsFailing');
    await t.cluster.reason(set, 'open', 'Ready', 'CallsFailing');
    await read(14);
    expect(await reasons(set)).to.eql({ closed: undefined, open: 'CallsFailing', ...none });
    await read();
    expect(await reasons(set)).to.eql({ closed: undefined, open: undefined, ...none });
    await t.cluster.ready(set);
  });

  it("counts the guard's second entry, and turns true with calls that succeed", async () => {
    const { read } = await reader();
    const backend = (await Backend.start(t)).follow();
    const set = t.cluster.unique('tiers');
    const rules = [{ ...ON_CONFIGMAPS[0], resources: ['pods'] }];
    await t.cluster.live(set, [judging('pods', backend, '/allow', { rules })]);
    await read();
    const { resourceVersion } = (await t.cluster.getSet(set)).metadata;
    const asController = () =>
      t.cluster.client.send({
        method: 'POST',
        path: `/api/v1/namespaces/${backend.reference.namespace}/pods`,
        query: { dryRun: 'All' },
        as: { user: 'system:kube-controller-manager', groups: ['system:masters'] },
        body: {
          metadata: { name: 'p', labels: { for: 'pods' } },
          spec: { containers: [{ name: 'a', image: 'a' }] },
        },
      });
    const [server] = backend.servers;
    await eventually(async () => (await asController(), expect(server.calls).to.be.above(0)));
    await read(4);
    expect((await t.cluster.getSet(set)).metadata.resourceVersion, 'no write').to.equal(resourceVersion);

    server.status = 500;
    await thrice(asController);
    await read();
    expect(await reasons(set, 'Ready')).to.eql({ pods: 'CallsFailing' });
    server.status = 200;
    await asController();
    await read(2);
    const { status } = await t.cluster.ready(set);
    expect(conditionOf(entryOf({ status }, 'pods'), 'Answering')).to.include({ status: 'True' });
  });

  it('blames no webhook for the calls to another of the same name', async () => {
    const { read } = await reader();
    const backend = (await Backend.start(t)).follow();
    const [set, other] = [t.cluster.unique('namesake'), t.cluster.unique('other')];
    const name = `${set}.example.com`;
    await t.cluster.live(set, [judging('ours', backend, '/allow', { qualifiedName: name })]);
    const theirs = configuration(other, [
      entry({ name, rules: ON_CONFIGMAPS, objectSelector: { matchLabels: { for: 'theirs' } } }),
    ]);
    await t.cluster.client.create(validatingConfigurations, theirs);
    t.defer(() => t.cluster.delete(validatingConfigurations, theirs));
    await read();
    await eventually(() => rejection(call('theirs')));
    await thrice(() => rejection(call('theirs')));
    await read();
    const { status } = await t.cluster.ready(set);
    const condition = conditionOf(entryOf({ status }, 'ours'), 'Answering');
    expect(condition).to.include({ status: 'Unknown', reason: 'NotChecked' });
    expect(condition.message).to.include(other);
  });

  it('stays Ready while the counters cannot be read, and does not date those failures afterwards', async () => {
    const proxy = await ApiProxy.start(t);
    const { read } = await reader({ kubeconfig: proxy.kubeconfig });
    const backend = (await Backend.start(t)).follow();
    const set = t.cluster.unique('blind');
    await t.cluster.live(set, [judging('one', backend, '/allow')]);
    await read();
    proxy.intercept = ({ path }, response) => path === '/metrics' && response.writeHead(403).end();
    backend.servers[0].status = 500;
    await eventually(() => rejection(call('one')));
    await thrice(() => rejection(call('one')));
    await read(4);
    proxy.intercept = undefined;
    await read();
    expect(await reasons(set, 'Ready')).to.eql({ one: 'Ready' });
    await thrice(() => rejection(call('one')));
    await read();
    expect(await reasons(set, 'Ready')).to.eql({ one: 'CallsFailing' });
  });

  it('has one of two replicas read the counters', async () => {
    const first = await reader();
    const replicas = [first, await reader({ externalAddress: { host: 'localhost', port: first.port } })];
    const backend = (await Backend.start(t)).follow();
    await t.cluster.live(t.cluster.unique('pair'), [judging('one', backend, '/allow')]);
    for (const { read } of replicas) await read();
    const series = await Promise.all(replicas.map(({ samples }) => samples('apiserver_call_seconds_total')));
    expect(series.map(({ length }) => length)).to.have.members([0, 1]);
  });
});
