import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { binaries, ROOT } from '../../hack/control-plane/index.js';
import { derivedSetName } from '../../src/api/tenants/names.js';
import { services } from '../../src/kube/resources.js';
import { tenantSets, webhookGrants } from '../../src/kube/tenants.js';
import { Cluster } from '../support/cluster.js';
import { Replica, webhookset } from '../support/replica.js';
import { AGGREGATION, Tenant } from '../support/tenants.js';
import { eventually } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, rule } from '../support/webhooks.js';
import { yamlOf } from '../unit/cli/command.js';

const apiVersion = 'webhookset.dev/v1alpha1';
const setOf = (namespace, webhooks) => ({
  apiVersion,
  kind: tenantSets.kind,
  metadata: { name: 'own', namespace },
  spec: { webhooks },
});
const configMap = (namespace, name = 'fine') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
});
const names = {
  name: 'names',
  type: 'Validating',
  rules: ON_CONFIGMAPS,
  policy: { validations: [{ expression: 'object.metadata.name != "bad"', message: 'a bad name' }] },
};
const secrets = { ...names, name: 'secrets', rules: [rule(['secrets'])] };

describe('the commands, for a tenant', function () {
  this.timeout(300_000);
  const steps = [];
  const t = { defer: (step) => void steps.push(step) };
  let blue, dir, admin;

  async function run(kubeconfig, line, files = {}) {
    for (const [name, objects] of Object.entries(files)) await writeFile(join(dir, name), yamlOf(...objects));
    const env = { KUBECONFIG: kubeconfig, KUBEBUILDER_ASSETS: await binaries() };
    return webhookset(Array.isArray(line) ? line : line.split(' '), { cwd: dir, env });
  }

  before(async () => {
    dir = await mkdtemp(join(tmpdir(), 'tenant-commands-'));
    t.cluster = await Cluster.start({ extraControllers: [AGGREGATION] });
    t.operator = await Replica.start(t.cluster);
    admin = t.cluster.plane.kubeconfig;
    blue = await Tenant.start(t, { name: 'blue' });
    blue.kubeconfig = blue.plane.kubeconfig;
    await blue.grant();
    await blue.live('own', [labelling('blue'), names]);
  });
  after(async () => {
    for (const step of steps.reverse()) await step();
    await t.operator?.stop();
    await t.cluster?.stop();
    await rm(dir, { recursive: true });
  });

  it('status shows a namespace to its admin, and every tenant to an administrator', async () => {
    await blue.applySet('more', [secrets]);
    await blue.reason('more', 'secrets', 'Accepted', 'NotGranted');
    const own = await run(blue.kubeconfig, 'status -n blue own');
    expect(own.stdout).to.match(/^blue\/own: Ready, 2\/2/);
    expect(own.stdout).not.to.include('!');
    expect(own.status).to.equal(0);
    for (const [kubeconfig, line] of [
      [blue.kubeconfig, 'status -n blue'],
      [admin, 'status -A'],
    ]) {
      const { status, stdout } = await run(kubeconfig, line);
      expect(stdout).to.match(/^blue\/more: Not ready[^]*NotGranted[^]*^blue\/own: Ready/m);
      expect(status).to.equal(1);
    }
    expect((await run(blue.kubeconfig, 'status')).stderr).to.include('pass -n NAMESPACE');
    expect((await run(admin, 'status')).stdout).to.include(
      `blue/own (a tenant's, run as ${derivedSetName('blue', 'own')}): Ready`,
    );
  });

  it("check takes the cluster's grants if it may read them, and refuses in the operator's words", async () => {
    const files = { 'set.yaml': [setOf('blue', [secrets])] };
    await blue.applySet('more', [secrets]);
    const { message } = await blue.reason('more', 'secrets', 'Accepted', 'NotGranted');
    expect((await run(admin, 'check -f set.yaml', files)).stdout).to.include(
      message.replace(/^.*?: |\.$/g, ''),
    );
    const { status, stdout } = await run(blue.kubeconfig, 'check -f set.yaml');
    expect(stdout).to.include('unchecked: no WebhookGrant is in the files');
    expect(status).to.equal(0);
  });

  it("import prints what the operator registers, and doctor names it as the tenant's", async () => {
    const green = await Tenant.start(t, { name: 'green' });
    const webhook = {
      name: 'v.example.com',
      rules: [rule(['configmaps', 'nodes'])],
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      clientConfig: { service: { namespace: 'green', name: 'hooks' } },
    };
    const original = {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'op' },
      webhooks: [webhook],
    };
    const { stdout, stderr } = await run(admin, 'import -f op.yaml --name op --namespaced --readiness None', {
      'op.yaml': [original],
    });
    await t.cluster.apply(webhookGrants, parse(stderr.split('this grant:\n')[1]));
    const spec = { selector: { app: 'hooks' }, ports: [{ port: 443 }] };
    await green.client.create(services, { metadata: { name: 'hooks', namespace: 'green' }, spec });
    await green.apply(tenantSets, parse(stdout));
    await eventually(async () => expect(await green.registered('op')).to.have.length(1));
    expect((await run(admin, 'doctor')).stdout.replace(/\s+/g, ' ')).to.include(
      'NamespacedWebhookSet green/op owns',
    );
  });

  it('explain names a stored policy as its tenant does, and replaces the set by that of --with', async () => {
    const files = {
      'bad.yaml': [configMap('blue', 'bad')],
      'set.yaml': [setOf(undefined, [labelling('new')])],
    };
    const explain = async (flags = '') => {
      const { stdout } = await run(await reader(), `explain -n blue -f bad.yaml -o json${flags}`, files);
      const [{ steps }] = JSON.parse(stdout).objects;
      return steps
        .filter(({ result }) => result !== 'Skipped')
        .map(({ name, result }) => `${name} ${result}`);
    };
    // No tenant's webhook sees the administrator, who is in system:masters.
    await t.cluster.kubectl([
      'create',
      'clusterrolebinding',
      'reader',
      '--clusterrole=cluster-admin',
      '--serviceaccount=blue:reader',
    ]);
    await t.cluster.kubectl(['create', 'serviceaccount', 'reader', '-n', 'blue']);
    const reader = () => t.cluster.plane.kubeconfigFor('blue', 'reader');
    expect(await explain()).to.include('names.own.blue.tenant.webhookset.dev Denied');
    expect(await explain(' --with set.yaml')).to.eql(['new.own.blue.tenant.webhookset.dev Changed']);
  });

  it('explain tells a tenant, who may read no registration, to add its set', async () => {
    const files = { 'bad.yaml': [configMap('blue', 'bad')], 'set.yaml': [setOf('blue', [names])] };
    const hint = 'you may not read what NamespacedWebhookSet blue/own registers; pass it to --with';
    expect((await run(blue.kubeconfig, 'explain -n blue -f bad.yaml', files)).stdout).to.include(hint);
    const { stdout } = await run(blue.kubeconfig, 'explain -n blue -f bad.yaml --with set.yaml');
    expect(stdout).to.include('names.own.blue.tenant.webhookset.dev').and.not.include(hint);
  });

  it("test runs a set under its grant, with its own server and in the tenant's names", async () => {
    const server = {
      name: 'server',
      type: 'Validating',
      rules: ON_CONFIGMAPS,
      service: { namespace: 'red', name: 'hooks' },
    };
    const cases = [
      {
        name: 'labelled',
        object: configMap('red'),
        expect: { contains: { metadata: { labels: { red: 'yes' } } } },
      },
      { name: 'denied', object: configMap('red', 'bad'), expect: { denied: 'a bad name' } },
      { name: 'exempt', object: configMap('red', 'bad'), groups: ['ops'], expect: { allowed: true } },
      { name: 'elsewhere', object: configMap('other', 'bad'), expect: { denied: 'a bad name' } },
      { name: 'wrong', object: configMap('red', 'bad'), expect: { allowed: true } },
    ];
    const grant = {
      apiVersion,
      kind: webhookGrants.kind,
      metadata: { name: 'teams' },
      spec: {
        namespaceSelector: { matchLabels: { tenant: 'a' } },
        resources: [{ apiGroups: [''], resources: ['configmaps', 'secrets'] }],
        exemptGroups: ['ops'],
      },
    };
    const backend = `red/hooks="${process.execPath}" ${join(ROOT, 'test/e2e/fixtures/suite/server.mjs')}`;
    const test = (...more) =>
      run(admin, ['test', '-f', 'suite.yaml', '--backend', backend], {
        'suite.yaml': [
          setOf('red', [labelling('red'), names, secrets, server]),
          { apiVersion, kind: 'WebhookSetTest', cases },
          ...more,
        ],
      });
    const failedIn = (stdout) => stdout.match(/(?<=^FAIL .*: ).*/gm);

    const granted = await test(grant, {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: 'red', labels: { tenant: 'a' } },
    });
    expect(failedIn(granted.stdout), granted.stdout).to.eql(['elsewhere', 'wrong']);
    expect(granted.stdout)
      .to.include('red/own/names was skipped')
      .and.include('no case reached the webhook red/own/secrets');
    expect(granted.stdout.replace(/\+ denied: .*/, '')).not.to.match(/ns-red|note:|ignored/);
    expect(granted.stdout).to.include(
      `ValidatingAdmissionPolicy '0---whs-${derivedSetName('red', 'own')}--names'`,
    );

    const assumed = await test();
    expect(failedIn(assumed.stdout), assumed.stdout).to.eql(['exempt', 'elsewhere', 'wrong']);
    expect(assumed.stdout).to.include('note: no WebhookGrant is in the files');
  });
});
