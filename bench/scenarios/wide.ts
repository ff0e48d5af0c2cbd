import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../test/support/wait.js';
import { median, range, short, timed } from '../support/numbers.js';
import { applyReady, hosted, writesSoFar } from '../support/sets.js';

/** Whether the cost of a set grows in line with its webhooks. */
export async function wide(bench) {
  const { cluster, operator } = await bench.operator();
  const cost = async (webhooks) => {
    const name = cluster.unique('wide');
    const before = await writesSoFar(cluster);
    const ms = await timed(() => applyReady(cluster, [name], webhooks));
    // Events follow Ready.
    await sleep(500);
    const writes = (await writesSoFar(cluster)) - before;
    await cluster.deleteSets();
    await eventually(async () => assert.deepEqual(await cluster.everythingOf(name), []));
    return { ms, writes };
  };
  await cost(hosted(10));
  const rounds = [];
  await bench.profiled('wide', operator, async () => {
    for (const index of range(bench.scaled(3)))
      rounds[index] = [await cost(hosted(10)), await cost(hosted(100))];
  });
  // No two of these can share a dry run.
  const unlike = await cost(
    hosted(100).map((webhook) => ({ ...webhook, objectSelector: { matchLabels: { app: webhook.name } } })),
  );
  const figure = (measure, key) => {
    const [ten, hundred] = [0, 1].map((side) => short(median(rounds.map((round) => round[side][key]))));
    const value = median(rounds.map(([few, many]) => many[key] / few[key]));
    return { measure, value, limit: 12, unit: '×', beside: `${hundred} and ${ten} ${key}` };
  };
  return [
    figure('100 webhooks in one set against 10: time to Ready', 'ms'),
    figure('100 webhooks in one set against 10: API writes', 'writes'),
    {
      measure: 'API writes for each of those 100 webhooks',
      value: median(rounds.map(([, many]) => many.writes)) / 100,
      limit: 5.5,
      unit: '',
      beside: `${short(unlike.writes / 100)} if no two match the same requests`,
    },
  ];
}
