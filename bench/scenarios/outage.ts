import { webhookSets } from '../../src/kube/sets.js';
import { conditionOf } from '../../test/support/status.js';
import { timed } from '../support/numbers.js';
import { watchUntil } from '../support/sets.js';

/** Freezes the replica that answers for 1,000 webhooks. The other has to take over, and report each as failing. */
export async function outage(bench) {
  const { cluster, replicas, names } = await bench.fleet();
  const failing = ({ status }) =>
    status.webhooks.every((entry) => conditionOf(entry, 'BackendReady')?.status === 'False');
  replicas[0].child.kill('SIGSTOP');
  bench.defer(() => replicas[0].child.kill('SIGCONT'));
  const ms = await timed(() => watchUntil(cluster, webhookSets, names, failing));
  return [
    {
      measure: 'The backend of 1,000 webhooks hangs: until every `BackendReady` is False',
      value: ms / 1000,
      limit: 30,
      unit: ' s',
      beside: 'It is a replica, so that includes a failover',
    },
  ];
}
