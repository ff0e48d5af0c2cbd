import { expect } from 'chai';
import { toBase64 } from '../../src/common/base64.js';
import { webhookSets } from '../../src/kube/sets.js';
import { resource, secrets } from '../../src/kube/resources.js';
import { foreignCertificate } from '../support/backend.js';
import { caSecret, fingerprints, trusted } from '../support/certificates.js';
import { Chart, KEYS } from '../support/chart.js';
import { entryOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling, QUICK } from '../support/webhooks.js';

const RBAC = ['-f', 'config/components/restart/rbac.yaml'];

describe('fitting an existing server', () => {
  const t = useCluster();

  it('restarts a StatefulSet and a DaemonSet, and gives their webhooks back with no operator running', async () => {
    const { cluster } = t;
    await cluster.kubectl(['apply', ...RBAC]);
    t.finally(() => cluster.kubectl(['delete', ...RBAC]));
    const replica = await t.replica();
    const labels = { app: 'server' };
    const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'app' }] } };
    const install = async (kind, updateStrategy) => {
      const chart = await Chart.install(t);
      const workloads = resource('apps/v1', kind, `${kind.toLowerCase()}s`);
      const metadata = { name: 'server', namespace: chart.backend.reference.namespace };
      await cluster.client.create(workloads, {
        metadata,
        spec: { selector: { matchLabels: labels }, template, updateStrategy },
      });
      return {
        chart,
        webhook: chart.webhook(
          { restart: { kind, name: 'server', after: '0s' } },
          { name: kind.toLowerCase() },
        ),
        edit: (spec) => cluster.patch(workloads, { metadata }, { spec }),
        read: () => cluster.client.get(workloads, metadata.name, metadata.namespace),
      };
    };
    const servers = [await install('StatefulSet'), await install('DaemonSet', { type: 'OnDelete' })];
    const webhooks = servers.map(({ webhook }) => webhook);
    await cluster.applySet('servers', webhooks, QUICK);

    const { message } = await cluster.reason('servers', 'daemonset', 'CertificateReady', 'RestartFailed');
    expect(message).to.include('OnDelete');
    await servers[1].edit({ updateStrategy: { type: 'RollingUpdate' } });
    const cas = fingerprints((await caSecret(cluster, 'servers')).data['ca.crt']);
    for (const { chart, read } of servers) {
      await eventually(async () =>
        expect((await read()).spec.template.metadata.annotations).to.have.keys(
          'kubectl.kubernetes.io/restartedAt',
        ),
      );
      await chart.reload();
      await eventually(async () => expect(await chart.trusted()).to.eql(cas));
    }
    await cluster.ready('servers');

    await replica.stop();
    const kept = () =>
      Promise.all(servers.flatMap(({ chart }) => [chart.backend.secret(), chart.configuration()]));
    const before = await kept();
    await cluster.delete(webhookSets, { metadata: { name: 'servers' } }, { propagationPolicy: 'Foreground' });
    await eventually(async () => {
      expect(await cluster.getSet('servers')).to.equal(undefined);
      expect(await cluster.everythingOf('servers')).to.have.length(servers.length);
    });
    expect(await kept()).to.eql(before);
    for (const { chart } of servers) await (await chart.load()).finish();
  });

  it('serves a hosted webhook with tls.keys, from an issued Secret and from a followed one', async () => {
    const { cluster } = t;
    await t.replica();
    const followed = { source: 'Secret', secretName: cluster.unique('theirs'), keys: KEYS };
    const webhooks = [
      labelling('issued', 'yes', { tls: { keys: KEYS } }),
      labelling('followed', 'yes', { tls: followed }),
    ];
    await cluster.applySet('keyed', webhooks, QUICK);
    const waiting = await cluster.until('keyed', (set) =>
      expect(entryOf(set, 'followed')).to.include.keys('serviceName', 'secretNamespace'),
    );
    const { serviceName, secretNamespace: namespace } = entryOf(waiting, 'followed');
    const { ca, cert, key } = await foreignCertificate([`${serviceName}.${namespace}.svc`]);
    const theirs = await cluster.client.create(secrets, {
      metadata: { name: followed.secretName, namespace },
      data: { ca: toBase64(ca), cert: toBase64(cert), key: toBase64(key) },
    });
    t.finally(() => cluster.delete(secrets, theirs));

    const { secretName } = entryOf(await cluster.ready('keyed'), 'issued');
    const { data } = await cluster.client.get(secrets, secretName, namespace);
    expect(data).to.have.keys('cert', 'key', 'ca', 'tls.crt', 'tls.key', 'ca.crt');
    expect([data.cert, data.key, data.ca]).to.eql([data['tls.crt'], data['tls.key'], data['ca.crt']]);
    expect(await trusted(cluster, 'keyed', 'followed')).to.eql(fingerprints(toBase64(ca)));
    await eventually(async () =>
      expect(await cluster.admittedLabels()).to.eql({ issued: 'yes', followed: 'yes' }),
    );
  });
});
