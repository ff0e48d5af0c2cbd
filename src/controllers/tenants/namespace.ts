import { sourceOf, TENANT_LABEL } from '../../api/tenants/names.js';
import { type NamespacedWebhookSet, TENANT_LIMITS } from '../../api/tenants/set.js';
import type { WebhookSet } from '../../api/webhookset.js';
import type { Clock } from '../../common/clock.js';
import type { Client } from '../../kube/client.js';
import { type KubeObject, type Metadata, namespaces, type OwnerReference } from '../../kube/resources.js';
import { webhookSets } from '../../kube/sets.js';
import { tenantSets, webhookGrants } from '../../kube/tenants.js';
import {
  confine,
  type ConfinedSet,
  notGranted,
  type TenantRefusal,
  type TenantSetInput,
  ungranted,
} from '../../model/tenants/confine.js';
import { type Tenancy, tenancyOf } from '../../model/tenants/grants.js';
import { type UndoablePolicy, whereUndoing } from '../../model/tenants/precedence.js';
import { asRefusal, type TenantStatusInput } from '../../model/tenants/status.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Settings } from '../context.js';
import { allSets } from '../objects/ownership.js';
import { attempt, Problem } from '../objects/problem.js';
import { decodeRecord, type Entry, readRecordObject } from '../state/record.js';
import type { Events } from '../status/events.js';
import { applyDerived } from './derived.js';
import { isInstalled } from './installation.js';
import { type TenantCopy, TenantReader, tenantStubs } from './reader.js';
import { AWAITS_GUARD, CalledServices } from './services.js';
import { writeStatus } from './status.js';

export interface TenantContext {
  settings: Settings;
  clock: Clock;
  /** Refuses to send once the Lease is lost. */
  client: Client;
  events: Events;
}

/** How long a version that is beyond the fence stays, so that a granted one replaces it with no gap. */
const REPLACEMENT_TIME = 3000;

const LONGEST_REST = 2000;

const marks: Select<KubeObject> = ({ metadata }) => [
  metadata.uid,
  metadata.labels,
  metadata.deletionTimestamp,
];

const refusingAll = ({ spec }: NamespacedWebhookSet, refusal: TenantRefusal): Map<string, TenantRefusal> =>
  new Map(spec.webhooks.map(({ name }) => [name, refusal]));

type SetOutcome = Pick<TenantStatusInput, 'derived' | 'refusals' | 'revoked'>;

/** A namespace that is gone, or is being deleted, has no `owner`. */
interface Standing {
  tenancy: Tenancy;
  labels?: Record<string, string>;
  owner?: OwnerReference;
}

/** A set that may run, with what runs for it. */
interface Member extends TenantSetInput {
  copy: TenantCopy;
  derived: WebhookSet | undefined;
  entries: Entry[];
}

/** Runs the NamespacedWebhookSets of one namespace as WebhookSets, and copies their status back. */
export class NamespaceReconciler {
  private readonly reader: TenantReader;
  /** Why each set that may not run was last told so. */
  private readonly told = new Map<string, string>();
  /** The webhooks and KiB of its sets, with which the cost of a run grows. */
  private weight = 0;

  constructor(
    private readonly context: TenantContext,
    private readonly namespace: string,
  ) {
    this.reader = new TenantReader(context.client, context.clock);
  }

  /** The least time between two runs. A tenant can ask for runs without end, as by editing its Service. */
  get rest(): number {
    return Math.min(Math.max(this.reader.behind ? 250 : 10, 2 * this.weight), LONGEST_REST);
  }

  async reconcile(run: Run, policies: UndoablePolicy[]): Promise<void> {
    const { client } = this.context;
    const standing = await this.readStanding(run);
    const { tenancy, owner } = standing;
    const labels = { [TENANT_LABEL]: this.namespace };
    const stubs = owner
      ? (await run.list(tenantStubs, { labels })).filter((one) => !one.metadata.deletionTimestamp)
      : [];
    const derived = new Map<string, WebhookSet>();
    for (const set of await run.list(allSets, { labels })) {
      const source = sourceOf(set);
      if (!source) continue;
      // An earlier namespace of this name was someone else's.
      const inherited = (set.metadata as Metadata).ownerReferences?.some(
        ({ kind, uid }) => kind === namespaces.kind && uid !== owner?.uid,
      );
      if (inherited || tenancy.grants.length === 0) await this.remove(run, set);
      else derived.set(source.name, set);
    }

    const { admitted, surplus, refusal } = admit(tenancy, stubs, derived);
    for (const [name, set] of derived) {
      if (admitted.has(name)) continue;
      // After a failover, our watch of the tenant's sets may be behind.
      const live = await client.get(tenantSets, name, this.namespace, { metadataOnly: true });
      if (!live || live.metadata.deletionTimestamp || surplus.has(name)) await this.remove(run, set);
    }
    for (const name of this.told.keys()) if (!surplus.has(name)) this.told.delete(name);
    await this.reader.refresh(run, stubs, {
      missed: (name) => this.told.get(name) !== refusal.message,
      urgent: (name) => admitted.has(name) && derived.has(name),
    });

    const members = await this.membersOf(run, admitted, derived);
    this.weight = members.reduce((sum, { spec, copy }) => sum + spec.webhooks.length + copy.bytes / 1024, 0);
    const outcomes = await this.applyAll(run, standing, members, policies);
    for (const stub of stubs) {
      const { name } = stub.metadata;
      const own = this.reader.copy(name)?.set;
      if (!own) continue;
      const refused = { derived: undefined, refusals: refusingAll(own, refusal), revoked: new Set<string>() };
      const input = { own, exemptGroups: tenancy.exemptGroups, ...(outcomes.get(name) ?? refused) };
      const current = this.reader.isCurrent(stub);
      const { failure } = current
        ? await attempt(run, () => writeStatus(run, this.context, this.reader, input))
        : {};
      if (admitted.has(name)) continue;
      if (current && !failure) this.told.set(name, refusal.message);
      else this.told.delete(name);
      this.reader.drop(name);
    }
  }

