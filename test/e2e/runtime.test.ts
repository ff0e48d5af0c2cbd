import { once } from 'node:events';
import { expect } from 'chai';
import * as z from 'zod';
import { startControlPlane } from '../../hack/control-plane/index.js';
import { controllers } from '../../src/controllers/registry.js';
import {
  endpointSlices,
  leases,
  mutatingConfigurations,
  policyBindings,
  services,
  validatingConfigurations,
} from '../../src/kube/resources.js';
import { pluginRegistry } from '../../src/plugins/builtin.js';
import { Turns } from '../../src/runtime/turns.js';
import { Backend } from '../support/backend.js';
import { Cluster } from '../support/cluster.js';
import { gadgets } from '../support/crds.js';
import { inProcess } from '../support/in-process.js';
import { ApiProxy } from '../support/proxy.js';
import { Replica, webhookset } from '../support/replica.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, served } from '../support/webhooks.js';

describe('the runtime', () => {
  const t = useCluster();

  it('gives two webhooks of each type six Leases, and a hung reconciler delays no other', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    await t.replica({ kubeconfig: proxy.kubeconfig });
    const backend = (await Backend.start(t)).follow();
    const [first, second] = [await gadgets(t), await gadgets(t)];
    const six = (more) => [
      labelling('hung', 'yes', more),
      labelling('second', 'yes', more),
      served('allow-1', backend, { type: 'Validating', ...more }),
      served('allow-2', backend, { type: 'Validating', ...more }),
      first.webhook('convert-1'),
      second.webhook('convert-2'),
    ];
    const set = await cluster.live('six', six({}));
    const names = (await cluster.owned(leases, 'six')).map(({ metadata }) => metadata.name);
    expect(names)
      .to.have.length(7)
      .and.include.members(set.status.webhooks.map(({ leaseName }) => leaseName));
    await Promise.all([first.converts(), second.converts()]);

    let hanging;
    proxy.intercept = ({ method, path }, response) =>
      method === 'PUT' && path.endsWith(entryOf(set, 'hung').configurationName) && (hanging ??= response);
    await cluster.applySet('six', six({ timeoutSeconds: 7 }));
    await eventually(() => expect(hanging).to.exist);
    for (const name of ['second', 'allow-1', 'allow-2', 'convert-1', 'convert-2'])
      await cluster.reason('six', name, 'Ready', 'Ready');
    expect(hanging.destroyed, 'the request is still hanging').to.equal(false);
    expect(conditionOf((await cluster.getSet('six')).status, 'Ready').status).to.equal('False');
    proxy.reset();
    hanging.destroy();
    await cluster.ready('six');
  });

  it('unregisters a disabled webhook while other sets take every turn', async () => {
    const { cluster } = t;
    await inProcess(t);
    const policy = { validations: [{ expression: 'true' }] };
    const webhook = { name: 'off', type: 'Validating', rules: ON_CONFIGMAPS, policy };
    await cluster.live('crowded', [webhook]);
    const { next } = Turns.prototype;
    const crowd = new AbortController();
    const gone = once(crowd.signal, 'abort');
    Turns.prototype.next = function (set) {
      return gone.then(() => next.call(this, set));
    };
    try {
      await cluster.applySet('crowded', [{ ...webhook, disabled: true }]);
      await eventually(async () => expect(await cluster.owned(policyBindings, 'crowded')).to.eql([]));
    } finally {
      Turns.prototype.next = next;
      crowd.abort();
    }
  });

  it('runs two operators with different options in one process', async () => {
    const { cluster } = t;
    const except = (name) => controllers.filter(({ aliases }) => !aliases.includes(name));
    const backend = (await Backend.start(t)).follow();
    const [mutating, validating] = [
      await inProcess(t, { controllers: except('validation') }),
      await inProcess(t, { controllers: except('defaulting') }),
    ];
    const set = await cluster.live('two', [
      served('mutate', backend),
      served('allow', backend, { type: 'Validating' }),
    ]);
    expect(set.status.webhooks.map(({ holder }) => holder)).to.eql([mutating.identity, validating.identity]);
    expect(await mutating.registry.metrics())
      .to.include('"mutating-webhook-controller"')
      .and.not.include('"validating-webhook-controller"');
    expect(await validating.registry.metrics())
      .to.include('"validating-webhook-controller"')
      .and.not.include('"mutating-webhook-controller"');
  });

  it('leaves out a controller by its alias, and says what the set is waiting for', async () => {
    const { cluster } = t;
    await t.replica({ args: ['--controllers=*,-defaulting'] });
    const backend = (await Backend.start(t)).follow();
    await cluster.applySet('partial', [
      labelling('mutate'),
      served('allow', backend, { type: 'Validating' }),
    ]);
    await cluster.reason('partial', 'allow', 'Ready', 'Ready');
    expect((await cluster.reason('partial', 'mutate', 'Ready', 'Progressing')).message).to.include(
      "the webhook's controller",
    );
    expect(await cluster.owned(validatingConfigurations, 'partial')).to.have.length(1);
    expect(await cluster.owned(mutatingConfigurations, 'partial')).to.be.empty;
  });

  it('stays unready without a plugin that a webhook needs, for as long as another pod is in service', async () => {
    const { cluster } = t;
    const inCluster = { externalAddress: undefined };
    const extra = { name: 'extra', config: z.object({}), init: () => ({ validate() {} }) };
    const old = await inProcess(t, { ...inCluster, plugins: pluginRegistry([extra]) });
    await cluster.applySet('rollout', [{ name: 'extra', type: 'Validating', plugin: { name: 'extra' } }]);
    await cluster.reason('rollout', 'extra', 'BackendReady', 'NoEndpoints');
    const [{ metadata }] = await cluster.owned(services, 'rollout');
    const slice = await cluster.client.create(endpointSlices, {
      metadata: {
        name: metadata.name,
        namespace: metadata.namespace,
        labels: { 'kubernetes.io/service-name': metadata.name },
      },
      addressType: 'FQDN',
      ports: [{ name: 'https', port: old.webhookPort }],
      endpoints: [{ addresses: ['127.0.0.1'] }],
    });

    const next = await inProcess(t, inCluster);
    const readiness = async () => (await fetch(`http://127.0.0.1:${next.healthPort}/readyz`)).status;
    await old.stop();
    await cluster.reason('rollout', 'extra', 'Accepted', 'UnknownPlugin');
    expect(await readiness()).to.equal(503);
    await cluster.delete(endpointSlices, slice);
    await eventually(async () => expect(await readiness()).to.equal(200));
  });

  it('reports a namespace that the hardened install does not grant, until it is bound', async () => {
    const cluster = await Cluster.start({ controllerManager: false }, 'config/hardened');
    t.finally(() => cluster.stop());
    const replica = await Replica.start(cluster);
    t.finally(() => replica.stop());
    const inNamespace = (namespace) =>
      served(namespace, { reference: { namespace, name: 'backend' } }, { rules: [], readiness: 'None' });
    await cluster.applySet('hardened', [
      labelling('hosted'),
      inNamespace('default'),
      inNamespace(await cluster.namespace('tenant')),
    ]);
    expect((await cluster.reason('hardened', 'tenant', 'CertificateReady', 'Forbidden')).message)
      .to.include('"secrets"')
      .and.include('"tenant"');
    for (const name of ['hosted', 'default']) await cluster.reason('hardened', name, 'Ready', 'Ready');
    await cluster.kubectl([
      'create',
      'rolebinding',
      'secrets',
      '-n',
      'tenant',
      '--clusterrole=webhookset-secrets',
      '--serviceaccount=webhookset-system:webhookset',
    ]);
    await cluster.ready('hardened');
  });

  it('needs no operator to collect a deleted set', async () => {
    const replica = await t.replica();
    const backend = (await Backend.start(t)).follow();
    await t.cluster.live('orphan', [labelling('hosted'), served('own', backend)]);
    await replica.stop();
    await t.cluster.kubectl(['delete', 'whs', 'orphan']);
    await eventually(async () => expect(await t.cluster.everythingOf('orphan')).to.be.empty);
  });

  it('says in one line that the namespace is missing', async () => {
    const result = await webhookset([
      'run',
      '--kubeconfig',
      t.cluster.plane.kubeconfig,
      '--namespace',
      'absent',
    ]);
    expect(result.status).to.equal(1);
    expect(result.stderr).to.match(/^error: namespace absent does not exist[^\n]*\n$/);
  });

  it('says in one line that the CRD is missing, or the API server', async () => {
    const bare = await startControlPlane();
    t.defer(() => bare.stop());
    const run = () => webhookset(['run', '--kubeconfig', bare.kubeconfig]);
    expect(await run()).to.eql({
      status: 1,
      stdout: '',
      stderr:
        'error: the cluster has no CRD webhooksets.webhookset.dev: install it with `kubectl apply -k config/default`\n',
    });
    await bare.stopApiServer();
    expect((await run()).stderr).to.match(
      /^error: cannot reach the API server at https:\/\/127\.0\.0\.1:\d+: .*ECONNREFUSED[^\n]*\n$/,
    );
  });
});
