import { webhookSets } from '../../src/kube/sets.js';
import { crds, mutatingConfigurations, validatingConfigurations } from '../../src/kube/resources.js';
import { decoded } from '../../test/support/backend.js';
import { NAMESPACE } from '../../test/support/cluster.js';
import { samplesOf } from '../../test/support/metrics.js';
import { conditionOf } from '../../test/support/status.js';
import { rule } from '../../test/support/webhooks.js';
import { range } from './numbers.js';

const PATIENCE = 600;
const WRITES = ['POST', 'PUT', 'PATCH', 'APPLY', 'DELETE'];

export const ON_PODS = { type: 'Mutating', rules: [rule(['pods'])] };

/** Hosted webhooks that give Pods a team label. */
export const hosted = (count, more = {}) =>
  range(count).map((index) => ({
    name: `hook-${index}`,
    ...ON_PODS,
    defaults: [{ path: '/metadata/labels/team', value: 'unowned' }],
    ...more,
  }));

/** Resolves once `holds` is true of each named object. It watches, as polling would load what is measured. */
export async function watchUntil(cluster, resource, names, holds) {
  const waiting = new Set(names);
  const done = new AbortController();
  const fieldSelector = names.length === 1 ? `metadata.name=${names[0]}` : undefined;
  const onEvent = ({ object }) => {
    if (waiting.has(object.metadata.name) && holds(object)) waiting.delete(object.metadata.name);
    if (waiting.size === 0) done.abort();
  };
  // A busy API server ends a watch that falls behind.
  for (const deadline = Date.now() + PATIENCE * 1000; waiting.size > 0 && Date.now() < deadline;) {
    await cluster.client
      .watch({ resource, fieldSelector }, { resourceVersion: '0', seconds: 60, signal: done.signal }, onEvent)
      .catch((error) => done.signal.aborted || Promise.reject(error));
  }
  if (waiting.size > 0) throw new Error(`gave up waiting for ${resource.kind} ${[...waiting].join(', ')}`);
}

/**
 * Applies the same spec under each name, and waits until all are Ready and any rotation asked for is over.
 * Resolves to the time since the API server's last answer.
 */
export async function applyReady(cluster, names, webhooks, { rotation = undefined } = {}) {
  const annotations = rotation && { 'webhookset.dev/rotate-ca': rotation };
  const spec = { webhooks, certificates: { settleTime: '1s' } };
  const generations = new Map();
  await Promise.all(
    names.map(async (name) => {
      const { metadata } = await cluster.apply(webhookSets, { metadata: { name, annotations }, spec });
      generations.set(name, metadata.generation);
    }),
  );
  const accepted = performance.now();
  await watchUntil(
    cluster,
    webhookSets,
    names,
    ({ metadata, status }) =>
      status?.observedGeneration === generations.get(metadata.name) &&
      conditionOf(status, 'Ready')?.status === 'True' &&
      (!rotation || status.lastHandledRotateCA === rotation),
  );
  return performance.now() - accepted;
}

/** How the API server calls a webhook now. Its path changes with each rotation. */
export async function clientConfigOf(cluster, set, { type, name, crd }) {
  if (crd) return (await cluster.client.get(crds, crd)).spec.conversion.webhook.clientConfig;
  const kind = type === 'Mutating' ? mutatingConfigurations : validatingConfigurations;
  return (await cluster.owned(kind, set, name))[0].webhooks[0].clientConfig;
}

/** Where a Caller reaches a hosted webhook, with the name, path and CA that the API server would use. */
export async function endpointOf(cluster, operator, set, webhook) {
  const { service, caBundle } = await clientConfigOf(cluster, set, webhook);
  return {
    program: operator,
    port: operator.port,
    path: service.path,
    servername: `${service.name}.${NAMESPACE}.svc`,
    ca: decoded(caBundle),
  };
}

/** The write requests that the API server has had so far, from anyone, refused ones too. */
export const writesSoFar = async (cluster) =>
  samplesOf(await cluster.kubectl(['get', '--raw', '/metrics']))
    .filter(({ name, labels }) => name === 'apiserver_request_total' && WRITES.includes(labels.verb))
    .reduce((sum, { value }) => sum + value, 0);
