// Two replicas behind a connection-level balancer, under constant fail-closed load, through planned changes and faults.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { freePort } from '../../hack/control-plane/index.js';
import { leases, mutatingConfigurations, secrets, services } from '../../src/kube/resources.js';
import { balancer } from '../support/backend.js';
import { startRotation } from '../support/certificates.js';
import { Cluster } from '../support/cluster.js';
import { Replica } from '../support/replica.js';
import { constantly, eventually } from '../support/wait.js';
import { labelling, QUICK } from '../support/webhooks.js';

const SETS = ['first', 'second'];
const WORKERS = 4;
const PATIENCE = 90_000;
setTimeout(() => {
  console.error('chaos: not finished after 15 minutes');
  process.exit(1);
}, 900_000).unref();

const cluster = await Cluster.start();
const externalPort = await freePort();
const replicas = await Promise.all(
  ['a', 'b'].map((identity) =>
    Replica.start(cluster, { identity, externalPort, drainTime: '1s', logLevel: 'info' }),
  ),
);
const inService = new Set(replicas);
const closeBalancer = await balancer('127.0.0.1', externalPort, () =>
  [...inService].map(({ webhookPort: port }) => ({ port })),
);

/** Every edit keeps the label that the load looks for, and changes a value, an order, a Secret or a sibling. */
function webhooksFor(set, edit) {
  const moved = edit % 8 >= 4 ? { tls: { secretName: `${set}-moved` } } : {};
  const main = labelling(set, `edit-${edit}`, { order: 500 + (edit % 3), ...moved });
  return [main, labelling(`${set}-steady`), ...(edit % 4 >= 2 ? [labelling(`${set}-extra`)] : [])];
}

const allReady = () => Promise.all(SETS.map((set) => cluster.ready(set, PATIENCE)));
const holders = async () =>
  new Set(
    (await Promise.all(SETS.map((set) => cluster.owned(leases, set))))
      .flat()
      .map(({ spec }) => spec.holderIdentity),
  );
const heldBy = (...some) =>
  eventually(
    async () => expect([...(await holders())]).to.have.members(some.map(({ identity }) => identity)),
    PATIENCE,
  );

async function timed(step) {
  const start = performance.now();
  await step();
  return performance.now() - start;
}

/** When a process was being killed, or the API server was away. Only a call that overlaps one may fail. */
const excuses = [];
let tally;

async function request() {
  const [counts, sent] = [tally, performance.now()];
  try {
    const labels = await cluster.admittedLabels();
    if (SETS.some((set) => !labels[set] || !labels[`${set}-steady`])) counts.unmutated++;
  } catch (error) {
    const ended = performance.now();
    if (excuses.some(({ from, to }) => sent <= to && ended >= from)) counts.excused++;
    else counts.failures.push(error.message);
    await sleep(20);
  }
  counts.requests++;
}

async function excused(step) {
  const window = { from: performance.now(), to: Infinity };
  excuses.push(window);
  await step();
  window.to = performance.now();
}

const results = [];
async function phase(name, rounds, round) {
  tally = { requests: 0, unmutated: 0, excused: 0, failures: [] };
  const load = constantly(request, WORKERS);
  const times = [];
  for (let index = 0; index < rounds; index++) {
    times.push(await round(index));
    await allReady();
    await load.pass();
  }
  await load.stop();
  const { failures, ...counts } = tally;
  const slowest = times.includes(undefined) ? '' : Math.round(Math.max(...times));
  results.push({
    phase: `${rounds} ${name}`,
    ...counts,
    failed: failures.length,
    'slowest recovery, ms': slowest,
  });
  console.log(results.at(-1), ...new Set(failures));
}

try {
  await Promise.all(SETS.map((set) => cluster.live(set, webhooksFor(set, 0), QUICK)));
  await eventually(async () => expect(await cluster.admittedLabels()).to.include.keys(SETS));

  await phase(
    'CA rotations',
    20,
    async (index) => void (await (await startRotation(cluster, SETS[index % 2]))(PATIENCE)),
  );

  await phase('graceful restarts', 10, async (index) => {
    const [leaving, staying] = index % 2 ? replicas : replicas.toReversed();
    const exited = leaving.stop();
    inService.delete(leaving);
    const takeover = await timed(() => heldBy(staying));
    expect(await exited).to.equal(0);
    await leaving.start();
    inService.add(leaving);
    await heldBy(...replicas);
    return takeover;
  });

  await phase(
    'spec edits',
    20,
    async (index) =>
      void (await cluster.applySet(SETS[index % 2], webhooksFor(SETS[index % 2], index + 1), QUICK)),
  );

  await phase('kills mid-rotation', 10, async (index) => {
    const set = SETS[index % 2];
    const rotated = await startRotation(cluster, set);
    await cluster.until(set, ({ status }) => expect(status.rotation).to.exist);
    // A different moment of the rotation each time, and mostly the replica that is driving it.
    await sleep(index * 70);
    const driver = (await cluster.owned(leases, set)).find(
      ({ metadata }) => !metadata.labels['webhookset.dev/webhook'],
    ).spec.holderIdentity;
    const victim = replicas.find(({ identity }) => (identity === driver) !== (index % 3 === 2));
    const takeover = await timed(async () => {
      await excused(() => victim.stop('SIGKILL'));
      inService.delete(victim);
      await heldBy(...inService);
    });
    await rotated(PATIENCE);
    await victim.start();
    inService.add(victim);
    await heldBy(...replicas);
    return takeover;
  });

  await phase('API server restarts', 3, async (index) => {
    const rotated = await startRotation(cluster, SETS[index % 2]);
    await excused(async () => {
      await cluster.plane.stopApiServer();
      await cluster.plane.startApiServer();
    });
    return timed(() => rotated(PATIENCE));
  });

  // Without load: a deleted configuration is a gap that no operator can close before it hears of it.
  const repairs = [];
  for (const kind of [mutatingConfigurations, secrets, services, leases]) {
    const find = async () => (await cluster.owned(kind, SETS[0], `${SETS[0]}-steady`))[0];
    await cluster.delete(kind, await find());
    repairs.push(
      `${kind.kind} ${Math.round(await timed(() => eventually(async () => expect(await find()).to.exist)))} ms`,
    );
    await allReady();
  }

  console.table(results);
  console.log(`Back after deletion: ${repairs.join(', ')}`);
  expect(
    replicas.map(({ running }) => running),
    'both replicas are running',
  ).to.eql([true, true]);
  expect(
    results.filter(({ failed, unmutated }) => failed + unmutated > 0),
    'phases with failed or unmutated requests',
  ).to.eql([]);
} catch (error) {
  for (const { identity, log } of replicas)
    console.error(`--- ${identity}\n${log.split('\n').slice(-30).join('\n')}`);
  throw error;
} finally {
  await Promise.all(replicas.map((replica) => replica.stop()));
  closeBalancer();
  await cluster.stop();
}
