import { expect } from 'chai';
import { webhookSets } from '../../src/kube/sets.js';
import * as kinds from '../../src/kube/resources.js';
import { Backend } from '../support/backend.js';
import { ADMISSION_KINDS, NAMESPACE } from '../support/cluster.js';
import { useCluster } from '../support/suite.js';
import { eventually, eventuallyYields } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, served } from '../support/webhooks.js';

const KINDS = [...ADMISSION_KINDS, kinds.secrets, kinds.services, kinds.leases, kinds.configMaps];
const CREATED_AS = 'webhookset.dev/created-as';

const policy = (name) => ({
  name,
  type: 'Validating',
  rules: ON_CONFIGMAPS,
  policy: { validations: [{ expression: 'true' }] },
});

/** An object as a backup or a copy holds it. */
function exported({ metadata: { name, namespace, labels, annotations }, ...body }, changes = {}) {
  return { ...body, metadata: { name, namespace, labels, annotations, ...changes } };
}

describe('the objects of a set', () => {
  const t = useCluster();
  const objectsOf = async (set, webhook) =>
    (
      await Promise.all(
        KINDS.map(async (kind) =>
          (await t.cluster.owned(kind, set, webhook)).map((object) => [kind, object]),
        ),
      )
    ).flat();
  const read = ([kind, { metadata }]) => t.cluster.client.get(kind, metadata.name, metadata.namespace);
  const gone = (objects) =>
    eventually(async () => expect((await Promise.all(objects.map(read))).filter(Boolean)).to.be.empty);

  it('are pruned, and copies of them are left alone', async () => {
    const { cluster } = t;
    await t.replica();
    const backend = (await Backend.start(t)).follow();
    const own = served('own', backend);
    await cluster.live('copied', [own, labelling('hosted'), policy('policy')]);
    const removed = [...(await objectsOf('copied', 'hosted')), ...(await objectsOf('copied', 'policy'))];
    const originals = await objectsOf('copied');

    const copies = [];
    t.defer(() => Promise.all(copies.map(([kind, copy]) => cluster.delete(kind, copy).catch(() => {}))));
    for (const [kind, object] of originals) {
      const { name, namespace } = object.metadata;
      const ownerReferences = object.metadata.ownerReferences.filter((owner) => owner.kind === 'WebhookSet');
      const elsewhere = namespace === NAMESPACE ? backend.reference.namespace : NAMESPACE;
      for (const changes of [
        { name: `${name}-a` },
        { name: `${name}-b`, annotations: undefined },
        ...(namespace ? [{ namespace: elsewhere }] : []),
      ]) {
        const copy = exported(object, { ownerReferences, ...changes });
        // A copy of a configuration would go on calling a backend that is about to go.
        if (copy.webhooks) copy.webhooks = copy.webhooks.map((webhook) => ({ ...webhook, rules: [] }));
        copies.push([kind, await cluster.client.create(kind, copy)]);
      }
    }

    await cluster.live('copied', [own]);
    await gone(removed);
    await cluster.applySet('copied', [{ ...own, disabled: true }]);
    await cluster.reason('copied', 'own', 'Registered', 'Disabled');
    for (const copy of copies)
      expect((await read(copy))?.metadata, kinds.describe(copy[0], copy[1].metadata)).to.eql(
        copy[1].metadata,
      );
  });

  it('are still ours if the last release made them, and get their mark without a repair', async () => {
    const { cluster } = t;
    const replica = await t.replica();
    const kept = [labelling('kept', 'yes', { configurationName: cluster.unique('kept') }), policy('policy')];
    await cluster.live('earlier', [...kept, labelling('dropped')]);
    await cluster.live('paused', [labelling('paused')]);
    await cluster.live('paused', [labelling('paused')], { suspend: true });
    await replica.stop();
    const all = [...(await objectsOf('earlier')), ...(await objectsOf('paused'))];
    for (const [kind, object] of all)
      await cluster.patch(kind, object, { metadata: { annotations: { [CREATED_AS]: null } } });
    const dropped = await objectsOf('earlier', 'dropped');

    await cluster.applySet('earlier', kept);
    await cluster.applySet('paused', [labelling('paused')], {
      suspend: true,
      certificates: { settleTime: '9s' },
    });
    await replica.start();
    await gone(dropped);
    await eventually(async () => {
      for (const [kind, { metadata }] of [...(await objectsOf('earlier')), ...(await objectsOf('paused'))])
        if (kind !== kinds.configMaps)
          expect(metadata.annotations, metadata.name).to.have.property(CREATED_AS);
    });
    for (const set of ['earlier', 'paused']) await cluster.ready(set);
  });

  it('are taken up again after a restore from backup, in which every UID is new', async () => {
    const { cluster } = t;
    const replica = await t.replica();
    const backend = (await Backend.start(t)).follow();
    const webhooks = [served('own', backend), labelling('hosted'), policy('policy')];
    await cluster.live('restored', webhooks);
    await replica.stop();
    const backup = await objectsOf('restored');
    await cluster.delete(webhookSets, { metadata: { name: 'restored' } });
    await gone(backup);

    for (const [kind, object] of backup) await cluster.client.create(kind, exported(object));
    const { uid } = (await cluster.applySet('restored', webhooks)).metadata;
    await replica.start();
    await cluster.ready('restored');
    await eventually(async () => {
      expect(await cluster.admittedLabels()).to.eql({ own: 'yes', hosted: 'yes' });
      for (const [kind, object] of backup) {
        const { metadata, data } = await read([kind, object]);
        expect(metadata.ownerReferences?.[0], metadata.name).to.include({ uid });
        if (kind === kinds.secrets) expect(data, metadata.name).to.eql(object.data);
      }
    });
  });

  const broken = (webhook) => ({ ...webhook, matchConditions: [{ name: 'typo', expression: '(' }] });
  for (const [state, edit, spec, order] of [
    ['suspended', (all) => [labelling('hosted', 'unapplied'), all[2]], { suspend: true }, 'last'],
    ['invalid', (all) => all.map(broken), {}, 'last'],
    ['suspended', (all) => all, { suspend: true }, 'first'],
    ['invalid', (all) => all.map(broken), {}, 'first'],
  ])
    it(`serve, and go with a set that is ${state} and restored ${order}`, async () => {
      const { cluster } = t;
      const name = cluster.unique('backup');
      const replica = await t.replica();
      const backend = (await Backend.start(t)).follow();
      const webhooks = [served('own', backend), labelling('hosted'), policy('policy')];
      await cluster.live(name, webhooks);
      await replica.stop();
      const backup = await objectsOf(name);
      await cluster.delete(webhookSets, { metadata: { name } });
      await gone(backup);

      await replica.start();
      const restoreSet = async () => {
        const set = await cluster.applySet(name, edit(webhooks), spec);
        await cluster.reason(name, 'hosted', 'Accepted', spec.suspend ? 'Suspended' : 'InvalidSpec');
        return set;
      };
      const early = order === 'first' && (await restoreSet());
      // A restore skips what exists.
      for (const [kind, object] of backup)
        await cluster.client
          .create(kind, exported(object))
          .catch((error) => expect(error.code).to.equal(409));
      const { uid } = (early || (await restoreSet())).metadata;
      await eventually(async () => {
        for (const [kind, { metadata }] of await objectsOf(name))
          expect(metadata.ownerReferences?.[0].uid, kinds.describe(kind, metadata)).to.equal(uid);
      }, 20_000);

      const expected = { own: 'yes', hosted: 'yes' };
      await eventually(async () => expect(await cluster.admittedLabels()).to.eql(expected), 20_000);
      await replica.stop();
      await replica.start();
      await eventuallyYields(
        () => cluster.admittedLabels(),
        (labels) => expect(labels).to.eql(expected),
      );
      await replica.stop();
      await cluster.delete(webhookSets, { metadata: { name } });
      await eventually(async () => expect(await cluster.everythingOf(name)).to.be.empty);
    });
});
