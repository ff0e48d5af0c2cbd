import { expect } from 'chai';
import { printSet } from '../../../src/cli/reports/status.js';
import { labelling, rule } from '../../support/webhooks.js';
import { command, yamlOf } from './command.js';

const setOf = (exceptions, more = {}) => ({
  apiVersion: 'webhookset.dev/v1alpha1',
  kind: 'WebhookSet',
  metadata: { name: 'shop' },
  spec: {
    webhooks: [
      labelling('team', 'yes', { exceptions: exceptions.map((one) => ({ reason: 'why', ...one })), ...more }),
    ],
  },
});

async function check(set, ...objects) {
  const { status, stdout } = await command(
    `check -o json -f set.yaml${objects.length > 0 ? ' --object objects.yaml' : ''}`,
    { 'set.yaml': yamlOf(set), 'objects.yaml': yamlOf(...objects) },
  );
  return { status, ...JSON.parse(stdout) };
}

describe('exceptions on the command line', () => {
  const onClusterRoles = { rules: [rule(['clusterroles'], ['CREATE'], 'rbac.authorization.k8s.io')] };
  const withParams = {
    type: 'Validating',
    defaults: undefined,
    rules: [rule(['secrets'])],
    policy: {
      validations: [{ expression: 'true' }],
      paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
      paramRef: { name: 'limits' },
    },
  };
  for (const [exception, warning, more] of [
    [{ namespaces: ['a'], expires: '2020-01-01T00:00:00Z' }, 'expired at 2020-01-01T00:00:00Z'],
    [{ names: ['web-*'] }, '"*" is no wildcard'],
    [{ names: ['web-'] }, 'matches no generated name'],
    [{ users: ['system:masters'] }, 'move it to groups'],
    [{ users: ['system:serviceaccount:ci'] }, 'system:serviceaccount:NAMESPACE:NAME'],
    [{ groups: ['system:serviceaccount:ci:deployer'] }, 'move it to users'],
    [{ groups: ['system:authenticated'] }, 'lets every request past'],
    [{ operations: ['*'] }, '"*" is every operation'],
    [{ operations: ['DELETE'] }, 'the rules do not match it'],
    [{ resources: [{ apiGroup: 'apps', resource: 'configmaps' }] }, 'the rules do not match it'],
    [{ workloads: [{ kind: 'Job', name: 'a' }] }, 'the rules do not match it'],
    [{ namespaces: ['a'] }, 'only cluster-scoped resources', onClusterRoles],
    [{ namespaces: ['a'] }, 'params are looked up first', withParams],
  ]) {
    it(`check warns: ${warning}`, async () => {
      const { status, findings } = await check(setOf([exception], more));
      expect([status, findings.map(({ severity }) => severity)]).to.eql([0, ['warning']]);
      expect(findings[0].message).to.include(warning);
    });
  }

  it('check passes sound ones', async () => {
    const users = ['system:serviceaccount:ci:deployer'];
    const groups = ['system:serviceaccounts:ci', 'system:authenticated'];
    const { findings } = await check(setOf([{ users, groups, expires: '2999-01-01T00:00:00Z' }]));
    expect(findings).to.eql([]);
  });

  it('check --object leaves out what they let past, and says where that depends on the user', async () => {
    const set = setOf(
      [
        { namespaces: ['legacy'] },
        { namespaces: ['shop'], names: ['old'] },
        { namespaces: ['over'], expires: '2020-01-01T00:00:00Z' },
        { namespaces: ['ci'], users: ['alice'] },
      ],
      { rules: [rule(['configmaps', 'namespaces'])] },
    );
    const configMap = (namespace, name) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace, name },
    });
    const { objects } = await check(
      set,
      configMap('legacy', 'a'),
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'legacy' } },
      configMap('shop', 'old'),
      configMap('shop', 'new'),
      configMap('over', 'b'),
      configMap('ci', 'c'),
    );
    expect(objects.map(({ effects: [{ changes, notes }] }) => [changes.length > 0, ...notes])).to.eql([
      [false, 'not run: the exception for namespace legacy ("why") lets it past'],
      [false, 'not run: the exception for namespace legacy ("why") lets it past'],
      [false, 'not run: the exception for namespace shop; name old ("why") lets it past'],
      [true],
      [true],
      [true, 'the exception for namespace ci; user alice ("why") is taken not to hold'],
    ]);
  });

  it('check --object follows an exception for a workload', async () => {
    const rules = [rule(['jobs'], ['CREATE'], 'batch')];
    const job = (name) => ({ apiVersion: 'batch/v1', kind: 'Job', metadata: { namespace: 'a', name } });
    const set = setOf([{ workloads: [{ kind: 'Job', name: 'old' }] }], { rules });
    const { objects } = await check(set, job('old'), job('old-2'));
    expect(objects.map(({ effects: [{ changes, notes }] }) => [changes.length > 0, ...notes])).to.eql([
      [false, 'not run: the exception for workload Job/old ("why") lets it past'],
      [true],
    ]);
  });

  it('status lists them, and marks one that no operator has taken out in time', () => {
    const exceptions = [
      { requests: 'user a', reason: 'two\nlines' },
      { requests: 'user b', reason: 'x', expires: '2030-01-04T00:00:00Z' },
      { requests: 'user c', reason: 'x', expires: '2029-12-29T00:00:00Z', expired: true },
      { requests: 'user d', reason: 'x', expires: '2029-12-29T00:00:00Z' },
    ];
    const set = { ...setOf([]), status: { webhooks: [{ name: 'team', exceptions }] } };
    expect(printSet(set, Date.parse('2030-01-01T00:00:00Z')).match(/(! )?exception for .*/g)).to.eql([
      'exception for user a: "two\\nlines", never expires',
      'exception for user b: "x", expires in 3d (2030-01-04T00:00:00Z)',
      '! exception for user c: "x", EXPIRED 3d ago (2029-12-29T00:00:00Z)',
      '! exception for user d: "x", EXPIRED 3d ago (2029-12-29T00:00:00Z), but acts until an operator takes it out',
    ]);
  });
});
