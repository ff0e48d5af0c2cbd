import { backoff, type Clock, sleep } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import type { Client } from '../../kube/client.js';
import {
  type KubeObject,
  type ManagedFieldsEntry,
  pathOf,
  type Resource,
  single,
} from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { lostFields } from './losses.js';
import { entriesOf, moveAllEntries, moveEntries, mustMove, versionOf } from './managed-fields.js';
import { type MigrationPlan, resourceAt } from './plan.js';

export interface Rewriter {
  client: Client;
  clock: Clock;
  plan: MigrationPlan;
  dryRun: boolean;
}

interface Stored {
  result: 'Rewritten' | 'Unchanged';
  moved: boolean;
  unowned: string[];
}

/** `Refused` is a verdict on this object. `Failed` may be the cluster's fault, and hit every other one too. */
export interface ObjectFailure {
  result: 'Refused' | 'Failed';
  message: string;
}

export type RewriteOutcome = Stored | { result: 'Deleted' } | ObjectFailure;

const FIELD_MANAGER = 'webhookset-migrate';
const MOST_RACES = 20;
const MOST_FAILURES = 3;
const MOST_EXACT_PUT_BACKS = 4;
const MOST_PUT_BACKS = 12;
const REFUSALS = [400, 403, 404, 409, 413, 422];
const MANAGED_FIELDS = '/metadata/managedFields';

/** Sends a JSON patch, which applies to the latest object and so undoes nobody's edit. */
export const patchEntries = (
  client: Client,
  resource: Resource,
  { metadata }: KubeObject,
  operations: object[],
  dryRun: boolean,
): Promise<KubeObject> =>
  client.send({
    method: 'PATCH',
    path: pathOf(resource, metadata.namespace, metadata.name),
    query: { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined },
    contentType: 'application/json-patch+json',
    body: operations,
  });

/**
 * What a rewrite would lose of an object that was read in an old version. The API server answers a dry run with what it
 * would have stored, converted back.
 */
export async function examine(
  object: KubeObject,
  version: string,
  { client, clock, plan }: Rewriter,
): Promise<{ result: 'Examined'; lost: string[] } | ObjectFailure> {
  for (let failures = 1; ; failures++) {
    try {
      const returned = await patchEntries(client, resourceAt(plan.crd, version), object, [], true);
      // Whoever wrote it since the list has stored it in the storage version.
      const isSame = returned.metadata.resourceVersion === object.metadata.resourceVersion;
      return {
        result: 'Examined',
        lost: isSame ? lostFields(object, returned, plan.schemas.get(version)) : [],
      };
    } catch (error) {
      if (hasCode(error, 404)) return { result: 'Examined', lost: [] };
      const message = `a dry run in ${version} failed: ${messageOf(error)}`;
      if (hasCode(error, ...REFUSALS)) return { result: 'Refused', message };
      if (failures === MOST_FAILURES) return { result: 'Failed', message };
      await sleep(clock, backoff(failures, 250, 1000));
    }
  }
}

/** Where it cannot work out who owns what, the API server stores the object with no entries, and reports no error. */
class EntriesDropped extends Error {
  constructor(what: string) {
    super(`${what}: the conversion webhook is down, or a value is not of the type that the schema gives it`);
  }
}

interface Written {
  written: KubeObject;
  /** The fields that lost their owner when the entries were put back. */
  unowned: string[];
}

/** Without `entries`, the patch is empty. */
async function store(
  object: KubeObject,
  entries: ManagedFieldsEntry[] | undefined,
  rewriter: Rewriter,
): Promise<Written> {
  const { client, plan, dryRun } = rewriter;
  const before = entriesOf(object);
  // The entries change far less often than the resourceVersion, so a busy object still gets its turn.
  const operations = entries && [
    { op: 'test', path: MANAGED_FIELDS, value: before },
    { op: 'replace', path: MANAGED_FIELDS, value: entries },
  ];
  const send = (trial: boolean): Promise<KubeObject> =>
    patchEntries(client, resourceAt(plan.crd, plan.storage), object, operations ?? [], trial);
  const isDropped = (written: KubeObject): boolean => before.length > 0 && entriesOf(written).length === 0;

  if (dryRun || before.some((entry) => versionOf(entry) !== plan.storage)) {
    const tried = await send(true);
    if (isDropped(tried)) throw new EntriesDropped('a write would drop its managedFields');
    if (dryRun) return { written: tried, unowned: [] };
  }
  const written = await send(false);
  return isDropped(written) ? putBack(written, entries ?? before, rewriter) : { written, unowned: [] };
}

