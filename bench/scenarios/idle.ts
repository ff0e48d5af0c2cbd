import { setTimeout as sleep } from 'node:timers/promises';
import { megabytes, short, timed } from '../support/numbers.js';
import { writesSoFar } from '../support/sets.js';

// A webhook's Lease is first renewed after 150 to 450 s. A window before that would count too few writes.
const FIRST_RENEWAL = 150_000;
const SETTLE = 10_000;

export async function idle(bench) {
  const { cluster, replicas, names, webhooks, readyAt } = await bench.fleet();
  const ask = (question) => Promise.all(replicas.map((replica) => replica.ask(question)));
  await sleep(Math.max(SETTLE, readyAt + bench.scaled(FIRST_RENEWAL) - performance.now()));
  const [cpuBefore, writesBefore] = [await ask('cpu'), await writesSoFar(cluster)];
  const ms = await bench.profiled('idle', replicas[0], () =>
    timed(async () => {
      for (let scrapes = 0; scrapes < 2; scrapes++) {
        await Promise.all(replicas.map((replica) => replica.get('/metrics')));
        await sleep(bench.scaled(15_000));
      }
    }),
  );
  const writes = (await writesSoFar(cluster)) - writesBefore;
  const cores = (await ask('cpu')).map((cpu, index) => (cpu - cpuBefore[index]) / ms / 1000);
  const [{ rss, heapUsed }] = (await ask('memory')).sort((a, b) => b.rss - a.rss);
  return [
    {
      measure: 'Idle with 1,000 webhooks and two replicas: API writes',
      value: (1000 * writes) / ms,
      limit: 10,
      unit: '/s',
      beside: `Calculated for a Lease per webhook at client-go's 2 s: ${(names.length * webhooks.length) / 2}/s`,
    },
    {
      measure: 'The same: resident memory of the larger replica',
      value: megabytes(rss),
      limit: 250,
      unit: ' MB',
      beside: `${short(megabytes(heapUsed))} MB of it is used heap. CPU: ${short(100 * Math.max(...cores))}% of a core`,
    },
  ];
}
