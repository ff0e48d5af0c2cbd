import { setTimeout as sleep } from 'node:timers/promises';
import { configMaps } from '../../src/kube/resources.js';
import { webhookSets } from '../../src/kube/sets.js';
import { tenantSets, webhookGrants } from '../../src/kube/tenants.js';
import { conditionOf } from '../../test/support/status.js';
import { constantly } from '../../test/support/wait.js';
import { labelling } from '../../test/support/webhooks.js';
import { startSettledCluster } from '../support/fleet.js';
import { median, range, repeat, short, timed } from '../support/numbers.js';
import { Operator } from '../support/program.js';
import { watchUntil, writesSoFar } from '../support/sets.js';

const GRANT = {
  metadata: { name: 'teams' },
  spec: {
    namespaceSelector: { matchLabels: { tenant: 'yes' } },
    resources: [{ apiGroups: [''], resources: ['configmaps'] }],
  },
};

const twoWebhooks = (value, more) => ['first', 'second'].map((name) => labelling(name, value, more));

/** The two ways to give a namespace its webhooks. Each set has its namespace's name. */
const AS_TENANT = {
  resource: tenantSets,
  setFor: (name, value = 'yes') => ({
    metadata: { name, namespace: name },
    spec: { webhooks: twoWebhooks(value) },
  }),
};
const AS_ADMINISTRATOR = {
  resource: webhookSets,
  setFor: (name) => ({
    metadata: { name },
    spec: {
      webhooks: twoWebhooks('yes', {
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
      }),
    },
  }),
};

async function applyReady(cluster, { resource, setFor }, names, value = undefined) {
  const generations = new Map();
  await Promise.all(
    names.map(async (name) =>
      generations.set(name, (await cluster.apply(resource, setFor(name, value))).metadata.generation),
    ),
  );
  await watchUntil(
    cluster,
    resource,
    names,
    ({ metadata, status }) =>
      status?.observedGeneration === generations.get(metadata.name) &&
      conditionOf(status, 'Ready')?.status === 'True',
  );
}

/** The median time of a dry-run write in a namespace that has no webhook. */
async function unrelatedWrite(bench, cluster) {
  const times = [];
  for (const index of range(bench.scaled(2000)))
    times.push(
      await timed(() =>
        cluster.admit(configMaps, { metadata: { name: `w-${index}`, namespace: 'default' } }),
      ),
    );
  // The first half warms up both sides.
  return median(times.slice(times.length / 2));
}

/** Brings up a set for each of 200 namespaces on a cluster of its own, and then runs `work` there. */
async function withTeams(bench, way, work) {
  const cluster = await startSettledCluster();
  const operator = await Operator.start(cluster);
  try {
    const names = range(bench.scaled(200)).map((index) => `team-${index}`);
    await repeat(names.length, 8, (index) => cluster.namespace(names[index], { tenant: 'yes' }));
    await cluster.apply(webhookGrants, GRANT);
    const bare = await unrelatedWrite(bench, cluster);
    const writesBefore = await writesSoFar(cluster);
    const ms = await bench.profiled('tenants', operator, () => timed(() => applyReady(cluster, way, names)));
    const writes = ((await writesSoFar(cluster)) - writesBefore) / names.length;
    return { ms, writes, bare, ...(await work(cluster, names)) };
  } finally {
    await operator.stop();
    await cluster.stop();
  }
}

/** The median time from one tenant's edit to Ready, alone and while another edits without pause. */
async function editTimes(bench, cluster, [quiet, noisy]) {
  let value = 0;
  const edits = async () => {
    const times = [];
    while (times.length < Math.max(5, bench.scaled(15))) {
      times.push(await timed(() => applyReady(cluster, AS_TENANT, [quiet], `v${++value}`)));
      // Within its own budget of edits.
      await sleep(1000);
    }
    return median(times);
  };
  const besideFlood = async (namespace) => {
    const flood = constantly(
      () => cluster.apply(tenantSets, AS_TENANT.setFor(namespace, `v${++value}`)),
      1,
      0,
    );
    const ms = await edits();
    const { failures } = await flood.stop();
    if (failures.length > 0) throw new Error(failures[0]);
    return ms;
  };
  const alone = await edits();
  // With no grant nothing is registered, so this is nearly the API server's share alone.
  const ungranted = await besideFlood(await cluster.namespace('ungranted'));
  return { alone, ungranted, beside: await besideFlood(noisy) };
}

export async function tenants(bench) {
  const settled = async (cluster) => {
    // The operator's Events and first probes would be measured too.
    await sleep(bench.scaled(60_000));
    return { write: await unrelatedWrite(bench, cluster) };
  };
  const plain = await withTeams(bench, AS_ADMINISTRATOR, settled);
  const own = await withTeams(bench, AS_TENANT, async (cluster, names) => ({
    ...(await settled(cluster)),
    ...(await editTimes(bench, cluster, names)),
  }));
  return [
    {
      measure: '200 tenants with two webhooks each, apply to Ready, against the same webhooks in WebhookSets',
      value: own.ms / plain.ms,
      limit: 1.3,
      unit: '×',
      beside: `${short(own.ms / 1000)} s and ${short(plain.ms / 1000)} s. ${short(own.writes)} and ${short(plain.writes)} writes for each set`,
    },
    {
      measure: "A tenant's edit to Ready while another edits without pause, against alone",
      value: own.beside / own.alone,
      limit: 2,
      unit: '×',
      beside: `${short(own.beside)} and ${short(own.alone)} ms. Beside the same edits with no grant: ${short(own.ungranted)} ms`,
    },
    {
      measure: 'A write in an unrelated namespace beside those 200 tenants, against beside those WebhookSets',
      value: own.write / plain.write,
      limit: 1.3,
      unit: '×',
      beside: `The tenants add ${short(own.write - own.bare)} ms to ${short(own.bare)} ms, and the WebhookSets ${short(plain.write - plain.bare)} ms`,
    },
  ];
}
