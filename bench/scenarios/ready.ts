import { median, range, short, timed } from '../support/numbers.js';
import { applyReady, hosted } from '../support/sets.js';

export async function ready(bench) {
  const { cluster, operator } = await bench.operator();
  const times = [];
  await bench.profiled('ready', operator, async () => {
    for (const index of range(bench.scaled(9)))
      times.push(await timed(() => applyReady(cluster, [`ready-${index}`], hosted(3))));
  });
  return [
    {
      measure: 'A set of three hosted webhooks, apply to Ready',
      value: median(times),
      limit: 500,
      unit: ' ms',
      beside: `The first set after a start: ${short(times[0])} ms`,
    },
  ];
}
