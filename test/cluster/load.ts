import { expect } from 'chai';
import { constantly, eventually } from '../support/wait.js';
import { labelling } from '../support/webhooks.js';
import { TENANT } from './installation.js';

const WEBHOOKS_PER_SET = 100;
const WEBHOOKS_PER_WRITE = 10;

export const inNamespaces = (...values) => ({
  matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }],
});

/**
 * `count` fail-closed hosted webhooks, each with a Service of its own. Every `write` passes through ten of
 * them, taking turns, and fails unless each of the ten has left its label.
 */
export function hostedFleet(cluster, stem, count, spec = {}) {
  const turns = Math.ceil(count / WEBHOOKS_PER_WRITE);
  const members = Array.from({ length: count }, (_, index) => ({
    name: `hook-${index}`,
    set: `${stem}-${Math.floor(index / WEBHOOKS_PER_SET)}`,
    turn: String(index % turns),
  }));
  const sets = [...new Set(members.map(({ set }) => set))];
  const webhook = ({ name, turn }) =>
    labelling(name, 'yes', {
      failurePolicy: 'Fail',
      namespaceSelector: inNamespaces(TENANT),
      objectSelector: { matchLabels: { [stem]: turn } },
    });

  let writes = 0;
  async function write() {
    const turn = String(writes++ % turns);
    const names = members.filter((member) => member.turn === turn).map(({ name }) => name);
    expect(await cluster.admittedLabels(TENANT, { [stem]: turn })).to.include.keys(names);
  }

  async function start() {
    for (const set of sets)
      await cluster.applySet(set, members.filter((member) => member.set === set).map(webhook), spec);
    for (const set of sets) await cluster.ready(set, 300_000);
    // The API server learns of a configuration a moment after it is stored.
    await eventually(async () => {
      for (let turn = 0; turn < turns; turn++) await write();
    });
  }

  return { sets, write, start };
}

/** Repeats `write` before, during and after `disturb`, prints the counts, and asserts that none failed. */
export async function withoutFailure(write, disturb) {
  const started = performance.now();
  const load = constantly(write, 4);
  let result;
  try {
    await load.pass(100);
    await disturb();
    await load.pass(100);
  } finally {
    result = await load.stop();
    const seconds = Math.round((performance.now() - started) / 1000);
    console.log(`      ${result.calls} requests in ${seconds} s, ${result.failures.length} failed`);
  }
  expect(result.failures.slice(0, 5), 'the first failures').to.eql([]);
}
