import { expect } from 'chai';
import { parse } from 'yaml';
import { freePort } from '../../hack/control-plane/index.js';
import {
  apiServices,
  endpointSlices,
  pathOf,
  resource,
  services,
  validatingConfigurations,
} from '../../src/kube/resources.js';
import { issueCa, issueLeaf } from '../../src/pki/issue.js';
import { AggregatedApi } from '../support/aggregated.js';
import { Backend } from '../support/backend.js';
import { gadgets } from '../support/crds.js';
import { base64, configuration, DAY, entry, forwardingNode, outside, verdicts } from '../support/doctor.js';
import { webhookset } from '../support/replica.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling, pod, pods, rule, served } from '../support/webhooks.js';

const RBAC = 'rbac.authorization.k8s.io/v1';

describe('doctor', () => {
  const t = useCluster();

  async function doctor(args = [], { kubeconfig = t.cluster.plane.kubeconfig, input } = {}) {
    const result = await webhookset(['doctor', '--kubeconfig', kubeconfig, '-o', 'json', ...args], { input });
    const report = JSON.parse(result.stdout);
    const of = (name) => report.findings.filter((finding) => finding.name === name);
    const unchecked = report.diagnostics.filter(({ severity }) => severity === 'unchecked');
    return { ...result, ...report, of, unchecked: unchecked.map(({ message }) => message) };
  }

  async function create(kind, object) {
    const created = await t.cluster.client.create(kind, object);
    t.defer(() => t.cluster.delete(kind, created));
    return created.metadata.name;
  }

  /** By default it matches nothing that the cluster has. */
  const register = (fields) =>
    create(
      validatingConfigurations,
      configuration(t.cluster.unique('chart'), [
        // The API server counts calls by name.
        entry({
          name: `${t.cluster.unique('hook')}.example.com`,
          rules: [rule(['kites'], ['*'], 'example.com')],
          ...fields,
        }),
      ]),
    );

  async function authority() {
    const ca = await issueCa('chart', { now: Date.now() - 9 * DAY, lifetime: 365 * DAY });
    const issue = async (name, days = 90) => {
      const term = { now: Date.now() - 9 * DAY, lifetime: (9 + days) * DAY };
      const { certificate, key } = await issueLeaf(ca, [name], term);
      return { cert: certificate.pem, key };
    };
    return { caBundle: base64(ca.certificate.pem), issue };
  }

  it('finds each fault of webhooks, conversions and APIServices, and says what it may not read', async () => {
    const { cluster } = t;
    const { reference } = await Backend.start(t, { endpoints: 1 });
    const { namespace } = reference;
    const gone = { namespace, name: 'gone' };
    const { caBundle } = await authority();
    const broken = await register({
      clientConfig: { service: { ...reference, port: 1 } },
      rules: [rule(['pods'])],
      namespaceSelector: { matchLabels: { guarded: 'yes' } },
    });
    await cluster.kubectl(['label', 'namespace', namespace, 'guarded=yes']);
    const open = await register({ clientConfig: { service: gone, caBundle }, failurePolicy: 'Ignore' });
    const pruning = await gadgets(t);
    const converted = await gadgets(t, {
      conversion: {
        strategy: 'Webhook',
        webhook: { conversionReviewVersions: ['v1'], clientConfig: { service: gone } },
      },
    });
    const aggregated = await create(apiServices, {
      metadata: { name: 'v1.doctor.example.com' },
      spec: {
        group: 'doctor.example.com',
        version: 'v1',
        service: gone,
        insecureSkipTLSVerify: true,
        groupPriorityMinimum: 1,
        versionPriority: 1,
      },
    });

    const all = await doctor();
    expect(all).to.deep.include({ status: 1, unchecked: [] });
    expect(
      [broken, open, pruning.name, converted.name, aggregated].map((name) => verdicts(all.of(name))),
    ).to.eql([
      ['error PortMismatch', 'error CABundleMissing', 'error SelfLockout', 'warning SingleEndpoint'],
      ['warning ServiceMissing'],
      ['error ConversionPrunes'],
      ['error ServiceMissing', 'error CABundleMissing'],
      ['error ServiceMissing'],
    ]);
    await eventually(async () =>
      expect((await rejection(cluster.admit(pods, pod(namespace)))).message).to.include(
        'failed calling webhook',
      ),
    );

    const manifest = configuration('new', [
      entry({ clientConfig: { service: gone }, namespaceSelector: { matchLabels: { guarded: 'yes' } } }),
    ]);
    const planned = await doctor(['-f', '-'], { input: JSON.stringify(manifest) });
    expect(verdicts(planned.findings)).to.eql(['error SelfLockout', 'warning ServiceMissing']);

    const grant = async (kind, metadata, apiGroups, resources) => {
      await create(resource(RBAC, kind, `${kind.toLowerCase()}s`), {
        metadata,
        rules: [{ apiGroups, resources, verbs: ['list'] }],
      });
      await create(resource(RBAC, `${kind}Binding`, `${kind.toLowerCase()}bindings`), {
        metadata,
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name: metadata.name },
        subjects: [{ kind: 'ServiceAccount', namespace, name: 'reader' }],
      });
    };
    await cluster.kubectl(['create', 'serviceaccount', '-n', namespace, 'reader']);
    const kubeconfig = await cluster.plane.kubeconfigFor(namespace, 'reader');
    expect(await doctor([], { kubeconfig })).to.deep.include({ status: 1, ok: false, findings: [] });

    await grant('ClusterRole', { name: namespace }, ['admissionregistration.k8s.io'], ['*']);
    await grant('Role', { name: 'reader', namespace }, [''], ['services']);
    await eventually(async () => {
      const some = await doctor([], { kubeconfig });
      expect(verdicts(some.of(broken))).to.eql(['error PortMismatch', 'error CABundleMissing']);
      expect(some.diagnostics).to.deep.include({
        severity: 'note',
        message: "skipped for lack of access: daemonsets, the API server's /metrics",
      });
      for (const plural of ['apiservices', 'customresourcedefinitions', 'endpointslices', 'namespaces'])
        expect(some.unchecked.join('\n')).to.match(new RegExp(`cannot read ${plural}.*: forbidden`));
    });
  });

  it('checks served certificates only with --probe, directly or through a port-forward', async () => {
    const { cluster } = t;
    const backend = await Backend.start(t, { endpoints: 4 });
    const { reference, serverName, servers } = backend;
    const [ours, theirs] = [await authority(), await authority()];
    servers[0].serve(await ours.issue(serverName));
    servers[1].serve(await theirs.issue(serverName, 5));
    servers[2].serve(await ours.issue('other.example.com'));
    servers[3].serve(await ours.issue(serverName, -1));
    const name = await register({
      clientConfig: { service: reference, caBundle: ours.caBundle },
      namespaceSelector: outside('kube-system'),
    });
    let connections = 0;
    for (const { server } of servers) server.on('connection', () => connections++);
    expect((await doctor()).of(name)).to.eql([]);
    expect(connections).to.equal(0);

    const direct = await doctor(['--probe']);
    expect(direct.stderr).to.match(/Probing endpoints: (\d+)\/\1\n$/);
    expect(direct.of(name).map(({ check, message }) => `${check} ${/127\.0\.1\.\d/.exec(message)}`)).to.eql([
      'CertificateUntrusted 127.0.1.2',
      'CertificateUntrusted 127.0.1.3',
      'CertificateUntrusted 127.0.1.4',
      'CertificateExpiring 127.0.1.2',
      'CertificateExpiring 127.0.1.4',
    ]);

    // Nothing listens on the endpoints' own addresses, so only the port-forward reaches a server.
    const [hidden] = (await Backend.start(t)).servers;
    hidden.serve(await theirs.issue(serverName));
    const closed = await freePort();
    const nodeName = await forwardingNode(t, (pod, port) =>
      pod === 'up' && port === closed ? hidden.port : closed,
    );
    const { namespace } = reference;
    for (const podName of ['up', 'deaf'])
      await cluster.client.create(pods, pod(namespace, podName, { nodeName }));
    await cluster.patch(
      endpointSlices,
      { metadata: reference },
      {
        ports: [{ name: '', port: closed }],
        endpoints: ['up', 'deaf'].map((podName, at) => ({
          addresses: [servers[at].host],
          targetRef: { kind: 'Pod', namespace, name: podName },
        })),
      },
    );
    const forwarded = await doctor(['--probe']);
    expect(verdicts(forwarded.of(name)), forwarded.unchecked.join()).to.eql(['error CertificateUntrusted']);
    expect(forwarded.of(name)[0].message).to.include('(pod up)');
    expect(forwarded.unchecked.join('\n')).to.include(
      `(pod deaf): port-forward: error forwarding port ${closed}: ECONNREFUSED; directly: ConnectionRefused`,
    );
    expect([hidden, ...servers].map(({ calls }) => calls)).to.eql([0, 0, 0, 0, 0]);
  });

  it('reads past the first page, probes a url, and reports an APIService that does not answer', async () => {
    const { cluster } = t;
    const backend = await Backend.start(t);
    const { reference, servers } = backend;
    const path = pathOf(services, reference.namespace);
    t.defer(() => cluster.client.send({ method: 'DELETE', path }));
    // A page holds 500, and these sort before the backend's Service.
    for (let count = 0; count < 500; count++) {
      await cluster.client.create(services, {
        metadata: { name: `a-${count}`, namespace: reference.namespace },
        spec: { type: 'ExternalName', externalName: 'localhost' },
      });
    }
    const [ours, theirs] = [await authority(), await authority()];
    servers[0].serve(await ours.issue('localhost'));
    const url = `https://localhost:${reference.port}/validate`;
    const names = [
      await register({ clientConfig: { url, caBundle: ours.caBundle } }),
      await register({ clientConfig: { url, caBundle: theirs.caBundle } }),
      await register({ clientConfig: { url } }),
      await register({ clientConfig: { service: reference, caBundle: ours.caBundle } }),
    ];
    const api = await AggregatedApi.start(t);
    await api.goDown();

    await eventually(async () => {
      const { of } = await doctor(['--probe']);
      expect([...names, `v1.${api.group}`].map((name) => verdicts(of(name)))).to.eql([
        [],
        ['error CertificateUntrusted'],
        ['warning CertificateUntrusted'],
        ['error CertificateUntrusted'],
        ['warning APIServiceUnavailable'],
      ]);
    });
  });

  it('prints the set that mends the certificate findings, for every caller of that backend', async () => {
    const { cluster } = t;
    await t.replica();
    const backend = await Backend.start(t);
    const { reference: service, serverName } = backend;
    const { caBundle, issue } = await authority();
    backend.servers[0].serve(await issue(serverName));
    const other = { ...service, name: 'other' };
    const names = [
      await register({ clientConfig: { service } }),
      await register({ clientConfig: { service, caBundle } }),
    ];
    await register({ clientConfig: { service: other, caBundle } });

    const { stdout, stderr } = await webhookset([
      'doctor',
      '--kubeconfig',
      cluster.plane.kubeconfig,
      '--inject',
      'mended',
    ]);
    expect(stderr).to.include('CABundleMissing');
    const [webhook, ...more] = parse(stdout).spec.webhooks.filter(
      (one) => one.service.namespace === service.namespace,
    );
    expect(more).to.eql([]);
    expect(webhook.into.map(({ name }) => name)).to.have.members(names);

    backend.secretName = webhook.tls.secretName;
    backend.follow();
    await cluster.live('mended', [webhook]);
    await eventually(async () => {
      const after = await doctor(['--probe']);
      expect(names.flatMap(after.of)).to.eql([]);
    });
  });

  it('has no error for a healthy WebhookSet, or for the system webhook', async () => {
    await t.replica();
    const backend = (await Backend.start(t, { endpoints: 2 })).follow();
    const rules = [rule(['*/*'], ['*'], '*')];
    await t.cluster.live('healthy', [
      labelling('hosted'),
      served('allow', backend, { type: 'Validating', rules }),
    ]);
    const { findings, examined } = await doctor(['--probe']);
    expect(findings.filter(({ name }) => name.startsWith('whs-'))).to.eql([]);
    expect(examined.webhooks).to.be.at.least(4);
    expect(examined.certificates).to.be.at.least(4);
  });
});
