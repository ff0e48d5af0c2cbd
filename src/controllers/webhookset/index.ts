import { isDeepStrictEqual } from 'node:util';
import { specifiedWebhooks } from '../../api/modules.js';
import { type Finding, finding, isDone } from '../../api/reasons.js';
import { tlsSource, type Webhook } from '../../api/webhook.js';
import { hasFinalizer, type WebhookSet } from '../../api/webhookset.js';
import { needsFinalizer, outlivesSet } from '../../model/removal.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { intent, readSet, routes } from '../objects/ownership.js';
import { Registrations } from '../registration/registrations.js';
import { advance } from '../../model/advance.js';
import { awaitsReplacements, succeeded, successorsIn, withoutRetired } from '../registration/versions.js';
import { revisionOf, secretOf } from '../../model/address.js';
import { type ModuleRoom, readModuleRoom } from '../state/modules.js';
import { type Entry, type SetRecord, versionsOf } from '../state/record.js';
import { readCaSecret, trustOf } from '../state/trust.js';
import type { Report, WebhookReport } from '../../model/report.js';
import { validateWebhooks } from './acceptance.js';
import { overflowing, RECORD_FULL } from '../../model/acceptance/capacity.js';
import { Dependents } from './dependents.js';
import { finalize, setFinalizer } from './finalizer.js';
import { isPrunePending, Pruner } from './pruner.js';
import { RecordStore } from './store.js';

const SUSPENDED = finding(
  'Suspended',
  'The set is suspended, so this edit is not applied. Set spec.suspend to false.',
);

const intentAndRoutes: Select<WebhookSet> = (set) => [intent(set), routes(set)];

/** Accepts a set's webhooks into its record, and looks after what belongs to the set as a whole. */
export class SetReconciler {
  private readonly store: RecordStore;
  private readonly dependents: Dependents;
  private readonly pruner: Pruner;
  /** The namespaces in which the last run saw a Secret of ours. */
  private occupied?: Set<string>;

  constructor(
    private readonly context: Context,
    private readonly target: SetTarget,
  ) {
    this.store = new RecordStore(context, target);
    this.dependents = new Dependents(context, target);
    this.pruner = new Pruner(context, target);
  }

  async reconcile(run: Run): Promise<void> {
    const { context, target } = this;
    let set = await readSet(run, target, intentAndRoutes);
    if (!set || (set.metadata.deletionTimestamp && !hasFinalizer(set))) return;
    const { generation, deletionTimestamp } = set.metadata;
    const found = await this.store.read(run, set);
    if (!found) return;
    const { record: before, stored } = found;

    const webhooks = deletionTimestamp ? [] : specifiedWebhooks(set.spec);
    const suspended = Boolean(set.spec.suspend) && !deletionTimestamp;
    const known = new Set(before.entries.flatMap(({ current }) => (current ? [revisionOf(current)] : [])));
    const applicable = suspended ? webhooks.filter((webhook) => known.has(revisionOf(webhook))) : webhooks;
    const verdicts = await this.judge(run, set, applicable, before.entries);
    const accepted = new Set(applicable.map(({ name }) => name).filter((name) => isDone(verdicts.get(name))));

    const edit = { generation, webhooks, accepted, suspended, succeeded: await this.succeeded(run, before) };
    for (const name of overflowing(before, edit)) {
      accepted.delete(name);
      verdicts.set(name, RECORD_FULL);
    }
    const { entries: edited, unaccepted } = advance(before, edit);
    const observed = { ...target, everyKind: before.prunePending };
    const registrations = await Registrations.read(run, context, observed, edited.flatMap(versionsOf));
    const caSecret = await readCaSecret(run, target, context.settings);
    const entries = withoutRetired(
      run,
      set,
      edited,
      registrations,
      (version) => trustOf(target.set, version, caSecret, context.settings) ?? [],
    );
    const certificates = suspended ? before.certificates : set.spec.certificates;
    const record = {
      uid: target.uid,
      generation,
      certificates,
      entries,
      unaccepted,
      secretNamespaces: this.secretNamespaces(before, entries),
      ...(isPrunePending(before, edited, registrations) && { prunePending: true as const }),
    };

    // The finalizer comes first: what outlives the set is created without an owner.
    if (needsFinalizer(record) && !deletionTimestamp) set = await setFinalizer(context.client, set, true);
    const recordObject = await this.store.write(run, { set, record, recordObject: stored, registrations });
    const holdRemovals = awaitsReplacements(run, record, verdicts, registrations);
    const inventory = { set, record, recordObject, registrations, holdRemovals };
    const { failures, occupied, unused } = await this.dependents.apply(run, inventory);
    await this.pruner.prune(run, inventory, unused);
    context.report(setReport(record, webhooks, new Map([...verdicts, ...failures])));

    this.occupied = occupied;
    if (!isDeepStrictEqual(record.secretNamespaces, this.secretNamespaces(record, entries))) run.again(0);
    if (!needsFinalizer(record) && hasFinalizer(set)) await finalize(run, context, target, inventory);
  }

  /** The Accepted condition of each candidate. */
  private async judge(
    run: Run,
    set: WebhookSet,
    candidates: Webhook[],
    entries: Entry[],
  ): Promise<Map<string, Finding>> {
    const { context, target } = this;
    const readRoom = (): Promise<ModuleRoom> => readModuleRoom(run, context.settings, set, entries);
    const crowded = (await readRoom()).beforeChecks(candidates);
    const fitting = candidates.filter(({ name }) => !crowded.has(name));
    const siblings = new Set(set.spec.webhooks.map(({ name }) => name));
    const verdicts = await validateWebhooks(run, context, target, fitting, entries, siblings);
    // The checks take time, and a version that fails them keeps its old module.
    const late = (await readRoom()).afterChecks(fitting.filter(({ name }) => isDone(verdicts.get(name))));
    return new Map([...crowded, ...verdicts, ...late]);
  }

  private async succeeded(run: Run, { entries }: SetRecord): Promise<Set<string> | undefined> {
    const successors = successorsIn(entries);
    if (successors.length === 0) return undefined;
    return succeeded(run, successors, await Registrations.read(run, this.context, this.target, successors));
  }

  /** A namespace stays listed until it has been seen empty, because nothing else would lead back to it. */
  private secretNamespaces(before: SetRecord, entries: Entry[]): string[] {
    const needed = [...before.entries, ...entries]
      .flatMap(versionsOf)
      .filter((version) => tlsSource(version) === 'Issued')
      .map((version) => secretOf(this.target.set, version, this.context.settings).namespace);
    const lingering = before.secretNamespaces.filter((namespace) => this.occupied?.has(namespace) ?? true);
    return [...new Set([...needed, ...lingering])].sort();
  }
}

/** A webhook that was not validated differs from the record only because the set is suspended or being deleted. */
function setReport(
  { generation, entries }: SetRecord,
  specified: { name: string }[],
  verdicts: Map<string, Finding>,
): Report {
  const webhooks: Record<string, WebhookReport> = {};
  for (const { name, current, retiring, successor } of entries) {
    const kept = successor
      ? finding('Deleting', `It stays until webhook ${successor}, which replaces it, is registered.`)
      : SUSPENDED;
    const unattended = !current && !retiring.some(outlivesSet);
    webhooks[name] = unattended
      ? { fields: { route: undefined }, conditions: { Accepted: null, Registered: null, BackendReady: null } }
      : { conditions: { Accepted: current ? kept : null } };
  }
  for (const { name } of specified)
    webhooks[name] = { conditions: { Accepted: verdicts.get(name) ?? SUSPENDED } };
  return { generation, webhooks, complete: true };
}
