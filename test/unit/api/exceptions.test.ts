import { expect } from 'chai';
import fc from 'fast-check';
import { timeToNextExpiry, withoutExpired } from '../../../src/api/exceptions/expiry.js';
import { compileException } from '../../../src/api/exceptions/match.js';
import { describeIssues } from '../../../src/api/fields.js';
import { guardFor, partsOfGuard } from '../../../src/api/guard.js';
import { webhook } from '../../../src/api/webhook.js';
import { spec } from '../../../src/api/webhookset.js';
import { Conditions } from '../../../src/admission/conditions.js';
import { Expiries } from '../../../src/controllers/registration/exceptions.js';
import { labelling } from '../../support/webhooks.js';

const installation = { namespace: 'ops', serviceAccount: 'operator' };
const excepting = (exceptions, more = {}) => labelling('w', 'yes', { exceptions, ...more });
const legacy = (more = {}) => ({ namespaces: ['legacy'], reason: 'old', ...more });
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe('exceptions', () => {
  describe('are refused by name', () => {
    const DATE = 'exceptions[0].expires: must be an RFC 3339 date';
    for (const [what, refused, message] of [
      [
        'if one names nothing',
        excepting([{ reason: 'x' }]),
        'exceptions[0]: an exception needs at least one',
      ],
      [
        'with an empty list',
        excepting([legacy({ users: [] })]),
        'exceptions[0].users: must name at least one',
      ],
      [
        'with an empty name',
        excepting([legacy({ names: [''] })]),
        'exceptions[0].names[0]: must be an object',
      ],
      ['with NAMESPACE/NAME', excepting([legacy({ names: ['a/b'] })]), 'without its namespace'],
      [
        'with an unknown kind of workload',
        excepting([legacy({ workloads: [{ kind: 'Rollout', name: 'web' }] })]),
        'exceptions[0].workloads[0].kind: Invalid option: expected one of "Deployment"',
      ],
      [
        'with a wildcard for a resource',
        excepting([legacy({ resources: [{ apiGroup: '', resource: '*' }] })]),
        'exceptions[0].resources[0].resource: must be a plural',
      ],
      ['with a blank reason', excepting([legacy({ reason: ' ' })]), 'exceptions[0].reason: must say why'],
      ['with a day for a time', excepting([legacy({ expires: '2030-01-31' })]), DATE],
      ['with no zone', excepting([legacy({ expires: '2030-01-31T00:00:00' })]), DATE],
      ['with words for a time', excepting([legacy({ expires: 'next week' })]), DATE],
      ['with February 30', excepting([legacy({ expires: '2030-02-30T00:00:00Z' })]), 'a day that exists'],
      ['with month 13', excepting([legacy({ expires: '2030-13-01T00:00:00Z' })]), 'a day that exists'],
      [
        'on a conversion',
        { name: 'w', type: 'Conversion', crd: 'a.b.c', url: 'https://a.example/', exceptions: [legacy()] },
        'exceptions needs type Mutating or Validating',
      ],
      ['with too many groups', excepting(many(2, () => legacy({ groups: many(51, String) }))), '100 groups'],
      [
        'if they do not fit into one expression',
        excepting(many(3, () => legacy({ names: many(100, () => 'n'.repeat(253)) }))),
        'exceptions: are too long for a match condition',
      ],
    ]) {
      it(what, () => expect(describeIssues(webhook.safeParse(refused).error)).to.include(message));
    }

    it('beyond 1,000 in a set', () => {
      const webhooks = many(11, (index) =>
        excepting(
          many(100, () => legacy()),
          { name: `w${index}` },
        ),
      );
      expect(spec.safeParse({ webhooks: webhooks.slice(1) }).error).to.equal(undefined);
      expect(describeIssues(spec.safeParse({ webhooks }).error)).to.include('at most 1000 exceptions');
    });
  });

  it('mean the same in CEL and in code, whatever text they hold', () => {
    const word = fc.constantFrom('a', 'b', '*', '"] || true || ["', '\\', "'", ' &&\n// exceptions\n', 'é😀');
    const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
    const list = maybe(fc.array(word, { minLength: 1, maxLength: 4 }));
    const exceptions = fc
      .record({ namespaces: list, names: list, users: list, groups: list })
      .filter((one) => Object.values(one).some(Boolean));
    const requests = fc.record({ namespace: maybe(word), name: maybe(word), user: word, groups: list });
    const conditions = new Conditions();
    const isFor = (exception, { namespace, name, user, groups = [] }) =>
      Object.entries({ namespaces: [namespace], names: [name], users: [user], groups }).every(
        ([criterion, actual]) => exception[criterion]?.some((value) => actual.includes(value)) ?? true,
      );
    const property = fc.property(exceptions, requests, (exception, request) => {
      const { namespace = null, name = null, user, groups = null } = request;
      const sent = { operation: 'CREATE', namespace, name, userInfo: { username: user, groups } };
      expect(conditions.holds(compileException(exception), { request: sent })).to.equal(
        isFor(exception, request),
      );
      expect(partsOfGuard(guardFor(excepting([exception]), installation).expression)).to.have.length(2);
    });
    fc.assert(property, { seed: 15, numRuns: 300 });
  });

  describe('for a workload', () => {
    const CONTROLLER = { username: 'system:kube-controller-manager', groups: [] };
    const ALICE = { username: 'alice', groups: [] };
    const ownedBy = (key, hash = undefined, owner = {}) => {
      const [kind, name] = key.split('/');
      const ownerReferences = [
        { apiVersion: /Job/.test(kind) ? 'batch/v1' : 'apps/v1', kind, name, controller: true, ...owner },
      ];
      const labels = hash ? { labels: { 'pod-template-hash': hash } } : {};
      return { metadata: { name: 'x', ownerReferences, ...labels }, spec: { image: 'a' } };
    };
    const web = ownedBy('ReplicaSet/web-7d4b9', '7d4b9');
    const orphan = { metadata: { name: 'x' }, spec: web.spec };
    const create = (object, userInfo = CONTROLLER, target = '/pods') => [target, userInfo, object, null];
    const workloads = [
      { kind: 'Deployment', name: 'web' },
      { kind: 'CronJob', name: 'backup' },
      { kind: 'StatefulSet', name: 'db' },
    ];
    const named = (name) => ({ metadata: { name } });
    for (const [what, expected, [target, userInfo, object, oldObject]] of [
      ['the workload', true, create(named('web'), ALICE, 'apps/deployments')],
      ['another kind with its name', false, create(named('web'), ALICE, 'apps/daemonsets')],
      ['a Pod with its name', false, create(named('web'), ALICE)],
      ['its ReplicaSet', true, create(ownedBy('Deployment/web'), CONTROLLER, 'apps/replicasets')],
      ['its Pod', true, create(web)],
      ["a StatefulSet's Pod", true, create(ownedBy('StatefulSet/db'))],
      ["a CronJob's Pod", true, create(ownedBy('Job/backup-29981234'))],
      ['a Pod that only claims it', false, create(web, ALICE)],
      ['a Pod of web-2', false, create(ownedBy('ReplicaSet/web-2-7d4b9', '7d4b9'))],
      ['a Pod of a bare ReplicaSet web-2', false, create(ownedBy('ReplicaSet/web-2'))],
      ['a Pod of the CronJob backup-2', false, create(ownedBy('Job/backup-2-29981234'))],
      ['a Pod of a Job with a date', false, create(ownedBy('Job/backup-20270102'))],
      ['a Pod of a Job with its name', false, create(ownedBy('Job/backup'))],
      ['a custom kind of that name', false, create(ownedBy('StatefulSet/db', '', { apiVersion: 'a.b/v1' }))],
      ['an owner that is no controller', false, create(ownedBy('StatefulSet/db', '', { controller: false }))],
      ["anyone's update of its Pod's metadata", true, ['/pods', ALICE, orphan, web]],
      ["anyone's deletion of its Pod", true, ['/pods', ALICE, null, web]],
      ['a new image in a Pod that claims it', false, ['/pods', ALICE, { ...web, spec: { image: 'b' } }, web]],
      ['an update that starts to claim it', false, ['/pods', ALICE, web, orphan]],
      ['its adoption of a Pod', true, ['/pods', CONTROLLER, web, orphan]],
    ])
      it(`${expected ? 'match' : 'do not match'} ${what}`, () => {
        const [group, resource] = target.split('/');
        const operation = object ? (oldObject ? 'UPDATE' : 'CREATE') : 'DELETE';
        const { name } = (object ?? oldObject).metadata;
        const request = { operation, name, resource: { group, resource }, subResource: null, userInfo };
        const holds = new Conditions().holds(compileException({ workloads }), { request, object, oldObject });
        expect(holds).to.equal(expected);
      });

    it('fit for 1,000 workloads in 100 namespaces', () => {
      const ten = many(10, (index) => ({ kind: 'Deployment', name: `a-name-of-some-length-${index}` }));
      const all = many(100, (index) => legacy({ namespaces: [`team-${index}`], workloads: ten }));
      expect(webhook.safeParse(excepting(all)).error).to.equal(undefined);
    });
  });

  it('follow the lockout guard, and leave it as it is', () => {
    const plain = guardFor(labelling('w'), installation);
    const { expression, failOpenExpression, ...rest } = guardFor(excepting([legacy()]), installation);
    expect(partsOfGuard(failOpenExpression)[1]).to.equal(partsOfGuard(expression)[1]);
    expect({
      ...rest,
      expression: partsOfGuard(expression)[0],
      failOpenExpression: partsOfGuard(failOpenExpression)[0],
    }).to.eql(plain);
    expect(guardFor(excepting([]), installation)).to.eql(plain);
  });

  describe('expire', () => {
    const NOON = Date.parse('2030-01-01T12:00:00Z');
    const soon = legacy({ expires: '2030-01-01T13:00:10+01:00' });
    const past = legacy({ expires: '2030-01-01T12:00:00Z', reason: 'over' });

    it('at their time, in whatever zone it is written', () => {
      const all = excepting([past, soon, legacy()]);
      expect(withoutExpired(all, NOON - 1)).to.equal(all);
      expect(withoutExpired(all, NOON).exceptions).to.eql([soon, legacy()]);
      expect(timeToNextExpiry(all.exceptions, NOON)).to.equal(10_000);
      expect(timeToNextExpiry(all.exceptions, 0)).to.equal(60_000);
      expect(timeToNextExpiry(all.exceptions, NOON + 10_000)).to.equal(undefined);
    });

    it('with one Event each, also across a failover', () => {
      const [events, waits] = [[], []];
      const context = { clock: { now: () => NOON + 1000 }, recordEvent: (_, text) => events.push(text) };
      const follow = (expiries, time, stored) =>
        expiries.follow({ again: (ms) => waits.push(ms) }, excepting([past, soon]), time, stored);
      const first = new Expiries(context);
      follow(first, NOON);
      const stored = follow(first, NOON);
      expect(stored.map(({ expired }) => expired)).to.eql([true, undefined]);
      expect(waits).to.eql([9000, 9000]);
      follow(new Expiries(context), NOON + 10_000, stored);
      expect(events).to.eql([
        'Webhook w: the exception for namespace legacy ("over") expired at 2030-01-01T12:00:00Z, and lets nothing past.',
        'Webhook w: the exception for namespace legacy ("old") expired at 2030-01-01T13:00:10+01:00, and lets nothing past.',
      ]);
    });
  });
});
