import { setTimeout as sleep } from 'node:timers/promises';
import { webhookSets } from '../../src/kube/sets.js';
import { Caller } from '../support/caller.js';
import { median, megabytes, range, short } from '../support/numbers.js';
import { applyReady, endpointOf, hosted } from '../support/sets.js';

const SAMPLES = 30;

/** Sets with ever new names are created, called, edited, rotated and deleted, while metrics are scraped. */
export async function churn(bench) {
  const { cluster, operator } = await bench.operator();
  const samples = [];
  let sets = 0;
  const lifetime = async () => {
    const name = `churn-${++sets}`;
    const webhooks = hosted(3);
    await applyReady(cluster, [name], webhooks);
    const caller = new Caller(await endpointOf(cluster, operator, name, webhooks[0]), bench.labelling);
    await caller.call();
    caller.close();
    await applyReady(cluster, [name], hosted(2, { timeoutSeconds: 5 }), { rotation: 'once' });
    await cluster.delete(webhookSets, { metadata: { name } });
  };
  const turnOver = async () => {
    while (samples.length < SAMPLES) await lifetime();
  };
  const sample = async () => {
    while (samples.length < SAMPLES) {
      await sleep(bench.scaled(600_000) / SAMPLES);
      await operator.get('/metrics');
      samples.push(await operator.ask('collected'));
    }
  };
  await Promise.all([sample(), ...range(2).map(turnOver)]);

  const figure = (what, key, limit) => {
    // The first fifth is left to the compiler and the allocator.
    const [early, late] = [samples.slice(SAMPLES / 5, (2 * SAMPLES) / 5), samples.slice(-SAMPLES / 5)].map(
      (fifth) => megabytes(median(fifth.map((memory) => memory[key]))),
    );
    return {
      measure: `Ten minutes of set churn: growth of ${what}`,
      value: 100 * (late / early - 1),
      limit,
      unit: '%',
      beside: `${short(early)} MB, then ${short(late)} MB; ${sets} sets`,
    };
  };
  return [figure('the live heap', 'heapUsed', 5), figure('resident memory', 'rss', 10)];
}
