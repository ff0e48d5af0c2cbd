import { readFileSync } from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { freePort } from '../../hack/control-plane/index.js';
import { webhookSets } from '../../src/kube/sets.js';
import {
  configMaps,
  crds,
  mutatingConfigurations,
  resource,
  secrets,
  services,
} from '../../src/kube/resources.js';
import { balancer } from '../support/backend.js';
import { startRotation } from '../support/certificates.js';
import { conditionOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection, steadily } from '../support/wait.js';
import { labelling } from '../support/webhooks.js';
import { BACKEND, GROUP, restore, STORED } from '../upgrade/state.js';

describe('upgrades', () => {
  const t = useCluster();

  it('takes over what release 4f64c3a stored, replaces no certificate and fails no request', async () => {
    const { cluster } = t;
    const state = JSON.parse(readFileSync(new URL('../upgrade/4f64c3a.json', import.meta.url), 'utf8'));
    const externalPort = await freePort();
    const replicas = [];
    t.finally(
      await balancer('127.0.0.1', externalPort, () =>
        replicas.map(({ webhookPort }) => ({ port: webhookPort })),
      ),
    );
    await cluster.namespace(BACKEND.namespace);
    await cluster.client.create(services, {
      metadata: BACKEND,
      spec: { type: 'ExternalName', externalName: 'localhost' },
    });
    await restore(cluster, state, externalPort);
    t.finally(() => cluster.delete(crds, { metadata: { name: `gadgets.${GROUP}` } }));
    const stored = async () => {
      const lists = STORED.slice(2, -1).flatMap((kind) =>
        ['released', 'suspended'].map((set) => cluster.owned(kind, set)),
      );
      return (await Promise.all(lists))
        .flat()
        .map(({ metadata, data }) => [metadata.name, metadata.uid, data]);
    };
    const before = await stored();

    // This one stands in for the old replicas: it serves what is stored, and writes nothing.
    replicas.push(await t.replica({ externalPort, args: ['--controllers=typecheck'] }));
    const at = (version) => resource(`${GROUP}/${version}`, 'Gadget', 'gadgets');
    const request = async () => {
      expect(await cluster.admittedLabels()).to.eql({ hosted: 'yes', shared: 'yes', paused: 'yes' });
      const denial = await rejection(
        cluster.admit(configMaps, { metadata: { name: 'bad', namespace: 'default' } }),
      );
      expect(denial.message).to.include('no bad names');
      expect((await cluster.client.get(at('v1'), 'one')).spec).to.eql({ size: 3 });
    };
    await eventually(() => cluster.apply(at('v2'), { metadata: { name: 'one' }, spec: { replicas: 3 } }));
    await eventually(request);
    const load = steadily(request);
    t.defer(load.stop);

    const upgraded = await t.replica({ externalPort });
    replicas.push(upgraded);
    for (const name of ['released', 'suspended']) {
      // A new generation, so that Ready is the new replica's own word.
      await cluster.patch(
        webhookSets,
        { metadata: { name } },
        { spec: { certificates: { settleTime: '400ms' } } },
      );
      const { status } = await cluster.ready(name);
      expect(status.webhooks.map(({ holder }) => holder)).to.satisfy((all) =>
        all.every((one) => one === upgraded.identity),
      );
    }
    await load.pass();
    expect(await stored()).to.eql(before);
    expect(before.filter(([, , data]) => data?.['tls.crt'])).to.have.length(8);

    await (
      await startRotation(cluster, 'suspended')
    )();
    await load.pass();
    expect((await load.stop()).failures).to.eql([]);
  });

  for (const [what, change] of [
    ['field', (webhook) => ({ ...webhook, futureField: true, timeoutSeconds: 7 })],
    ['backend', ({ defaults, ...webhook }) => ({ ...webhook, futureBackend: {} })],
  ]) {
    it(`leaves alone a set with a ${what} of a newer release, apart from disabled, until its record is deleted`, async () => {
      const { cluster } = t;
      const externalPort = await freePort();
      let operator = await t.replica({ externalPort });
      t.finally(await balancer('127.0.0.1', externalPort, () => [{ port: operator.webhookPort }]));
      await cluster.live('newer', [labelling('future'), labelling('sibling')]);
      const objects = () =>
        Promise.all(
          [mutatingConfigurations, services, secrets].map((kind) => cluster.owned(kind, 'newer', 'future')),
        );
      const before = await objects();

      const [object] = await cluster.owned(configMaps, 'newer');
      const key = 'accepted.v1.json.gz';
      const record = JSON.parse(gunzipSync(Buffer.from(object.binaryData[key], 'base64')).toString());
      record.entries[0].current = change(record.entries[0].current);
      const newer = await cluster.patch(configMaps, object, {
        binaryData: { [key]: gzipSync(JSON.stringify(record)).toString('base64') },
      });

      await cluster.reason('newer', 'future', 'Accepted', 'Unsupported');
      await cluster.reason('newer', 'future', 'Registered', 'Unsupported');
      const { message } = await cluster.reason('newer', 'sibling', 'Ready', 'Unsupported');
      expect(message).to.include('webhook future').and.include(object.metadata.name);
      expect(conditionOf((await cluster.getSet('newer')).status, 'Ready').reason).to.equal('Unsupported');
      expect(await objects()).to.eql(before);
      expect(await cluster.admittedLabels()).to.have.keys('future', 'sibling');
      expect(operator.entries().filter(({ level }) => level === 'error')).to.eql([]);

      // A replica that starts now serves what it can read.
      await operator.stop();
      operator = await t.replica({ externalPort });
      const edited = labelling('future', 'edited');
      await cluster.applySet('newer', [{ ...edited, disabled: true }, labelling('sibling', 'edited')]);
      await cluster.reason('newer', 'future', 'Registered', 'Disabled');
      await cluster.reason('newer', 'sibling', 'Accepted', 'Unsupported');
      await eventually(async () => expect(await cluster.admittedLabels()).to.eql({ sibling: 'yes' }));
      const [kept] = await cluster.owned(configMaps, 'newer');
      // The garbage collector takes the disabled webhook's configuration off its owners.
      expect([kept.metadata.uid, kept.binaryData]).to.eql([newer.metadata.uid, newer.binaryData]);
      expect(kept.metadata.annotations).to.eql(newer.metadata.annotations);

      await cluster.delete(configMaps, kept);
      await cluster.live('newer', [edited, labelling('sibling')]);
      expect(await cluster.admittedLabels()).to.include({ future: 'edited' });
    });
  }
});
