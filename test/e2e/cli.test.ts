import { expect } from 'chai';
import { stringify } from 'yaml';
import { kindOf } from '../../src/controllers/registration/kinds/index.js';
import { crds, mutatingConfigurations, validatingConfigurations } from '../../src/kube/resources.js';
import { foreignCertificate } from '../support/backend.js';
import { NAMESPACE } from '../support/cluster.js';
import { importAndApply, registered } from '../support/imports.js';
import { webhookset } from '../support/replica.js';
import { useOperator } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling, rule } from '../support/webhooks.js';
import { webhooks as refused } from '../unit/cli/refused.js';
import { crdOf, schemas } from '../unit/conversion/widgets.js';

describe('the command line against a cluster', () => {
  const t = useOperator();
  const run = (args, input = '') =>
    webhookset(args, { input, env: { KUBECONFIG: t.cluster.plane.kubeconfig } });
  const setOf = (...webhooks) =>
    stringify({
      apiVersion: 'webhookset.dev/v1alpha1',
      kind: 'WebhookSet',
      metadata: { name: 'cli' },
      spec: { webhooks },
    });

  it("checks against the cluster's CRDs, and says that it cannot when offline", async () => {
    const { spec, ...rest } = crdOf({ v1: schemas.v1, v2: schemas.v2 });
    const crd = {
      ...rest,
      metadata: { name: 'widgets.cli.example.com' },
      spec: { ...spec, group: 'cli.example.com' },
    };
    await t.cluster.apply(crds, crd);
    t.defer(() => t.cluster.delete(crds, crd));
    const input = setOf(
      {
        name: 'size',
        type: 'Validating',
        rules: [rule(['widgets'], ['CREATE'], 'cli.example.com')],
        policy: { validations: [{ expression: 'object.spec.sise != ""' }] },
      },
      {
        name: 'convert',
        type: 'Conversion',
        crd: crd.metadata.name,
        conversion: {
          hub: 'v2',
          versions: [{ name: 'v1', fields: [{ from: '/spec/host', to: '/spec/hosts' }] }],
        },
      },
      {
        name: 'hosts',
        type: 'Validating',
        rules: [rule(['ingresses'], ['CREATE'], 'networking.k8s.io')],
        plugin: { name: 'unique-ingress-host' },
      },
    );
    const online = await run(['check', '-f', '-'], input);
    expect(online.stdout).to.include("did you mean 'size'?").and.include('add "as: List"');
    expect(online.stdout).to.match(
      /plugin "unique-ingress-host" needs .*ingresses.*Install the operator with its option/,
    );
    expect(online.stdout).to.include(`against the cluster at ${t.cluster.plane.server}: 3 errors.`);
    expect(online.status).to.equal(1);
    const offline = await run(['check', '-f', '-', '--offline'], input);
    expect(offline.stdout).to.include('0 errors, 3 unchecked.');
    expect(offline.status).to.equal(0);
  });

  it('agrees with the API server on what it refuses', async () => {
    for (const [field, webhook] of refused) {
      const target = { set: 'cli', uid: '00000000-0000-0000-0000-000000000000' };
      const settings = { namespace: NAMESPACE, serviceAccount: 'webhookset' };
      const candidate = { webhook, clientConfig: { url: webhook.url } };
      const manifests = await kindOf(webhook).dryRunManifests({ settings }, target, candidate);
      const code = await Promise.all(
        manifests.map(({ resource, object }) => t.cluster.client.dryRun(resource, object)),
      ).then(
        () => undefined,
        (error) => error.code,
      );
      expect(code, JSON.stringify(webhook)).to.equal(field && 422);
    }
  });

  it('imports what kubectl prints into a set that registers the same webhooks in the same order', async () => {
    const { cluster } = t;
    const caBundle = btoa((await foreignCertificate(['hooks.shop.svc'])).ca);
    const hook = (name, more = {}) => ({
      name: `${name}.example.com`,
      clientConfig: { service: { namespace: 'shop', name: 'hooks', path: `/${name}` }, caBundle },
      rules: [rule(['orders'], ['CREATE', 'UPDATE'], 'shop.example.com')],
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      ...more,
    });
    const unusual = {
      clientConfig: { url: 'https://localhost:1/hook' },
      failurePolicy: 'Ignore',
      matchPolicy: 'Exact',
      timeoutSeconds: 2,
      namespaceSelector: { matchLabels: { checked: 'yes' } },
      objectSelector: { matchExpressions: [{ key: 'skip', operator: 'DoesNotExist' }] },
      matchConditions: [{ name: 'named', expression: 'request.name != ""' }],
    };
    for (const [resource, name, webhooks] of [
      [mutatingConfigurations, 'shop-late', [hook('late')]],
      [
        mutatingConfigurations,
        'shop',
        [hook('zebra', { reinvocationPolicy: 'IfNeeded' }), hook('apple', unusual)],
      ],
      [validatingConfigurations, 'shop', [hook('zebra')]],
    ]) {
      const original = await cluster.client.create(resource, {
        metadata: { name, labels: { original: '' } },
        webhooks,
      });
      t.defer(() => cluster.delete(resource, original));
    }
    const input = await cluster.kubectl([
      'get',
      'mutatingwebhookconfigurations,validatingwebhookconfigurations',
      '-l',
      'original',
      '-o',
      'yaml',
    ]);
    await importAndApply(cluster, 'imported', input, ['--readiness', 'None']);
    const originals = await registered(cluster, 'original');
    expect(originals.flat()).to.have.length(4);
    expect(await registered(cluster, 'webhookset.dev/set=imported')).to.deep.equal(originals);
  });

  it('shows each set as a tree, and fails while one is not Ready', async () => {
    const { cluster } = t;
    await cluster.live('fine', [labelling('team')]);
    await cluster.applySet('broken', [
      { name: 'lost', type: 'Mutating', rules: [rule(['secrets'])], plugin: { name: 'nope' } },
    ]);
    await cluster.reason('broken', 'lost', 'Accepted', 'UnknownPlugin');

    await eventually(async () => {
      const one = await run(['status', 'fine']);
      expect(one.stdout).to.match(/^fine: Ready, 1\/1 webhooks ready\n├─ CA: .* expires in 36\dd/);
      expect(one.stdout)
        .to.include('└─ team (Mutating, defaults): Ready')
        .and.include(`holder: ${t.operator.identity}`);
      expect(one.status).to.equal(0);
    });
    const all = await run(['status']);
    expect(all.stdout)
      .to.include('broken: Stalled')
      .and.include('! Accepted (UnknownPlugin): There is no plugin "nope"')
      .and.include('fine: Ready');
    expect(all.status).to.equal(1);
    expect(await run(['status', 'absent'])).to.deep.equal({
      status: 1,
      stdout: '',
      stderr: 'error: there is no WebhookSet named absent\n',
    });
  });
});
