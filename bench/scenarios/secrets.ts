import { randomBytes } from 'node:crypto';
import * as kinds from '../../src/kube/resources.js';
import { NAMESPACE } from '../../test/support/cluster.js';
import { megabytes, repeat, short } from '../support/numbers.js';
import { applyReady, hosted } from '../support/sets.js';

/** Other people's Secrets, in the very namespace where the operator watches its own. */
export async function secrets(bench) {
  const { cluster, operator } = await bench.operator();
  await applyReady(cluster, ['secrets'], hosted(10));
  const before = await operator.ask('collected');
  const data = { token: randomBytes(1000).toString('base64') };
  await repeat(bench.scaled(10_000), 16, (index) =>
    cluster.client.create(kinds.secrets, {
      metadata: { name: `other-${index}`, namespace: NAMESPACE },
      data,
    }),
  );
  // A later Secret of its own has arrived, so its watch is past all of these.
  await applyReady(cluster, ['later'], hosted(1));
  const after = await operator.ask('collected');
  return [
    {
      measure: '10,000 unrelated Secrets of 1 KB: growth of the live heap',
      value: megabytes(after.heapUsed - before.heapUsed),
      limit: 1,
      unit: ' MB',
      beside: `Resident: ${short(megabytes(before.rss))} MB, then ${short(megabytes(after.rss))} MB`,
    },
  ];
}
