import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'chai';
import { run, startControlPlane } from '../../hack/control-plane/index.js';
import { helm as helmPath } from '../../hack/tools.js';
import { CRD_NAME } from '../../src/api/webhookset.js';
import { webhookSets } from '../../src/kube/sets.js';
import { systemConfigurationName } from '../../src/controllers/system/manifests.js';
import {
  configMaps,
  crds,
  mutatingConfigurations,
  namespaces,
  resource,
  secrets,
  services,
  validatingConfigurations,
} from '../../src/kube/resources.js';
import { ADMISSION_KINDS, Cluster } from '../support/cluster.js';
import { objectsIn } from '../support/docs.js';
import { CHART, render } from '../support/helm.js';
import { Replica } from '../support/replica.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling, pods, rule } from '../support/webhooks.js';

const HOME = 'platform';
const deployments = resource('apps/v1', 'Deployment', 'deployments');
const [POOLS, CONVERTING] = objectsIn('config/samples/conversion.yaml');
const COMPONENTS = {
  hardened: { enabled: true, secretNamespaces: ['tenant'] },
  networkPolicy: { enabled: true },
  restart: { enabled: true },
  uniqueIngressHost: { enabled: true },
};

// One release, taken through its life in order.
describe('the Helm chart', () => {
  let cluster, replica, program;
  before(async function () {
    this.timeout(600_000);
    program = await helmPath();
    cluster = new Cluster(await startControlPlane());
    await cluster.namespace('tenant');
  });
  after(async () => {
    await replica?.stop('SIGKILL');
    await cluster?.stop();
  });

  const helm = (args, input) =>
    run(program, [...args, `--kubeconfig=${cluster.plane.kubeconfig}`, `--namespace=${HOME}`], input);
  const upgrade = (values, chart = CHART) =>
    helm(
      ['upgrade', '--install', '--create-namespace', 'webhookset', chart, '--values=-'],
      JSON.stringify(values),
    );
  const names = async (...args) =>
    (await cluster.kubectl(['get', ...args, '--all-namespaces', '-o', 'name'])).split('\n').filter(Boolean);
  const hook = () =>
    cluster.admit(configMaps, { metadata: { name: 'webhookset-uninstall', namespace: HOME } });
  const deployment = () => cluster.client.get(deployments, 'webhookset', HOME);

  it('installs an operator that works under its RBAC, and upgrades the CRD', async () => {
    const earlier = join(cluster.plane.dir, 'earlier');
    await cp(CHART, earlier, { recursive: true });
    const file = join(earlier, 'files/crds/webhookset.dev_webhooksets.yaml');
    await writeFile(file, (await readFile(file, 'utf8')).replace('- whs\n', '- earlier\n'));
    const shortNames = async () => (await cluster.client.get(crds, CRD_NAME)).spec.names.shortNames;

    await upgrade({}, earlier);
    await cluster.plane.installed();
    expect(await shortNames()).to.eql(['earlier']);
    replica = await Replica.start(cluster, { namespace: HOME });
    await cluster.live('shop', [labelling('team')]);

    await upgrade(COMPONENTS);
    expect(await shortNames()).to.eql(['whs']);
    await eventually(async () => expect(await cluster.admittedLabels()).to.eql({ team: 'yes' }));
    const account = `--as=system:serviceaccount:${HOME}:webhookset`;
    await eventually(async () => {
      await cluster.kubectl(['get', 'secrets', '-n', 'tenant', account]);
      const { message } = await rejection(cluster.kubectl(['get', 'secrets', '-n', 'default', account]));
      expect(message).to.include('Forbidden');
    });
  });

  it('renders nothing that has the name of an object of the operator', async () => {
    const labelSelector = 'webhookset.dev/system';
    const lists = await Promise.all(
      [...ADMISSION_KINDS, services, secrets].map(async (resource) =>
        (await cluster.client.list({ resource, labelSelector })).items.map(({ metadata }) => metadata.name),
      ),
    );
    expect(lists.flat()).to.have.length(3);
    const rendered = (await render(COMPONENTS, HOME)).map(({ metadata }) => metadata.name);
    expect(lists.flat().filter((name) => rendered.includes(name))).to.be.empty;
  });

  it('takes the system webhook over from an operator that left it to the Namespace', async () => {
    const owned = [
      [validatingConfigurations, { name: systemConfigurationName({ namespace: HOME }) }],
      ...[services, secrets].map((resource) => [resource, { name: 'whs-system', namespace: HOME }]),
    ];
    const { uid } = (await cluster.client.get(namespaces, HOME)).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: HOME, uid }];
    const { data } = await cluster.client.get(secrets, 'whs-system', HOME);
    for (const [resource, metadata] of owned) {
      await cluster.patch(resource, { metadata }, { metadata: { ownerReferences } });
      await eventually(async () => {
        const found = await cluster.client.get(resource, metadata.name, metadata.namespace);
        expect(found.metadata.ownerReferences.map(({ name }) => name)).to.eql(['webhookset-uninstall']);
      });
    }
    expect((await cluster.client.get(secrets, 'whs-system', HOME)).data).to.eql(data);
  });

  it('refuses to uninstall while a set exists, and deletes nothing', async () => {
    // The API server can take 30 s to learn of a policy's paramKind.
    await eventually(async () => {
      const refusal = await hook().then(() => '', String);
      expect(refusal).not.to.match(/not yet synced|failed to (configure|find)/);
    });
    const refusal = (await rejection(helm(['uninstall', 'webhookset']))).message;
    expect(refusal)
      .to.include('WebhookSet shop exists')
      .and.include('kubectl delete webhookgrants,webhooksets --all');
    expect((await cluster.getSet('shop')).metadata.deletionTimestamp).to.be.undefined;
    expect(await cluster.admittedLabels()).to.eql({ team: 'yes' });
    await helm(/helm (rollback \S+ \d+)/.exec(refusal)[1].split(' '));
    await upgrade(COMPONENTS);
  });

  it('refuses to uninstall while a conversion needs the operator, and deletes nothing', async () => {
    await cluster.apply(crds, POOLS);
    await cluster.live('pools', CONVERTING.spec.webhooks);
    await cluster.delete(webhookSets, { metadata: { name: 'shop' } });
    await eventually(async () => expect((await rejection(hook())).message).to.include('WebhookSet pools'));

    const { message } = await rejection(helm(['uninstall', 'webhookset']));
    expect(message).to.include('WebhookSet pools has a conversion that needs the operator');
    expect(await deployment()).to.exist;
    expect((await cluster.getSet('pools')).metadata.deletionTimestamp).to.be.undefined;
    expect((await cluster.client.get(crds, POOLS.metadata.name)).spec.conversion.strategy).to.equal(
      'Webhook',
    );

    await helm(['rollback', 'webhookset', '2']);
    await cluster.delete(webhookSets, { metadata: { name: 'pools' } });
    await eventually(async () => expect(await cluster.getSet('pools')).to.be.undefined);
  });

  it('upgrades to the host network under a dead webhook on */*', async () => {
    await cluster.apply(configMaps, { metadata: { name: 'limits', namespace: 'default' } });
    const policy = {
      paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
      paramRef: { name: 'limits', namespace: 'default', parameterNotFoundAction: 'Allow' },
      validations: [{ expression: 'params.metadata.name == "limits"' }],
    };
    await cluster.live('shop', [
      labelling('team', 'yes', { rules: [rule(['*/*'], ['*'], '*')] }),
      { name: 'limits', type: 'Validating', rules: [rule(['pods'])], policy },
    ]);
    await replica.stop('SIGKILL');
    await eventually(() =>
      rejection(
        cluster.kubectl(['create', 'clusterrole', 'x', '--verb=get', '--resource=pods', '--dry-run=server']),
      ),
    );

    await upgrade({
      ...COMPONENTS,
      hardened: { enabled: true, secretNamespaces: ['default'] },
      hostNetwork: true,
      ports: { webhook: 9444, health: 8082 },
    });
    expect(await names('rolebindings', '--field-selector=metadata.name=webhookset-secrets')).to.have.length(
      1,
    );
    const { strategy, template } = (await deployment()).spec;
    expect(strategy.rollingUpdate).to.eql({ maxUnavailable: 1, maxSurge: 0 });
    const pod = await cluster.admit(pods, { metadata: { name: 'p', namespace: HOME }, spec: template.spec });
    expect(pod.spec.containers[0].ports.map(({ hostPort }) => hostPort)).to.eql([9444, 8082]);

    const binding = ['create', 'rolebinding', 'webhookset-secrets', '--clusterrole=admin', '-n', 'tenant'];
    const { message } = await rejection(cluster.kubectl([...binding, '--user=someone']));
    expect(message).to.include('failed calling webhook');
  });

  it('uninstalls under that webhook once its set is deleted, and leaves nothing that calls the operator', async () => {
    // Not through kubectl, which takes Kubernetes 1.30's empty list of policies for an object.
    const admission = async () => {
      const lists = await Promise.all(ADMISSION_KINDS.map((resource) => cluster.client.list({ resource })));
      return lists.flatMap(({ items }) => items.map(({ metadata }) => metadata.name));
    };
    expect((await admission()).join())
      .to.include('whs-system-')
      .and.include('webhookset-params-');

    // The garbage collector may be slower than Helm. This copy is certain to outlast the uninstall.
    const [{ webhooks }] = await cluster.owned(mutatingConfigurations, 'shop');
    const copy = await cluster.apply(mutatingConfigurations, { metadata: { name: 'copy' }, webhooks });
    await cluster.kubectl(['delete', 'webhooksets', '--all']);
    await eventually(hook);
    await helm(['uninstall', 'webhookset']);
    await cluster.delete(mutatingConfigurations, copy);
    await eventually(async () => expect(await admission()).to.be.empty);
    await eventually(async () => expect(await cluster.admittedLabels()).to.be.empty);
    await eventually(async () => {
      const left = await names('crd,clusterrole,clusterrolebinding,rolebinding,priorityclass,service,secret');
      expect(left.filter((name) => /webhookset|whs-/.test(name))).to.be.empty;
    });
  });
});
