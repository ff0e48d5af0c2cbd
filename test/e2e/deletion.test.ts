import { expect } from 'chai';
import { webhookSets } from '../../src/kube/sets.js';
import { configMaps, leases, mutatingConfigurations, secrets, services } from '../../src/kube/resources.js';
import { ApiProxy } from '../support/proxy.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling } from '../support/webhooks.js';

const KINDS = [mutatingConfigurations, secrets, services, leases, configMaps];

describe('a deletion that the operator has not heard of', () => {
  const t = useCluster();

  async function proxied() {
    const proxy = await ApiProxy.start(t);
    await t.replica({ kubeconfig: proxy.kubeconfig });
    return proxy;
  }

  const ownersInPlace = (name) =>
    eventually(async () =>
      expect((await t.cluster.owned(configMaps, name))[0].metadata.ownerReferences).to.have.length(2),
    );

  /** A set that is Ready, with all its owners in place, and an operator that gets no more news of sets. */
  async function unheard(name) {
    const { cluster } = t;
    const proxy = await proxied();
    const set = await cluster.live(name, [labelling('hosted')]);
    await ownersInPlace(name);
    return { set, ...withholdSets(proxy, name) };
  }

  function withholdSets(proxy, name) {
    const onSets = ({ path }) => path.endsWith('/webhooksets');
    proxy.intercept = (request, response) => onSets(request) && response.writeHead(503).end();
    for (const watch of [...proxy.watches].filter(onSets)) watch.response.destroy();
    const from = proxy.requests.length;
    const requests = () => proxy.requests.slice(from);
    return {
      /** The operator has asked for the set so often that it is past its first retries. */
      doubted: () =>
        eventually(() =>
          expect(
            requests().filter(
              ({ method, path }) => method === 'GET' && path.endsWith(`/webhooksets/${name}`),
            ),
          ).to.have.length.of.at.least(6),
        ),
      writesTo: (plurals) =>
        requests()
          .filter(
            ({ method, path }) =>
              method !== 'GET' && plurals.test(path) && !/\/(replica-|whs-system)/.test(path),
          )
          .map(({ method, path }) => `${method} ${path}`),
    };
  }

  /** Someone else's finalizer keeps the set, and so the garbage collector away, until the test ends. */
  async function deleteSlowly(set) {
    await t.cluster.patch(webhookSets, set, { metadata: { finalizers: ['example.com/hold'] } });
    t.defer(() => t.cluster.patch(webhookSets, set, { metadata: { finalizers: null } }));
    await t.cluster.delete(webhookSets, set);
  }

  for (const propagationPolicy of ['Background', 'Foreground']) {
    it(`is not undone: ${propagationPolicy}`, async () => {
      const name = propagationPolicy.toLowerCase();
      const { set, doubted, writesTo } = await unheard(name);
      await t.cluster.delete(webhookSets, set, { propagationPolicy });
      await doubted();
      await eventually(async () => expect(await t.cluster.everythingOf(name)).to.be.empty);
      expect(writesTo(/leases|mutatingwebhookconfigurations/)).to.eql([]);
    });
  }

  it('is not undone: Orphan', async () => {
    const { cluster } = t;
    const { set, doubted, writesTo } = await unheard('orphaned');
    const before = await cluster.everythingOf('orphaned');
    t.defer(async () => {
      for (const kind of KINDS)
        for (const object of await cluster.owned(kind, 'orphaned'))
          await cluster.delete(kind, object).catch(() => {});
    });
    await cluster.delete(webhookSets, set, { propagationPolicy: 'Orphan' });
    await eventually(async () => expect(await cluster.getSet('orphaned')).to.equal(undefined));
    await doubted();
    expect(writesTo(new RegExp(KINDS.map(({ plural }) => plural).join('|')))).to.eql([]);
    expect(await cluster.everythingOf('orphaned')).to.eql(before);
  });

  // The collector may be about to take the set off the same list, which would leave a record that nobody owns.
  it('does not have the configuration taken off the owners of its record', async () => {
    const { cluster } = t;
    const { set, doubted, writesTo } = await unheard('midway');
    // The state in the middle of a deletion: the set is going, its configuration is gone, and the rest waits.
    await deleteSlowly(set);
    await cluster.delete(mutatingConfigurations, (await cluster.owned(mutatingConfigurations, 'midway'))[0]);
    await doubted();
    expect(writesTo(/configmaps|secrets|services|mutatingwebhookconfigurations/)).to.eql([]);
  });

  // A conversion's record has no owner, so nothing would ever remove it.
  it('gets no record from a replica that only starts on the set afterwards', async () => {
    const proxy = await proxied();
    const isClaim = ({ method, path }) => method === 'POST' && path.endsWith('/leases');
    await proxy.heartbeats();
    // The system webhook's first objects would count as writes.
    await t.cluster.live('early', [labelling('hosted')]);
    await ownersInPlace('early');
    const from = proxy.requests.length;
    proxy.intercept = (request, response) => isClaim(request) && response.writeHead(503).end();
    const set = await t.cluster.applySet('late', [labelling('hosted')]);
    await eventually(() => expect(proxy.requests.slice(from).filter(isClaim)).to.have.length.above(2));
    for (const watch of proxy.watches) watch.swallowed = watch.path.endsWith('/webhooksets');
    await deleteSlowly(set);
    const { doubted, writesTo } = withholdSets(proxy, 'late');
    await doubted();
    expect(writesTo(/configmaps|secrets|services/)).to.eql([]);
  });
});
