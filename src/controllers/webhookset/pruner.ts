import { protectionName, setLeaseName, webhookLeaseName } from '../../api/names.js';
import type { WebhookSet } from '../../api/webhookset.js';
import {
  type ConfigMap,
  configMaps,
  describe,
  type KubeObject,
  leases,
  type Resource,
} from '../../kube/resources.js';
import { webhookOf } from '../../manifests/ownership.js';
import { ownsObjects } from '../../model/removal.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { confirmSet, confirmUnchanged } from '../objects/confirm.js';
import { listOurs } from '../objects/ownership.js';
import { attempt } from '../objects/problem.js';
import { isOptional, kindOf } from '../registration/kinds/index.js';
import type { Registration } from '../registration/kinds/kind.js';
import { listProtections } from '../registration/kinds/protection.js';
import type { Registrations } from '../registration/registrations.js';
import { type Entry, type SetRecord, versionsOf } from '../state/record.js';

/** A set as one run has read it. */
export interface Inventory {
  set: WebhookSet;
  record: SetRecord;
  /** Absent until something is accepted. */
  recordObject: ConfigMap | undefined;
  registrations: Registrations;
  /** Whether webhooks that were removed have to stay registered a little longer. */
  holdRemovals: boolean;
}

export interface Dependent {
  resource: Resource;
  object: KubeObject;
}

// A Lease changes with every renewal and handover; only its presence matters here.
const presence: Select<KubeObject> = () => undefined;

/**
 * Whether an object belongs to a webhook that the record does not describe: one that is invalid after the record was
 * lost. Its objects are then all that is left of the last good version. With no record at all, a restore may yet bring
 * one that describes any object.
 */
export function isUnaccountedFor({ set, record, recordObject }: Inventory, object: KubeObject): boolean {
  if (!recordObject) return true;
  const named = ({ name }: { name: string }): boolean => name === webhookOf(object);
  return (
    !set.metadata.deletionTimestamp && set.spec.webhooks.some(named) && !record.entries.find(named)?.current
  );
}

/** Its version retired while its API was off. The webhook's own reconciler, if it has one, no longer looks for it. */
const isLeftOver = (entries: Entry[], { kind, webhook }: Registration): boolean =>
  isOptional(kind) &&
  !entries.some((entry) => entry.name === webhook && versionsOf(entry).some((one) => kindOf(one) === kind));

/** Holds from when a version retires unobserved until its API has been seen with nothing left over. */
export function isPrunePending(
  before: SetRecord,
  entries: Entry[],
  { all, unobserved }: Registrations,
): boolean {
  if (before.prunePending) return unobserved.length > 0 || all.some((one) => isLeftOver(entries, one));
  return entries.some(({ retiring }) => retiring.some((version) => unobserved.includes(kindOf(version))));
}

/** The configurations and policies of webhooks that were removed. */
export function unusedRegistrations(inventory: Inventory): Dependent[] {
  if (inventory.holdRemovals) return [];
  const wanted = new Set(
    inventory.record.entries.flatMap(({ name, current }) => (current && ownsObjects(current) ? [name] : [])),
  );
  return inventory.registrations.owned.filter(
    (one) =>
      (!wanted.has(one.webhook) || isLeftOver(inventory.record.entries, one)) &&
      !isUnaccountedFor(inventory, one.object),
  );
}

/** The configurations that protected the kept data of conversions that have retired. */
async function unusedProtections(run: Run, target: SetTarget, inventory: Inventory): Promise<Dependent[]> {
  const conversions = inventory.record.entries.flatMap(versionsOf).filter(({ crd }) => crd);
  const wanted = new Set(conversions.map((version) => protectionName(target.set, version)));
  return (await listProtections(run, target)).filter(
    ({ object }) => !wanted.has(object.metadata.name) && !isUnaccountedFor(inventory, object),
  );
}

/** Deletes the objects that a set's record has no use for. */
export class Pruner {
  /** What the last prune reported, so that a retry does not report it again. */
  private failures = new Set<string>();

  constructor(
    private readonly context: Context,
    private readonly target: SetTarget,
  ) {}

  /** Deletes `unused`, and the Leases of webhooks that are gone. */
  async prune(run: Run, inventory: Inventory, unused: Dependent[]): Promise<void> {
    const { client, recordEvent } = this.context;
    const protections = await unusedProtections(run, this.target, inventory);
    const present = [...protections, ...unused, ...(await this.unusedLeases(run, inventory))].filter(
      ({ object }) => !object.metadata.deletionTimestamp,
    );
    if (present.length === 0) return this.failures.clear();
    await Promise.all([
      confirmSet(client, inventory.set),
      confirmUnchanged(client, configMaps, inventory.recordObject),
    ]);
    const pruned: string[] = [];
    const failures = new Set<string>();
    for (const { resource, object } of present) {
      const what = describe(resource, object.metadata);
      const { failure } = await attempt(run, () => client.delete(resource, object));
      if (!failure) pruned.push(what);
      else if (failure.reason !== 'Progressing')
        failures.add(`Could not delete ${what}, which the set no longer needs. ${failure.message}`);
    }
    for (const message of failures)
      if (!this.failures.has(message)) recordEvent('PruneFailed', message, 'Warning');
    this.failures = failures;
    if (pruned.length > 0)
      recordEvent('Pruned', `Deleted what the set no longer needs: ${pruned.join(', ')}.`);
  }

  private async unusedLeases(run: Run, { set, record }: Inventory): Promise<Dependent[]> {
    const specified = set.metadata.deletionTimestamp ? [] : set.spec.webhooks;
    const names = [...specified, ...record.entries].map(({ name }) =>
      webhookLeaseName(this.target.set, name),
    );
    const wanted = new Set([setLeaseName(this.target.set), ...names]);
    const collection = { resource: leases, namespace: this.context.settings.namespace };
    const found = await listOurs(run, this.target, collection, presence);
    return found
      .filter(({ metadata }) => !wanted.has(metadata.name))
      .map((object) => ({ resource: leases, object }));
  }
}
