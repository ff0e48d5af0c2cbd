import { expect } from 'chai';
import { configurationName } from '../../src/api/names.js';
import { webhookSets } from '../../src/kube/sets.js';
import {
  admissionPolicies,
  configMaps,
  mutatingConfigurations,
  policyBindings,
  secrets,
} from '../../src/kube/resources.js';
import { Backend, foreignCertificate } from '../support/backend.js';
import { gadgets } from '../support/crds.js';
import { ApiProxy } from '../support/proxy.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, rule } from '../support/webhooks.js';

describe('registrations', () => {
  const t = useCluster();

  it("follows an edit of a policy's params after the policy was disabled, and after its set was deleted", async () => {
    const { cluster } = t;
    await t.replica();
    const namespace = await cluster.namespace();
    const forbid = (name) =>
      cluster.apply(configMaps, { metadata: { name: 'params', namespace }, data: { name } });
    const create = (name) => cluster.admit(secrets, { metadata: { name, namespace } });
    const webhook = {
      name: 'names',
      type: 'Validating',
      rules: [rule(['secrets'])],
      policy: {
        paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
        paramRef: { name: 'params', namespace },
        validations: [
          { expression: 'object.metadata.name != params.data.name', message: 'that name is taken' },
        ],
      },
    };
    const enforces = async (name) => {
      await cluster.live('params', [webhook]);
      await forbid(name);
      await eventually(async () =>
        expect((await rejection(create(name))).message).to.include('that name is taken'),
      );
    };
    await forbid('first');
    await enforces('first');
    await cluster.live('params', [{ ...webhook, disabled: true }]);
    await eventually(() => create('first'));
    await enforces('second');
    await cluster.deleteSets();
    await eventually(() => create('second'));
    await enforces('third');

    const { items } = await cluster.client.list({
      resource: admissionPolicies,
      labelSelector: '!webhookset.dev/set',
    });
    // The shared cluster may also hold one for another test's kind.
    const pins = items.filter(({ spec }) => spec.paramKind?.kind === 'ConfigMap');
    expect(pins.map(({ metadata }) => metadata.ownerReferences[0].name)).to.eql([
      'webhooksets.webhookset.dev',
    ]);
  });

  it('leaves a conversion that needs nothing of ours on its CRD, and lets its set go, forced or not', async () => {
    const { cluster } = t;
    await t.replica();
    const backend = await Backend.start(t);
    const foreign = await foreignCertificate([backend.serverName]);
    backend.servers[0].serve(foreign);
    await backend.writeSecret(foreign.data);
    const crd = await gadgets(t);
    const converting = (tls) => ({
      name: 'own',
      type: 'Conversion',
      crd: crd.name,
      service: backend.reference,
      tls,
    });
    const bundle = converting({ source: 'Bundle', caBundle: foreign.ca });

    for (const [webhook, forced] of [
      [bundle, false],
      [bundle, true],
      [converting({ source: 'Secret', secretName: backend.secretName }), false],
    ]) {
      const set = await cluster.live('own', [webhook]);
      const stanza = await crd.stanza();
      if (forced) await cluster.annotate('own', { 'webhookset.dev/force-delete': 'true' });
      await cluster.delete(webhookSets, set);
      await eventually(async () => expect(await cluster.getSet('own')).to.equal(undefined));
      await eventually(async () => expect(await cluster.everythingOf('own')).to.be.empty);
      expect(await crd.stanza())
        .to.eql(stanza)
        .and.include({ strategy: 'Webhook' });
    }

    await cluster.live('own', [bundle, labelling('other')]);
    expect((await cluster.live('own', [labelling('other')])).status.webhooks).to.have.length(1);
    expect(await crd.stanza()).to.include({ strategy: 'Webhook' });
    expect(await backend.secret()).to.exist;
  });

  it('fails only the policies while the cluster does not serve them, and recovers by itself', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    proxy.intercept = ({ path }, response) =>
      path.includes('/validatingadmissionpolic') && response.writeHead(404).end();
    await t.replica({ kubeconfig: proxy.kubeconfig });
    const policy = {
      name: 'policy',
      type: 'Validating',
      rules: ON_CONFIGMAPS,
      policy: { validations: [{ expression: 'true' }] },
    };
    await cluster.applySet('partial', [policy, labelling('hosted')]);
    await cluster.reason('partial', 'policy', 'Ready', 'APIUnavailable');
    await cluster.reason('partial', 'hosted', 'Ready', 'Ready');
    proxy.reset();
    await cluster.ready('partial');
    expect(await cluster.owned(policyBindings, 'partial')).to.have.length(1);
  });

  it('sends one dry run for alike registrations, and still refuses each that is invalid or whose name is taken', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    await t.replica({ kubeconfig: proxy.kubeconfig });
    const taken = { metadata: { name: configurationName('alike', labelling('taken')) } };
    await cluster.client.create(mutatingConfigurations, taken);
    t.defer(() => cluster.delete(mutatingConfigurations, taken));
    const invalid = { matchConditions: [{ name: 'typo', expression: 'reqest.dryRun' }] };
    await cluster.applySet('alike', [
      ...['a', 'b', 'taken'].map((name) => labelling(name)),
      ...['c', 'd'].map((name) => labelling(name, 'yes', invalid)),
    ]);

    const reasons = {
      a: 'Accepted',
      b: 'Accepted',
      taken: 'NameConflict',
      c: 'InvalidSpec',
      d: 'InvalidSpec',
    };
    for (const [name, reason] of Object.entries(reasons))
      await cluster.reason('alike', name, 'Accepted', reason);
    const dryRuns = proxy.requests.filter(
      ({ path, query }) => query.has('dryRun') && path.endsWith(mutatingConfigurations.plural),
    );
    expect(dryRuns).to.have.length(3);
  });

  it('disables a webhook while every request slot is taken', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    await t.replica({ kubeconfig: proxy.kubeconfig });
    await cluster.live('urgent', [labelling('urgent')]);

    const held = [];
    proxy.intercept = ({ query }, response) => query.has('dryRun') && held.push(response);
    t.defer(() => held.forEach((response) => response.destroy()));
    const crowd = Array.from({ length: 20 }, (_, index) =>
      labelling(`w${index}`, 'yes', { timeoutSeconds: index + 1 }),
    );
    for (const name of ['crowd-a', 'crowd-b']) await cluster.applySet(name, crowd);
    await eventually(() => expect(held.length).to.be.at.least(16));
    await cluster.applySet('urgent', [labelling('urgent', 'yes', { disabled: true })]);
    await eventually(async () => expect(await cluster.owned(mutatingConfigurations, 'urgent')).to.be.empty);
    expect(
      held.filter(({ destroyed }) => destroyed),
      'requests that timed out first',
    ).to.have.length(0);
  });

  it('disables a webhook while the write of its last edit hangs', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    const replica = await t.replica({ kubeconfig: proxy.kubeconfig });
    await cluster.live('hanging', [labelling('hanging')]);

    const held = [];
    proxy.intercept = ({ method, path }, response) =>
      method === 'PUT' && path.includes(mutatingConfigurations.plural) && held.push(response);
    t.defer(() => held.forEach((response) => response.destroy()));
    await cluster.applySet('hanging', [labelling('hanging', 'yes', { timeoutSeconds: 3 })]);
    await eventually(() => expect(held).to.have.length(1));
    await cluster.applySet('hanging', [labelling('hanging', 'yes', { timeoutSeconds: 3, disabled: true })]);
    await eventually(async () => expect(await cluster.owned(mutatingConfigurations, 'hanging')).to.be.empty);
    expect(replica.log).not.to.include('got no answer');
  });
});
