import { writeFile } from 'node:fs/promises';
import https from 'node:https';
import { join } from 'node:path';
import * as asn from '@peculiar/asn1-x509';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { freePort, ROOT } from '../../hack/control-plane/index.js';
import { crds, mutatingConfigurations, resource } from '../../src/kube/resources.js';
import { extension } from '../../src/pki/sign.js';
import { certify, isCa, pemOf } from '../support/chains.js';
import { Cluster } from '../support/cluster.js';
import { objectsIn } from '../support/docs.js';
import { annotationOf } from '../support/kept-data.js';
import { Replica, webhookset } from '../support/replica.js';
import { conditionOf, entryOf } from '../support/status.js';
import { eventually, rejection, steadily } from '../support/wait.js';
import { labelling, rule } from '../support/webhooks.js';
import { send } from '../unit/server/support.js';

const usage = (purpose) => [extension(asn.id_ce_extKeyUsage, new asn.ExtendedKeyUsage([purpose]))];
const client = (issuer, options) => certify('api-server', issuer, usage(asn.id_kp_clientAuth), options);

const PLUGINS = `--plugin=${join(ROOT, 'test/e2e/fixtures/plugins.mjs')}`;
const WEBHOOKS = [
  labelling('team'),
  labelling('shadow', 'yes', { mode: 'Shadow' }),
  {
    name: 'validating',
    type: 'Validating',
    rules: [rule(['pods'], ['UPDATE'])],
    plugin: { name: 'unruly' },
  },
];

