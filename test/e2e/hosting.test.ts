import { expect } from 'chai';
import { configMaps, mutatingConfigurations } from '../../src/kube/resources.js';
import { gadgets } from '../support/crds.js';
import { callHosted } from '../support/hosted.js';
import { ApiProxy } from '../support/proxy.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling } from '../support/webhooks.js';

describe('a replica that hosts webhooks', () => {
  const t = useCluster();
  const call = async (set) =>
    callHosted((await t.cluster.owned(mutatingConfigurations, set))[0].webhooks[0].clientConfig);

  it('is not ready until it has read its certificates', async () => {
    const proxy = await ApiProxy.start(t);
    const replica = await t.replica({ kubeconfig: proxy.kubeconfig });
    await t.cluster.live('first-list', [labelling('hosted')]);
    await replica.stop();

    let refused = 0;
    proxy.intercept = ({ path }, response) =>
      path.endsWith('/secrets') && ++refused && response.writeHead(500).end();
    const starting = replica.start();
    await eventually(() => expect(refused).to.be.above(4));
    const { status } = await replica.get('/readyz');
    proxy.reset();
    await starting;
    expect(status).to.equal(503);
    expect(await call('first-list')).to.include({ allowed: true });
  });

  it('writes back a record that is deleted or damaged while no replica holds the set', async () => {
    const { cluster } = t;
    const host = await t.replica({ args: ['--controllers=typecheck'] });
    const controller = await t.replica({ externalPort: host.webhookPort });
    await cluster.live('back', [labelling('hosted', 'good')]);
    await controller.stop();
    await cluster.applySet('back', [labelling('hosted', 'edited')], { suspend: true });
    const read = async () => (await cluster.owned(configMaps, 'back'))[0];
    const { binaryData } = await read();
    for (const harm of [
      (record) => cluster.delete(configMaps, record),
      (record) => cluster.patch(configMaps, record, { binaryData: null }),
    ]) {
      await harm(await read());
      await eventually(async () => expect((await read())?.binaryData).to.eql(binaryData), 20_000);
    }
    await host.stop();
    await Promise.all([host.start(), controller.start()]);
    await eventually(async () => expect(await cluster.admittedLabels()).to.eql({ hosted: 'good' }));
  });

  it('keeps what is still called when the record of a suspended set is lost for good', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    proxy.intercept = ({ method, path }, response) =>
      method === 'POST' && path.endsWith('/configmaps') && response.writeHead(500).end();
    const host = await t.replica({ args: ['--controllers=typecheck'], kubeconfig: proxy.kubeconfig });
    const controller = await t.replica({ externalPort: host.webhookPort });
    const crd = await gadgets(t);
    const webhooks = [labelling('hosted'), crd.webhook('convert')];
    await cluster.live('lost', webhooks);
    await controller.stop();
    await cluster.applySet('lost', webhooks, { suspend: true });
    await cluster.delete(configMaps, (await cluster.owned(configMaps, 'lost'))[0]);
    await controller.start();
    await cluster.reason('lost', 'hosted', 'Accepted', 'Suspended');
    expect(await call('lost')).to.include({ allowed: true });
    await crd.converts();

    // A valid webhook beside two invalid ones brings a record that lacks those.
    await cluster.applySet('lost', [
      { ...webhooks[0], matchConditions: [{ name: 'typo', expression: '(' }] },
      { ...webhooks[1], conversionReviewVersions: ['v9'] },
      labelling('valid'),
    ]);
    await cluster.reason('lost', 'valid', 'Accepted', 'Accepted');
    // Records arrive in order, so the host has then seen that one.
    await cluster.live('later', [labelling('later')]);
    expect(await call('lost')).to.include({ allowed: true });
    await crd.converts();
  });
});
