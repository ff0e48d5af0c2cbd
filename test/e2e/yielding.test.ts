import { expect } from 'chai';
import { crds, pathOf, resource } from '../../src/kube/resources.js';
import { Cluster } from '../support/cluster.js';
import { objectsIn } from '../support/docs.js';
import { having, samplesOf } from '../support/metrics.js';
import { Replica } from '../support/replica.js';
import { eventually } from '../support/wait.js';
import { pod, pods, rule } from '../support/webhooks.js';
import { writerFor } from '../support/writer.js';

const deployments = resource('apps/v1', 'Deployment', 'deployments');
const priorityClasses = resource('scheduling.k8s.io/v1', 'PriorityClass', 'priorityclasses');
const serviceAccounts = resource('v1', 'ServiceAccount', 'serviceaccounts');
const databases = resource('example.com/v1', 'Database', 'databases');

const sample = (name) => objectsIn(`config/samples/mutation-${name}.yaml`)[0].spec.webhooks[0].mutations;
const app = (fields) => ({ containers: [{ name: 'app', image: 'app', ...fields }] });
const MARK = { path: '/metadata/annotations/seen', value: 'yes' };

describe('steps, with the admission plugins of a real cluster', () => {
  let cluster, operator, writer;
  before(async () => {
    cluster = await Cluster.start({
      serviceAccountAdmission: true,
      extraControllers: ['deployment-controller', 'replicaset-controller'],
    });
    operator = await Replica.start(cluster);
    writer = writerFor(cluster);
  });
  after(async () => {
    writer?.close();
    await operator?.stop();
    await cluster?.stop();
  });

  const dryRun = (kind, body) =>
    writer.api.send({
      method: 'POST',
      path: pathOf(kind, body.metadata.namespace),
      query: { dryRun: 'All' },
      body: { apiVersion: kind.apiVersion, kind: kind.kind, ...body },
    });

  async function admitted(body, kind = pods) {
    const { ok, text, body: object, warnings } = await dryRun(kind, body);
    expect(ok, text).to.equal(true);
    return { ...object, warnings };
  }

  async function newNamespace() {
    const name = await cluster.namespace(undefined, { team: 'sales' });
    await eventually(async () => expect(await cluster.client.get(serviceAccounts, 'default', name)).to.exist);
    return name;
  }

  /** A namespace in which the steps act, with a set of the same name. */
  async function under(steps, { backend = 'mutations', rules = [] } = {}) {
    const name = await newNamespace();
    await cluster.live(name, [
      {
        name: 'steps',
        type: 'Mutating',
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
        rules: [rule(['pods']), ...rules],
        [backend]: [...steps, MARK],
      },
    ]);
    // Until the API server calls the webhook.
    await eventually(async () => {
      const { ok, body } = await dryRun(pods, pod(name));
      if (ok) expect(body.metadata.annotations).to.include({ seen: 'yes' });
    });
    return name;
  }

  it('give the priority of a default class, and leave no token mounted', async () => {
    await cluster.client.create(priorityClasses, {
      metadata: { name: 'low' },
      value: -5,
      preemptionPolicy: 'Never',
    });
    const steps = [
      { path: '/spec/priorityClassName', value: 'low' },
      { path: '/spec/automountServiceAccountToken', value: false },
    ];
    for (const backend of ['defaults', 'mutations']) {
      const { spec } = await admitted(pod(await under(steps, { backend })));
      expect(spec).to.include({ priorityClassName: 'low', priority: -5, preemptionPolicy: 'Never' });
      expect([spec.volumes, spec.containers[0].volumeMounts]).to.eql([undefined, undefined]);
    }
  });

  it('leave out only the value that conflicts, warn, and count it', async () => {
    const proxy = { name: 'proxy', image: 'proxy', restartPolicy: 'Always' };
    const namespace = await under([
      { path: '/spec/containers/*/resources/limits/memory', value: '256Mi' },
      {
        path: '/spec/initContainers',
        item: { ...proxy, resources: { requests: { cpu: '1', memory: '1Mi' } } },
      },
    ]);
    const large = { name: 'large', image: 'app', resources: { requests: { memory: '1Gi' } } };
    const first = await admitted(
      pod(namespace, 'a', { containers: [large, { name: 'small', image: 'app' }] }),
    );
    expect(first.spec.containers.map(({ resources }) => resources.limits)).to.eql([
      undefined,
      { memory: '256Mi' },
    ]);
    expect(first.warnings).to.eql([
      `${namespace}/steps: mutations[0] was skipped: container "large" would request more memory than its limit`,
    ]);

    const second = await admitted(pod(namespace, 'b', { resources: { requests: { cpu: '500m' } } }));
    expect(second.spec.initContainers[0]).to.deep.include({
      ...proxy,
      resources: { requests: { memory: '1Mi' } },
    });
    expect(second.warnings).to.eql([
      `${namespace}/steps: mutations[1] left out /resources/requests/cpu: the containers would request more cpu than the Pod`,
    ]);
    const samples = samplesOf((await operator.get('/metrics')).text);
    expect(
      having(samples, 'webhookset_steps_skipped_total', { set: namespace, webhook: 'steps' }),
    ).to.have.nested.property('[0].value', 2);
  });

  it('let the refusal stand where they overwrite', async () => {
    const namespace = await under([
      { path: '/spec/containers/*/resources/limits/memory', value: '256Mi', overwrite: true },
    ]);
    const { text } = await dryRun(
      pods,
      pod(namespace, 'a', app({ resources: { requests: { memory: '1Gi' } } })),
    );
    expect(text).to.include('must be less than or equal to memory limit');
  });

  it("mount nothing of the Pod's own, and nothing twice", async () => {
    const namespace = await under(sample('trust-bundle'));
    const pathsIn = ({ spec }) =>
      spec.containers[0].volumeMounts
        .map(({ mountPath }) => mountPath)
        .filter((path) => path.startsWith('/etc'));
    const own = await admitted(
      pod(namespace, 'a', { volumes: [{ name: 'trust-bundle', secret: { secretName: 'own' } }] }),
    );
    expect(pathsIn(own)).to.eql([]);
    expect(own.warnings.join())
      .to.include('mutations[1] was skipped')
      .and.include('own volume "trust-bundle"');
    const taken = {
      volumes: [{ name: 'mine' }],
      ...app({ volumeMounts: [{ name: 'mine', mountPath: '/etc/trust/' }] }),
    };
    expect(pathsIn(await admitted(pod(namespace, 'b', taken)))).to.eql(['/etc/trust/']);
    expect(pathsIn(await admitted(pod(namespace)))).to.eql(['/etc/trust']);
  });

  it('leave a mirror Pod alone', async () => {
    const mirror = pod(await under(sample('pull-secret')), 'static', { nodeName: 'node' });
    mirror.metadata.annotations = { 'kubernetes.io/config.mirror': 'hash' };
    expect((await admitted(mirror)).spec).not.to.have.property('imagePullSecrets');
  });

  it('put a variable after those that it refers to', async () => {
    const first = (name, value) => ({
      path: '/spec/containers/*/env',
      item: { name, value },
      position: 'First',
    });
    const namespace = await under([first('HOST', 'db'), first('URL', 'http://$(HOST)')]);
    const { spec } = await admitted(pod(namespace, 'a', app({ env: [{ name: 'OWN', value: '$(URL)' }] })));
    expect(spec.containers[0].env.map(({ name }) => name)).to.eql(['HOST', 'URL', 'OWN']);
  });

  it("keep the label by which a Pod's controller selects it, and change any other", async () => {
    const namespace = await under(sample('namespace-label'));
    for (const [name, matchLabels, team] of [
      ['selecting', { team: 'own' }, 'own'],
      ['other', { app: 'other' }, 'sales'],
    ]) {
      const template = { metadata: { labels: { app: name, team: 'own' } }, spec: app() };
      const deployment = await cluster.client.create(deployments, {
        metadata: { name, namespace },
        spec: { selector: { matchLabels }, template },
      });
      const list = async () =>
        (await cluster.client.list({ resource: pods, namespace, labelSelector: `app=${name}` })).items;
      try {
        await eventually(async () => expect(await list()).not.to.be.empty);
        expect((await list()).map(({ metadata }) => metadata.labels.team)).to.eql([team]);
        await eventually(async () =>
          expect((await cluster.client.get(deployments, name, namespace)).status.replicas).to.equal(1),
        );
        expect(await list()).to.have.length(1);
      } finally {
        await cluster.delete(deployments, deployment);
      }
    }
  });

  it("keep a requester's edit of a field that is immutable only at times", async () => {
    const spec = {
      type: 'object',
      properties: { image: { type: 'string' }, locked: { type: 'boolean', default: false } },
      'x-kubernetes-validations': [{ rule: '!self.locked || self.image == oldSelf.image' }],
    };
    const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } };
    await cluster.client.create(crds, {
      metadata: { name: 'databases.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Namespaced',
        names: { kind: 'Database', plural: 'databases' },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    });
    await cluster.kubectl(['wait', '--for=condition=Established', 'crd/databases.example.com']);
    const namespace = await under([{ path: '/spec/image', registry: { from: 'docker.io', to: 'm.io' } }], {
      rules: [rule(['databases'], ['CREATE', 'UPDATE'], 'example.com')],
    });
    const stored = async (fields) =>
      (await cluster.apply(databases, { metadata: { name: 'db', namespace }, spec: fields })).spec.image;
    expect(await stored({ image: 'postgres:16' })).to.equal('m.io/library/postgres:16');
    expect(await stored({ image: 'postgres:17' })).to.equal('m.io/library/postgres:17');
    expect(await stored({ image: 'postgres:17', locked: true })).to.equal('m.io/library/postgres:17');
  });
});