/**
 * Gives an object the entries that its write dropped, of which we hold the only copy. Those of a third version need the
 * conversion, so if that stays down, they move to the storage version.
 */
async function putBack(
  object: KubeObject,
  entries: ManagedFieldsEntry[],
  { client, clock, plan }: Rewriter,
): Promise<Written> {
  for (let tries = 1; tries <= MOST_PUT_BACKS; tries++) {
    const isExact = tries <= MOST_EXACT_PUT_BACKS;
    const { entries: value, unowned } = isExact
      ? { entries, unowned: [] }
      : moveAllEntries(object, entries, plan);
    // An apply since then has made entries, and they are newer than ours.
    const operations = [
      { op: 'test', path: MANAGED_FIELDS, value: null },
      { op: 'add', path: MANAGED_FIELDS, value },
    ];
    try {
      const written = await patchEntries(
        client,
        resourceAt(plan.crd, plan.storage),
        object,
        operations,
        false,
      );
      if (entriesOf(written).length > 0) return { written, unowned };
      if (value.every((entry) => versionOf(entry) === plan.storage)) break;
    } catch (error) {
      if (hasCode(error, ...REFUSALS)) break;
    }
    await sleep(clock, backoff(tries, 250, 4000));
  }
  throw new EntriesDropped('its managedFields were dropped');
}

/**
 * The entries without ours, if there is one. A patch fills in the storage version's defaults and makes us their owner,
 * with whom the first apply of such a field would conflict.
 */
function disowned(object: KubeObject): ManagedFieldsEntry[] | undefined {
  const others = entriesOf(object).filter(({ manager }) => manager !== FIELD_MANAGER);
  return others.length > 0 && others.length < entriesOf(object).length ? others : undefined;
}

/**
 * Stores one object in the storage version, with no entry that names the retiring one. An empty patch is enough for the
 * first: the API server skips a write only if its bytes equal those in etcd, which include the apiVersion.
 */
export async function rewrite(listed: KubeObject, rewriter: Rewriter): Promise<RewriteOutcome> {
  const { client, clock, plan, dryRun } = rewriter;
  const resource = resourceAt(plan.crd, plan.storage);
  const isStale = (object: KubeObject): boolean => entriesOf(object).some((entry) => mustMove(entry, plan));
  const done: Stored = { result: 'Unchanged', moved: false, unowned: [] };
  let [object, failures] = [listed, 0];

  for (let races = 0; races < MOST_RACES; races++) {
    const moved = isStale(object) ? moveEntries(object, plan) : undefined;
    try {
      const { written, unowned } = await store(object, moved?.entries ?? disowned(object), rewriter);
      if (moved && isStale(written))
        return {
          result: 'Refused',
          message: 'its managedFields were put back, by a mutating webhook or the API server',
        };
      if (moved) [done.moved, done.unowned] = [true, moved.unowned];
      done.unowned.push(...unowned);
      if (dryRun || written.metadata.resourceVersion !== object.metadata.resourceVersion)
        done.result = 'Rewritten';
      if (!isStale(written) && (dryRun || !disowned(written))) return done;
      object = written;
    } catch (error) {
      if (error instanceof EntriesDropped) return { result: 'Refused', message: error.message };
      if (!hasCode(error, ...REFUSALS)) {
        if (++failures === MOST_FAILURES) return { result: 'Failed', message: messageOf(error) };
        await sleep(clock, backoff(failures, 250, 1000));
        continue;
      }
      // A 404 may also be for the namespace or the version. A list tells those from a deleted object.
      const [current] = (await client.list(single(resource, object.metadata.name, object.metadata.namespace)))
        .items;
      if (!current) return { result: 'Deleted' };
      const raced =
        hasCode(error, 404, 409, 422) && current.metadata.resourceVersion !== object.metadata.resourceVersion;
      if (!raced || races === MOST_RACES - 1) return { result: 'Refused', message: messageOf(error) };
      object = current;
    }
  }
  return { result: 'Refused', message: `it was written ${MOST_RACES} times meanwhile` };
}
