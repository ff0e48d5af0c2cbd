import { createHash } from 'node:crypto';
import type { Clock } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { holdsWithin } from '../../common/wait.js';
import type { Client } from '../../kube/client.js';
import { type ApiResource, resourcesIn } from '../../kube/kind-finder.js';
import type { Crd, KubeObject } from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { fieldsOf } from './field-set.js';
import { entriesOf } from './managed-fields.js';
import { type MigrationPlan, resourceAt } from './plan.js';
import { patchEntries } from './rewrite.js';

const DISCOVERY_TIMEOUT = 30_000;
const DISCOVERY_INTERVAL = 250;

/**
 * How long to wait until the CRD's last edit is `settle` old. Each API server learns of an edit by its own watch, and
 * until then stores the old version. Nothing reports on the servers that this command does not reach.
 */
export function timeToSettle(crd: Crd, settle: number, serverTime: number): number {
  const edits = entriesOf(crd).filter(({ subresource }) => !subresource);
  // The API server rounds a managedFields entry's time down to a second.
  const age = serverTime - Math.max(...edits.map(({ time = '' }) => Date.parse(time) + 1000));
  return Number.isFinite(age) ? Math.min(Math.max(settle - age, 0), settle) : settle;
}

/** Waits until the API server that answers us shows, in discovery, that it stores and serves what the CRD says. */
export async function awaitDiscovery(client: Client, clock: Clock, plan: MigrationPlan): Promise<void> {
  let lag: string | undefined;
  const caughtUp = async (): Promise<boolean> => !(lag = await lagOf(client, plan));
  if (!(await holdsWithin(DISCOVERY_TIMEOUT, caughtUp, { clock, interval: DISCOVERY_INTERVAL })))
    throw new Error(`the API server ${lag} after ${DISCOVERY_TIMEOUT / 1000}s; see the CRD's conditions`);
}

async function lagOf(client: Client, plan: MigrationPlan): Promise<string | undefined> {
  const { crd, group, retiring, storage, schemas, state } = plan;
  const { kind, plural } = crd.spec.names;
  const discover = async (version: string): Promise<ApiResource | undefined> =>
    (await resourcesIn(client, `${group}/${version}`)).find(({ name }) => name === plural);
  // Kubernetes may change this hash, so only a match with another version counts as evidence.
  const hashOf = (version: string): string =>
    createHash('sha256').update(`${group}/${version}/${kind}`).digest().toString('base64', 0, 8);

  const found = await discover(storage);
  if (!found) return `does not serve ${storage}`;
  const stored = [...schemas.keys()].find((version) => hashOf(version) === found.storageVersionHash);
  if (stored && stored !== storage) return `still stores ${stored}`;
  return state !== 'Served' && (await discover(retiring)) ? `still serves ${retiring}` : undefined;
}

/** Throws unless the conversion webhook converts the first object to the other versions. */
export async function requireConversion(client: Client, plan: MigrationPlan): Promise<void> {
  const { crd, group, retiring, storage, state } = plan;
  const { strategy, webhook } = crd.spec.conversion ?? {};
  if (strategy !== 'Webhook') return;
  const { url, service } = webhook?.clientConfig ?? {};
  const refusal = (cause: string): Error =>
    new Error(
      `the conversion webhook at ${url ?? `Service ${service?.namespace}/${service?.name}`} is not answering, so nothing was changed: ${cause}`,
    );
  const converted = <T>(reading: Promise<T>): Promise<T> =>
    reading.catch((error: unknown) => {
      throw hasCode(error, 401, 403) ? error : refusal(messageOf(error));
    });

  const resource = resourceAt(crd, storage);
  const first = await converted(firstOf(client, plan));
  if (!first) return;
  // Unlike a list, which may come from a cache, a read of one object converts it now.
  for (const { name } of crd.spec.versions.filter(({ served }) => served))
    await converted(client.get(resourceAt(crd, name), first.metadata.name, first.metadata.namespace));
  if (state !== 'Unserved') return;

  // Only a manager's entry makes the API server convert to a version that it does not serve. It hides a failure to do
  // so, but then drops the entries that it was sent. A refusal by admission is reported later, with the object.
  const probe = {
    manager: 'conversion-probe',
    operation: 'Update',
    apiVersion: `${group}/${retiring}`,
    fieldsType: 'FieldsV1',
    fieldsV1: fieldsOf([['f:metadata', 'f:name']]),
  };
  const operations = [{ op: 'add', path: '/metadata/managedFields', value: [probe] }];
  const tried = await patchEntries(client, resource, first, operations, true).catch(() => undefined);
  if (tried && !entriesOf(tried).some(({ manager }) => manager === probe.manager))
    throw refusal(`the API server could not convert ${first.metadata.name} to ${retiring}`);
}

async function firstOf(client: Client, { crd, storage }: MigrationPlan): Promise<KubeObject | undefined> {
  for await (const { items } of client.pages({ resource: resourceAt(crd, storage), metadataOnly: true }, 1))
    if (items[0]) return items[0];
  return undefined;
}
