import { expect } from 'chai';
import { binaries, freePort, ROOT, run } from '../../hack/control-plane/index.js';
import { webhookSets } from '../../src/kube/sets.js';
import { configMaps, crds, leases, namespaces, pathOf, resource } from '../../src/kube/resources.js';
import { Backend } from '../support/backend.js';
import { Cluster, NAMESPACE } from '../support/cluster.js';
import { customResource } from '../support/requests.js';
import { Replica } from '../support/replica.js';
import { entryOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling, pod, pods, rule, served } from '../support/webhooks.js';

const EVERYTHING = [rule(['*/*'], ['*'], '*')];
const nodes = resource('v1', 'Node', 'nodes');
const REPLICASET_CONTROLLER = ['--as=system:serviceaccount:kube-system:replicaset-controller'];

describe('the lockout guard', () => {
  const t = useOperator();
  const blocked = async (request) =>
    expect((await rejection(request)).message).to.match(/failed calling webhook|denied (the )?request/);
  const configMap = (namespace) => t.cluster.admit(configMaps, { metadata: { name: 'probe', namespace } });
  const createAs = (as, object) =>
    t.cluster.kubectl(['create', '-f', '-', ...as], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'Pod', ...object }),
    });

  /** Registers a fail-closed webhook whose backend then goes down. */
  async function withDeadBackend(name, more) {
    const backend = (await Backend.start(t)).follow();
    const webhook = served('allow', backend, { type: 'Validating', ...more });
    const set = await t.cluster.live(name, [webhook]);
    await backend.servers[0].close();
    return { set, webhook, namespace: backend.reference.namespace };
  }

  it('lets pods come back and the set be edited and deleted, with a wildcard webhook down', async () => {
    const { cluster } = t;
    const extra = await cluster.namespace();
    const { set, webhook, namespace } = await withDeadBackend('wild', {
      rules: EVERYTHING,
      lockoutGuard: { extraNamespaces: [extra] },
    });
    await eventually(() => blocked(configMap('default')));

    await createAs(REPLICASET_CONTROLLER, pod(namespace, 'backend'));
    const podPath = pathOf(pods, namespace, 'backend');
    await cluster.client.send({
      method: 'POST',
      path: `${podPath}/binding`,
      body: {
        apiVersion: 'v1',
        kind: 'Binding',
        metadata: { name: 'backend' },
        target: { kind: 'Node', name: 'node' },
      },
    });
    await cluster.client.send({
      method: 'PATCH',
      path: `${podPath}/status`,
      contentType: 'application/merge-patch+json',
      body: { status: { phase: 'Running' } },
    });
    await cluster.delete(pods, pod(namespace, 'backend'), { gracePeriodSeconds: 0 });
    const { spec } = JSON.parse(
      await cluster.kubectl(['get', 'deployment', 'webhookset', '-n', NAMESPACE, '-o', 'json']),
    );
    await createAs([...REPLICASET_CONTROLLER, '--dry-run=server'], {
      metadata: { name: 'operator', namespace: NAMESPACE },
      spec: spec.template.spec,
    });
    for (const exempt of ['kube-system', NAMESPACE, extra]) await configMap(exempt);
    await cluster.admit(nodes, { metadata: { name: 'node' } });
    await cluster.kubectl(['auth', 'can-i', 'get', 'pods']);

    // No wider than that: not other objects or people in the backend's namespace, nor Namespaces, nor cluster-scoped objects.
    await blocked(configMap(namespace));
    await blocked(cluster.admit(pods, pod(namespace)));
    await blocked(createAs(REPLICASET_CONTROLLER, pod('default')));
    await blocked(
      cluster.patch(namespaces, { metadata: { name: 'kube-system' } }, { metadata: { labels: { a: 'b' } } }),
    );
    await blocked(
      cluster.admit(resource('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles'), {
        metadata: { name: 'role' },
      }),
    );
    await blocked(cluster.admit(leases, { metadata: { name: 'lease', namespace: 'default' } }));
    expect(entryOf(set, 'allow').exemptions.join('\n'))
      .to.include(extra)
      .and.include('nodes')
      .and.include(`in namespace ${namespace}`);

    await cluster.live('wild', [{ ...webhook, disabled: true }]);
    await eventually(() => configMap('default'));
    await cluster.applySet('wild', [{ ...webhook, readiness: 'None' }]);
    await eventually(() => blocked(configMap('default')));
    await cluster.delete(webhookSets, set);
    await eventually(() => configMap('default'));
  });

  it("judges the control plane's Pods in the backend's namespace while it answers, and passes them while it is down", async () => {
    const backend = (await Backend.start(t)).follow();
    const own = pod(backend.reference.namespace);
    const create = (object) => createAs([...REPLICASET_CONTROLLER, '--dry-run=server'], object);
    const set = await t.cluster.live('tiers', [
      served('deny', backend, { type: 'Validating', rules: [rule(['pods'])] }),
    ]);
    await eventually(() => blocked(create(pod('default'))));
    expect((await rejection(create(own))).message).to.include('"fail-open.deny.tiers.webhookset.dev" denied');
    expect(entryOf(set, 'deny').exemptions).to.include(
      `fails open: in namespace ${own.metadata.namespace}: the control plane's creating and updating of pods`,
    );

    await backend.servers[0].close();
    await create(own);
    await blocked(t.cluster.admit(pods, own));
    await blocked(create(pod('default')));
  });

  it("lets a network plugin work with a wildcard webhook down, and still refuses a tenant's Pod", async () => {
    const { cluster } = t;
    await cluster.client.create(crds, customResource('ipamblocks', 'crd.projectcalico.org', 'Cluster'));
    t.finally(() => cluster.delete(crds, { metadata: { name: 'ipamblocks.crd.projectcalico.org' } }));
    for (const name of ['calico-system', 'openshift-ovn-kubernetes']) await cluster.namespace(name);
    const block = { apiVersion: 'crd.projectcalico.org/v1', kind: 'Ipamblocks', metadata: { name: 'a' } };
    const by = (namespace, object) =>
      createAs(
        [`--as=system:serviceaccount:${namespace}:agent`, '--as-group=system:masters', '--dry-run=server'],
        object,
      );
    await eventually(() => by('default', block));
    await withDeadBackend('network', { rules: EVERYTHING, lockoutGuard: { extraNamespaces: ['cni-*'] } });
    await eventually(() => blocked(configMap('default')));

    for (const namespace of ['calico-system', 'kube-system', 'cni-east']) await by(namespace, block);
    await by('tigera-operator', pod('calico-system'));
    await createAs([...REPLICASET_CONTROLLER, '--dry-run=server'], pod('openshift-ovn-kubernetes'));
    await blocked(by('default', block));
    await blocked(by('calico-system', pod('default')));
    await blocked(cluster.admit(pods, pod('calico-system')));
    await blocked(createAs(REPLICASET_CONTROLLER, pod('default')));
  });

  it("exempts from a policy the namespaces with a prefix, and no role but the install's own", async () => {
    const { cluster } = t;
    const roles = resource('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles');
    const authors = await cluster.client.create(roles, { metadata: { name: 'webhookset-authors' } });
    t.finally(() => eventually(() => cluster.delete(roles, authors)));
    const exempt = await cluster.namespace(cluster.unique('infra'));
    const policy = { validations: [{ expression: 'false' }] };
    const lockoutGuard = { extraNamespaces: ['infra-*'] };
    await cluster.live('names', [
      { name: 'cel', type: 'Validating', rules: EVERYTHING, policy, lockoutGuard },
    ]);
    await eventually(() => blocked(configMap('default')));
    await configMap(exempt);
    await blocked(cluster.delete(roles, authors, { dryRun: ['All'] }));
    await cluster.delete(roles, { metadata: { name: 'webhookset-secrets' } }, { dryRun: ['All'] });
  });

  it('still covers what a rule names, in the backend namespace and on Nodes', async () => {
    const rules = [rule(['*'], ['CREATE', 'UPDATE'], '*'), rule(['nodes'], ['UPDATE'])];
    const { namespace } = await withDeadBackend('named', {
      rules,
      lockoutGuard: { backendNamespace: false },
    });
    await eventually(() => blocked(configMap(namespace)));
    await blocked(createAs(REPLICASET_CONTROLLER, pod(namespace)));
    const node = await t.cluster.client.create(nodes, { metadata: { name: t.cluster.unique('node') } });
    await blocked(t.cluster.patch(nodes, node, { metadata: { labels: { a: 'b' } } }));
  });

  it('shows the most and longest extra namespaces in the status', async () => {
    const extraNamespaces = Array.from({ length: 32 }, (_, index) => String(index).padStart(63, 'n'));
    const { set } = await withDeadBackend('many', { rules: EVERYTHING, lockoutGuard: { extraNamespaces } });
    for (const name of extraNamespaces)
      expect(entryOf(set, 'allow').exemptions).to.include(`skipped: objects in namespace ${name}`);
  });

  it('exempts nothing when disabled', async () => {
    const { set } = await withDeadBackend('unguarded', {
      objectSelector: { matchLabels: { a: 'b' } },
      lockoutGuard: { mode: 'Disabled' },
    });
    expect(entryOf(set, 'allow')).not.to.have.property('exemptions');
    await eventually(() => blocked(t.cluster.admittedLabels('kube-system', { a: 'b' })));
  });

  it('never sends control-plane, node or operator Leases to a hanging wildcard webhook', async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    const [server] = backend.servers;
    await cluster.live('hang', [
      served('hang', backend, {
        type: 'Validating',
        rules: EVERYTHING,
        failurePolicy: 'Ignore',
        timeoutSeconds: 1,
      }),
    ]);
    const renew = (namespace) =>
      cluster.apply(leases, {
        metadata: { name: 'renewed', namespace },
        spec: { holderIdentity: cluster.unique('holder') },
      });
    const leasesSeen = () =>
      server.requests
        .filter((request) => request.resource.resource === 'leases')
        .map((request) => request.namespace);
    await eventually(async () => {
      await renew('default');
      expect(leasesSeen()).to.include('default');
    });
    for (const namespace of ['kube-system', 'kube-node-lease', NAMESPACE]) await renew(namespace);
    expect([...new Set(leasesSeen())]).to.eql(['default']);
  });

  it("lets the backend's namespace be deleted, and then reports the missing backend", async () => {
    const { cluster } = t;
    const { namespace } = await withDeadBackend('tenant', { rules: [rule(['configmaps'], ['DELETE'])] });
    const guarded = await cluster.client.create(configMaps, { metadata: { name: 'guarded', namespace } });
    await eventually(() => blocked(cluster.delete(configMaps, guarded, { dryRun: ['All'] })));
    await cluster.delete(namespaces, { metadata: { name: namespace } });
    await eventually(async () => expect(await cluster.client.get(namespaces, namespace)).to.equal(undefined));
    await cluster.reason('tenant', 'allow', 'BackendReady', 'ServiceMissing');
    await cluster.reason('tenant', 'allow', 'CertificateReady', 'NamespaceMissing');
  });

  it('guards a policy that denies everything, also once its params are gone', async () => {
    const { cluster } = t;
    const params = { metadata: { name: cluster.unique('params'), namespace: 'kube-system' } };
    const policy = {
      paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
      paramRef: params.metadata,
      validations: [{ expression: 'false' }],
    };
    const webhook = { name: 'cel', type: 'Validating', rules: EVERYTHING, policy };
    await cluster.applySet('cel', [webhook]);
    await cluster.reason('cel', 'cel', 'BackendReady', 'ParamsMissing');
    await configMap('default');
    await cluster.client.create(configMaps, params);
    await cluster.ready('cel');
    await eventually(() => blocked(configMap('default')));

    await cluster.delete(configMaps, params);
    await eventually(async () =>
      expect((await rejection(configMap('default'))).message).to.include('no params found'),
    );
    for (const exempt of ['kube-system', NAMESPACE]) await configMap(exempt);
    await cluster.admit(nodes, { metadata: { name: 'node' } });
    await cluster.admit(leases, { metadata: { name: 'node', namespace: 'kube-node-lease' } });
    await cluster.live('cel', [{ ...webhook, disabled: true }]);
    await eventually(() => configMap('default'));
  });
});

