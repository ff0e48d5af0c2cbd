import { expect } from 'chai';
import { eventually, steadily } from './wait.js';

/**
 * Sends ConfigMaps through admission until `finish`, which asserts that none failed and that each
 * came back with one of `labels`.
 */
export async function guardedLoad(t, ...labels) {
  const write = async () => {
    const admitted = await t.cluster.admittedLabels();
    if (!labels.some((label) => label in admitted)) throw new Error(`unmutated: ${JSON.stringify(admitted)}`);
  };
  await eventually(write);
  const load = steadily(write);
  t.defer(load.stop);
  return {
    pass: load.pass,
    async finish() {
      await load.pass();
      expect((await load.stop()).failures).to.eql([]);
    },
  };
}
