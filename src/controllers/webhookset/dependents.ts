import { caSecretName, hostedServiceName } from '../../api/names.js';
import type { Finding } from '../../api/reasons.js';
import { isHosted, tlsSource, type Webhook } from '../../api/webhook.js';
import { groupBy } from '../../common/group.js';
import { memoize } from '../../common/memo.js';
import {
  type KubeObject,
  type OwnerReference,
  type Resource,
  type Service,
  secrets,
  services,
} from '../../kube/resources.js';
import { isKept, webhookOf } from '../../manifests/ownership.js';
import { metadataFor, ownerReference } from '../../model/metadata.js';
import { needsFinalizer, outlivesSet, takesOver } from '../../model/removal.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { confirmSet } from '../objects/confirm.js';
import { Creator, hasMetadata, mergeMetadata } from '../objects/creator.js';
import { isOwnedBy, labelledSecrets, listOurs } from '../objects/ownership.js';
import { attempt } from '../objects/problem.js';
import { isOptional, kindOf } from '../registration/kinds/index.js';
import type { Registration } from '../registration/kinds/kind.js';
import { Registrations } from '../registration/registrations.js';
import { secretKey, secretOf } from '../../model/address.js';
import { hasHostedSpec, hostedSpec, withHostedSpec } from '../state/hosted-service.js';
import { isSupported } from '../../model/record-format.js';
import { allVersions } from '../state/record.js';
import { hasOwners, secretOwnersFor, serviceOwnersFor } from './owners.js';
import { type Dependent, type Inventory, isUnaccountedFor, unusedRegistrations } from './pruner.js';

export interface Outcome {
  /** By webhook, why its Service could not be applied. */
  failures: Map<string, Finding>;
  /** The namespaces that still hold a Secret of ours. */
  occupied: Set<string>;
  unused: Dependent[];
}

/** The specified webhooks that have no accepted version, but for those that only a newer release knows. */
const unrecorded = ({ set, record }: Inventory): Webhook[] =>
  set.spec.webhooks.filter(
    (webhook) =>
      !record.entries.some(({ name, current }) => current && name === webhook.name) && isSupported(webhook),
  );

/** Applies a set's hosted Services and the owners of its objects, and finds the objects that nothing uses. */
export class Dependents {
  private readonly creator: Creator;
  /** One read for a run, however many objects rest on it. */
  private readonly confirm = memoize(({ set }: Inventory) => confirmSet(this.context.client, set));

  constructor(
    private readonly context: Context,
    private readonly target: SetTarget,
  ) {
    this.creator = new Creator(context.client, target);
  }

  async apply(run: Run, inventory: Inventory): Promise<Outcome> {
    const [hosted, issued] = await Promise.all([
      this.applyServices(run, inventory),
      this.applySecretOwners(run, inventory),
    ]);
    const removed = unusedRegistrations(inventory);
    for (const registration of await this.registered(run, inventory)) {
      if (removed.includes(registration)) continue;
      await attempt(run, () => this.adopt(inventory, registration.resource, registration.object));
    }
    return { ...hosted, ...issued, unused: [...removed, ...hosted.unused, ...issued.unused] };
  }

  /** An optional kind is looked for where the record uses it, and here also where only the spec does. */
  private async registered(run: Run, inventory: Inventory): Promise<Registration[]> {
    if (!unrecorded(inventory).some((webhook) => isOptional(kindOf(webhook))))
      return inventory.registrations.owned;
    const everyKind = { ...this.target, everyKind: true };
    const { value } = await attempt(run, () => Registrations.read(run, this.context, everyKind, []));
    const known = new Set(inventory.registrations.owned.map(({ object }) => object.metadata.uid));
    const more = value?.owned.filter(({ object }) => !known.has(object.metadata.uid)) ?? [];
    return [...inventory.registrations.owned, ...more];
  }

  private async applyServices(run: Run, inventory: Inventory): Promise<Omit<Outcome, 'occupied'>> {
    const { settings } = this.context;
    const wanted = groupBy(allVersions(inventory.record).filter(isHosted), (version) =>
      hostedServiceName(this.target.set, version),
    );
    const existing = await listOurs(run, this.target, { resource: services, namespace: settings.namespace });
    const byName = new Map(existing.map((service) => [service.metadata.name, service]));
    const failures = new Map<string, Finding>();
    await Promise.all(
      [...wanted].map(async ([name, users]) => {
        const placement = { name, namespace: settings.namespace, webhook: users[0].name };
        const ownerReferences = serviceOwnersFor(this.target, users, inventory);
        const metadata = { ...metadataFor(this.target, placement), ownerReferences };
        const desired = { metadata, spec: hostedSpec(settings) };
        const { failure } = await attempt(run, () =>
          this.applyService(run, inventory, desired, byName.get(name), users),
        );
        if (failure && failure.reason !== 'Progressing')
          for (const user of users) failures.set(user.name, failure);
      }),
    );
    const unwanted: Service[] = [];
    for (const service of existing.filter(({ metadata }) => !wanted.has(metadata.name))) {
      if (isUnaccountedFor(inventory, service))
        await this.adoptUnaccounted(run, inventory, services, service);
      else unwanted.push(service);
    }
    return { failures, unused: unwanted.map((object) => ({ resource: services, object })) };
  }

