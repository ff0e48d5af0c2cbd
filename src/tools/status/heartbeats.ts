import { DEFAULT_INSTALLATION } from '../../api/names.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { type Clock, sleep } from '../../common/clock.js';
import type { Client } from '../../kube/client.js';
import { type Lease, leases } from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { HEARTBEAT, HEARTBEAT_TIMING } from '../../runtime/leases/membership.js';

/** Whether an operator runs. `Unknown` is for a user who may not read the heartbeats. */
export type Liveness = { state: 'Running' } | { state: 'Down' | 'Unknown'; message: string };

const { renewEvery, stopAfter } = HEARTBEAT_TIMING;

/** The Secret of a hosted webhook, which alone has a `serviceName`, is in the operator's namespace. */
export function operatorNamespace(sets: WebhookSet[]): string | undefined {
  const hosted = sets.flatMap(({ status }) => status?.webhooks ?? []).filter((entry) => entry.serviceName);
  const [only, another] = new Set(hosted.flatMap((entry) => entry.secretNamespace ?? []));
  return another ? undefined : only;
}

/** With no `namespace` it looks in all of them, or failing that in the default one. */
export async function checkLiveness(client: Client, clock: Clock, namespace?: string): Promise<Liveness> {
  try {
    return await observe(client, clock, namespace);
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    if (!namespace) return checkLiveness(client, clock, DEFAULT_INSTALLATION.namespace);
    return {
      state: 'Unknown',
      message: `cannot tell whether an operator is running: you may not list Leases in namespace ${namespace}`,
    };
  }
}

async function observe(client: Client, clock: Clock, namespace?: string): Promise<Liveness> {
  const list = async (): Promise<Lease[]> =>
    (await client.list({ resource: leases, namespace, labelSelector: HEARTBEAT.join('=') })).items;
  const first = await list();
  const serverTime = client.transport.clock.now();
  if (first.some((lease) => justWritten(lease, serverTime))) return { state: 'Running' };

  // API servers can disagree on the time too, so only a heartbeat that is seen to stand still counts as stopped.
  const versions = new Set(first.map(({ metadata }) => metadata.resourceVersion));
  const deadline = clock.monotonic() + stopAfter;
  let latest = first;
  while (latest.length > 0 && clock.monotonic() < deadline) {
    await sleep(clock, renewEvery / 4);
    latest = await list();
    if (latest.some(({ metadata }) => !versions.has(metadata.resourceVersion))) return { state: 'Running' };
  }
  const silent = latest.map(({ metadata, spec }) => `${metadata.namespace}/${spec?.holderIdentity}`);
  const evidence =
    silent.length > 0
      ? `no replica renews its heartbeat Lease (${silent.join(', ')})`
      : `there is no heartbeat Lease in ${namespace ? `namespace ${namespace}` : 'any namespace'}`;
  return { state: 'Down', message: `No operator is running: ${evidence}.` };
}

/** The API server stamps managedFields, whereas renewTime comes from the replica. */
const justWritten = ({ metadata }: Lease, serverTime: number): boolean =>
  (metadata.managedFields ?? []).some(
    ({ manager, time = '' }) =>
      manager === 'webhookset' && Math.abs(serverTime - Date.parse(time)) <= renewEvery,
  );
