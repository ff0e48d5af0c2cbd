import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../../hack/control-plane/index.js';
import { startRotation } from '../support/certificates.js';
import { Tenant } from '../support/tenants.js';
import { eventually, rejection } from '../support/wait.js';
import { pod, pods } from '../support/webhooks.js';
import { MINUTE, TENANT, withInstallation } from './installation.js';
import { withoutFailure } from './load.js';

const SAMPLE = join(ROOT, 'config/samples/tenant');
const NAME = 'pinned-images';
const [TEAM, NEIGHBOUR] = [`${TENANT}-team`, `${TENANT}-neighbour`];
const LABELS = { 'webhookset.dev/demo': 'true', 'pod-security.kubernetes.io/warn': 'restricted' };

describe("a tenant's own server", function () {
  const admins = {};
  let cluster, team, before;

  after(async () => {
    for (const admin of Object.values(admins)) admin.client.transport.close();
    if (cluster) await cluster.kubectl(['delete', 'namespace', TEAM, NEIGHBOUR, '--ignore-not-found']);
  });

  withInstallation(this, async (installed) => {
    cluster = installed;
    for (const name of [TEAM, NEIGHBOUR]) await cluster.namespace(name, LABELS);
    for (const name of [TEAM, NEIGHBOUR, TENANT])
      admins[name] = Object.assign(new Tenant(await cluster.serviceAccount(name, 'admin')), { name });
    team = admins[TEAM];
    await cluster.kubectl(['apply', `--filename=${SAMPLE}/grant.yaml`]);
    before = await cluster.traces();

    const input = readFileSync(join(SAMPLE, 'team.yaml'), 'utf8')
      .replaceAll('namespace: blue', `namespace: ${TEAM}`)
      .replace('node:24-slim', cluster.settings.image);
    await team.kubectl(['apply', '--warnings-as-errors', '--filename=-'], { input });
    await team.kubectl(['wait', '--for=condition=Ready', `namespacedwebhookset/${NAME}`, '--timeout=4m']);
  });

  const create = (image, namespace = TEAM) =>
    admins[namespace].admit(pods, pod(namespace, 'probe', { containers: [{ name: 'app', image }] }));
  const refusal = async (image) => (await rejection(create(image))).message;
  const rolledOut = () => team.kubectl(['rollout', 'status', `deployment/${NAME}`, '--timeout=3m']);

  it('is Ready with only the admin role, and acts in its namespace and nowhere else', async () => {
    expect(await refusal('app:latest')).to.include('denied the request: pin the image app:latest');
    await create('app:1');
    // One has the same grant, and one has none.
    for (const namespace of [NEIGHBOUR, TENANT]) await create('app:latest', namespace);
    expect((await rejection(team.kubectl(['get', 'webhooksets']))).message).to.include('Forbidden');
  });

  it("judges the Pods of the namespace's workloads", async () => {
    await team.kubectl(['create', 'deployment', 'loose', '--image=app']);
    await eventually(async () =>
      expect((await team.events()).map(({ message }) => message).join()).to.include('pin the image app'),
    );
    await team.kubectl(['delete', 'deployment', 'loose']);
  });

  it('goes through a CA rotation and a rolling restart without a failed request', async () => {
    await rolledOut();
    await withoutFailure(
      () => create('app:1'),
      async () => {
        const rotated = await startRotation(team, NAME);
        await rotated(8 * MINUTE);
        const old = (await team.kubectl(['get', 'pods', `--selector=app=${NAME}`, '--output=name'])).trim();
        await team.kubectl(['rollout', 'restart', `deployment/${NAME}`]);
        await rolledOut();
        await team.kubectl(['wait', '--for=delete', '--timeout=2m', ...old.split('\n')]);
      },
    );
  });

  const stop = async () => {
    await team.kubectl(['scale', `deployment/${NAME}`, '--replicas=0']);
    await eventually(async () => expect(await refusal('app:1')).to.include('failed calling webhook'));
  };

  it('stops no other namespace while it is down, and comes back past its own webhook', async () => {
    await stop();
    await create('app:1', NEIGHBOUR);
    await team.kubectl(['scale', `deployment/${NAME}`, '--replicas=2']);
    await rolledOut();
    await team.ready(NAME, 6 * MINUTE);
    await eventually(() => create('app:1'));
    expect(await refusal('app')).to.include('pin the image');
  });

  it('goes with its namespace, even while it is down', async () => {
    await stop();
    expect(await cluster.traces()).to.have.length.above(before.length);
    await cluster.kubectl(['delete', 'namespace', TEAM, '--timeout=3m']);
    const left = before.filter((name) => name !== `namespace/${TEAM}`);
    await eventually(async () => {
      expect(await cluster.traces()).to.have.members(left);
      expect(await cluster.kubectl(['get', 'webhooksets', '--output=name'])).to.equal('');
    }, 2 * MINUTE);
  });
});
