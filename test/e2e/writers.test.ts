import { expect } from 'chai';
import { recordName } from '../../src/api/names.js';
import { webhookSets } from '../../src/kube/sets.js';
import * as kinds from '../../src/kube/resources.js';
import { Backend } from '../support/backend.js';
import { NAMESPACE } from '../support/cluster.js';
import { ApiProxy } from '../support/proxy.js';
import { entryOf } from '../support/status.js';
import { useCluster, useOperator } from '../support/suite.js';
import { constantly, eventually } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS, rule, served } from '../support/webhooks.js';

const { mutatingConfigurations, admissionPolicies, policyBindings, services, leases, configMaps, secrets } =
  kinds;

const policy = (name, more = {}) => ({
  name,
  type: 'Validating',
  rules: ON_CONFIGMAPS,
  policy: { validations: [{ expression: 'true' }] },
  ...more,
});

describe('drift', () => {
  const t = useOperator();
  const replace = (path, value) => [{ op: 'add', path, value }];
  const essence = ({ metadata: { labels }, webhooks, spec }) => ({
    labels,
    webhooks,
    spec: spec?.holderIdentity ?? spec,
  });

  it('is repaired in configurations, policies, Services, Secrets and Leases', async () => {
    const { cluster } = t;
    await cluster.live('drift', [labelling('hosted'), policy('cel')]);
    const cases = [
      [mutatingConfigurations, replace('/webhooks/0/failurePolicy', 'Ignore')],
      [mutatingConfigurations, replace('/webhooks/0/clientConfig/caBundle', 'Cg==')],
      [mutatingConfigurations, replace('/webhooks/0/clientConfig/service/name', 'elsewhere')],
      [
        mutatingConfigurations,
        replace('/webhooks/0/namespaceSelector', {
          matchExpressions: [{ key: 'never', operator: 'Exists' }],
        }),
      ],
      [mutatingConfigurations, replace('/webhooks', [])],
      [mutatingConfigurations, replace('/metadata/labels', {})],
      [mutatingConfigurations],
      [admissionPolicies, replace('/spec/validations/0/expression', '1 == 1')],
      [admissionPolicies],
      [policyBindings, replace('/spec/validationActions', ['Audit'])],
      [policyBindings],
      [services, replace('/spec/externalName', 'elsewhere.localhost')],
      [services, replace('/metadata/labels', {})],
      [services],
      [secrets, replace('/metadata/labels', {})],
      [leases, replace('/spec/holderIdentity', 'nobody')],
      [leases, replace('/metadata/labels', {})],
      [leases],
    ];
    for (const [kind, patch] of cases) {
      const webhook = kind.kind.includes('Policy') ? 'cel' : 'hosted';
      const [before] = await cluster.owned(kind, 'drift', webhook);
      await (patch ? cluster.patch(kind, before, patch) : cluster.delete(kind, before));
      await eventually(async () => {
        const [after] = await cluster.owned(kind, 'drift', webhook);
        expect(after && essence(after), `${kind.kind} ${JSON.stringify(patch)}`).to.eql(essence(before));
      });
    }
    await cluster.ready('drift');
    await eventually(async () =>
      expect((await cluster.events('drift')).map(({ reason }) => reason)).to.include('Repaired'),
    );
  });

  it('is repaired in the status, and in the record of the last good version', async () => {
    const { cluster } = t;
    await cluster.live('record', [labelling('hosted', 'good')]);
    await cluster.applySet('record', [
      labelling('hosted', 'bad', { matchConditions: [{ name: 'typo', expression: '(' }] }),
    ]);
    await cluster.reason('record', 'hosted', 'Accepted', 'InvalidSpec');
    const wiped = await eventually(async () =>
      cluster.client.patch(webhookSets, await cluster.getSet('record'), replace('/status', {}), 'status'),
    );
    expect(wiped.status).not.to.have.any.keys('webhooks', 'conditions');
    await cluster.reason('record', 'hosted', 'Accepted', 'InvalidSpec');

    const read = () => cluster.client.get(configMaps, recordName('record'), NAMESPACE);
    const before = await read();
    await cluster.delete(configMaps, before);
    await eventually(async () => expect((await read())?.binaryData).to.eql(before.binaryData));
    expect(await cluster.admittedLabels()).to.eql({ hosted: 'good' });
  });

  it('is not seen in a selector term that the user removes, adds and removes again', async () => {
    const namespaceSelector = { matchExpressions: [{ key: 'exempt', operator: 'DoesNotExist' }] };
    for (const more of [{ namespaceSelector }, {}, { namespaceSelector }, {}])
      await t.cluster.live('toggle', [labelling('hosted', 'yes', more)]);
    expect((await t.cluster.owned(mutatingConfigurations, 'toggle'))[0].webhooks[0].namespaceSelector).to.eql(
      {},
    );
  });

  it('is repaired more slowly, and its author named, when it keeps coming back', async () => {
    const { cluster } = t;
    await cluster.live('fight', [labelling('hosted')]);
    const [configuration] = await cluster.owned(mutatingConfigurations, 'fight');
    const rival = constantly(
      () =>
        cluster.patch(
          mutatingConfigurations,
          configuration,
          replace('/webhooks/0/timeoutSeconds', 3),
          'stubborn-controller',
        ),
      1,
    );
    t.defer(rival.stop);
    expect((await cluster.reason('fight', 'hosted', 'Registered', 'Contested')).message).to.include(
      '"stubborn-controller"',
    );
  });
});

