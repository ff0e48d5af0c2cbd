import { expect } from 'chai';
import { derivedSetName } from '../../src/api/tenants/names.js';
import { endpointSlices, events, resource, services } from '../../src/kube/resources.js';
import { tenantSets, webhookGrants } from '../../src/kube/tenants.js';
import { Backend, balancer, Server } from './backend.js';
import { ADMISSION_KINDS, Cluster } from './cluster.js';
import { eventually } from './wait.js';
import { freePort } from '../../hack/control-plane/index.js';

export const roleBindings = resource('rbac.authorization.k8s.io/v1', 'RoleBinding', 'rolebindings');
const serviceAccounts = resource('v1', 'ServiceAccount', 'serviceaccounts');

/** For `Cluster.start`: without it, the roles `admin` and `view` have no rules. */
export const AGGREGATION = 'clusterrole-aggregation-controller';

/** A service account with one role in one namespace. It has the verbs of a `Cluster`, on its own sets. */
export class Tenant extends Cluster {
  /** In a new namespace with the label `tenant`, which is its name. */
  static async start(t, { name = t.cluster.unique('team'), role = 'admin', exists = false } = {}) {
    const { cluster } = t;
    if (!exists) await cluster.namespace(name, { tenant: name });
    const metadata = { name: role, namespace: name };
    await cluster.client.create(serviceAccounts, { metadata });
    await cluster.client.create(roleBindings, {
      metadata,
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
      subjects: [{ kind: 'ServiceAccount', ...metadata }],
    });
    const tenant = new Tenant({ kubeconfig: await cluster.plane.kubeconfigFor(name, role) });
    Object.assign(tenant, { t, name });
    t.defer(() => tenant.client.transport.close());
    await eventually(() => tenant.client.list({ resource: tenantSets, namespace: name }));
    return tenant;
  }

  /** The administrator's grant for this namespace alone. */
  grant(resources = ['configmaps'], more = {}, name = this.name) {
    return this.t.cluster.apply(webhookGrants, {
      metadata: { name },
      spec: {
        namespaceSelector: { matchLabels: { tenant: this.name } },
        resources: [{ apiGroups: [''], resources }],
        ...more,
      },
    });
  }

  ref(name) {
    return { metadata: { name, namespace: this.name } };
  }

  applySet(name, webhooks, spec = {}) {
    return this.apply(tenantSets, { ...this.ref(name), spec: { webhooks, ...spec } });
  }

  annotate(name, annotations) {
    return this.patch(tenantSets, this.ref(name), { metadata: { annotations } });
  }

  getSet(name) {
    return this.client.get(tenantSets, name, this.name);
  }

  admittedLabels(namespace = this.name, labels = undefined) {
    return super.admittedLabels(namespace, labels);
  }

  /** Resolves once its own ConfigMaps get exactly these labels. */
  gets(labels) {
    return eventually(async () => expect(await this.admittedLabels()).to.eql(labels));
  }

  async events() {
    return (await this.client.list({ resource: events, namespace: this.name })).items;
  }

  /** What the administrator sees registered for one of its sets. */
  async registered(name) {
    const set = derivedSetName(this.name, name);
    return (await Promise.all(ADMISSION_KINDS.map((kind) => this.t.cluster.owned(kind, set)))).flat();
  }

  /** Its server, behind a Service with a selector. The slice stands in for the one that its pods would get. */
  async backend() {
    const { t, name: namespace } = this;
    const [name, port] = [t.cluster.unique('backend'), await freePort()];
    const server = await new Server('127.0.1.1', port).listen();
    t.defer(() => server.close());
    const spec = { selector: { app: name }, ports: [{ port }] };
    const service = await this.client.create(services, { metadata: { name, namespace }, spec });
    t.defer(await balancer(service.spec.clusterIP, port, () => [server]));
    const labels = { 'endpointslice.kubernetes.io/managed-by': 'endpointslice-controller.k8s.io' };
    await t.cluster.client.create(
      endpointSlices,
      sliceOf({ namespace, name, port }, name, server.host, labels),
    );
    return new Backend(t, { namespace, name, port }, [server]);
  }
}

export const sliceOf = ({ namespace, name: service, port }, name, host, labels = {}) => ({
  metadata: { name, namespace, labels: { 'kubernetes.io/service-name': service, ...labels } },
  addressType: 'FQDN',
  ports: [{ name: '', port }],
  endpoints: [{ addresses: [host] }],
});
