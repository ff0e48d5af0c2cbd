import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Agent, request } from 'node:https';
import { webhookSets } from '../../src/kube/sets.js';
import * as kinds from '../../src/kube/resources.js';
import { startSettledCluster, withFleet } from '../support/fleet.js';
import { repeat, short, timed } from '../support/numbers.js';

const CONNECTIONS = 16;
// The configurations come last, because every later write would be matched against them.
const OWNED = [kinds.leases, kinds.configMaps, kinds.secrets, kinds.services, kinds.mutatingConfigurations];

/** The requests that would create a fleet's finished objects. */
async function creationsOf(cluster) {
  const collections = [
    { resource: webhookSets },
    ...OWNED.map((resource) => ({ resource, labelSelector: 'webhookset.dev/set' })),
  ];
  const creations = [];
  for (const { resource, labelSelector } of collections) {
    for (const { metadata, status, ...rest } of (await cluster.client.list({ resource, labelSelector }))
      .items) {
      const { name, namespace, labels, annotations } = metadata;
      const body = JSON.stringify({ ...rest, metadata: { name, namespace, labels, annotations } });
      creations.push({ path: kinds.pathOf(resource, namespace), body });
    }
  }
  return creations;
}

/** The time that bare `node:https` takes to send them to a cluster with no operator. It parses no answer. */
async function createDirectly(creations) {
  const bare = await startSettledCluster();
  const { server, ca, token } = bare.plane.admin;
  const agent = new Agent({ keepAlive: true, ca });
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const create = async ({ path, body }) => {
    const [response] = await once(
      request(server + path, { method: 'POST', agent, headers }).end(body),
      'response',
    );
    assert.equal(response.statusCode, 201, path);
    await once(response.resume(), 'end');
  };
  try {
    return await timed(() => repeat(creations.length, CONNECTIONS, (index) => create(creations[index])));
  } finally {
    agent.destroy();
    await bare.stop();
  }
}

/** The time to bring up 1,000 webhooks, against creating the same objects directly. */
export async function fleet(bench) {
  const [alone, creations] = await withFleet(bench, { sets: 100, replicas: 1 }, async ({ ms, cluster }) => [
    ms,
    await creationsOf(cluster),
  ]);
  // Before the fleet that stays, whose operators would take CPU from it.
  const direct = await createDirectly(creations);
  const { ms, writes, names, webhooks } = await bench.fleet();
  return [
    {
      measure:
        '1,000 hosted webhooks in 100 sets, apply to Ready, against creating the same objects directly',
      value: ms / direct,
      limit: 4,
      unit: '×',
      beside: `${short(ms / 1000)} s, and ${short(direct / 1000)} s for ${creations.length.toLocaleString('en-US')} objects. ${short(writes / names.length / webhooks.length)} writes for each webhook`,
    },
    {
      measure: 'The same with one replica',
      value: alone / direct,
      limit: 4,
      unit: '×',
      beside: `${short(alone / 1000)} s`,
    },
  ];
}
