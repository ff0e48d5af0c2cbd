import { expect } from 'chai';

export const conditionOf = (owner, type) => owner?.conditions?.find((condition) => condition.type === type);
export const entryOf = (set, webhook) => set.status.webhooks?.find(({ name }) => name === webhook);

/** What holds for every status, whatever the scenario. */
export function assertKstatus({ metadata, spec, status }) {
  const [ready, reconciling, stalled] = ['Ready', 'Reconciling', 'Stalled'].map((type) =>
    conditionOf(status, type),
  );
  expect([reconciling, stalled].filter(Boolean), 'Reconciling and Stalled').to.have.length(
    ready.status === 'True' ? 0 : 1,
  );
  for (const condition of status.conditions) {
    expect(condition.observedGeneration).to.equal(status.observedGeneration);
    if (condition !== ready) expect(condition.status).to.equal('True');
  }
  if (ready.status === 'True') {
    for (const { name } of spec.webhooks.filter(({ disabled }) => !disabled)) {
      expect(conditionOf(entryOf({ status }, name), 'Ready'), name).to.include({
        status: 'True',
        observedGeneration: metadata.generation,
      });
    }
  }
  expect(JSON.stringify(status)).not.to.match(/PRIVATE KEY/);
}
