import { expect } from 'chai';
import { pathOf, resource } from '../../src/kube/resources.js';
import { eventually } from './wait.js';
import { pods } from './webhooks.js';

/** For `Cluster.start`: the controllers that make Pods. No kubelet runs them. */
export const WITH_WORKLOADS = {
  serviceAccountAdmission: true,
  extraControllers: ['deployment', 'replicaset', 'statefulset', 'daemonset', 'job', 'cronjob'].map(
    (name) => `${name}-controller`,
  ),
};

const nodes = resource('v1', 'Node', 'nodes');

/** Resolves to a namespace's Pods once there are so many. */
export const podsIn = (cluster, namespace, count) =>
  eventually(async () => {
    const { items } = await cluster.client.list({ resource: pods, namespace });
    expect(items.map(({ metadata }) => metadata.name)).to.have.length(count);
    return items;
  });

/** Binds a namespace's Pods to a new node and drains it. Resolves once each Pod has a replacement. */
export async function drain(cluster, namespace, count) {
  const node = await cluster.client.create(nodes, { metadata: { name: cluster.unique('node') } });
  const { name } = node.metadata;
  const before = await podsIn(cluster, namespace, count);
  for (const { metadata } of before)
    await cluster.client.send({
      method: 'POST',
      path: `${pathOf(pods, namespace, metadata.name)}/binding`,
      body: { metadata: { name: metadata.name }, target: { kind: 'Node', name } },
    });
  await cluster.kubectl(['drain', name, '--grace-period=0', '--timeout=60s']);
  await cluster.delete(nodes, node);
  const evicted = before.map(({ metadata }) => metadata.uid);
  const after = await podsIn(cluster, namespace, count);
  expect(after.filter(({ metadata }) => evicted.includes(metadata.uid))).to.eql([]);
}