// It has a cluster of its own, whose API server it restarts.
describe('run --client-ca', () => {
  const [root, next] = ['root', 'next'].map((name) => certify(name, undefined, [isCa()]));
  const intermediate = certify('intermediate', root, [isCa()]);
  const leaf = client(intermediate);
  let cluster, operator, caFile, port;

  async function file(name, content) {
    const path = join(cluster.plane.dir, name);
    await writeFile(path, typeof content === 'string' ? content : stringify(content));
    return path;
  }

  /** Restarts the API server with the manual's files, for these plugins. */
  async function sendCertificate(...types) {
    const [admission, kubeconfig] = ['AdmissionConfiguration', 'Config'].map((kind) =>
      objectsIn('docs/security.md').find((object) => object.kind === kind),
    );
    const [user] = kubeconfig.users;
    user.name += `:${port}`;
    user.user['client-certificate'] = await file('webhooks.crt', pemOf([leaf, intermediate]));
    user.user['client-key'] = await file('webhooks.key', leaf.key);
    admission.plugins = admission.plugins.filter(({ name }) => types.some((type) => name.startsWith(type)));
    for (const { configuration } of admission.plugins)
      configuration.kubeConfigFile = await file('webhooks.kubeconfig', kubeconfig);
    await cluster.plane.stopApiServer();
    await cluster.plane.startApiServer([
      `--admission-control-config-file=${await file('admission.yaml', admission)}`,
    ]);
  }

  const becomes = (webhook, reason, text = '') =>
    cluster.until('shop', (set) => {
      const ready = conditionOf(entryOf(set, webhook), 'Ready');
      expect(ready.reason, ready.message).to.equal(reason);
      expect(ready.message).to.include(text);
    });
  const refusal = (webhook, cause) => becomes(webhook, 'ClientCertificateRefused', cause);
  const systemConfigurations = async () =>
    (await cluster.client.list({ resource: mutatingConfigurations, labelSelector: 'webhookset.dev/system' }))
      .items;

  before('start a cluster', async () => {
    cluster = await Cluster.start({ controllerManager: false });
    caFile = await file('client-ca.pem', `\uFEFF${root.pem.replaceAll('\n', '\r\n')}`);
    port = await freePort();
    operator = await Replica.start(cluster, { webhookPort: port, args: [PLUGINS, `--client-ca=${caFile}`] });
  });
  after('stop it', async () => {
    await operator?.stop();
    await cluster?.stop();
  });

  it('does not start without a certificate in the file', async () => {
    for (const [path, cause] of [
      [await file('key.pem', root.key), 'it holds no PEM certificate'],
      [join(cluster.plane.dir, 'absent.pem'), 'ENOENT'],
    ]) {
      const { status, stderr } = await webhookset([
        'run',
        `--client-ca=${path}`,
        `--kubeconfig=${operator.kubeconfig}`,
      ]);
      expect(status).to.equal(1);
      expect(stderr).to.include(`cannot use --client-ca ${path}: ${cause}`);
    }
  });

  it('converts for an API server that sends none, and registers no admission webhook', async () => {
    const version = (name, field) => {
      const spec = { type: 'object', properties: { [field]: { type: 'integer' } } };
      const openAPIV3Schema = { type: 'object', properties: { spec } };
      return { name, served: true, storage: name === 'v2', schema: { openAPIV3Schema } };
    };
    const [group, crd] = ['example.com', 'widgets.example.com'];
    const versions = [version('v1', 'size'), version('v2', 'replicas')];
    await cluster.apply(crds, {
      metadata: { name: crd },
      spec: { group, scope: 'Cluster', names: { kind: 'Widget', plural: 'widgets' }, versions },
    });
    const fields = [{ from: '/spec/size', to: '/spec/replicas' }];
    const conversion = { hub: 'v2', versions: [{ name: 'v1', fields }] };
    await cluster.live('widgets', [{ name: 'widgets', type: 'Conversion', crd, conversion }]);

    await cluster.applySet('shop', WEBHOOKS);
    for (const { name } of WEBHOOKS) await refusal(name, 'none was sent');
    expect(await cluster.owned(mutatingConfigurations, 'shop')).to.eql([]);

    const widgets = (name) => resource(`${group}/${name}`, 'Widget', 'widgets');
    await eventually(async () => {
      await cluster.apply(widgets('v1'), { metadata: { name: 'one' }, spec: { size: 2 } });
      expect((await cluster.client.get(widgets('v2'), 'one')).spec).to.eql({ replicas: 2 });
    });
    const annotations = annotationOf({ v2: [{ path: ['spec', 'replicas'], value: 'many' }] });
    const forged = await rejection(
      cluster.admit(widgets('v1'), { metadata: { name: 'two', annotations }, spec: {} }),
    );
    expect(forged.message).to.include('is not valid in v2');
  });

  it('is Ready for each admission plugin once that sends the certificate', async () => {
    await sendCertificate('Validating');
    await becomes('validating', 'Ready');
    await refusal('team', 'Give MutatingAdmissionWebhook a kubeconfig');
    await sendCertificate('Validating', 'Mutating');
    await cluster.ready('shop');
    await eventually(async () => expect(await cluster.admittedLabels()).to.eql({ team: 'yes' }));
  });

  it('refuses any other caller, and follows the file also on a connection that stays open', async () => {
    const [{ webhooks }] = await cluster.owned(mutatingConfigurations, 'shop', 'team');
    const { name, namespace, path } = webhooks[0].clientConfig.service;
    const call = async (links, agent = false) => {
      const { status, text } = await send({
        port,
        agent,
        path,
        servername: `${name}.${namespace}.svc`,
        ca: Buffer.from(webhooks[0].clientConfig.caBundle, 'base64'),
        ...(links.length > 0 && { cert: pemOf(links), key: links[0].key }),
        body: {},
      });
      // A caller that is let in gets a 400 for its empty review.
      return status === 403 ? /\((.*)\)/.exec(text)[1] : status;
    };
    for (const [links, expected] of [
      [[leaf, intermediate], 400],
      [[], 'none was sent'],
      [[leaf], 'UNABLE_TO_VERIFY_LEAF_SIGNATURE'],
      [[client(next), next], 'UNABLE_TO_VERIFY_LEAF_SIGNATURE'],
      [[client(root, { until: Date.now() - 1000 })], 'CERT_HAS_EXPIRED'],
      [[certify('server', root, usage(asn.id_kp_serverAuth))], 'INVALID_PURPOSE'],
    ])
      expect(await call(links)).to.equal(expected);

    const load = steadily(async () => expect(await cluster.admittedLabels()).to.eql({ team: 'yes' }));
    const agent = new https.Agent({ keepAlive: true });
    const successor = [client(next)];
    try {
      await writeFile(caFile, pemOf([next, root]).slice(0, -100));
      await eventually(() => expect(operator.log).to.include('damaged or incomplete'));
      await load.pass();
      await writeFile(caFile, pemOf([next, root]));
      await eventually(async () => expect(await call(successor, agent)).to.equal(400));
      await load.pass();
      await writeFile(caFile, root.pem);
      await eventually(async () => expect(await call(successor, agent)).to.be.a('string'));
    } finally {
      agent.destroy();
      await load.stop();
    }
    expect(load.failures).to.eql([]);
  });

  it('stops being Ready when the file loses the CA, and recovers without the flag', async () => {
    await writeFile(caFile, next.pem);
    await refusal('team', 'UNABLE_TO_VERIFY_LEAF_SIGNATURE');
    expect((await rejection(cluster.admittedLabels())).message).to.include('refused the client certificate');

    expect(await systemConfigurations()).to.have.length(1);
    expect(await operator.stop()).to.equal(0);
    operator.args = [PLUGINS];
    await operator.start();
    await cluster.ready('shop');
    expect(await cluster.admittedLabels()).to.eql({ team: 'yes' });
    await eventually(async () => expect(await systemConfigurations()).to.eql([]));
  });
});
