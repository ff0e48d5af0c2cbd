import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { systemClock } from '../../src/common/clock.js';
import { Caches } from '../../src/kube/caches.js';
import { resource, validatingConfigurations } from '../../src/kube/resources.js';
import { sweepClaims } from '../../src/operator/claim-sweeper.js';
import { claimsIn } from '../../src/plugins/claims.js';
import { initPlugin } from '../../src/plugins/load.js';
import { uniqueIngressHostIn } from '../../src/plugins/unique-ingress-host.js';
import { Reconciler } from '../../src/runtime/reconciler.js';
import { NAMESPACE } from '../support/cluster.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { rule } from '../support/webhooks.js';
import { manualClock, recordingLogger, send } from '../unit/server/support.js';

const RBAC = fileURLToPath(new URL('../../config/components/unique-ingress-host/rbac.yaml', import.meta.url));
const ingresses = resource('networking.k8s.io/v1', 'Ingress', 'ingresses');
const ingress = (namespace, name, ...hosts) => ({
  metadata: { name, namespace },
  spec: { rules: hosts.map((host) => ({ host })) },
});

describe('unique-ingress-host on two replicas', () => {
  const t = useCluster();

  it('gives a host to one of the namespaces that claim it at once', async () => {
    const { cluster } = t;
    const { client } = cluster;
    await cluster.kubectl(['apply', '--filename', RBAC]);
    t.finally(() => cluster.kubectl(['delete', '--filename', RBAC]));
    const first = await t.replica();
    const second = await t.replica({ externalPort: first.webhookPort });
    const rules = [rule(['ingresses'], ['CREATE', 'UPDATE'], 'networking.k8s.io')];
    const plugin = { name: 'unique-ingress-host' };
    await cluster.live('hosts', [{ name: 'unique', type: 'Validating', rules, plugin }]);
    const spaces = [await cluster.namespace(), await cluster.namespace()];
    const [a, b] = spaces;
    t.defer(() =>
      Promise.all(spaces.map((one) => cluster.kubectl(['delete', 'ingress', '--all', '-n', one]))),
    );
    await client.create(ingresses, ingress(a, 'held', 'held.test'));
    await eventually(() => rejection(cluster.admit(ingresses, ingress(b, 'held', 'held.test'))));

    const winners = async (requests) => {
      const results = await Promise.allSettled(requests);
      for (const { reason } of results)
        if (reason) expect(reason.message).to.match(/host \S+ is (held|being)/);
      return results.flatMap(({ value }) => value ?? []);
    };
    for (let n = 0; n < 20; n++) {
      const hosts = [`${n}.test`, `*.${n}.test`];
      const created = await winners([
        client.create(ingresses, ingress(a, `new-${n}`, ...hosts)),
        client.create(ingresses, ingress(b, `new-${n}`, ...hosts.toReversed())),
      ]);
      expect(created, `creation ${n}`).to.have.length(1);
    }
    for (const one of spaces) await client.create(ingresses, ingress(one, 'edited', `${one}.test`));
    for (let n = 0; n < 10; n++) {
      const edit = (one) => ingress(one, 'edited', `${one}.test`, `edit-${n}.test`);
      const edited = await winners(spaces.map((one) => cluster.patch(ingresses, edit(one), edit(one))));
      expect(edited, `update ${n}`).to.have.length(1);
    }

    // The API server calls the first replica, so the second gets its reviews from here.
    const [{ webhooks }] = await cluster.owned(validatingConfigurations, 'hosts');
    expect(webhooks[0].sideEffects).to.equal('NoneOnDryRun');
    const { service, caBundle } = webhooks[0].clientConfig;
    const allowedBySecond = async (object) => {
      const kind = { group: 'networking.k8s.io', version: 'v1', kind: 'Ingress' };
      const request = { uid: cluster.unique('uid'), kind, operation: 'CREATE', ...object.metadata, object };
      const { text } = await send({
        port: second.webhookPort,
        servername: `${service.name}.${service.namespace}.svc`,
        ca: atob(caBundle),
        path: service.path,
        body: { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request },
      });
      return JSON.parse(text).response.allowed;
    };
    await eventually(() => allowedBySecond(ingress(b, 'none')));
    for (let n = 0; n < 30; n++) {
      const [stored, allowed] = await Promise.all([
        winners([client.create(ingresses, ingress(a, `across-${n}`, `across-${n}.test`))]),
        allowedBySecond(ingress(b, 'across', `across-${n}.test`)),
      ]);
      expect(stored.length + Number(allowed), `race ${n} across replicas`).to.equal(1);
    }

    const claims = async () => (await client.list(claimsIn(NAMESPACE))).items;
    t.finally(() => cluster.kubectl(['delete', 'leases', '-n', NAMESPACE, '-l', 'webhookset.dev/claim']));
    const before = await claims();
    await cluster.admit(ingresses, ingress(a, 'dry', 'shared.test'));
    expect(await claims()).to.eql(before);

    // One namespace may use a host many times, and gives it up with its last Ingress.
    const sharing = await Promise.all(
      [1, 2, 3, 4, 5, 6].map((n) => client.create(ingresses, ingress(b, `shared-${n}`, 'shared.test'))),
    );
    for (const one of sharing) await cluster.delete(ingresses, one);
    await eventually(() => client.create(ingresses, ingress(a, 'heir', 'shared.test')), 20_000);
  });

  it('lets a claim lapse if its Ingress is never stored, and then deletes it', async () => {
    const { cluster } = t;
    const { client } = cluster;
    const [home, a, b] = [await cluster.namespace(), await cluster.namespace(), await cluster.namespace()];
    const clock = manualClock();
    const logger = recordingLogger();
    const caches = new Caches({ client, clock: systemClock, logger });
    const environment = { client, caches, logger, flags: {} };
    const { handler, release } = await initPlugin(
      uniqueIngressHostIn(home, clock),
      'Validating',
      {},
      environment,
    );
    t.defer(release);
    const denial = async (namespace, ...hosts) => {
      const kind = { group: 'networking.k8s.io', kind: 'Ingress' };
      const request = { uid: cluster.unique('uid'), namespace, operation: 'CREATE' };
      const call = { kind, request, signal: new AbortController().signal };
      return (await handler.validate(ingress(namespace, 'one', ...hosts), call))?.deny;
    };

    expect(await denial(a, 'b.lapse.test')).to.equal(undefined);
    clock.advance(34_000);
    expect(await denial(b, 'a.lapse.test', 'b.lapse.test')).to.include(`b.lapse.test is being claimed`);
    // The denied request gave its other host back.
    expect(await denial(a, 'a.lapse.test')).to.equal(undefined);
    await eventually(async () => {
      clock.advance(5000);
      expect(await denial(b, 'b.lapse.test')).to.equal(undefined);
    });

    const sweeper = new Reconciler((run) => sweepClaims(run, client, home), { caches, clock, logger });
    t.defer(() => sweeper.stop());
    const left = async () => (await client.list(claimsIn(home))).items;
    expect(await left()).to.have.length(2);
    await eventually(async () => {
      clock.advance(30_000);
      expect(await left()).to.be.empty;
    });
  });
});
