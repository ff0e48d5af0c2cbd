import { expect } from 'chai';
import {
  admissionPolicies,
  configMaps,
  crds,
  namespaces,
  policyBindings,
  resource,
  secrets,
} from '../../src/kube/resources.js';
import { NAMESPACE } from '../support/cluster.js';
import { ApiProxy } from '../support/proxy.js';
import { entryOf } from '../support/status.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection, steadily } from '../support/wait.js';
import { ON_CONFIGMAPS } from '../support/webhooks.js';

const rbac = (kind) => resource('rbac.authorization.k8s.io/v1', kind, `${kind.toLowerCase()}s`);

describe('an edit of a policy', () => {
  const t = useCluster();
  const admit = (verdict) => t.cluster.admittedLabels('default', { verdict });
  const judging = (policy, more = {}) => ({
    name: 'judge',
    type: 'Validating',
    rules: ON_CONFIGMAPS,
    objectSelector: { matchExpressions: [{ key: 'verdict', operator: 'Exists' }] },
    policy,
    ...more,
  });
  const requiring = (value) => ({
    validations: [{ expression: `object.metadata.labels.verdict == ${value}`, message: 'judged bad' }],
  });
  const namesOf = async (resource, set) =>
    (await t.cluster.owned(resource, set)).map(({ metadata }) => metadata.name);

  it('misjudges no request when the policy and its binding both change', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    await t.replica({ kubeconfig: proxy.kubeconfig });
    const namespace = await cluster.namespace();
    const reading = async (resource, name) => {
      await cluster.client.create(resource, { metadata: { name, namespace, labels: { [name]: 'good' } } });
      return judging({
        ...requiring(`params.metadata.labels.${name}`),
        paramKind: { apiVersion: 'v1', kind: resource.kind },
        paramRef: { name, namespace },
      });
    };
    const edits = {
      'gets params': await reading(configMaps, 'first'),
      'reads others of the same kind': await reading(configMaps, 'second'),
      'reads another kind': await reading(secrets, 'third'),
    };
    const plain = await cluster.live('params', [judging(requiring("'good'"))]);
    const load = steadily(async () => {
      await admit('good');
      expect((await rejection(admit('bad'))).message).to.include('judged bad');
    });
    t.defer(load.stop);

    for (const [what, webhook] of Object.entries(edits)) {
      // The API server compiles policies once a second, and must get to see this one without its binding's write.
      let first;
      proxy.intercept = ({ method, path, query, at }, response) =>
        method !== 'GET' &&
        !query.has('dryRun') &&
        path.includes(policyBindings.plural) &&
        at - (first ??= at) < 1500 &&
        response.writeHead(500).end();
      await cluster.live('params', [webhook]);
      await load.pass();
      expect(load.failures.slice(0, 1), what).to.eql([]);
    }

    // Suspended halfway, one pair goes on judging.
    const standIn = async () =>
      (await namesOf(policyBindings, 'params')).map((name) => name.includes('-next-'));
    await cluster.applySet('params', [edits['gets params']]);
    await eventually(async () => expect(await standIn()).to.include(true));
    await cluster.live('params', [edits['gets params']], { suspend: true });
    expect(await standIn()).to.have.length(1);
    await load.pass();
    await cluster.live('params', [edits['gets params']]);
    await eventually(async () => {
      for (const resource of [admissionPolicies, policyBindings])
        expect(await namesOf(resource, 'params')).to.eql([entryOf(plain, 'judge').configurationName]);
    });
    await load.pass();
    expect((await load.stop()).failures).to.eql([]);
  });

  it('denies no good request when its params get a kind that is new to the API server', async () => {
    const { cluster } = t;
    await t.replica();
    const reading = (apiVersion, kind) =>
      judging({
        ...requiring('params.metadata.name'),
        paramKind: { apiVersion, kind },
        paramRef: { name: 'good' },
      });
    const metadata = { name: 'young-params' };
    const grant = {
      apiGroups: ['', 'young.example.com'],
      resources: ['namespaces', 'limits'],
      verbs: ['get', 'list'],
    };
    await cluster.apply(rbac('ClusterRole'), { metadata, rules: [grant] });
    await cluster.apply(rbac('ClusterRoleBinding'), {
      metadata,
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: metadata.name },
      subjects: [{ kind: 'ServiceAccount', name: 'webhookset', namespace: NAMESPACE }],
    });
    // To find this kind, the API server lists all kinds, and keeps that list for up to 30 s.
    await cluster.client.create(namespaces, { metadata: { name: 'good' } });
    await cluster.live('young', [reading('v1', 'Namespace')]);
    await eventually(async () => expect((await rejection(admit('bad'))).message).to.include('judged bad'));
    const load = steadily(async () => {
      await admit('good');
      expect((await rejection(admit('bad'))).message).to.include('judged bad');
    });
    t.defer(load.stop);

    const limits = resource('young.example.com/v1', 'Limit', 'limits');
    await cluster.apply(crds, {
      metadata: { name: 'limits.young.example.com' },
      spec: {
        group: 'young.example.com',
        scope: 'Cluster',
        names: { kind: limits.kind, plural: limits.plural },
        versions: [
          { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
        ],
      },
    });
    await eventually(() => cluster.apply(limits, { metadata: { name: 'good' } }));
    await cluster.live('young', [reading(limits.apiVersion, limits.kind)]);
    await load.pass();
    expect((await load.stop()).failures.slice(0, 1)).to.eql([]);
  });

  it('stops enforcing when the set is suspended during a step back to Shadow', async () => {
    const { cluster } = t;
    await t.replica();
    await cluster.live('back', [judging(requiring("'good'"))]);
    await rejection(admit('bad'));
    const shadow = [judging(requiring("'good'"), { mode: 'Shadow' })];
    await cluster.applySet('back', shadow);
    await eventually(async () =>
      expect((await namesOf(policyBindings, 'back')).join()).to.include('-shadow'),
    );
    await cluster.live('back', shadow, { suspend: true });
    expect(await namesOf(policyBindings, 'back')).to.have.length(1);
    await eventually(() => admit('bad'));
  });
});
