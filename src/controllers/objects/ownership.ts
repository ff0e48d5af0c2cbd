import { isDerivedName } from '../../api/tenants/names.js';
import { SET_LABEL, type WebhookSet } from '../../api/webhookset.js';
import {
  type Collection,
  type KubeObject,
  type Resource,
  type Secret,
  secrets,
} from '../../kube/resources.js';
import { webhookSets } from '../../kube/sets.js';
import { CREATED_FOR, isCopy, webhookOf } from '../../manifests/ownership.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Settings, SetTarget } from '../../model/settings.js';

export const allSets: Collection<WebhookSet> = { resource: webhookSets };

/** Everything of one kind that carries a set's label. Other people's objects never reach our memory. */
export const labelled = <T extends KubeObject>(of: Resource<T>, namespace?: string): Collection<T> => ({
  resource: of,
  namespace,
  labelSelector: SET_LABEL,
});

const TENANT_SECRET_BYTES = 1024 * 1024;

/** Where a set's issued Secrets are. A tenant can put the label on any number of its own. */
export const labelledSecrets = (
  { set }: SetTarget,
  namespace: string,
  settings: Settings,
): Collection<Secret> => ({
  ...labelled(secrets, namespace),
  mostBytes: isDerivedName(set) && namespace !== settings.namespace ? TENANT_SECRET_BYTES : undefined,
});

export const isOwnedBy = (object: KubeObject | undefined, owner: string): boolean =>
  object?.metadata.ownerReferences?.some(({ uid }) => uid === owner) ?? false;

/** For an object that was found by its labels. Its owners prove nothing, as they may have been copied too. */
export const isOriginal = (object: KubeObject, { set }: SetTarget): boolean =>
  object.metadata.annotations?.[CREATED_FOR] === set && !isCopy(object);

/**
 * For an object that has a name we want: whether we created it for a set of that name, and for that
 * webhook if one is given.
 */
export function isOurs(object: KubeObject, { set, uid }: SetTarget, webhook?: string): boolean {
  const forSet = object.metadata.annotations?.[CREATED_FOR] === set || isOwnedBy(object, uid);
  return forSet && !isCopy(object) && (webhook === undefined || (webhookOf(object) ?? webhook) === webhook);
}

/** The object of that name, if it is ours. Otherwise the attempt to create it reports whose it is. */
export async function readOurs<T extends KubeObject>(
  run: Run,
  target: SetTarget,
  collection: Collection<T>,
  name: string,
  select?: Select<T>,
): Promise<T | undefined> {
  const object = await run.get(collection, name, select);
  return object && isOurs(object, target) ? object : undefined;
}

export async function listOurs<T extends KubeObject>(
  run: Run,
  target: SetTarget,
  collection: Collection<T>,
  select?: Select<T>,
): Promise<T[]> {
  const objects = await run.list(collection, { labels: { [SET_LABEL]: target.set }, select });
  return objects.filter((object) => isOriginal(object, target));
}

/** All but the status, which we write ourselves. */
export const intent: Select<WebhookSet> = ({
  metadata: { generation, annotations, finalizers, deletionTimestamp },
}) => [generation, annotations, finalizers, deletionTimestamp];

/** Which backend each webhook has registered. */
export const routes: Select<WebhookSet> = ({ status }) => status?.webhooks?.map(({ route }) => route);

export async function readSet(
  run: Run,
  { set, uid }: SetTarget,
  select = intent,
): Promise<WebhookSet | undefined> {
  const found = await run.get(allSets, set, select);
  return found?.metadata.uid === uid ? found : undefined;
}
