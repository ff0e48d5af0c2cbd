import { setTimeout as sleep } from 'node:timers/promises';
import { webhookSets } from '../../src/controllers/objects/ownership.js';
import { mutatingConfigurations } from '../../src/kube/resources.js';
import { eventually } from '../../test/support/wait.js';
import { percentile, short, timed } from '../support/numbers.js';
import { startFloor } from '../support/peers.js';
import { applyReady, endpointOf, hosted } from '../support/sets.js';

const INTERVAL = 10;
const BYSTANDERS = hosted(5);

/** Disables one set's webhooks in turn, and resolves to the longest that one stayed registered. */
async function slowestSwitch(bench, cluster, set) {
  const times = [];
  for (const [index, { configurationName }] of set.status.webhooks.entries()) {
    await sleep(bench.scaled(5000));
    times.push(
      await timed(async () => {
        await cluster.patch(webhookSets, set, [
          { op: 'add', path: `/spec/webhooks/${index}/disabled`, value: true },
        ]);
        await eventually(async () => {
          if (await cluster.client.get(mutatingConfigurations, configurationName))
            throw new Error(`${configurationName} stays`);
        }, 120_000);
      }),
    );
  }
  return Math.max(...times);
}

/** Latency while every webhook is edited and every CA rotated. The floor shows what the busy machine alone adds. */
export async function rotation(bench) {
  const { cluster, replicas, names, webhooks } = await bench.fleet();
  const callers = [
    await bench.caller(await endpointOf(cluster, replicas[0], names[0], webhooks[0])),
    await bench.caller(await startFloor(bench)),
  ];
  await applyReady(cluster, ['bystander'], BYSTANDERS);
  const bystander = await cluster.getSet('bystander');
  // Warms both up, and opens the connections that outlast the CA they were verified by.
  for (const caller of callers) await caller.cpuPerCall(bench.scaled(3000));
  const p99During = (work) =>
    Promise.all(
      callers.map(async (caller) => percentile(await caller.latenciesDuring(work, INTERVAL), 0.99)),
    );

  const [quiet, floorQuiet] = await p99During(sleep(bench.scaled(10_000)));
  const edited = webhooks.map((webhook) => ({ ...webhook, timeoutSeconds: 5 }));
  const [[busy, floorBusy], ms, switchMs] = await bench.profiled('rotation', replicas[0], () => {
    const work = timed(() => applyReady(cluster, names, edited, { rotation: 'once' }));
    return Promise.all([p99During(work), work, slowestSwitch(bench, cluster, bystander)]);
  });
  await cluster.delete(webhookSets, bystander);
  return [
    {
      measure: 'Admission p99 above the quiet p99, while 1,000 webhooks are edited and rotated',
      value: busy - quiet,
      limit: 10,
      unit: ' ms',
      beside: `Quiet: ${short(quiet)} ms. The floor's rose by ${short(floorBusy - floorQuiet)} ms in the same ${short(ms / 1000)} s`,
    },
    {
      measure: 'Meanwhile, `disabled: true` to unregistered: the slowest of 5',
      value: switchMs / 1000,
      limit: 5,
      unit: ' s',
    },
  ];
}
