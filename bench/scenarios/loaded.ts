import { interleave } from '../support/caller.js';
import { repeat, short } from '../support/numbers.js';
import { applyReady, endpointOf, hosted } from '../support/sets.js';

/** CPU per call in a replica that serves 1,000 webhooks, beside one that serves a single webhook. */
export async function loaded(bench) {
  const { cluster, replicas, names, webhooks } = await bench.fleet();
  const single = await bench.operator();
  await applyReady(single.cluster, ['single'], hosted(1));
  const endpoints = {
    one: await endpointOf(single.cluster, single.operator, 'single', webhooks[0]),
    many: await endpointOf(cluster, replicas[0], names[0], webhooks[0]),
  };
  // Every webhook has had a call, so that each has its metric series.
  await repeat(names.length * webhooks.length, 4, async (index) => {
    const [set, webhook] = [names[index % names.length], webhooks[Math.floor(index / names.length)]];
    (await bench.caller(await endpointOf(cluster, replicas[0], set, webhook))).close();
  });
  const contenders = {};
  for (const [name, endpoint] of Object.entries(endpoints)) {
    const caller = await bench.caller(endpoint);
    contenders[name] = () => caller.cpuPerCall(bench.scaled(3000));
  }
  const { of, ratio } = await bench.profiled('loaded', replicas[0], () => interleave(11, contenders));
  return [
    {
      measure: 'CPU per call with 1,000 webhooks loaded, against one',
      value: ratio('many', 'one'),
      limit: 1.05,
      unit: '×',
      beside: `${short(of('many'))} µs and ${short(of('one'))} µs`,
    },
  ];
}
