import { webhookSets } from '../../src/kube/sets.js';
import * as kinds from '../../src/kube/resources.js';
import { Cluster } from '../../test/support/cluster.js';
import { withFleet } from '../support/fleet.js';
import { short, timed } from '../support/numbers.js';

const OWNED = [kinds.leases, kinds.configMaps, kinds.secrets, kinds.services, kinds.mutatingConfigurations];

/** Creates copies of a fleet's finished objects on a cluster with no operator. */
async function createDirectly(cluster) {
  const collections = [
    { resource: webhookSets },
    ...OWNED.map((resource) => ({ resource, labelSelector: 'webhookset.dev/set' })),
  ];
  const copies = [];
  for (const collection of collections) {
    for (const { metadata, status, ...rest } of (await cluster.client.list(collection)).items) {
      const { name, namespace, labels, annotations } = metadata;
      copies.push([collection.resource, { ...rest, metadata: { name, namespace, labels, annotations } }]);
    }
  }
  const bare = await Cluster.start();
  try {
    const client = bare.client.with({ timeout: 600_000 });
    return {
      count: copies.length,
      ms: await timed(() => Promise.all(copies.map((copy) => client.create(...copy)))),
    };
  } finally {
    await bare.stop();
  }
}

/** The time to bring up 1,000 webhooks, against creating the same objects directly. */
export async function fleet(bench) {
  const alone = await withFleet(bench, { sets: 100, replicas: 1 }, ({ ms }) => ms);
  const { cluster, ms } = await bench.fleet();
  const direct = await createDirectly(cluster);
  return [
    {
      measure:
        '1,000 hosted webhooks in 100 sets, apply to Ready, against creating the same objects directly',
      value: ms / direct.ms,
      limit: 2.5,
      unit: '×',
      beside: `${short(ms / 1000)} s, and ${short(direct.ms / 1000)} s for ${direct.count.toLocaleString('en-US')} objects`,
    },
    {
      measure: 'The same with one replica',
      value: alone / direct.ms,
      limit: 2.5,
      unit: '×',
      beside: `${short(alone / 1000)} s`,
    },
  ];
}
