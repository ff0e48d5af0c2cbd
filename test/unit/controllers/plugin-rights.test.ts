import { expect } from 'chai';
import { checkRights } from '../../../src/controllers/webhookset/rights.js';
import { rbacOf, rbacSchema } from '../../../src/plugins/rights.js';
import { Poll } from '../../../src/runtime/poll.js';
import { manualClock } from '../../support/clock.js';

const pods = { apiGroups: [''], resources: ['pods'], verbs: ['get', 'list'] };

describe("the rights of a plugin, in the operator's eyes", () => {
  it('follow a role that is narrowed and restored, and outlast an outage', async () => {
    const clock = manualClock();
    let granted = ['get', 'list'];
    const client = {
      send: async ({ body }) => ({
        status: { allowed: granted.includes(body.spec.resourceAttributes.verb) },
      }),
    };
    const poll = checkRights({ poll: (_, check) => new Poll(check, { clock }) }, { client }, 'mine', [pods]);
    await poll.first;
    const after = async (verbs, ms) => {
      granted = verbs;
      await clock.advance(ms);
      return poll.value;
    };
    expect(await after(undefined, 60_000)).to.include({ reason: 'Accepted' });
    const { reason, message } = await after(['get'], 30_000);
    expect(reason).to.equal('Forbidden');
    expect(message).to.include('needs {apiGroups: [""], resources: [pods], verbs: [list]}');
    await after(['get'], 600_000);
    expect(await after(['get', 'list'], 5000)).to.include({ reason: 'Accepted' });
  });

  it('are no wider than a cache of one object needs', () => {
    const resource = { apiVersion: 'apps/v1', plural: 'deployments' };
    const one = { resource, namespace: 'shop', fieldSelector: 'metadata.name=web' };
    expect(rbacOf({ wants: { caches: { one, again: one } } })).to.eql([
      {
        apiGroups: ['apps'],
        resources: ['deployments'],
        resourceNames: ['web'],
        verbs: ['list', 'watch'],
        namespace: 'shop',
      },
    ]);
  });

  const many = Array.from({ length: 32 }, (_, index) => `r${index}`);
  for (const [rule, message] of [
    [{ ...pods, verb: ['get'] }, 'Unrecognized key'],
    [{ ...pods, verbs: [] }, 'Too small'],
    [{ ...pods, verbs: ['GET'] }, 'must be a verb of RBAC'],
    [{ ...pods, verbs: ['read'] }, 'such as get, list'],
    [{ ...pods, apiGroups: ['apps/v1'] }, 'must be a group'],
    [{ ...pods, apiGroups: ['v1'] }, 'with no version'],
    [{ ...pods, apiGroups: ['core'] }, 'the core group'],
    [{ ...pods, resources: ['Pod'] }, 'must be a plural'],
    [{ ...pods, nonResourceURLs: ['/metrics'] }, 'or else only nonResourceURLs'],
    [{ ...pods, resources: many, resourceNames: many }, 'more than 256'],
  ])
    it(`are refused with "${message}"`, () =>
      expect(rbacSchema.safeParse([rule]).error.message).to.include(message));
});
