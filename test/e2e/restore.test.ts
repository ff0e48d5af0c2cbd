import { cp, rm } from 'node:fs/promises';
import { expect } from 'chai';
import { webhookSets } from '../../src/kube/sets.js';
import { configMaps, mutatingConfigurations } from '../../src/kube/resources.js';
import { Cluster } from '../support/cluster.js';
import { Replica } from '../support/replica.js';
import { eventually } from '../support/wait.js';
import { labelling } from '../support/webhooks.js';

describe('after etcd is restored from an older snapshot', () => {
  let cluster, replica;
  after(async () => {
    await replica?.stop();
    await cluster?.stop();
  });
  const admits = (labels) => eventually(async () => expect(await cluster.admittedLabels()).to.eql(labels));

  it('a running operator returns to the restored sets, and follows edits', async function () {
    this.timeout(300_000);
    cluster = await Cluster.start({ controllerManager: false });
    replica = await Replica.start(cluster);
    await cluster.live('kept', [labelling('kept', 'snapshot')]);
    const snapshot = `${cluster.plane.dir}/snapshot`;
    await cluster.plane.withEtcdStopped((data) => cp(data, snapshot, { recursive: true }));

    // Far enough that the restored revision does not catch up during the test.
    const filler = { metadata: { name: 'filler', namespace: 'default' } };
    for (let n = 0; n < 300; n++) await cluster.apply(configMaps, { ...filler, data: { n: `${n}` } });
    for (const value of ['a', 'b', 'c']) await cluster.applySet('kept', [labelling('kept', value)]);
    await cluster.ready('kept');
    const lost = await cluster.live('lost', [labelling('lost')]);
    await cluster.plane.withEtcdStopped(async (data) => {
      await rm(data, { recursive: true });
      await cp(snapshot, data, { recursive: true });
    });

    // The API server's side: it accepts a watch from a version that it has not reached, and says nothing.
    const events = [];
    const from = { resourceVersion: lost.metadata.resourceVersion, seconds: 1 };
    await eventually(() => cluster.client.watch({ resource: webhookSets }, from, (one) => events.push(one)));
    expect(events.filter(({ type }) => type !== 'BOOKMARK')).to.eql([]);

    await admits({ kept: 'snapshot' });
    const edited = await cluster.live('kept', [labelling('kept', 'edited')]);
    expect(edited.metadata.generation).to.equal(2);
    await admits({ kept: 'edited' });

    // Conditions from a later generation, as a replica with the lost state in memory could write them.
    const ahead = edited.status.webhooks.map((entry) => ({
      ...entry,
      conditions: entry.conditions.map((condition) => ({ ...condition, observedGeneration: 9 })),
    }));
    await cluster.kubectl([
      ...['patch', 'whs', 'kept', '--subresource=status', '--type=merge'],
      `--patch=${JSON.stringify({ status: { webhooks: ahead } })}`,
    ]);
    await cluster.applySet('kept', [labelling('kept', 'edited', { disabled: true })]);
    await cluster.reason('kept', 'kept', 'Registered', 'Disabled');
    await admits({});
    expect(await cluster.owned(mutatingConfigurations, 'lost')).to.eql([]);
  });
});
