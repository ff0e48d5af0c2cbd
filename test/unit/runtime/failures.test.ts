import { expect } from 'chai';
import { Shared } from '../../../src/common/shared.js';
import { attempt } from '../../../src/controllers/objects/problem.js';
import { Events } from '../../../src/controllers/status/events.js';
import { Fetched } from '../../../src/kube/fetched.js';
import { ApiError } from '../../../src/kube/transport.js';
import { Elector } from '../../../src/runtime/leases/elector.js';
import { HEARTBEAT_TIMING } from '../../../src/runtime/leases/membership.js';
import { Reconciler } from '../../../src/runtime/reconciler.js';
import { manualClock } from '../../support/clock.js';
import { memoryCollection, silent } from '../../support/memory.js';

const refuse = (code) => () => Promise.reject(new ApiError(code, 'no way'));
const reconciling = (reconcile) => (options) =>
  new Reconciler(reconcile, { ...options, polls: new Shared() });

function everySecond(clock, step) {
  clock.after(1000, () => (step(), everySecond(clock, step)));
}

/** The errors that are logged at the default level in 170 s. */
async function loggedBy(start) {
  const [clock, errors] = [manualClock(), []];
  const log = (_, fields) => errors.push(fields?.error);
  const logger = { ...silent, info: log, warn: log, error: log, child: () => logger };
  await start({ clock, logger });
  await clock.advance(170_000);
  return errors;
}

describe('what keeps failing is logged once a minute', () => {
  for (const [what, start] of Object.entries({
    'a run': reconciling(refuse(403)),
    'a run in conflict': reconciling(refuse(409)),
    'a step of a run': reconciling((run) => attempt(run, refuse(403))),
    'a step in conflict': reconciling((run) => attempt(run, refuse(409))),
    'a check': reconciling(async (run) => run.poll('key', { run: refuse(500) })),
    'an Event': (options) => {
      const events = new Events({ ...options, client: { create: refuse(403) } });
      everySecond(options.clock, () => events.record({ set: 's' }, { message: 'm' }));
    },
    'a heartbeat that was never written': (options) => {
      const leases = memoryCollection();
      const client = Object.assign(leases.newClient(), { create: refuse(403) });
      const replica = { identity: 'a', namespace: 'n', roles: [], timing: HEARTBEAT_TIMING };
      return Elector.start({ ...options, ...replica, caches: leases.caches(client) });
    },
    'a schema whose last copy is still used': async ({ clock, logger }) => {
      const fetched = new Fetched(async (previous) => (previous ? refuse(503)() : 'first'), clock, logger);
      await fetched.get();
      fetched.expire();
      everySecond(clock, () => fetched.get());
    },
  }))
    it(what, async () => expect(await loggedBy(start)).to.eql(['no way', 'no way', 'no way']));

  it('for each of its causes, up to five', async () => {
    const steps = Array.from(
      { length: 400 },
      (_, index) => () => Promise.reject(new Error(`cause ${index}`)),
    );
    const errors = await loggedBy(reconciling((run) => Promise.all(steps.map((step) => attempt(run, step)))));
    expect(errors).to.have.length(15);
    expect(new Set(errors).size).to.equal(5);
  });

  it('but conflicts that pass are not', async () => {
    let runs = 0;
    const reconcile = async (run) => (++runs % 5 ? attempt(run, refuse(409)) : run.again(1000));
    expect(await loggedBy(reconciling(reconcile))).to.eql([]);
    expect(runs).to.be.above(100);
  });
});