  private async applyService(
    run: Run,
    inventory: Inventory,
    desired: Service,
    existing: Service | undefined,
    users: Webhook[],
  ): Promise<void> {
    const { client, settings } = this.context;
    const { set } = inventory;
    if (!existing) {
      const pointless = set.metadata.deletionTimestamp && !users.some(outlivesSet);
      if (!set.spec.suspend && !pointless) await this.creator.create(run, services, desired);
      return;
    }
    if (
      set.spec.suspend ||
      (hasHostedSpec(existing, settings) && hasMetadata(existing.metadata, desired.metadata))
    ) {
      return this.applyOwners(inventory, services, existing, desired.metadata.ownerReferences ?? []);
    }
    const metadata = mergeMetadata(existing.metadata, desired.metadata);
    await client.replace(services, withHostedSpec({ ...existing, metadata }, settings));
  }

  private async applySecretOwners(run: Run, inventory: Inventory): Promise<Omit<Outcome, 'failures'>> {
    const { settings } = this.context;
    const { record, registrations } = inventory;
    const versions = allVersions(record);
    // A Secret that we issued and that someone else now keeps is still in use.
    const named = versions.filter((version) => ['Issued', 'Secret'].includes(tlsSource(version) ?? ''));
    const wanted = groupBy(named, (version) => secretKey(secretOf(this.target.set, version, settings)));
    const ca = secretKey({ namespace: settings.namespace, name: caSecretName(this.target.set) });
    const caOwners = needsFinalizer(record) ? [] : [ownerReference(this.target)];
    const occupied = new Set<string>();
    const unused: Dependent[] = [];
    const updates: Promise<unknown>[] = [];

    const specified = unrecorded(inventory)
      .filter((webhook) => tlsSource(webhook) === 'Issued')
      .map((webhook) => secretOf(this.target.set, webhook, settings).namespace);

    for (const namespace of new Set([settings.namespace, ...record.secretNamespaces, ...specified])) {
      // Where we may not read Secrets, we have not written any.
      const { value: found = [], failure } = await attempt(run, () =>
        listOurs(run, this.target, labelledSecrets(this.target, namespace, settings)),
      );
      if (failure && failure.reason !== 'Forbidden') occupied.add(namespace);
      for (const secret of found) {
        // It needs no change, now or later. Any owner that it has is someone else's.
        if (isKept(secret)) continue;
        occupied.add(namespace);
        const key = secretKey({ namespace, name: secret.metadata.name });
        const users = wanted.get(key);

        const owners = key === ca ? caOwners : users && secretOwnersFor(this.target, users, registrations);
        if (owners) updates.push(attempt(run, () => this.applyOwners(inventory, secrets, secret, owners)));
        else if (isUnaccountedFor(inventory, secret))
          updates.push(this.adoptUnaccounted(run, inventory, secrets, secret));
        else unused.push({ resource: secrets, object: secret });
      }
    }
    await Promise.all(updates);
    return { occupied, unused };
  }

  /** It goes with the set, unless its webhook may need it afterwards. */
  private async adoptUnaccounted(
    run: Run,
    inventory: Inventory,
    resource: Resource,
    object: KubeObject,
  ): Promise<void> {
    const specified = unrecorded(inventory).find(({ name }) => name === webhookOf(object));
    if (specified && (outlivesSet(specified) || takesOver(specified))) return;
    await attempt(run, () => this.adopt(inventory, resource, object));
  }

  /** A restore leaves an object with no owner, or an earlier set. That is no drift, so a suspended set mends it too. */
  private adopt(inventory: Inventory, resource: Resource, object: KubeObject): Promise<void> {
    return isOwnedBy(object, this.target.uid)
      ? this.creator.markOriginal(resource, object)
      : this.applyOwners(inventory, resource, object, [ownerReference(this.target)]);
  }

  private async applyOwners(
    inventory: Inventory,
    resource: Resource,
    object: KubeObject,
    owners: OwnerReference[],
  ): Promise<void> {
    const { deletionTimestamp } = inventory.set.metadata;
    // During a deletion the garbage collector takes owners away, and we must not put them back.
    if (deletionTimestamp && owners.length > 0) return;
    if (hasOwners(object, owners)) return this.creator.markOriginal(resource, object);
    // The collector's own patch is unconditional: if each of us took one owner off, the object would stay for good.
    if (!hasOwners(object, [ownerReference(this.target)])) await this.confirm(inventory);
    await this.context.client.patch(resource, object, [
      { op: 'add', path: '/metadata/ownerReferences', value: owners },
    ]);
  }
}
