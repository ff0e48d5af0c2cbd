import { expect } from 'chai';
import { GUARD_CONDITION } from '../../src/api/matching.js';
import { isFailOpenEntry } from '../../src/api/names.js';
import { mutatingConfigurations, validatingConfigurations } from '../../src/kube/resources.js';
import { webhookset } from './replica.js';

/** Imports `input` as a set, applies it, and resolves once that is Ready. */
export async function importAndApply(cluster, name, input, flags = []) {
  const { status, stdout, stderr } = await webhookset(['import', '-f', '-', '--name', name, ...flags], {
    input,
  });
  expect(status, stderr).to.equal(0);
  await cluster.kubectl(['apply', '-f', '-'], { input: stdout });
  return cluster.ready(name);
}

/** The webhooks that the API server holds under a label selector, in its order and without the lockout guard. */
export async function registered(cluster, labelSelector) {
  const lists = await Promise.all(
    [mutatingConfigurations, validatingConfigurations].map((resource) =>
      cluster.client.list({ resource, labelSelector }),
    ),
  );
  return lists.map(({ items }) =>
    items
      .toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
      .flatMap(({ webhooks }) => webhooks.filter((entry, index) => !isFailOpenEntry(entry, index)))
      .map(({ matchConditions = [], ...rest }) => ({
        ...rest,
        matchConditions: matchConditions.filter(({ name }) => name !== GUARD_CONDITION),
      })),
  );
}