describe('uninstalling with live sets and the operator dead', () => {
  const uninstalls = {
    'make undeploy': ({ plane }, kubectl) =>
      run('make', ['-C', ROOT, 'undeploy', `KUBECTL=${kubectl} --kubeconfig=${plane.kubeconfig}`]),
    'kubectl delete -k': (cluster) =>
      cluster.kubectl(['delete', '-k', `${ROOT}/config/default`, '--timeout=50s']),
  };
  for (const [name, uninstall] of Object.entries(uninstalls)) {
    it(`${name} leaves no configuration and hangs on nothing`, async () => {
      const cluster = await Cluster.start();
      try {
        const replica = await Replica.start(cluster);
        const elsewhere = { reference: { namespace: 'default', name: 'gone', port: await freePort() } };
        await cluster.live('live', [
          labelling('hosted', 'yes', { rules: EVERYTHING }),
          served('own', elsewhere, {
            type: 'Validating',
            rules: EVERYTHING,
            readiness: 'None',
            objectSelector: { matchLabels: { a: 'b' } },
          }),
        ]);
        await replica.stop('SIGKILL');
        await eventually(async () =>
          expect((await rejection(cluster.admittedLabels())).message).to.include('failed calling webhook'),
        );

        await uninstall(cluster, `${await binaries()}/kubectl`);
        await eventually(async () => expect(await cluster.everythingOf('live')).to.be.empty);
        expect(await cluster.client.get(namespaces, NAMESPACE)).to.equal(undefined);
        await eventually(async () =>
          expect(await cluster.kubectl(['get', 'validatingwebhookconfigurations', '-o', 'name'])).to.equal(
            '',
          ),
        );
        expect(
          await cluster.kubectl(['get', 'crd,clusterrole,clusterrolebinding', '-o', 'name']),
        ).not.to.include('webhookset');
      } finally {
        await cluster.stop();
      }
    });
  }
});
