import { webhookSets } from '../../src/controllers/objects/ownership.js';
import * as kinds from '../../src/kube/resources.js';
import { Cluster } from '../../test/support/cluster.js';
import { short, timed } from '../support/numbers.js';

const OWNED = [kinds.leases, kinds.configMaps, kinds.secrets, kinds.services, kinds.mutatingConfigurations];

/** The time to bring up 1,000 webhooks, beside creating the finished objects on a cluster with no operator. */
export async function fleet(bench) {
  const { cluster, ms } = await bench.fleet();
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
  bench.defer(() => bare.stop());
  const direct = await timed(() => Promise.all(copies.map((copy) => bare.client.create(...copy))));
  return [
    {
      measure: '1,000 hosted webhooks in 100 sets, apply to Ready',
      value: ms / 1000,
      limit: 60,
      unit: ' s',
      beside: `${short(ms / direct)}× the ${short(direct / 1000)} s of creating the same ${copies.length.toLocaleString('en-US')} objects directly`,
    },
  ];
}