describe('write requests', () => {
  const t = useCluster();

  const quiet = (proxy) =>
    eventually(async () => {
      const from = proxy.requests.length;
      await proxy.heartbeats();
      expect(proxy.writes(from)).to.eql([]);
    });

  it('are only Lease renewals in steady state and after a restart, whatever is omitted, empty or broken', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    const replica = await t.replica({ kubeconfig: proxy.kubeconfig });
    const backend = (await Backend.start(t)).follow();
    const empties = {
      rules: [],
      matchConditions: [],
      namespaceSelector: { matchLabels: {}, matchExpressions: [] },
      objectSelector: { matchExpressions: [{ key: 'a', operator: 'Exists', values: [] }] },
    };
    await cluster.live('bare', [
      labelling('hosted'),
      labelling('empty', 'yes', { ...empties, lockoutGuard: { mode: 'Disabled' } }),
      served('allow', backend, { type: 'Validating' }),
      { name: 'no-rules', type: 'Validating', url: 'https://localhost:1', readiness: 'None' },
      policy('cel', {
        rules: [rule(['*'], ['CREATE'], '*')],
        policy: { validations: [{ expression: 'true', message: '' }], variables: [] },
      }),
    ]);
    await cluster.applySet('unwell', [
      served('missing', { reference: { namespace: 'nowhere', name: 'nothing' } }),
    ]);
    await cluster.reason('unwell', 'missing', 'CertificateReady', 'NamespaceMissing');
    await quiet(proxy);

    const from = proxy.requests.length;
    await replica.stop();
    await replica.start();
    await proxy.heartbeats();
    await proxy.heartbeats();
    expect(proxy.writes(from)).to.eql([]);
  });

  it('stop within two rounds when a platform keeps appending selector terms', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    const replica = await t.replica({ kubeconfig: proxy.kubeconfig });
    const own = { key: 'team', operator: 'NotIn', values: ['none'] };
    const added = { key: 'control-plane', operator: 'DoesNotExist' };
    const terms = async () =>
      (await cluster.owned(mutatingConfigurations, 'managed'))[0]?.webhooks[0].namespaceSelector
        .matchExpressions;
    const platform = constantly(async () => {
      const [configuration] = await cluster.owned(mutatingConfigurations, 'managed');
      if (configuration?.webhooks[0].namespaceSelector.matchExpressions.length !== 1) return;
      await cluster.client.patch(mutatingConfigurations, configuration, [
        { op: 'add', path: '/webhooks/0/namespaceSelector/matchExpressions/-', value: added },
      ]);
    }, 1);
    t.defer(platform.stop);
    const writes = () =>
      proxy
        .writes()
        .filter((write) => write.startsWith('PUT') && write.includes('mutatingwebhookconfigurations'));

    const webhook = labelling('hosted', 'yes', { namespaceSelector: { matchExpressions: [own] } });
    await cluster.applySet('managed', [webhook]);
    await cluster.until('managed', (set) =>
      expect(entryOf(set, 'hosted').selectorAdditions).to.eql(['!control-plane']),
    );
    await replica.stop();
    await replica.start();
    await proxy.heartbeats();
    expect(writes()).to.have.length(1);
    expect(await terms()).to.eql([own, added]);

    await cluster.live('managed', [{ ...webhook, timeoutSeconds: 5 }]);
    expect(await terms()).to.eql([own, added]);
    expect(writes()).to.have.length(2);
  });
});
