import { expect } from 'chai';
import { resource, secrets } from '../../src/kube/resources.js';
import { parseKeyPair } from '../../src/pki/certificate.js';
import { issueLeaf } from '../../src/pki/issue.js';
import { Backend, decoded } from '../support/backend.js';
import { caSecret } from '../support/certificates.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { QUICK, served } from '../support/webhooks.js';

const deployments = resource('apps/v1', 'Deployment', 'deployments');
const RBAC = ['-f', 'config/components/restart/rbac.yaml'];

describe('tls.restart', () => {
  const t = useCluster();
  const labels = { app: 'server' };
  const deploy = ({ reference }) =>
    t.cluster.client.create(deployments, {
      metadata: { name: 'server', namespace: reference.namespace },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'app' }] } },
      },
    });
  const workload = ({ reference }) => t.cluster.client.get(deployments, 'server', reference.namespace);
  const restarts = async (backend) => (await workload(backend)).metadata.generation - 1;
  const restarting = (name, backend, after) =>
    served(name, backend, {
      tls: { secretName: backend.secretName, restart: { kind: 'Deployment', name: 'server', after } },
    });

  it('says what to grant, and restarts once for each certificate that is not loaded, also across a failover', async () => {
    const { cluster } = t;
    const first = await t.replica();
    const [stuck, prompt] = [await Backend.start(t), (await Backend.start(t)).follow()];
    for (const backend of [stuck, prompt]) await deploy(backend);
    const renew = async (backend) => cluster.delete(secrets, await backend.secret());
    const webhooks = [
      restarting('stuck', stuck, '2s'),
      restarting('twin', stuck, '2s'),
      restarting('prompt', prompt, '20s'),
    ];

    await cluster.applySet('restart', webhooks, QUICK);
    await stuck.reload();
    await cluster.ready('restart');
    await cluster.until('restart', (set) =>
      expect(conditionOf(entryOf(set, 'prompt'), 'CertificateReady').message).to.include(
        'get and patch on deployments',
      ),
    );
    await Promise.all([renew(stuck), renew(prompt)]);
    const { message } = await cluster.reason('restart', 'stuck', 'CertificateReady', 'Forbidden');
    expect(message).to.include('config/components/restart');

    await cluster.kubectl(['apply', ...RBAC]);
    t.finally(() => cluster.kubectl(['delete', ...RBAC]));
    await cluster.reason('restart', 'stuck', 'CertificateReady', 'ReloadPending');
    const { template } = (await workload(stuck)).spec;
    expect(template.metadata).to.deep.include({ labels });
    expect(template.metadata.annotations).to.have.keys('kubectl.kubernetes.io/restartedAt');

    await first.stop();
    await t.replica();
    // A new generation, so that the condition is the new replica's.
    await cluster.applySet('restart', webhooks, { certificates: { settleTime: '400ms' } });
    await cluster.reason('restart', 'stuck', 'CertificateReady', 'ReloadPending');
    expect(await restarts(stuck)).to.equal(1);

    await renew(stuck);
    await eventually(async () => expect(await restarts(stuck)).to.equal(2));
    await stuck.reload();
    await cluster.reason('restart', 'stuck', 'CertificateReady', 'Issued');
    expect([await restarts(stuck), await restarts(prompt)]).to.eql([2, 0]);

    await cluster.delete(deployments, await workload(stuck));
    await renew(stuck);
    expect(
      (await cluster.reason('restart', 'stuck', 'CertificateReady', 'RestartFailed')).message,
    ).to.include('does not exist');
  });

  it('restarts a server that has loaded a certificate which is not valid yet', async () => {
    const { cluster } = t;
    await cluster.kubectl(['apply', ...RBAC]);
    t.defer(() => cluster.kubectl(['delete', ...RBAC]));
    await t.replica();
    const backend = await Backend.start(t);
    await deploy(backend);
    await cluster.applySet('early', [restarting('own', backend, '2s')], QUICK);
    await backend.reload();
    await cluster.ready('early');

    const { data } = await caSecret(cluster, 'early');
    const ca = parseKeyPair(decoded(data['tls.crt']), decoded(data['tls.key']));
    const term = { now: Date.now() + 17 * 3_600_000, lifetime: 86_400_000 };
    const { certificate, key } = await issueLeaf(ca, [backend.serverName], term);
    backend.servers[0].serve({ cert: certificate.pem, key });
    await cluster.delete(secrets, await backend.secret());
    await eventually(async () => expect(await restarts(backend)).to.equal(1));
  });
});
