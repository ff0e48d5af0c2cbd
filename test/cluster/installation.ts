import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { ROOT, run } from '../../hack/control-plane/index.js';
import { removeAfterExit } from '../../src/control-plane/process.js';
import { Cluster, NAMESPACE } from '../support/cluster.js';
import { pods } from '../support/webhooks.js';
import { readSettings } from './settings.js';

/** The namespace that the load is sent to. */
export const TENANT = 'webhookset-test';
export const MINUTE = 60_000;
export const OPERATOR_PODS = 'app.kubernetes.io/name=webhookset';

const EXAMPLE = join(ROOT, 'examples/widget-operator/manifests');
const CLUSTER_KINDS = [
  'namespaces',
  'customresourcedefinitions',
  'clusterroles',
  'clusterrolebindings',
  'priorityclasses',
  'mutatingwebhookconfigurations',
  'validatingwebhookconfigurations',
  'validatingadmissionpolicies',
  'validatingadmissionpolicybindings',
];
const OUR_NAMES = /\/(whs-|webhookset|widget-(system|operator)$|widgets\.example\.com$)/;

const accessBy = (kubeconfig) => ({
  kubeconfig,
  kubectl: (args, { input } = {}) => run('kubectl', [`--kubeconfig=${kubeconfig}`, ...args], input),
});

/** Installs the operator for the tests of one `describe`, and hands `use` the cluster. */
export function withInstallation(suite, use) {
  let cluster;
  suite.timeout(12 * MINUTE).slow(0);
  before('install', async () => {
    cluster = await Installation.connect(readSettings(process.env));
    const traces = await cluster.traces();
    if (traces.length > 0)
      throw new Error(`these tests would delete what the cluster already has: ${traces.join(', ')}`);
    await cluster.deploy();
    await use(cluster);
  });
  after('uninstall', async () => {
    if (cluster?.installed) await cluster.undeploy();
    cluster?.client.transport.close();
  });
}

/** The operator and the example as real pods, in a cluster that is not ours. */
export class Installation extends Cluster {
  /** Works from a private kubeconfig that holds the one context, so nothing can reach another. */
  static async connect(settings) {
    const dir = await mkdtemp(join(tmpdir(), 'webhookset-cluster-'));
    removeAfterExit(dir);
    const kubeconfig = join(dir, 'kubeconfig');
    const view = ['config', 'view', '--minify', '--flatten', `--context=${settings.context}`];
    await writeFile(kubeconfig, await run('kubectl', view), { mode: 0o600 });
    return Object.assign(new Installation(accessBy(kubeconfig)), { settings, dir });
  }

  /** The same cluster for a new service account that has one ClusterRole, in its namespace or `everywhere`. */
  async serviceAccount(namespace, role, { everywhere = false } = {}) {
    const name = this.unique('webhookset-test');
    const create = (...args) => this.kubectl([`--namespace=${namespace}`, 'create', ...args]);
    const binding = everywhere ? 'clusterrolebinding' : 'rolebinding';
    await create('serviceaccount', name);
    await create(binding, name, `--clusterrole=${role}`, `--serviceaccount=${namespace}:${name}`);
    const config = parse(await readFile(this.plane.kubeconfig, 'utf8'));
    config.users[0].user = { token: (await create('token', name)).trim() };
    config.contexts[0].context.namespace = namespace;
    const kubeconfig = join(this.dir, name);
    await writeFile(kubeconfig, stringify(config), { mode: 0o600 });
    const revoke = () => this.kubectl([`--namespace=${namespace}`, 'delete', binding, name]);
    return { ...accessBy(kubeconfig), revoke };
  }

  /** The cluster-scoped objects whose names these tests use. Everything else that they make is inside one. */
  async traces() {
    const names = await this.kubectl(['get', CLUSTER_KINDS.join(','), '--output=name']);
    return names.split('\n').filter((name) => OUR_NAMES.test(name));
  }

  async deploy() {
    this.installed = true;
    await this.namespace(TENANT);
    await this.make('deploy', `IMG=${this.settings.image}`);
    await this.rolledOut();
  }

  async deployExample() {
    const manifests = await this.kubectl(['kustomize', EXAMPLE]);
    const items = parseAllDocuments(manifests).map((document) => document.toJS());
    const { template } = items.find(({ kind }) => kind === 'Deployment').spec;
    template.spec.containers[0].image = this.settings.exampleImage;
    await this.kubectl(['apply', '--filename=-'], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    });
  }

  async undeploy() {
    const remove = (...args) => this.kubectl(['delete', ...args, '--ignore-not-found', '--timeout=3m']);
    await remove('crd/widgets.example.com');
    await this.make('undeploy', 'UNDEPLOY_SECONDS=300');
    await remove(
      'namespace/widget-system',
      `namespace/${TENANT}`,
      'clusterrole/widget-operator',
      'clusterrolebinding/widget-operator',
    );
    this.installed = false;
  }

  /** Runs kubectl in the operator's namespace. */
  atHome(...args) {
    return this.kubectl([`--namespace=${NAMESPACE}`, ...args]);
  }

  rolledOut() {
    return this.atHome('rollout', 'status', 'deployment/webhookset', '--timeout=3m');
  }

  async pods(namespace = NAMESPACE) {
    return (await this.client.list({ resource: pods, namespace })).items;
  }

  private make(...args) {
    const kubectl = `KUBECTL=kubectl --kubeconfig='${this.plane.kubeconfig}'`;
    return run('make', ['-C', ROOT, kubectl, 'CONFIG=config/default', ...args]);
  }
}
