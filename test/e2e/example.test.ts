import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { build } from 'esbuild';
import { parse, parseAllDocuments } from 'yaml';
import { freePort, ROOT } from '../../hack/control-plane/index.js';
import { webhookSets } from '../../src/kube/sets.js';
import { crds, resource, secrets, services } from '../../src/kube/resources.js';
import { WebhookOperator } from '../../src/library/operator.js';
import { decoded, foreignCertificate } from '../support/backend.js';
import { versionsInEtcd } from '../support/etcd.js';
import { webhookset } from '../support/replica.js';
import { useCluster, useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { pods } from '../support/webhooks.js';
import { WidgetClients, widgets } from '../support/widget-clients.js';
import { recordingLogger } from '../unit/server/support.js';

const EXAMPLE = join(ROOT, 'examples/widget-operator');
const NAMESPACE = 'widget-system';
const read = (file) => readFileSync(join(EXAMPLE, file), 'utf8');

/** As its Dockerfile builds it. */
async function bundleInto(directory) {
  const outfile = join(directory, 'main.mjs');
  await build({
    entryPoints: [join(EXAMPLE, 'src/main.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    tsconfig: join(EXAMPLE, 'tsconfig.json'),
    alias: { 'whatwg-url': 'node:url' },
    banner: {
      js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);",
    },
  });
  return outfile;
}

describe('the Widget example', () => {
  const t = useOperator();

  let directory, program, port;
  const local = (file) => parse(read(file).replaceAll('port: 443', `port: ${port}`));

  before(async () => {
    directory = mkdtempSync(join(tmpdir(), 'widget-'));
    [program, port] = [await bundleInto(directory), await freePort()];
  });
  after(() => rmSync(directory, { recursive: true }));

  /** With no kubelet, a local process stands in for the pod: its Service names localhost, and its volume is a folder. */
  async function deploy(crd) {
    const { cluster } = t;
    await cluster.kubectl(['apply', '--filename', join(EXAMPLE, 'manifests/rbac.yaml')]);
    const [service, { spec }] = parseAllDocuments(read('manifests/deployment.yaml')).map((document) =>
      document.toJS(),
    );
    // Its namespace enforces the restricted Pod Security Standard.
    await cluster.admit(pods, {
      metadata: { name: 'probe', namespace: NAMESPACE },
      spec: spec.template.spec,
    });

    await cluster.apply(services, { ...service, spec: { type: 'ExternalName', externalName: 'localhost' } });
    await cluster.apply(crds, crd);
    await cluster.apply(webhookSets, local('manifests/webhookset.yaml'));

    await eventually(async () => {
      const { data } = await cluster.client.get(
        secrets,
        spec.template.spec.volumes[0].secret.secretName,
        NAMESPACE,
      );
      for (const file of ['tls.crt', 'tls.key']) writeFileSync(join(directory, file), decoded(data[file]));
    });

    const flags = [
      '--host=127.0.0.1',
      `--port=${port}`,
      `--secret-directory=${directory}`,
      '--drain-seconds=0',
    ];
    const env = { KUBECONFIG: await cluster.plane.kubeconfigFor(NAMESPACE, 'widget-operator') };
    const child = spawn(process.execPath, [program, ...flags], {
      cwd: ROOT,
      env,
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    const exited = once(child, 'exit');
    t.defer(() => (child.kill('SIGKILL'), exited));
    t.defer(async () => {
      await cluster.delete(crds, crd);
      await eventually(async () =>
        expect(await cluster.client.get(crds, crd.metadata.name)).to.equal(undefined),
      );
    });
    await cluster.ready('widgets');
    return () => (child.kill('SIGTERM'), exited);
  }

  it('mutates twice, validates, converts and reconciles in one process, and exits cleanly', async () => {
    const { cluster } = t;
    await cluster.kubectl(['apply', '--filename', join(EXAMPLE, 'manifests/rbac.yaml')]);
    await cluster.kubectl(['apply', '--dry-run=server', '--kustomize', join(EXAMPLE, 'manifests')]);
    const terminate = await deploy(local('manifests/crd.yaml'));
    const sample = parse(read('widget.yaml'));
    const widget = { ...sample, metadata: { ...sample.metadata, namespace: 'default' } };

    await eventually(async () => {
      const { metadata, spec } = await cluster.admit(widgets('v1'), widget);
      expect(spec).to.eql({ size: 3, color: 'grey' });
      expect(metadata.annotations).to.have.keys('widgets.example.com/owner');
      const denial = await rejection(cluster.admit(widgets('v1'), { ...widget, spec: { size: 11 } }));
      expect(denial.message).to.include('at most 10 replicas');
    });

    const settlesAt = (replicas) =>
      eventually(async () =>
        expect(await cluster.client.get(widgets('v2'), 'first', 'default')).to.deep.include({
          spec: { replicas, color: 'grey' },
          status: { summary: `${replicas} grey` },
        }),
      );
    await cluster.client.create(widgets('v1'), widget);
    await settlesAt(3);
    await cluster.patch(widgets('v1'), widget, { spec: { size: 4 } });
    await settlesAt(4);
    const recolored = await rejection(cluster.patch(widgets('v2'), widget, { spec: { color: 'red' } }));
    expect(recolored.message).to.include('spec.color cannot change');

    await cluster.delete(widgets('v2'), widget);
    expect(await terminate()).to.eql([0, null]);
  });

  it("fails no request and loses no field in a CRD's whole life", async () => {
    const { cluster } = t;
    const shipped = local('manifests/crd.yaml');
    const { name } = shipped.metadata;
    // As the manual advises, with no conversion stanza: the set writes that.
    const crdWith = (states) => ({
      metadata: { name },
      spec: {
        ...shipped.spec,
        conversion: undefined,
        versions: shipped.spec.versions.flatMap((version) => {
          const state = states[version.name];
          return state ? { ...version, served: state !== 'unserved', storage: state === 'stored' } : [];
        }),
      },
    });
    const clients = new WidgetClients(cluster);
    t.defer(() => clients.stop());
    async function reach(states) {
      await cluster.apply(crds, crdWith(states));
      for (const version of ['v1', 'v2']) {
        const list = () => cluster.client.list({ resource: widgets(version) });
        const served = ['served', 'stored'].includes(states[version]);
        await eventually(async () =>
          served ? list() : expect((await rejection(list())).code).to.equal(404),
        );
      }
    }
    const module = join(directory, 'conversion.mjs');
    writeFileSync(module, (await webhookset(['build', join(EXAMPLE, 'src/conversion.ts')])).stdout);
    async function migrate() {
      const flags = ['--retire=v1', `--plugin=${module}`, '--settle=1s', '--output=json'];
      const env = { KUBECONFIG: cluster.plane.kubeconfig };
      const { status, stdout, stderr } = await webhookset(['migrate', name, ...flags], { env });
      expect(status, stdout + stderr).to.equal(0);
      return JSON.parse(stdout);
    }

    await reach({ v1: 'stored' });
    const dormant = { metadata: { name: 'dormant', namespace: 'default' } };
    const spec = { size: 2, color: 'red', timeout: '1m30s', image: 'registry:5000/app:1' };
    await cluster.apply(widgets('v1'), { ...dormant, spec }, 'gitops');
    await clients.start('v1');

    await deploy(crdWith({ v1: 'stored', v2: 'unserved' }));
    await clients.pass();
    await reach({ v1: 'stored', v2: 'served' });
    await clients.start('v2');
    await eventually(async () =>
      expect((await cluster.client.get(widgets('v1'), 'dormant', 'default')).status).to.eql({
        summary: '2 red',
      }),
    );

    await reach({ v1: 'served', v2: 'stored' });
    await clients.pass();
    await eventually(async () => expect((await versionsInEtcd(cluster, name)).stored).to.eql(['v1', 'v2']));
    expect(await migrate()).to.include({ safeToRemove: false });
    await clients.pass();
    expect(await versionsInEtcd(cluster, name)).to.eql({ stored: ['v2'], named: ['v1', 'v2'] });

    await clients.stop('v1');
    await reach({ v1: 'unserved', v2: 'stored' });
    const last = await migrate();
    expect(last).to.deep.include({ safeToRemove: true, rules: 'plugin widgets', keptData: [] });
    // Code makes these of one string, and no rule says so.
    expect(last.unowned.map(({ what }) => what)).to.eql([
      '/spec/image/repository of v2',
      '/spec/image/tag of v2',
    ]);
    expect(await versionsInEtcd(cluster, name)).to.eql({ stored: ['v2'], named: ['v2'] });

    await reach({ v2: 'stored' });
    await clients.pass();
    const { webhooks } = local('manifests/webhookset.yaml').spec;
    await cluster.live(
      'widgets',
      webhooks.filter(({ type }) => type !== 'Conversion'),
    );
    await eventually(async () =>
      expect((await cluster.client.get(crds, name)).spec.conversion).to.eql({ strategy: 'None' }),
    );

    // The clients of v1 return with manifests for v2, and find their fields as they left them, and still theirs.
    await clients.start('v1', 'v2');
    const rival = await rejection(clients.apply('v2', 'dormant', 'rival', { replicas: 3 }));
    expect(rival.message).to.include('conflict with "gitops"');
    expect((await cluster.client.get(widgets('v2'), 'dormant', 'default')).spec).to.eql({
      replicas: 2,
      color: 'red',
      timeoutSeconds: 90,
      image: { repository: 'registry:5000/app', tag: '1' },
    });
    const reapplied = await clients.apply('v2', 'dormant', 'gitops', { replicas: 3, color: 'red' });
    expect(reapplied.spec).to.eql({ replicas: 3, color: 'red' });
    await clients.stop();
    expect(clients.failures).to.eql([]);
  });
});

describe('the operator base class', () => {
  const t = useCluster();

  async function construct(Type, logger) {
    const secretDirectory = mkdtempSync(join(tmpdir(), 'keeper-'));
    t.defer(() => rmSync(secretDirectory, { recursive: true }));
    for (const [file, data] of Object.entries((await foreignCertificate(['localhost'])).data))
      writeFileSync(join(secretDirectory, file), decoded(data));
    // The base class finds its cluster in the environment, and nowhere else.
    const { env } = process;
    process.env = { ...env, KUBECONFIG: t.cluster.plane.kubeconfig };
    const operator = new Type({
      secretDirectory,
      logger,
      address: { host: '127.0.0.1', port: 0 },
      drainMs: 0,
    });
    process.env = env;
    return operator;
  }

  it('delivers events past one that throws, and writes finalizers and status', async () => {
    const { cluster } = t;
    const namespace = await cluster.namespace();
    const quotas = resource('v1', 'ResourceQuota', 'resourcequotas');
    const [events, logger] = [[], recordingLogger()];
    class Keeper extends WebhookOperator {
      webhooks = () => ({});
      init() {
        return this.watchResource('', 'v1', 'resourcequotas', (event) => this.handle(event), namespace);
      }
      async handle(event) {
        events.push(`${event.type} ${event.meta.kind} ${event.meta.name}`);
        if (event.meta.name === 'bad') throw new Error('broken');
        if (
          await this.handleResourceFinalizer(
            event,
            'example.com/keep',
            async () => void events.push('released'),
          )
        )
          return;
        if (event.type !== 'DELETED' && !event.object.status.used)
          await this.setResourceStatus(event.meta, { used: { pods: '7' } });
      }
    }

    const keeper = await construct(Keeper, logger);
    await cluster.client.create(quotas, { metadata: { name: 'bad', namespace } });
    await keeper.start();
    t.defer(() => keeper.stop());
    const good = await cluster.client.create(quotas, { metadata: { name: 'good', namespace } });
    await eventually(async () => {
      const { metadata, status } = await cluster.client.get(quotas, 'good', namespace);
      expect(metadata.finalizers).to.eql(['example.com/keep']);
      expect(status.used).to.eql({ pods: '7' });
    });
    await cluster.delete(quotas, good);
    await eventually(() =>
      expect(events).to.include.members([
        'ADDED ResourceQuota bad',
        'released',
        'DELETED ResourceQuota good',
      ]),
    );
    expect(logger.lines.filter(({ error }) => error).map(({ name, error }) => `${name}: ${error}`)).to.eql([
      'bad: broken',
    ]);
  });

  it('registers a CRD, watches it at once, and gives its URL', async () => {
    const { cluster } = t;
    const group = `${cluster.unique('things')}.example.com`;
    const schema = { openAPIV3Schema: { type: 'object' } };
    const versions = [{ name: 'v1', served: true, storage: true, schema }];
    const crd = {
      apiVersion: crds.apiVersion,
      kind: crds.kind,
      metadata: { name: `things.${group}` },
      spec: { group, scope: 'Namespaced', names: { kind: 'Thing', plural: 'things' }, versions },
    };
    t.finally(() => cluster.delete(crds, crd).catch(() => {}));
    const file = join(cluster.plane.dir, `${group}.yaml`);
    class Things extends WebhookOperator {
      webhooks = () => ({});
      async init() {
        this.registered = await this.registerCustomResourceDefinition(file);
        await this.watchResource(group, 'v1', 'things', async () => {});
      }
    }
    const things = await construct(Things, recordingLogger());
    t.defer(() => things.stop());
    const register = (manifest) => {
      writeFileSync(file, JSON.stringify(manifest));
      return things.registerCustomResourceDefinition(file);
    };
    writeFileSync(file, JSON.stringify(crd));
    await things.start();
    expect(things.registered).to.eql({ group, versions, plural: 'things' });

    const stored = await cluster.client.get(crds, crd.metadata.name);
    await register({ ...crd, spec: { ...crd.spec, scope: 'Cluster' } });
    expect((await cluster.client.get(crds, crd.metadata.name)).spec).to.eql(stored.spec);
    expect((await rejection(register({ kind: 'Pod' }))).message).to.include(
      'is not a CustomResourceDefinition',
    );
    expect((await rejection(register({ ...crd, metadata: { name: 'other' } }))).message).to.include(
      'invalid',
    );

    const { server } = cluster.plane;
    expect(things.getCustomResourceApiUri(group, 'v1', 'things', 'shop')).to.equal(
      `${server}/apis/${group}/v1/namespaces/shop/things`,
    );
    expect(things.getCustomResourceApiUri('', 'v1', 'pods')).to.equal(`${server}/api/v1/pods`);
  });

  it('starts no watch when it is stopped while it starts', async () => {
    let looking, lookedUp;
    const reached = new Promise((resolve) => (looking = resolve));
    class Late extends WebhookOperator {
      webhooks = () => ({});
      init() {
        const send = this.api.send.bind(this.api);
        this.api.send = (request) =>
          send(request).then(
            (answer) => new Promise((resolve) => looking((lookedUp = () => resolve(answer)))),
          );
        return this.watchResource('', 'v1', 'resourcequotas', async () => {});
      }
    }
    const late = await construct(Late, recordingLogger());
    const started = late.start();
    await reached;
    await late.stop();
    lookedUp();
    await started;
    expect(late.watches).to.be.empty;
  });
});
