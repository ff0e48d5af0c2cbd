import { expect } from 'chai';
import { freePort } from '../../hack/control-plane/index.js';
import { webhookSets } from '../../src/kube/sets.js';
import { leases, mutatingConfigurations, secrets } from '../../src/kube/resources.js';
import { balancer } from '../support/backend.js';
import { startRotation } from '../support/certificates.js';
import { Cluster } from '../support/cluster.js';
import { callHosted } from '../support/hosted.js';
import { inProcess } from '../support/in-process.js';
import { guardedLoad } from '../support/load.js';
import { ApiProxy } from '../support/proxy.js';
import { Replica } from '../support/replica.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling, QUICK } from '../support/webhooks.js';

const many = (value = 'yes') => Array.from({ length: 8 }, (_, index) => labelling(`w${index}`, value));

describe('failover', () => {
  const t = useCluster();
  const holders = async (set) =>
    [...new Set((await t.cluster.owned(leases, set)).map(({ spec }) => spec.holderIdentity))].sort();
  const heldBy = (set, ...identities) =>
    eventually(async () => {
      expect(await holders(set)).to.eql(identities);
      expect(
        [...new Set((await t.cluster.getSet(set)).status.webhooks.map(({ holder }) => holder))].sort(),
      ).to.eql(identities);
    });

  /** Replicas `a` and `b` behind a balancer, which skips those in `out`. */
  async function pair(options = {}) {
    const externalPort = await freePort();
    const [a, b] = await Promise.all([
      t.replica({ identity: 'a', externalPort, ...options }),
      t.replica({ identity: 'b', externalPort }),
    ]);
    const out = new Set();
    t.finally(
      await balancer('127.0.0.1', externalPort, () =>
        [a, b].filter((one) => !out.has(one)).map(({ webhookPort: port }) => ({ port })),
      ),
    );
    return { a, b, out };
  }

  it('spreads webhooks, and on SIGTERM goes unready, hands over at once and drains without a failed call', async () => {
    const { a, b, out } = await pair({ drainTime: '2s' });
    await t.cluster.live('spread', many());
    await heldBy('spread', 'a', 'b');
    const load = await guardedLoad(t, 'w0');

    const exited = a.stop();
    await eventually(async () => expect((await a.get('/readyz')).status).to.equal(503));
    out.add(a);
    await heldBy('spread', 'b');
    expect(await exited).to.equal(0);
    await load.finish();
    expect(b.log, 'nobody waits for a heartbeat to lapse').not.to.include('"replica":"a"');
  });

  it('takes over every Lease after kill -9, and gives a share back', async () => {
    const { a } = await pair();
    await t.cluster.live('killed', many());
    await heldBy('killed', 'a', 'b');
    await a.stop('SIGKILL');
    await t.cluster.live('killed', many('edited'));
    await heldBy('killed', 'b');
    await a.start();
    await heldBy('killed', 'a', 'b');
  });

  it('does no damage when a frozen replica thaws', async () => {
    const { cluster } = t;
    const { a, b, out } = await pair();
    await cluster.live('frozen', many(), QUICK);
    await heldBy('frozen', 'a', 'b');
    a.child.kill('SIGSTOP');
    out.add(a);
    await cluster.live(
      'frozen',
      [
        ...many('edited')
          .map((webhook) => ({ ...webhook, timeoutSeconds: 5 }))
          .slice(1),
        labelling('added'),
      ],
      QUICK,
    );
    await (
      await startRotation(cluster, 'frozen')
    )();
    const versions = async () =>
      (await Promise.all([mutatingConfigurations, secrets].map((kind) => cluster.owned(kind, 'frozen'))))
        .flat()
        .map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
    await eventually(async () => {
      const bundles = (await cluster.owned(mutatingConfigurations, 'frozen')).map(
        ({ webhooks }) => webhooks[0].clientConfig.caBundle,
      );
      expect([...new Set(bundles)]).to.eql([
        (await cluster.owned(secrets, 'frozen', 'added'))[0].data['ca.crt'],
      ]);
    });
    const before = await versions();

    a.child.kill('SIGCONT');
    await heldBy('frozen', 'a', 'b');
    await cluster.ready('frozen');
    expect(await versions()).to.eql(before);
    expect([a.running, b.running]).to.eql([true, true]);
  });

  it('keeps answering while cut off from the API server, writes nothing late, and rejoins', async () => {
    const proxy = await ApiProxy.start(t);
    const { a } = await pair({ kubeconfig: proxy.kubeconfig });
    await t.cluster.live('cut', many());
    await heldBy('cut', 'a', 'b');
    const load = await guardedLoad(t, 'w0');
    proxy.cutOff();
    await heldBy('cut', 'b');
    expect((await a.get('/readyz')).status).to.equal(200);
    const from = proxy.requests.length;
    proxy.reset();
    await heldBy('cut', 'a', 'b');
    await load.finish();
    expect(proxy.writes(from).filter((write) => !write.endsWith('/status'))).to.eql([]);
  });
});

