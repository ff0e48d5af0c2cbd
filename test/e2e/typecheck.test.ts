import { expect } from 'chai';
import { admissionPolicies, crds, resource } from '../../src/kube/resources.js';
import { AggregatedApi } from '../support/aggregated.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling, pod, pods } from '../support/webhooks.js';
import { crd, integers, on, policy } from '../unit/typecheck/support.js';

const named = (name, resource, expression, more) => ({ ...policy(on(resource), expression, more), name });

describe('the typecheck controller', () => {
  const t = useOperator();
  const typeChecked = (set, webhook, reason) => t.cluster.reason(set, webhook, 'TypeChecked', reason);
  const warningsOf = async (set, webhook) => entryOf(await t.cluster.getSet(set), webhook).typeWarnings;
  const checksOf = (set, webhook) =>
    t.operator
      .entries()
      .filter((one) => one.message === 'Checking types' && one.set === set && one.webhook === webhook).length;

  it('refuses a new webhook with a mistake in a policy, a match condition or a default', async () => {
    const { cluster } = t;
    const webhooks = (replicas) => [
      named('limit', 'deployments.apps', `object.spec.${replicas} <= 10`),
      labelling('matched', 'yes', { matchConditions: [{ name: 'c', expression: 'has(object.dta)' }] }),
      labelling('number', 1, { objectSelector: { matchLabels: { never: 'set' } } }),
      labelling('fine'),
      { name: 'plain', type: 'Validating', url: 'https://127.0.0.1:1/', readiness: 'None' },
    ];
    await cluster.applySet('typos', webhooks('replica'));
    for (const name of ['limit', 'matched', 'number']) {
      await typeChecked('typos', name, 'TypeMismatch');
      await cluster.reason('typos', name, 'Accepted', 'InvalidSpec');
      const objects = await cluster.everythingOf('typos', name);
      expect(objects.filter((one) => !one.startsWith('Lease'))).to.eql([]);
    }
    for (const name of ['fine', 'plain']) await cluster.reason('typos', name, 'Ready', 'Ready');
    expect(await typeChecked('typos', 'fine', 'TypeChecked')).to.include({ status: 'True' });
    const set = await cluster.until('typos', (found) =>
      expect(entryOf(found, 'plain').typeWarnings).to.have.length(1),
    );
    expect(conditionOf(set.status, 'Ready')).to.include({ status: 'False', reason: 'InvalidSpec' });
    expect(conditionOf(entryOf(set, 'limit'), 'TypeChecked').status).to.equal('False');
    expect(conditionOf(entryOf(set, 'plain'), 'TypeChecked')).to.equal(undefined);
    expect(
      set.status.webhooks.flatMap(({ typeWarnings = [] }) => typeWarnings.map((one) => one.fieldRef)),
    ).to.eql([
      'spec.webhooks[0].policy.validations[0].expression',
      'spec.webhooks[1].matchConditions[0].expression',
      'spec.webhooks[2].defaults[0].value',
      'spec.webhooks[4].rules',
    ]);
    expect(entryOf(set, 'limit').typeWarnings[0].warning).to.match(
      /^apps\/v1 Deployment: 1:13: .*'replicas'\?/,
    );
    await eventually(async () =>
      expect((await t.operator.get('/metrics')).text).to.match(/type_warnings\{.*webhook="limit".*\} 1/),
    );

    await cluster.applySet('typos', webhooks('replicas'));
    await typeChecked('typos', 'limit', 'TypeChecked');
    await typeChecked('typos', 'matched', 'TypeMismatch');
    expect(await warningsOf('typos', 'limit')).to.equal(undefined);
    expect(checksOf('typos', 'matched'), 'checks of a webhook that was not edited').to.equal(1);
  });

  it('refuses an edit that adds a mistake, and keeps the last good version', async () => {
    const { cluster } = t;
    const host = pod(await cluster.namespace());
    host.spec.hostPID = true;
    const without = (field) => `!has(object.spec.${field}) || !object.spec.${field}`;
    const denying = (expression, more) => [named('host', 'pods', expression, more)];
    await cluster.live('denying', denying(without('hostPID')));
    await eventually(() => rejection(cluster.admit(pods, host)));

    const messageExpression = 'string(object.spec.nodeNam)';
    for (const [edit, cause] of [
      [denying(without('hostPid')), "did you mean 'hostPID'?"],
      [denying('!object.spec.?hostPDI.orValue(false)'), "'hostPDI'"],
      [denying('!object.spec.hostProcesses'), "'hostProcesses'"],
      [denying('variables.a', { variables: [{ name: 'a', expression: without('hostIpc') }] }), "'hostIpc'"],
      [
        denying([], { validations: [{ expression: '!object.spec.hostPID', messageExpression }] }),
        "'nodeNam'",
      ],
    ]) {
      await cluster.applySet('denying', edit);
      await cluster.until('denying', ({ status }) => {
        expect(conditionOf(status, 'Ready')).to.include({ status: 'False', reason: 'InvalidSpec' });
        expect(conditionOf(status, 'Ready').message).to.include(cause);
      });
      const [{ spec }] = await cluster.owned(admissionPolicies, 'denying');
      expect(spec.validations[0].expression).to.equal(without('hostPID'));
      await rejection(cluster.admit(pods, host));
    }
    await cluster.live('denying', denying([without('hostPID'), without('ofNewerRelease')]));
  });

  it('judges an edit again when its CRD changes, and unregisters nothing when the CRD outgrows it', async () => {
    const { cluster } = t;
    const group = 'late.example.com';
    const install = (...fields) => cluster.apply(crds, crd('Bat', group, { v1: integers(...fields) }));
    const limit = (...expressions) => named('limit', `bats.${group}`, expressions);
    const bats = resource(`${group}/v1`, 'Bat', 'bats');
    const denies = (spec, text) =>
      eventually(async () => {
        const { message } = await rejection(
          cluster.admit(bats, { metadata: { name: 'b', namespace: 'default' }, spec }),
        );
        expect(message).to.include(text);
      });
    const [small, light] = ['size', 'weight'].map((field) => `object.spec.?${field}.orValue(0) < 5`);
    await cluster.live('late', [limit(small)]);
    await install('size');
    await typeChecked('late', 'limit', 'TypeChecked');

    await cluster.applySet('late', [limit(small, light)]);
    await cluster.reason('late', 'limit', 'Accepted', 'InvalidSpec');
    await install('size', 'weight');
    await cluster.ready('late');

    await install('weight');
    const { message } = await cluster.reason('late', 'limit', 'Ready', 'TypeMismatch');
    expect(message).to.include("undefined field 'size'");
    await denies({ weight: 9 }, '< 5');

    await cluster.applySet('late', [limit('object.spec.weight != 1', light, small)]);
    await denies({ weight: 1 }, '!= 1');
    await cluster.reason('late', 'limit', 'Ready', 'TypeMismatch');
    await install('size', 'weight');
    await cluster.ready('late');
  });

  it('refuses a match condition that would fail every request, and takes one that only mentions its cause', async () => {
    const matching = (name, expression) =>
      labelling(name, 'yes', { matchConditions: [{ name: 'c', expression }] });
    await t.cluster.applySet('conditions', [
      matching('reads', "namespaceObject.metadata.name == 'shop'"),
      matching('mentions', "object.metadata.name == 'namespaceObject.metadata'"),
    ]);
    const { message } = await t.cluster.reason('conditions', 'reads', 'Accepted', 'InvalidSpec');
    expect(message).to.include('namespaceObject is always null');
    await typeChecked('conditions', 'reads', 'TypeMismatch');
    await t.cluster.reason('conditions', 'mentions', 'Ready', 'Ready');
    expect(conditionOf(entryOf(await t.cluster.getSet('conditions'), 'reads'), 'Ready').status).to.equal(
      'False',
    );
  });

  it('checks again just the webhooks that match a CRD that comes, changes and goes', async () => {
    const { cluster } = t;
    const group = 'fresh.example.com';
    const paramKind = { apiVersion: `${group}/v1`, kind: 'Mouse' };
    await cluster.applySet('fresh', [
      named('match', `mice.${group}`, 'object.spec.size > 0'),
      named('params', 'secrets', 'params.spec.size > 0', { paramKind }),
      named('sibling', `rats.${group}`, 'object.spec.size > 0'),
      named('other', 'services', "object.spec.type != ''"),
    ]);
    const both = (reason) =>
      Promise.all(['match', 'params'].map((name) => typeChecked('fresh', name, reason)));
    const [missing] = await both('NotChecked');
    expect(missing.status).to.equal('Unknown');
    expect(missing.message).to.include(`no resource 'mice' is known in group '${group}'`);
    await typeChecked('fresh', 'sibling', 'NotChecked');
    await typeChecked('fresh', 'other', 'TypeChecked');
    const bystanders = () => ['sibling', 'other'].map((name) => checksOf('fresh', name));
    const before = await eventually(() => (expect(bystanders()).not.to.include(0), bystanders()));

    const mice = await cluster.apply(crds, crd('Mouse', group, { v1: integers('size') }, 'mice'));
    await both('TypeChecked');
    await cluster.apply(crds, crd('Mouse', group, { v1: integers('size'), v2: integers('sizes') }, 'mice'));
    await typeChecked('fresh', 'match', 'TypeMismatch');
    const [{ warning }] = await warningsOf('fresh', 'match');
    expect(warning).to.match(/^fresh.example.com\/v2 Mouse: .*did you mean 'sizes'\?/);
    await cluster.delete(crds, mice);
    await both('NotChecked');
    expect(await warningsOf('fresh', 'match')).to.equal(undefined);
    expect(bystanders()).to.eql(before);
  });

  it('checks against an aggregated API, and says so when it is down', async () => {
    const api = await AggregatedApi.start(t);
    await t.cluster.applySet('aggregated', [named('kites', `kites.${api.group}`, 'object.spec.hieght > 0')]);
    await typeChecked('aggregated', 'kites', 'TypeMismatch');
    expect((await warningsOf('aggregated', 'kites'))[0].warning).to.include("did you mean 'height'?");

    await api.goDown();
    await t.cluster.reason('aggregated', 'kites', 'Accepted', 'Accepted');
    await t.cluster.until('aggregated', (set) =>
      expect(conditionOf(entryOf(set, 'kites'), 'TypeChecked').message).to.include(
        `${api.group}/v1 is not available`,
      ),
    );
    await t.cluster.live('unaffected', [named('pods', 'pods', 'has(object.spec.hostPID)')]);
    await typeChecked('unaffected', 'pods', 'TypeChecked');
  });
});
