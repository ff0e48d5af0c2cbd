import { setTimeout as sleep } from 'node:timers/promises';
import { webhookSets } from '../../src/kube/sets.js';
import { mutatingConfigurations } from '../../src/kube/resources.js';
import { constantly, eventually } from '../../test/support/wait.js';
import { withFleet } from '../support/fleet.js';
import { median, megabytes, percentile, short, timed } from '../support/numbers.js';
import { startFloor } from '../support/peers.js';
import { applyReady, clientConfigOf, endpointOf, hosted } from '../support/sets.js';

const INTERVAL = 10;
const BYSTANDERS = hosted(5);

/** Calls `step` every few seconds until `work` ends, and resolves to the time that each reports. */
async function timesDuring(work, step, most = Infinity) {
  let over = false;
  const ended = work.finally(() => (over = true)).catch(() => {});
  const times = [];
  while (!over && times.length < most) {
    times.push(await step(times.length));
    await Promise.race([sleep(3000), ended]);
  }
  return times;
}

/** The time from the API server's answer to the edit until the configuration is gone. */
async function disable(cluster, set, index) {
  const { configurationName } = set.status.webhooks[index];
  await cluster.patch(webhookSets, set, [
    { op: 'add', path: `/spec/webhooks/${index}/disabled`, value: true },
  ]);
  // Not behind the edits of the other sets in this client's own line.
  const client = cluster.client.with({ urgent: true });
  return timed(() =>
    eventually(async () => {
      if (await client.get(mutatingConfigurations, configurationName))
        throw new Error(`${configurationName} stays`);
    }, 120_000),
  );
}

/** Edits every webhook and rotates every CA, once without calls and once with. Two other sets are edited meanwhile. */
async function measure(bench, { cluster, replicas, names, webhooks }) {
  const rotate = (round) => {
    const edited = webhooks.map((webhook) => ({ ...webhook, timeoutSeconds: 5 + round }));
    return timed(() => applyReady(cluster, names, edited, { rotation: `round-${round}` }));
  };
  const quiet = await rotate(0);

  const callers = [
    await bench.caller(await endpointOf(cluster, replicas[0], names[0], webhooks[0])),
    await bench.caller(await startFloor(bench)),
  ];
  const follow = async () =>
    callers[0].moveTo((await clientConfigOf(cluster, names[0], webhooks[0])).service.path);
  const following = constantly(follow, 1, 2000);
  await applyReady(cluster, ['edited', 'switched'], BYSTANDERS);
  const switched = await cluster.getSet('switched');
  // Warms both up, and opens the connections that outlast the CA they were verified by.
  for (const caller of callers) await caller.cpuPerCall(bench.scaled(3000));
  const edit = (index) =>
    applyReady(
      cluster,
      ['edited'],
      [...hosted(1, { timeoutSeconds: 1 + (index % 9) }), ...BYSTANDERS.slice(1)],
    );

  const [ms, edits, switches, ours, floor] = await bench.profiled('rotation', replicas[0], () => {
    const work = rotate(1);
    return Promise.all([
      work,
      timesDuring(work, edit),
      timesDuring(work, (index) => disable(cluster, switched, index), BYSTANDERS.length),
      ...callers.map(async (caller) => percentile(await caller.latenciesDuring(work, INTERVAL), 0.99)),
    ]);
  });
  await following.stop();
  for (const name of ['edited', 'switched']) await cluster.delete(webhookSets, { metadata: { name } });
  const size = (names.length * webhooks.length).toLocaleString('en-US');
  return [
    {
      measure: `Admission p99 above the floor's, while ${size} webhooks are edited and rotated`,
      value: ours - floor,
      limit: 10,
      unit: ' ms',
      beside: `${short(ours)} ms and ${short(floor)} ms`,
    },
    {
      measure: "Meanwhile, another set's edit to Ready: the slowest",
      value: Math.max(...edits) / 1000,
      limit: 3,
      unit: ' s',
      beside: `The median of ${edits.length}: ${short(median(edits) / 1000)} s`,
    },
    {
      measure: 'Meanwhile, `disabled: true` from accepted to unregistered: the slowest',
      value: Math.max(...switches) / 1000,
      limit: 2,
      unit: ' s',
    },
    {
      measure: 'That rotation under calls, against the same with none',
      value: ms / quiet,
      limit: 1.5,
      unit: '×',
      beside: `${short(ms / 1000)} s and ${short(quiet / 1000)} s`,
    },
  ];
}

export const rotation300 = (bench) =>
  withFleet(bench, { sets: 30, replicas: 2 }, (fleet) => measure(bench, fleet));

export async function rotation(bench) {
  const fleet = await bench.fleet();
  const figures = await measure(bench, fleet);
  await sleep(bench.scaled(60_000));
  const memories = await Promise.all(fleet.replicas.map((replica) => replica.ask('memory')));
  const [{ rss, heapUsed }] = memories.sort((a, b) => b.rss - a.rss);
  return [
    ...figures,
    {
      measure: 'A minute later: resident memory of the larger replica',
      value: megabytes(rss),
      limit: 250,
      unit: ' MB',
      beside: `${short(megabytes(heapUsed))} MB of it is used heap`,
    },
  ];
}
