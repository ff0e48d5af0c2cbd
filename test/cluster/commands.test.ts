import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'chai';
import { binaries, ROOT } from '../../hack/control-plane/index.js';
import { resource } from '../../src/kube/resources.js';
import { foreignCertificate } from '../support/backend.js';
import { webhookset } from '../support/replica.js';
import { eventually } from '../support/wait.js';
import { labelling, pod, pods, rule } from '../support/webhooks.js';
import { deployments } from './chart.js';
import { installForeignServer, PORTS, REPLICAS } from './foreign.js';
import { TENANT, withInstallation } from './installation.js';
import { inNamespaces } from './load.js';

const clusterRoles = resource('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles');
const READER = 'webhookset-test-reader';
const OFF_NETWORK = pathToFileURL(join(ROOT, 'test/cluster/off-network.mjs'));

describe('commands that reach real pods', function () {
  let cluster, foreign, reader;

  after(async () => {
    await foreign?.unregister();
    await reader?.revoke();
    await cluster?.kubectl(['delete', `clusterrole/${READER}`, '--ignore-not-found']);
  });

  withInstallation(this, async (installed) => {
    cluster = installed;
    foreign = await installForeignServer(cluster);
    const scope = {
      namespaceSelector: inNamespaces(TENANT),
      objectSelector: { matchLabels: { ours: 'yes' } },
    };
    await cluster.live('ours', [labelling('hosted', 'yes', { rules: [rule(['pods'])], ...scope })]);
    // A `get` of every resource would include the port-forward.
    const rules = [
      { apiGroups: ['*'], resources: ['*'], verbs: ['list'] },
      { apiGroups: [''], resources: ['namespaces', 'services', 'serviceaccounts'], verbs: ['get'] },
      { apiGroups: [''], resources: ['pods'], verbs: ['get', 'create'] },
    ];
    await cluster.apply(clusterRoles, { metadata: { name: READER }, rules });
    reader = await cluster.serviceAccount(TENANT, READER, { everywhere: true });
  });

  /** Runs the command where only the API server leads to a pod, and resolves to its status and report. */
  async function run(args, { as = cluster.plane, input = undefined } = {}) {
    const { items } = await cluster.client.list({ resource: pods });
    const env = {
      KUBECONFIG: as.kubeconfig,
      KUBEBUILDER_ASSETS: await binaries(),
      NODE_OPTIONS: `--import=${OFF_NETWORK}`,
      UNROUTED: items.flatMap(({ spec, status }) => (spec.hostNetwork ? [] : (status.podIP ?? []))).join(),
    };
    const { status, stdout, stderr } = await webhookset([...args, '--output=json'], { env, input });
    expect(stdout, stderr).not.to.be.empty;
    return { status, ...JSON.parse(stdout) };
  }

  describe('doctor --probe', () => {
    const unchecked = ({ diagnostics }) =>
      diagnostics.filter(({ severity }) => severity === 'unchecked').map(({ message }) => message);
    const untrusted = ({ findings }) => findings.filter(({ check }) => check === 'CertificateUntrusted');

    it("checks each replica's certificate through the kubelet, and sends no review", async () => {
      await foreign.register({ open: {}, mutual: { port: PORTS.mutual } });
      const report = await run(['doctor', '--probe']);
      expect(unchecked(report)).to.eql([]);
      expect(untrusted(report)).to.eql([]);
      // The operator's two replicas serve at least the hosted webhook.
      expect(report.examined.certificates).to.be.at.least(2 * REPLICAS + 2);
      expect(await foreign.reviews()).to.eql([]);
    });

    it('finds a certificate that the caBundle does not trust', async () => {
      await foreign.register({ stale: { trust: (await foreignCertificate(['other'])).ca } });
      const report = await run(['doctor', '--probe=port-forward']);
      expect(JSON.stringify(untrusted(report)))
        .to.include('stale.example.com')
        .and.include('pod webhookset-test');
      expect(report.status).to.equal(1);
    });

    it("passes on the kubelet's word that nothing listens", async () => {
      await foreign.register({ closed: { port: PORTS.closed } });
      const messages = unchecked(await run(['doctor', '--probe=port-forward']));
      expect(messages).to.have.length(REPLICAS);
      for (const message of messages) expect(message).to.include('connection refused');
    });

    it('names the right that a user lacks', async () => {
      await foreign.register({ open: {} });
      const report = await run(['doctor', '--probe'], { as: reader });
      expect(report).to.deep.nested.include({ status: 1, 'examined.certificates': 0 });
      const probes = unchecked(report).filter((message) => message.startsWith('cannot probe'));
      expect(probes).to.have.length.above(REPLICAS);
      for (const message of probes) expect(message).to.include('pods/portforward');
    });
  });

  describe('explain', () => {
    const LABELS = { ours: 'yes', foreign: 'yes' };
    const probe = (more = {}) => {
      const { metadata, spec } = pod(TENANT);
      return { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, labels: LABELS, ...more }, spec };
    };
    const explain = (object, as = undefined) =>
      run(['explain', '--filename=-'], { as, input: JSON.stringify(object) });
    /** The steps that were not skipped, by the first word of their names. */
    const stepsOf = ({ steps }) =>
      Object.fromEntries(
        steps.filter(({ result }) => result !== 'Skipped').map((step) => [step.name.split('.')[0], step]),
      );
    const resultsOf = (object) =>
      Object.entries(stepsOf(object)).map(([name, { result, changes }]) =>
        [name, result, ...changes.map(({ path }) => path)].join(' '),
      );
    const BOTH = ['open Changed /metadata/labels/open', 'hosted Changed /metadata/labels/hosted'];

    it('names the change of a hosted and of a foreign webhook, in dry runs', async () => {
      await foreign.register({ open: {} });
      // Many frames of the port-forward.
      const { status, objects } = await explain(probe({ annotations: { long: 'x'.repeat(200_000) } }));
      expect(resultsOf(objects[0])).to.have.members(BOTH);
      expect(objects[0]).to.deep.include({ verdict: 'Allowed', compared: true, unexplained: [] });
      expect(status).to.equal(0);
      expect(new Set((await foreign.reviews()).map(({ dryRun }) => dryRun))).to.eql(new Set([true]));
    });

    it("follows a running Pod to its Deployment's template", async () => {
      await foreign.register({ open: {} });
      const container = {
        name: 'app',
        image: cluster.settings.image,
        imagePullPolicy: 'IfNotPresent',
        command: [
          'node',
          '--eval',
          "process.on('SIGTERM', () => process.exit()); setInterval(() => {}, 1e6)",
        ],
      };
      const template = { metadata: { labels: LABELS }, spec: { containers: [container] } };
      const spec = { selector: { matchLabels: LABELS }, template };
      await cluster.apply(deployments, { metadata: { name: 'web', namespace: TENANT }, spec });
      const inTenant = (...args) => cluster.kubectl([`--namespace=${TENANT}`, ...args]);
      await inTenant('rollout', 'status', 'deployment/web', '--timeout=3m');
      const running = (await inTenant('get', 'pods', '--selector=ours', '--output=name')).trim();
      for (const name of ['deployment/web', running]) {
        const { status, objects } = await run(['explain', name, `--namespace=${TENANT}`]);
        expect(resultsOf(objects.at(-1)), name).to.have.members(BOTH);
        expect(objects.at(-1), name).to.deep.include({ kind: 'Pod', compared: true, unexplained: [] });
        expect(status, name).to.equal(0);
      }
    });

    it('says what it cannot see without the right to port-forward, and what the cluster did', async () => {
      await foreign.register({ open: {} });
      const { status, objects } = await explain(probe(), reader);
      expect(resultsOf(objects[0])).to.have.members(['open Unknown', 'hosted Unknown']);
      expect(stepsOf(objects[0]).open.message).to.include('pods/portforward');
      expect(objects[0].unexplained).to.have.members(['/metadata/labels/open', '/metadata/labels/hosted']);
      expect(status).to.equal(1);
    });

    it('says that a backend wants a client certificate, and shows the rest', async () => {
      // This API server has no certificate for it either.
      await foreign.register({ mutual: { port: PORTS.mutual, failurePolicy: 'Ignore' }, open: {} });
      const { status, objects } = await explain(probe());
      expect(resultsOf(objects[0])).to.have.members(['mutual Unknown', ...BOTH]);
      expect(stepsOf(objects[0]).mutual.message).to.include('client certificate');
      expect(status).to.equal(1);
    });

    it('names the webhook whose pods do not listen', async () => {
      await foreign.register({ closed: { port: PORTS.closed }, open: {} });
      const { status, objects } = await explain(probe());
      expect(resultsOf(objects[0])).to.have.members(['closed Failed', ...BOTH]);
      expect(stepsOf(objects[0]).closed.message).to.include('connection refused');
      expect([status, objects[0].verdict]).to.eql([1, 'Failed']);
    });

    // The cluster's own dry run says nothing of a failure that it ignores.
    it('names a webhook that fails open because its pods are gone', async () => {
      await foreign.register({ open: { failurePolicy: 'Ignore' } });
      await foreign.scale(0);
      await eventually(
        async () => expect((await cluster.admit(pods, probe())).metadata.labels.open).to.be.undefined,
      );
      const { status, objects } = await explain(probe());
      expect(stepsOf(objects[0]).open).to.include({ result: 'Failed', ignored: true });
      expect(stepsOf(objects[0]).open.message).to.include('has no ready endpoint');
      expect(objects[0]).to.deep.include({ verdict: 'Allowed', unexplained: [] });
      expect(status).to.equal(1);
    });
  });
});
