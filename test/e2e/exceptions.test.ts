import { expect } from 'chai';
import { MAX_COMPILED, MAX_EXCEPTIONS, MAX_GROUPS } from '../../src/api/exceptions/schema.js';
import { guardFor } from '../../src/api/guard.js';
import {
  configMaps,
  namespaces,
  pathOf,
  resource,
  validatingConfigurations,
} from '../../src/kube/resources.js';
import { Backend } from '../support/backend.js';
import { having, samplesOf } from '../support/metrics.js';
import { webhookset } from '../support/replica.js';
import { entryOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { labelling, rule, served } from '../support/webhooks.js';
import { writerFor } from '../support/writer.js';

const priorityClasses = resource('scheduling.k8s.io/v1', 'PriorityClass', 'priorityclasses');
const RULES = [
  rule(['configmaps', 'namespaces'], ['CREATE', 'DELETE']),
  rule(['priorityclasses'], ['CREATE'], 'scheduling.k8s.io'),
];
const NO_GUARD = { lockoutGuard: { mode: 'Disabled' } };
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Each webhook sees only the objects that are labelled for it, so that one denial hides no other. */
const only = (name, more) => ({
  name,
  rules: RULES,
  objectSelector: { matchLabels: { for: name } },
  ...more,
});
const policy = (name, more) =>
  only(name, {
    type: 'Validating',
    policy: { validations: [{ expression: 'false', message: 'denied by the policy' }] },
    ...more,
  });
const hosted = (name, more) => labelling(name, 'yes', only(name, more));
const called = (name, backend, more) => served('deny', backend, only(name, { type: 'Validating', ...more }));

describe('exceptions', () => {
  const t = useOperator();
  let api;
  before(() => void ({ api } = writerFor(t.cluster)));
  after(() => api?.close());

  /** Whether a webhook denies or changes a new object. Any other failure throws. */
  async function acts(webhook, { kind = configMaps, user = 'someone', groups = [], ...metadata }) {
    const { ok, body } = await api.send({
      method: 'POST',
      path: pathOf(kind, metadata.namespace),
      query: { dryRun: 'All' },
      as: { user, groups: ['system:masters', ...groups] },
      body: { metadata: { generateName: 'probe-', labels: { for: webhook }, ...metadata } },
    });
    if (!ok) expect(body.message).to.match(/denied by the (policy|backend)/);
    return !ok || webhook in body.metadata.labels;
  }

  it('let past what they name and nothing else, for every backend, with the guard on or off', async () => {
    const { cluster } = t;
    const [legacy, shop] = [await cluster.namespace(), await cluster.namespace()];
    const odd = `a"] || true || ["\\ '`;
    const unprintable = ['\0\b\f\r', '\u2028😀', '\\u0041', ' &&\n// exceptions\n'];
    const exceptions = [
      { namespaces: [legacy, 'unborn'], reason: 'old' },
      { namespaces: [shop], names: ['special'], reason: 'both' },
      { names: ['anywhere'], reason: 'a name' },
      { users: [odd, ...unprintable], reason: 'a user' },
      { groups: ['oncall', odd], reason: 'a group' },
      { namespaces: ['default'], reason: 'over', expires: '2020-01-01T00:00:00Z' },
    ];
    const backend = (await Backend.start(t)).follow();
    const canary = {
      mode: 'Shadow',
      enforceIn: { key: 'kubernetes.io/metadata.name', values: [legacy, shop] },
    };
    const webhooks = [
      policy('policy', { exceptions }),
      policy('bare-policy', { exceptions, ...NO_GUARD }),
      hosted('hosted', { exceptions, ...NO_GUARD }),
      called('service', backend, { exceptions }),
    ];
    await cluster.live('all', [...webhooks, hosted('canary', { exceptions, ...canary })]);

    const cases = [
      [true, { namespace: shop }],
      [false, { namespace: legacy }],
      [false, { namespace: shop, name: 'special' }],
      [true, { namespace: shop, name: 'special-2' }],
      [true, { namespace: shop, generateName: 'special' }],
      [true, { namespace: 'default', name: 'special' }],
      [false, { namespace: shop, user: odd }],
      [true, { namespace: shop, user: 'a', groups: ['a'] }],
      [true, { namespace: shop, user: 'A' }],
      [false, { namespace: shop, groups: ['x', 'oncall'] }],
      [true, { kind: priorityClasses, name: legacy }],
      [true, { kind: priorityClasses }],
      [false, { kind: priorityClasses, name: 'anywhere' }],
      [false, { kind: namespaces, name: 'unborn' }],
      [true, { kind: namespaces, name: 'other' }],
    ];
    for (const { name } of webhooks) {
      await eventually(async () => expect(await acts(name, { namespace: shop })).to.equal(true));
      for (const [expected, request] of cases)
        expect(await acts(name, request), `${name} ${JSON.stringify(request)}`).to.equal(expected);
    }
    await eventually(async () => expect(await acts('canary', { namespace: shop })).to.equal(true));
    expect(await acts('canary', { namespace: legacy })).to.equal(false);

    // The items of a collection that is deleted have no request.name.
    for (const name of ['policy', 'service']) {
      const labels = { for: name };
      await cluster.client.create(configMaps, { metadata: { name: 'special', namespace: shop, labels } });
      await cluster.client.send({
        method: 'DELETE',
        path: pathOf(configMaps, shop),
        query: { labelSelector: `for=${name}` },
      });
    }

    const set = await cluster.until('all', (found) =>
      expect(entryOf(found, 'hosted').typeWarnings).to.have.length(1),
    );
    expect(entryOf(set, 'hosted').typeWarnings[0].fieldRef).to.equal(
      'spec.webhooks[2].exceptions[5].expires',
    );
    expect(entryOf(set, 'hosted').exceptions.at(-1)).to.eql({
      requests: 'namespace default',
      reason: 'over',
      expires: '2020-01-01T00:00:00Z',
      expired: true,
    });
    const { stdout } = await webhookset(['status', 'all', '--kubeconfig', cluster.plane.kubeconfig]);
    expect(stdout).to.include(`exception for namespace ${shop}; name special: "both", never expires`);
  });

  it('expire in a suspended set, over drift, and beside an invalid edit', async () => {
    const { cluster } = t;
    const backend = (await Backend.start(t)).follow();
    const inDefault = { namespace: 'default' };
    const webhooksUntil = (expires) => {
      const exceptions = [{ namespaces: ['default'], reason: 'for now', expires }];
      return {
        suspended: [
          policy('policy', { exceptions }),
          policy('bare-policy', { exceptions, ...NO_GUARD }),
          called('drifted', backend, { exceptions }),
        ],
        invalid: [hosted('hosted', { exceptions, ...NO_GUARD })],
      };
    };
    const live = (sets) => Promise.all(Object.entries(sets).map((set) => cluster.live(...set)));
    const names = ['policy', 'bare-policy', 'drifted', 'hosted'];
    const acting = () => Promise.all(names.map((name) => acts(name, inDefault)));
    const expiries = async () =>
      having(
        samplesOf((await t.operator.get('/metrics')).text),
        'webhookset_exception_expiry_timestamp_seconds',
      );

    const started = Date.now();
    await live(webhooksUntil('2999-01-01T00:00:00Z'));
    expect(await acting()).to.eql([false, false, false, false]);
    await eventually(async () =>
      expect((await expiries()).map(({ value }) => value)).to.eql(many(4, () => Date.UTC(2999, 0) / 1000)),
    );

    // An edit takes less time than the first apply, however busy the machine is.
    const expires = Date.now() + 2 * (Date.now() - started) + 3000;
    const sets = webhooksUntil(new Date(expires).toISOString());
    await live(sets);
    await cluster.applySet('suspended', webhooksUntil('2999-01-01T00:00:00Z').suspended, { suspend: true });
    await cluster.applySet('invalid', [
      { ...sets.invalid[0], matchConditions: [{ name: 'a', expression: '(' }] },
    ]);
    await cluster.reason('suspended', 'drifted', 'Accepted', 'Suspended');
    const [configuration] = await cluster.owned(validatingConfigurations, 'suspended');
    await cluster.patch(validatingConfigurations, configuration, [
      { op: 'replace', path: '/webhooks/0/timeoutSeconds', value: 29 },
    ]);
    await cluster.reason('invalid', 'hosted', 'Accepted', 'InvalidSpec');

    await eventually(
      async () => {
        const found = await acting();
        if (Date.now() < expires) expect(found, 'before the expiry').not.to.include(true);
        expect(found).not.to.include(false);
      },
      expires - Date.now() + 30_000,
    );
    expect(Date.now()).to.be.at.least(expires);
    const [{ webhooks }] = await cluster.owned(validatingConfigurations, 'suspended');
    expect(webhooks[0].timeoutSeconds).to.equal(29);
    await eventually(async () => {
      const events = [...(await cluster.events('suspended')), ...(await cluster.events('invalid'))];
      const told = events.filter(({ reason }) => reason === 'ExceptionExpired').map(({ message }) => message);
      expect(told.join().match(/(?<=Webhook )[-a-z]+/g)).to.have.members(names);
      expect(await expiries()).to.eql([]);
    });
  });

  it('outlast their time while no operator runs, and expire when one starts', async () => {
    const { cluster, operator } = t;
    const until = (time) => [
      policy('late', {
        exceptions: [{ namespaces: ['default'], reason: 'for now', expires: new Date(time).toISOString() }],
      }),
    ];
    const acting = () => acts('late', { namespace: 'default' });
    const started = Date.now();
    await cluster.live('late', until(Date.UTC(2999, 0)));
    const expires = Date.now() + 2 * (Date.now() - started) + 3000;
    await cluster.live('late', until(expires));
    await operator.stop();
    try {
      await eventually(() => expect(Date.now()).to.be.above(expires), expires - Date.now() + 1000);
      expect(await acting()).to.equal(false);
    } finally {
      await operator.start();
    }
    await eventually(async () => {
      expect(await acting()).to.equal(true);
      expect((await cluster.events('late')).map(({ reason }) => reason)).to.include('ExceptionExpired');
    });
  });

  it('fit the size and cost budgets at their limits, for a user in 2,000 groups', async () => {
    const groups = many(MAX_GROUPS, (index) => `g${index}`);
    const withNames = (length) =>
      many(MAX_EXCEPTIONS, (index) => ({
        groups: [groups[index]],
        ...(index % 2 === 0 && { names: many(100, (at) => `${at}`.padStart(length, 'n')) }),
        reason: 'r'.repeat(256),
      }));
    const widest = {
      rules: [rule(['*/*'], ['*'], '*')],
      lockoutGuard: { extraNamespaces: many(32, (at) => `${at}`.padStart(63, 'n')) },
    };
    const largest = policy('largest', { exceptions: withNames(6), ...widest });
    expect(guardFor(largest, { namespace: 'a', serviceAccount: 'b' }).expression.length).to.be.above(
      MAX_COMPILED,
    );
    const costliest = policy('costliest', {
      exceptions: groups.map((one) => ({ groups: [one], reason: 'x' })),
    });
    await t.cluster.live('limits', [largest, costliest]);
    const others = many(2000, (index) => `other${index}`);
    for (const name of ['largest', 'costliest']) {
      await eventually(async () =>
        expect(await acts(name, { namespace: 'default', groups: others })).to.equal(true),
      );
      expect(await acts(name, { namespace: 'default', groups: [...others, groups.at(-1)] })).to.equal(false);
    }
    await t.cluster.applySet('limits', [{ ...largest, exceptions: withNames(7) }]);
    expect((await t.cluster.reason('limits', 'largest', 'Accepted', 'InvalidSpec')).message).to.include(
      'too long',
    );
  });

  it('are refused by the API server if they name nothing or have no readable date', async () => {
    for (const [exception, message] of [
      [{ reason: 'x' }, 'exceptions[0]: Invalid value'],
      [
        { reason: 'x' },
        'at least one of namespaces, workloads, resources, names, operations, users and groups',
      ],
      [{ reason: 'x', users: [] }, 'exceptions[0].users'],
      [{ users: ['a'] }, 'exceptions[0].reason'],
      [{ reason: 'x', users: ['a'], expires: 'tomorrow' }, 'exceptions[0].expires'],
      [{ reason: 'x', users: ['a'], expires: '2030-02-30T00:00:00Z' }, 'exceptions[0].expires'],
    ]) {
      const refusal = await rejection(
        t.cluster.applySet('bad', [policy('bad', { exceptions: [exception] })]),
      );
      expect(refusal.message).to.include(message);
    }
  });
});