describe('watches', () => {
  const t = useCluster();
  const onSets = ({ path }) => path.endsWith('/webhooksets');

  it('reconcile what happened while a proxy swallowed them, deletions too', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    await inProcess(t, { kubeconfig: proxy.kubeconfig, watchSeconds: 1 });
    await cluster.live('gap', [labelling('edited'), labelling('deleted')]);
    for (const watch of proxy.watches) watch.swallowed = true;
    await cluster.delete(
      mutatingConfigurations,
      (await cluster.owned(mutatingConfigurations, 'gap', 'deleted'))[0],
    );
    await cluster.live('gap', [labelling('edited', 'later'), labelling('deleted')]);
    await eventually(async () =>
      expect(await cluster.admittedLabels()).to.eql({ edited: 'later', deleted: 'yes' }),
    );
  });

  it('catch up after an outage, and list once after a 410', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    await t.replica({ kubeconfig: proxy.kubeconfig });
    const gone = await cluster.live('gone', [labelling('gone')]);

    proxy.intercept = (request, response) => onSets(request) && response.writeHead(503).end();
    for (const watch of [...proxy.watches].filter(onSets)) watch.response.destroy();
    await cluster.delete(webhookSets, gone);
    await cluster.applySet('meanwhile', [labelling('meanwhile')]);

    let expiredAt;
    proxy.intercept = (request, response) => {
      if (!onSets(request) || !request.watch) return false;
      proxy.reset();
      expiredAt = proxy.requests.length;
      return response.end(
        `${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code: 410, reason: 'Expired', message: 'too old' } })}\n`,
      );
    };
    await cluster.ready('meanwhile');
    await eventually(() => {
      const since = proxy.requests.slice(expiredAt ?? Infinity).filter(onSets);
      expect(since.slice(0, 2).map(({ watch }) => (watch ? 'watch' : 'list'))).to.eql(['list', 'watch']);
    });
    await eventually(async () => expect(await cluster.everythingOf('gone')).to.be.empty);
  });
});

describe('an API server restart', () => {
  it('is outlived: hosted webhooks answer meanwhile, and later edits are applied', async () => {
    const cluster = await Cluster.start({ controllerManager: false });
    const replica = await Replica.start(cluster);
    try {
      await cluster.live('restart', [labelling('hosted')]);
      const [{ webhooks }] = await cluster.owned(mutatingConfigurations, 'restart');
      await cluster.plane.stopApiServer();
      await eventually(() => expect(replica.log).to.include('Heartbeat lapsed'));
      expect(await callHosted(webhooks[0].clientConfig)).to.include({
        allowed: true,
        patchType: 'JSONPatch',
      });
      expect((await replica.get('/readyz')).status).to.equal(200);

      await cluster.plane.startApiServer();
      await eventually(() => cluster.applySet('restart', [labelling('hosted', 'after')]));
      await cluster.ready('restart');
      expect(await cluster.admittedLabels()).to.eql({ hosted: 'after' });
    } finally {
      await replica.stop();
      await cluster.stop();
    }
  });
});
