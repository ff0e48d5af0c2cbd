import { X509Certificate } from 'node:crypto';
import { expect } from 'chai';
import * as kinds from '../../src/kube/resources.js';
import { decoded } from '../support/backend.js';
import { startRotation } from '../support/certificates.js';
import { NAMESPACE } from '../support/cluster.js';
import { entryOf } from '../support/status.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling, pod, pods, rule } from '../support/webhooks.js';
import { deployments, installChart, RESTART_RBAC } from './chart.js';
import { MINUTE, OPERATOR_PODS, TENANT, withInstallation } from './installation.js';
import { hostedFleet, inNamespaces, withoutFailure } from './load.js';

const CERTIFICATES = { certificates: { settleTime: '10s' } };
const widgets = kinds.resource('example.com/v1', 'Widget', 'widgets');

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
const restartsOf = (found) => found.map(({ status }) => status.containerStatuses[0].restartCount);

describe('real pods', function () {
  let cluster;
  withInstallation(this, (installed) => (cluster = installed));

  async function startExample() {
    await cluster.deployExample();
    await cluster.ready('widgets', 4 * MINUTE);
    await eventually(writeWidget);
  }

  /** Passes through the example's conversion and its mutating and validating webhooks. */
  async function writeWidget(size = 3) {
    const metadata = { name: 'probe', namespace: TENANT };
    const widget = await cluster.admit(widgets, { metadata, spec: { size } });
    expect(widget.spec).to.eql({ size, color: 'grey' });
    expect(widget.metadata.annotations).to.have.property('widgets.example.com/owner');
  }

  /** Resolves once `old` pods are gone, and every EndpointSlice holds just their ready replacements. */
  async function replaced(old) {
    await cluster.rolledOut();
    await cluster.atHome(
      'wait',
      '--for=delete',
      '--timeout=3m',
      ...namesOf(old).map((name) => `pod/${name}`),
    );
    await eventually(async () => {
      const current = namesOf(await cluster.pods());
      expect(current).to.have.length(2);
      const slices = await cluster.client.list({ resource: kinds.endpointSlices, namespace: NAMESPACE });
      for (const { endpoints } of slices.items) {
        const ready = (endpoints ?? []).filter(({ conditions }) => conditions.ready);
        expect(ready.map(({ targetRef }) => targetRef.name)).to.have.members(current);
      }
    }, 3 * MINUTE);
  }

  it('run under Pod Security restricted', async () => {
    expect(restartsOf(await cluster.pods())).to.eql([0, 0]);
    const refusal = await rejection(cluster.admit(pods, pod(NAMESPACE)));
    expect(refusal.message).to.include('violates PodSecurity "restricted');
  });

  it('answer hosted webhooks through ClusterIPs', async () => {
    const fleet = hostedFleet(cluster, 'hosted', 3);
    await fleet.start();
    const services = await cluster.owned(kinds.services, fleet.sets[0]);
    expect(new Set(services.map(({ spec }) => spec.clusterIP)).size).to.equal(3);
    await withoutFailure(fleet.write, () => {});
  });

  it('issue the Secret that the example operator mounts', async () => {
    await startExample();
    await withoutFailure(writeWidget, async () => {
      expect((await rejection(writeWidget(11))).message).to.include('at most 10 replicas');
      await cluster.apply(widgets, { metadata: { name: 'first', namespace: TENANT }, spec: { size: 2 } });
      await eventually(async () =>
        expect((await cluster.client.get(widgets, 'first', TENANT)).status).to.eql({ summary: '2 grey' }),
      );
    });
  });

  it("rotate a CA through the kubelet's volume refresh without a failed request", async () => {
    const fleet = hostedFleet(cluster, 'rotated', 3, CERTIFICATES);
    await Promise.all([fleet.start(), startExample()]);
    const sets = ['widgets', ...fleet.sets];
    const trusted = async (set) => {
      const [{ webhooks }] = await cluster.owned(kinds.mutatingConfigurations, set);
      const bundle = decoded(webhooks[0].clientConfig.caBundle);
      expect(bundle.match(/BEGIN CERTIFICATE/g), `CAs of ${set}`).to.have.length(1);
      return new X509Certificate(bundle).fingerprint256;
    };
    const rotate = async (set) => {
      const old = await trusted(set);
      await cluster.annotate(set, { 'webhookset.dev/rotate-ca': 'once' });
      const done = '--for=jsonpath={.status.lastHandledRotateCA}=once';
      await cluster.kubectl(['wait', `webhookset/${set}`, done, '--timeout=6m']);
      await eventually(async () => expect(await trusted(set)).not.to.equal(old));
    };

    const servers = await cluster.pods('widget-system');
    const writes = [writeWidget, fleet.write];
    let turn = 0;
    await withoutFailure(
      () => writes[turn++ % writes.length](),
      () => Promise.all(sets.map(rotate)),
    );
    const after = await cluster.pods('widget-system');
    expect(namesOf(after)).to.eql(namesOf(servers));
    expect(restartsOf(after)).to.eql([0]);
  });

  it('restart a server that never reloads, once for its renewed certificate, without a failed request', async () => {
    await cluster.kubectl(['apply', RESTART_RBAC]);
    const chart = await installChart(cluster);
    try {
      await cluster.applySet('chart', [chart.webhook], CERTIFICATES);
      await cluster.ready('chart', 4 * MINUTE);
      const rolledOut = () =>
        cluster.kubectl([
          'rollout',
          'status',
          `deployment/${chart.name}`,
          `--namespace=${TENANT}`,
          '--timeout=3m',
        ]);
      await rolledOut();
      const write = (name = 'probe') =>
        cluster.admit(kinds.configMaps, { metadata: { name, namespace: TENANT, labels: chart.labels } });
      await eventually(async () =>
        expect((await rejection(write('denied'))).message).to.include('denied the request'),
      );
      const [old, before] = [await cluster.pods(TENANT), entryOf(await cluster.getSet('chart'), 'chart')];

      await withoutFailure(write, async () => {
        const rotated = await startRotation(cluster, 'chart');
        await rotated(5 * MINUTE);
        await rolledOut();
        await eventually(async () => {
          expect(namesOf(await cluster.pods(TENANT)))
            .to.have.length(2)
            .and.not.include.members(namesOf(old));
        }, MINUTE);
      });
      const after = entryOf(await cluster.ready('chart'), 'chart');
      expect(after.servedCertificateExpiry)
        .to.equal(after.certificateExpiry)
        .and.not.equal(before.certificateExpiry);
      const { metadata } = await cluster.client.get(deployments, chart.name, TENANT);
      expect(metadata.annotations['deployment.kubernetes.io/revision'], 'rollouts').to.equal('2');
    } finally {
      await cluster.delete(kinds.validatingConfigurations, chart.configuration);
      await cluster.kubectl(['delete', RESTART_RBAC]);
    }
  });

  it('log only JSON, and no error', async () => {
    for (const name of namesOf(await cluster.pods())) {
      const lines = (await cluster.atHome('logs', name)).trimEnd().split('\n');
      expect(lines.filter((line) => !line.startsWith('{') || JSON.parse(line).level === 'error')).to.eql([]);
    }
  });

  it('come back by themselves while their fail-closed Pod webhook is registered', async () => {
    const scope = { namespaceSelector: inNamespaces(NAMESPACE, TENANT), failurePolicy: 'Fail' };
    await cluster.live('pods', [labelling('seen', 'yes', { rules: [rule(['pods'])], ...scope })]);
    const write = async () =>
      expect((await cluster.admit(pods, pod(TENANT))).metadata.labels).to.include({ seen: 'yes' });
    const deletePods = () => cluster.atHome('delete', 'pods', `--selector=${OPERATOR_PODS}`, '--now');
    await eventually(write);

    const old = await cluster.pods();
    await deletePods();
    await replaced(old);
    await eventually(write);

    // A deleted pod may still have answered for its replacement. Here nothing can.
    await cluster.atHome('scale', 'deployment/webhookset', '--replicas=0');
    await deletePods();
    await eventually(async () => expect((await rejection(write())).message).to.include('failed calling'));
    await cluster.atHome('scale', 'deployment/webhookset', '--replicas=2');
    await cluster.rolledOut();
    await eventually(write);
    await cluster.ready('pods', 2 * MINUTE);
  });

  it('carry SERVICES hosted Services through a rolling restart without a failed request', async () => {
    const fleet = hostedFleet(cluster, 'restarted', cluster.settings.services);
    await fleet.start();
    const services = await cluster.client.list({ resource: kinds.services, namespace: NAMESPACE });
    console.log(`      ${services.items.length} Services, ${cluster.settings.services} of them under load`);
    const old = await cluster.pods();
    await withoutFailure(fleet.write, async () => {
      await cluster.atHome('rollout', 'restart', 'deployment/webhookset');
      await replaced(old);
    });
    expect(restartsOf(await cluster.pods())).to.eql([0, 0]);
    for (const set of fleet.sets) await cluster.ready(set, 3 * MINUTE);
  });

  it('leave nothing behind when uninstalled', async () => {
    expect(await cluster.traces()).not.to.be.empty;
    await cluster.undeploy();
    expect(await cluster.traces()).to.eql([]);
  });
});
