import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster } from '../../test/support/cluster.js';
import { range, timed } from './numbers.js';
import { Operator } from './program.js';
import { applyReady, hosted, writesSoFar } from './sets.js';

/** A cluster on which a set can be created at once. For a CRD's first 5 s, the API server holds each creation for 2 s. */
export async function startSettledCluster() {
  const cluster = await Cluster.start();
  await sleep(5000);
  return cluster;
}

/** Sets of ten hosted webhooks, Ready on a cluster of their own. All calls and probes reach the first replica. */
export async function startFleet(bench, { sets, replicas: count }, defer) {
  const cluster = await startSettledCluster();
  defer(() => cluster.stop());
  const replicas = [];
  for (const index of range(count))
    replicas.push(await Operator.start(cluster, index === 0 ? {} : { externalPort: replicas[0].port }));
  defer(() => Promise.all(replicas.map((replica) => replica.stop())));
  const names = range(bench.scaled(sets)).map((index) => `fleet-${index}`);
  const webhooks = hosted(10);
  const writesBefore = await writesSoFar(cluster);
  const ms = await bench.profiled('fleet', replicas[0], () =>
    timed(() => applyReady(cluster, names, webhooks)),
  );
  const readyAt = performance.now();
  const writes = (await writesSoFar(cluster)) - writesBefore;
  return { cluster, replicas, names, webhooks, ms, writes, readyAt };
}

/** Runs `work` on a fleet that goes afterwards, so that it disturbs no later measure. */
export async function withFleet(bench, size, work) {
  const steps = [];
  try {
    return await work(await startFleet(bench, size, (step) => steps.unshift(step)));
  } finally {
    for (const step of steps) await step();
  }
}