  /** Without the CRDs, nothing is granted. */
  private async readStanding(run: Run): Promise<Standing> {
    const installed = await isInstalled(run);
    const { namespace: name, context } = this;
    const found = await run.get({ resource: namespaces, metadataOnly: true }, name, marks);
    const { uid, labels, deletionTimestamp } = found?.metadata ?? {};
    if (!uid || deletionTimestamp || !installed)
      return { tenancy: tenancyOf({ name }, [], context.settings) };
    const grants = (await run.list({ resource: webhookGrants }))
      .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))
      .map(({ spec }) => spec);
    return {
      tenancy: tenancyOf({ name, labels }, grants, context.settings),
      labels,
      owner: { apiVersion: namespaces.apiVersion, kind: namespaces.kind, name, uid },
    };
  }

  private async remove(run: Run, set: WebhookSet): Promise<void> {
    if (set.metadata.deletionTimestamp) return;
    await attempt(run, () => this.context.client.with({ urgent: true }).delete(webhookSets, set));
  }

  private async membersOf(run: Run, admitted: Set<string>, sets: Map<string, WebhookSet>): Promise<Member[]> {
    const members: Member[] = [];
    for (const name of admitted) {
      const [copy, derived] = [this.reader.copy(name), sets.get(name)];
      if (!copy) continue;
      // Also a record that a restore left with another UID, since the set inherits that.
      const target = derived && { set: derived.metadata.name, uid: derived.metadata.uid };
      const stored = target && (await readRecordObject(run, target, this.context.settings));
      const entries = (stored && decodeRecord(stored))?.entries ?? [];
      members.push({ name, spec: copy.set.spec, bytes: copy.bytes, entries, copy, derived });
    }
    return members;
  }

  /** Resolves to what each set's status is made from. */
  private async applyAll(
    run: Run,
    { tenancy, labels = {}, owner }: Standing,
    members: Member[],
    policies: UndoablePolicy[],
  ): Promise<Map<string, SetOutcome>> {
    const { client } = this.context;
    const called = await CalledServices.read(run, client, tenancy, members);
    const confined = confine(tenancy, members, {
      serviceRefusal: (name) => called.refusal(name),
      precedenceRefusal(webhook) {
        const remark = whereUndoing(webhook, policies, labels);
        return remark && notGranted(remark);
      },
      delay: ({ service }) => service && called.request(service.name),
      overdue: (key) => run.elapsed(`beyond ${key}`, REPLACEMENT_TIME),
    });
    const unguarded = (await attempt(run, () => called.applyGuard(client, members))).failure;

    const outcomes = new Map<string, SetOutcome>();
    for (const [index, plan] of confined.entries()) {
      const { copy, derived: existing } = members[index] as Member;
      const { value: derived, failure } = await attempt(run, async () => {
        if (!existing) await this.requireName(run, plan);
        return owner && applyDerived(client, copy, plan, existing, owner);
      });
      const refusals = failure ? refusingAll(copy.set, asRefusal(failure)) : plan.refusals;
      for (const [name, refusal] of refusals)
        if (unguarded && refusal === AWAITS_GUARD) refusals.set(name, asRefusal(unguarded));
      outcomes.set(plan.name, { derived: failure ? existing : derived, refusals, revoked: plan.revoked });
    }
    return outcomes;
  }

  private async requireName(run: Run, { derivedName }: ConfinedSet): Promise<void> {
    const holder = await run.get(allSets, derivedName);
    if (!holder || sourceOf(holder)) return;
    throw new Problem(
      'NameConflict',
      'A WebhookSet that was not made for this set has the name that it needs, and is left alone. Choose another name.',
    );
  }
}

/** The sets that may run: those that do already, and then the oldest. `refusal` is what the others are told. */
function admit(
  tenancy: Tenancy,
  stubs: KubeObject[],
  derived: Map<string, WebhookSet>,
): { admitted: Set<string>; surplus: Set<string>; refusal: TenantRefusal } {
  const most = tenancy.grants.length === 0 ? 0 : Math.max(TENANT_LIMITS.sets, tenancy.maxWebhooks);
  const keyOf = ({ metadata }: KubeObject): string => `${metadata.creationTimestamp} ${metadata.name}`;
  const byAge = stubs.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1)).map(({ metadata }) => metadata.name);
  const names = [...byAge.filter((name) => derived.has(name)), ...byAge.filter((name) => !derived.has(name))];
  const message = `namespace ${tenancy.namespace} may have ${most} sets, and has no room for this one`;
  return {
    admitted: new Set(names.slice(0, most)),
    surplus: new Set(names.slice(most)),
    refusal: most === 0 ? ungranted(tenancy) : notGranted({ path: [], message }),
  };
}
