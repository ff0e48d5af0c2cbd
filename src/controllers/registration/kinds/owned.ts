import { isDeepStrictEqual } from 'node:util';
import type { WebhookType } from '../../../api/webhook.js';
import { SET_LABEL, WEBHOOK_LABEL } from '../../../api/webhookset.js';
import { memoize } from '../../../common/memo.js';
import type { KubeObject, Resource } from '../../../kube/resources.js';
import { hasCode } from '../../../kube/transport.js';
import { isProtection, webhookOf } from '../../../manifests/ownership.js';
import type { Manifest } from '../../../model/registration/stored.js';
import { Outdated } from '../../../runtime/queue.js';
import type { Run } from '../../../runtime/reconciler.js';
import { registeredCalls } from '../../backend/shadow.js';
import { confirmSet } from '../../objects/confirm.js';
import { mergeMetadata } from '../../objects/creator.js';
import { isOriginal, labelled, readOurs } from '../../objects/ownership.js';
import { destinationOf } from '../../../model/address.js';
import type { Entry } from '../../state/record.js';
import {
  type AdmissionObject,
  bodyOf,
  managedPartsPatch,
  selectingParts,
  withoutManagedParts,
} from './admission-object.js';
import type { DesiredObject, Kind, ObserveTarget, Registration, Scope } from './kind.js';

// What configurations and policies share: objects that we create, label and own.

/** Our objects of one resource. Undefined if the cluster does not serve it, which must not fail other webhooks. */
export async function listOwned(
  run: Run,
  target: ObserveTarget,
  resource: Resource,
): Promise<KubeObject[] | undefined> {
  const labels = { [SET_LABEL]: target.set, ...(target.webhook && { [WEBHOOK_LABEL]: target.webhook }) };
  try {
    return (await run.list(labelled(resource), { labels })).filter((object) => isOriginal(object, target));
  } catch (error) {
    if (hasCode(error, 404)) return undefined;
    throw error;
  }
}

const callsOf = memoize(({ webhooks = [] }: AdmissionObject) =>
  registeredCalls(webhooks.map(({ clientConfig = {} }) => clientConfig)),
);

export async function observeOwned(
  run: Run,
  target: ObserveTarget,
  kind: Kind,
  resources: [Resource, WebhookType][],
): Promise<Registration[]> {
  const lists = resources.map(async ([resource, type]) =>
    ((await listOwned(run, target, resource)) ?? [])
      .filter((object) => !isProtection(object))
      .map((object: AdmissionObject) => ({
        kind,
        webhook: webhookOf(object) ?? '',
        resource,
        object,
        destination: destinationOf({ type }, callsOf(object).address),
        caBundle: callsOf(object).caBundle,
      })),
  );
  return (await Promise.all(lists)).flat();
}

/** A renamed webhook that keeps its configurationName takes over that object, so that it is never absent. */
async function readExisting(
  { run, target, record, observed }: Scope,
  { resource, object: { metadata } }: Manifest,
): Promise<AdmissionObject | undefined> {
  const own = observed.find((one) => one.resource === resource && one.object.metadata.name === metadata.name);
  if (own) return own.object;
  const found = await readOurs(run, target, labelled(resource), metadata.name);
  if (found && isProtection(found)) return found;
  const entryOf = (webhook: string | undefined): Entry | undefined =>
    record?.entries.find(({ name }) => name === webhook);
  const holder = found && entryOf(webhookOf(found));
  if (!holder) return undefined;
  if (holder.name === entryOf(target.webhook)?.successor) throw new Outdated('its successor has taken over');
  return !holder.current || holder.successor === target.webhook ? found : undefined;
}

export async function desireOwned(scope: Scope, manifest: Manifest): Promise<DesiredObject> {
  const { run, context, set, creator, platformTerms } = scope;
  const { client, clock } = context;
  const { resource, object: desired } = manifest;
  const existing = await readExisting(scope, manifest);
  const common = { resource, name: desired.metadata.name, existing, state: desired };
  if (!existing) return { ...common, inSync: false, write: () => creator.create(run, resource, desired) };

  const { theirs, ours } =
    selectingParts(desired).length > 0
      ? platformTerms.reconcile(existing, desired, clock.monotonic())
      : { theirs: existing, ours: desired };
  const metadata = {
    ...mergeMetadata(existing.metadata, desired.metadata),
    ownerReferences: desired.metadata.ownerReferences,
  };
  const sameBody = (a: AdmissionObject, b: AdmissionObject): boolean =>
    isDeepStrictEqual(bodyOf(a), bodyOf(b));
  const write = async (): Promise<KubeObject> => {
    // The garbage collector takes the owner away in an orphaning deletion, which our cache may not show yet.
    if (!existing.metadata.ownerReferences) await confirmSet(client, set);
    const written = await client.replace(resource, { ...existing, ...bodyOf(ours), metadata });
    platformTerms.replaced(existing, ours, clock.monotonic());
    return written;
  };
  if (sameBody(theirs, desired))
    return { ...common, inSync: isDeepStrictEqual(theirs.metadata, metadata), write };

  const unedited = sameBody(withoutManagedParts(theirs), withoutManagedParts(desired));
  if (unedited) {
    const renew = (): Promise<KubeObject> => client.replace(resource, { ...existing, ...bodyOf(ours) });
    return { ...common, inSync: false, write, renew };
  }
  const patch = managedPartsPatch(existing, desired);
  const renew = patch.length > 0 ? () => client.patch(resource, existing, patch) : undefined;
  return { ...common, inSync: false, write, renew };
}
