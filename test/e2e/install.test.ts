import { mkdtemp, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { expect } from 'chai';
import { parseAllDocuments, stringify } from 'yaml';
import { binaries, ROOT, run, startControlPlane } from '../../hack/control-plane/index.js';
import { KEEP } from '../../src/manifests/ownership.js';
import { rejection } from '../support/wait.js';

const HOME = 'webhookset-system';
const COMPONENTS = ['network-policy', 'port-10250', 'unique-ingress-host'];

const failure = async (promise) => (await rejection(promise)).message;

describe('the install', () => {
  let plane;
  before(async () => {
    plane = await startControlPlane();
    await plane.install();
    await plane.kubectl(['create', 'namespace', 'tenant']);
  });
  after(() => plane?.stop());

  const get = async (...args) => JSON.parse(await plane.kubectl(['get', ...args, '-o', 'json']));
  const create = (object, ...flags) =>
    plane.kubectl(['create', '-f', '-', ...flags], { input: JSON.stringify(object) });

  /** Waits for the authorizer, which follows RBAC through a cache, to give `answer` to every question. */
  async function expectAccess(answer, questions, namespace = HOME) {
    for (const question of questions) {
      const args = ['auth', 'can-i', ...question.split(' ')];
      const ask = () =>
        plane.kubectl([...args, `--as=system:serviceaccount:${namespace}:webhookset`]).then(
          (output) => output.trim(),
          (error) => (error.cause.code === 1 && !/error/i.test(error.message) ? 'no' : error.message),
        );
      const deadline = Date.now() + 10_000;
      let actual = await ask();
      while (actual !== answer && Date.now() < deadline) actual = await ask();
      expect(actual, question).to.equal(answer);
    }
  }

  async function overlay(settings) {
    const dir = await mkdtemp(join(plane.dir, 'overlay-'));
    const path = (folder) => relative(dir, join(ROOT, 'config', folder));
    const components = COMPONENTS.map((name) => path(`components/${name}`));
    const kustomization = { resources: [path('default')], components, ...settings };
    await writeFile(join(dir, 'kustomization.yaml'), stringify(kustomization));
    return dir;
  }

  async function make(...args) {
    const kubectl = `${join(await binaries(), 'kubectl')} --kubeconfig ${plane.kubeconfig} --cache-dir ${plane.dir}`;
    return run('make', ['-C', ROOT, `KUBECTL=${kubectl}`, ...args]);
  }

  it('has no wildcard in any role', async () => {
    const rules = parseAllDocuments(await plane.kubectl(['kustomize', await overlay()])).flatMap(
      (document) => document.toJS().rules ?? [],
    );
    expect(rules).not.to.be.empty;
    expect(JSON.stringify(rules)).not.to.include('*');
  });

  it('grants what the operator needs and keeps other writes to its own namespace', async () => {
    await expectAccess('yes', [
      'patch webhooksets --subresource=status',
      'create webhooksets',
      'create mutatingwebhookconfigurations',
      'create secrets -n tenant',
      `update leases -n ${HOME}`,
    ]);
    await expectAccess('no', [
      'create webhookgrants',
      'update namespacedwebhooksets -n tenant',
      'delete customresourcedefinitions',
      'update leases -n kube-system',
      'create services -n tenant',
      `create pods -n ${HOME}`,
      'list ingresses --all-namespaces',
    ]);
  });

  it('has pods that pass the restricted Pod Security level, which its namespace enforces', async () => {
    const { template } = (await get('deployment', 'webhookset', '-n', HOME)).spec;
    const metadata = { ...template.metadata, name: 'operator', namespace: HOME };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata, spec: template.spec };
    const admitted = JSON.parse(await create(pod, '--dry-run=server', '-o', 'json'));
    expect(admitted.spec.priority).to.equal(1_000_000_000);
    expect(admitted.spec.containers[0].securityContext.readOnlyRootFilesystem).to.equal(true);

    delete pod.spec.securityContext;
    expect(await failure(create(pod, '--dry-run=server'))).to.include('violates PodSecurity "restricted');
  });

  it('applies no sample, though the samples are valid', async () => {
    expect((await get('webhooksets')).items).to.be.empty;
    const output = await plane.kubectl(['apply', '-k', join(ROOT, 'config/samples'), '--dry-run=server']);
    expect(output).to.include('demo created');
  });

  it('adds read access to Ingresses, a NetworkPolicy and port 10250 through components', async () => {
    await plane.install(await overlay());
    await expectAccess('yes', ['watch ingresses --all-namespaces']);
    await expectAccess('no', ['update ingresses -n tenant']);

    const { template } = (await get('deployment', 'webhookset', '-n', HOME)).spec;
    const policy = (await get('networkpolicy', 'webhookset', '-n', HOME)).spec;
    const budget = (await get('poddisruptionbudget', 'webhookset', '-n', HOME)).spec;
    expect(policy.podSelector.matchLabels).to.deep.equal(template.metadata.labels);
    expect(budget.selector.matchLabels).to.deep.equal(template.metadata.labels);
    expect(policy.ingress.map(({ ports }) => ports[0].port)).to.have.members(
      template.spec.containers[0].ports.map(({ name }) => name),
    );
    const [{ args, ports }] = template.spec.containers;
    expect(args).to.include('--webhook-address=:10250');
    expect(ports.find(({ name }) => name === 'webhook').containerPort).to.equal(10250);
  });

  it('narrows an existing install to Secrets in named namespaces when hardened', async () => {
    await plane.install('config/hardened');
    await expectAccess('no', ['list secrets --all-namespaces', 'get secrets -n tenant']);
    await expectAccess('yes', ['create secrets -n default', `watch secrets -n ${HOME}`]);
  });

  it('refuses to deploy an IMG that is not an image name', async () => {
    expect(await failure(make('deploy', 'IMG=two words'))).to.include('IMG is not an image name: two words');
  });

  it('undeploys the sets and what they own before the operator, and leaves nothing', async () => {
    await plane.kubectl(['apply', '-k', join(ROOT, 'config/samples')]);
    const spec = { namespaceSelector: {}, resources: [{ apiGroups: [''], resources: ['pods'] }] };
    await create({
      apiVersion: 'webhookset.dev/v1alpha1',
      kind: 'WebhookGrant',
      metadata: { name: 'all' },
      spec,
    });
    const { apiVersion, kind, metadata } = await get('webhookset', 'demo');
    await create({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      metadata: {
        name: 'owned',
        labels: { 'webhookset.dev/set': 'demo' },
        ownerReferences: [{ apiVersion, kind, name: 'demo', uid: metadata.uid }],
      },
    });
    await create({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata: { name: 'of-a-tenant', labels: { 'webhookset.dev/tenant': 'tenant' } },
      spec: { policyName: 'of-a-tenant', validationActions: ['Deny'] },
    });
    const labels = { 'webhookset.dev/set': 'demo', [KEEP]: 'true' };
    await create({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'kept', namespace: 'tenant', labels },
    });
    await plane.kubectl(['patch', 'whs/demo', '--type=merge', '-p', '{"metadata":{"finalizers":["a.b/c"]}}']);
    // kubectl words a timeout in two ways, so the state shows at which step it came.
    expect(await failure(make('undeploy', 'UNDEPLOY_SECONDS=1')))
      .to.match(/timed out|deadline exceeded/)
      .and.not.match(/^The sets are gone/m);
    expect((await get('webhookset', 'demo')).metadata.deletionTimestamp).to.exist;
    expect((await get('webhookgrants')).items).to.be.empty;
    expect((await get('deployment', 'webhookset', '-n', HOME)).metadata.deletionTimestamp).to.be.undefined;

    await plane.kubectl(['patch', 'whs/demo', '--type=merge', '-p', '{"metadata":{"finalizers":null}}']);
    const config = `CONFIG=${await overlay()}`;
    await make('undeploy', config);
    const kinds = 'crd,namespace,clusterrole,clusterrolebinding,priorityclass';
    expect((await get(kinds, '-l', 'app.kubernetes.io/name=webhookset')).items).to.be.empty;
    expect((await get('mutatingwebhookconfigurations')).items).to.be.empty;
    expect((await get('validatingadmissionpolicybindings')).items).to.be.empty;
    expect(await get('secret', 'kept', '-n', 'tenant')).to.exist;
    // With nothing left to delete, it succeeds too.
    await make('undeploy', config);
  });

  it('deploys a chosen image into another namespace', async () => {
    const image = 'registry.example:5000/team/webhookset:v1';
    await make('deploy', `IMG=${image}`, `CONFIG=${await overlay({ namespace: 'platform' })}`);

    const { template } = (await get('deployment', 'webhookset', '-n', 'platform')).spec;
    expect(template.spec.containers[0].image).to.equal(image);
    const { labels } = (await get('namespace', 'platform')).metadata;
    expect(labels).to.include({ 'pod-security.kubernetes.io/enforce': 'restricted' });
    expect(await failure(get('namespace', HOME))).to.include('NotFound');
    const needs = [
      'watch webhooksets',
      'get secrets -n tenant',
      'list ingresses',
      'update leases -n platform',
    ];
    await expectAccess('yes', needs, 'platform');
    await expectAccess('no', needs, HOME);
  });

  it('leaves the pods their RBAC until they are gone', async () => {
    const config = `CONFIG=${await overlay({ namespace: 'platform' })}`;
    await make('deploy', config);
    const held = ['--type=merge', '-p', '{"metadata":{"finalizers":["a.b/c"]}}'];
    await plane.kubectl(['patch', 'deployment/webhookset', '-n', 'platform', ...held]);
    expect(await failure(make('undeploy', config, 'UNDEPLOY_SECONDS=1'))).to.match(
      /timed out|deadline exceeded/,
    );
    expect((await get('deployment', 'webhookset', '-n', 'platform')).metadata.deletionTimestamp).to.exist;
    expect((await get('rolebindings', '-n', 'platform')).items).not.to.be.empty;
  });
});
