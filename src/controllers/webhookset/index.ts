import { isDeepStrictEqual } from 'node:util';
import { recordName } from '../../api/names.js';
import { type Finding, finding, isDone } from '../../api/reasons.js';
import { tlsSource, type Webhook } from '../../api/webhook.js';
import { CONVERSION_FINALIZER, type WebhookSet } from '../../api/webhookset.js';
import { type ConfigMap, configMaps, type KubeObject, secrets, services } from '../../kube/resources.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { revisionOf, routeOf, secretOf } from '../shared/address.js';
import { liveVersion } from '../shared/choice.js';
import { intent, labelled, listOurs, metadataFor, readSet, webhookSets } from '../shared/objects.js';
import { attempt } from '../shared/problem.js';
import {
  allVersions,
  decodeRecord,
  encodeRecord,
  type Entry,
  isConversion,
  readRecordObject,
  type SetRecord,
  versionsOf,
} from '../shared/record.js';
import { Registrations } from '../shared/registrations.js';
import { settleTimeOf } from '../shared/trust.js';
import { confirmUnchanged, Creator, hasMarks, withMarks } from '../shared/writer.js';
import type { WebhookReport } from '../status/report.js';
import { judge } from './acceptance.js';
import { advance, withoutRetired } from './advance.js';
import { Housekeeper } from './housekeeper.js';
import { hasOwners } from './needs.js';

// Calls that matched a configuration just before it went still need its Service and handler.
const SHORTEST_GRACE = 2000;
const LONGEST_GRACE = 5000;

const intentAndRoutes: Select<WebhookSet> = (set) => [
  intent(set),
  set.status?.webhooks?.map(({ route }) => route),
];

/** Accepts a set's webhooks into its record, and looks after what belongs to the set as a whole. */
export class SetReconciler {
  private readonly creator: Creator;
  private readonly housekeeper: Housekeeper;
  /** Restores a record that someone deleted. */
  private lastRecord?: SetRecord;
  private occupied?: Set<string>;

  constructor(
    private readonly context: Context,
    private readonly target: SetTarget,
  ) {
    this.creator = new Creator(context.client, target);
    this.housekeeper = new Housekeeper(context, target);
  }

  async reconcile(run: Run): Promise<void> {
    const { settings } = this.context;
    let set = await readSet(run, this.target, intentAndRoutes);
    if (!set || (set.metadata.deletionTimestamp && !hasFinalizer(set))) return;
    const stored = await readRecordObject(run, this.target, settings);
    const before = this.startingPoint(set, stored);
    const verdicts = await this.verdicts(run, set, before);

    const { generation, deletionTimestamp } = set.metadata;
    const suspended = Boolean(set.spec.suspend) && !deletionTimestamp;
    const accepted = new Set([...verdicts].flatMap(([name, verdict]) => (isDone(verdict) ? [name] : [])));
    const edited = advance(before.entries, {
      generation,
      suspended,
      accepted,
      webhooks: deletionTimestamp ? [] : set.spec.webhooks,
    });
    const registrations = await Registrations.read(run, this.target, edited.flatMap(versionsOf), settings);
    const entries = this.dropRetired(run, set, edited, registrations);
    const certificates = suspended ? before.certificates : set.spec.certificates;
    const record = {
      uid: this.target.uid,
      generation,
      certificates,
      entries,
      secretNamespaces: this.secretNamespaces(before, entries),
    };

    const converts = allVersions(record).some(isConversion);
    if (converts && !deletionTimestamp) set = await this.setFinalizer(set, true);
    const recordObject = await this.store(run, set, record, stored);
    this.lastRecord = record;
    const inventory = {
      set,
      record,
      recordObject,
      registrations,
      holdRemovals: this.awaitsReplacements(run, set, record, verdicts, registrations),
    };
    this.report(set, record, verdicts);
    const { failures, occupied } = await this.housekeeper.tidy(run, inventory);
    this.report(set, record, new Map([...verdicts, ...failures]));
    this.occupied = occupied;
    if (!isDeepStrictEqual(record.secretNamespaces, this.secretNamespaces(record, entries))) run.again(0);
    if (!converts && hasFinalizer(set)) await this.letGo(run, set, record, recordObject);
  }

  private startingPoint(set: WebhookSet, stored: ConfigMap | undefined): SetRecord {
    const found = (stored && decodeRecord(stored)) ?? this.lastRecord;
    if (found?.uid === this.target.uid) return found;
    // What an earlier set of this name left behind is only there to be retired.
    const leftOver = found
      ? allVersions(found)
      : set.metadata.deletionTimestamp
        ? set.spec.webhooks.filter(isConversion)
        : [];
    const names = [...new Set(leftOver.map(({ name }) => name))];
    return {
      uid: this.target.uid,
      generation: 0,
      certificates: set.spec.certificates,
      entries: names.map((name) => ({
        name,
        since: 0,
        retiring: leftOver.filter((version) => version.name === name),
      })),
      secretNamespaces: found?.secretNamespaces ?? [],
    };
  }

  private async verdicts(run: Run, set: WebhookSet, before: SetRecord): Promise<Map<string, Finding>> {
    if (set.metadata.deletionTimestamp) return new Map();
    const known = new Set(before.entries.flatMap(({ current }) => (current ? [revisionOf(current)] : [])));
    const held = set.spec.suspend
      ? set.spec.webhooks.filter((webhook) => !known.has(revisionOf(webhook)))
      : [];
    const verdicts = await judge(
      run,
      this.context,
      this.target,
      set.spec.webhooks.filter((webhook) => !held.includes(webhook)),
      known,
    );
    for (const { name } of held) verdicts.set(name, SUSPENDED);
    return verdicts;
  }

  private dropRetired(run: Run, set: WebhookSet, entries: Entry[], registrations: Registrations): Entry[] {
    const grace = Math.min(Math.max(settleTimeOf(set.spec.certificates), SHORTEST_GRACE), LONGEST_GRACE);
    return withoutRetired(entries, (entry, version) => {
      const route = set.status?.webhooks?.find(({ name }) => name === entry.name)?.route;
      const rivals = versionsOf(entry).filter(
        (other) => registrations.destinationOf(other) === registrations.destinationOf(version),
      );
      const called =
        registrations.of(version).length > 0 && liveVersion(rivals, registrations, route) === version;
      const remembered = entry.current !== undefined && !isConversion(version) && route === routeOf(version);
      return !called && !remembered && run.lasted(`retired ${entry.name} ${routeOf(version)}`, grace);
    });
  }

  private secretNamespaces(before: SetRecord, entries: Entry[]): string[] {
    const namespaceOf = (version: Webhook): string =>
      secretOf(this.target.set, version, this.context.settings).namespace;
    const issuedIn = (versions: Webhook[]): string[] =>
      versions.filter((version) => tlsSource(version) === 'Issued').map(namespaceOf);
    const lingering = before.secretNamespaces.filter((namespace) => this.occupied?.has(namespace) ?? true);
    return [
      ...new Set([...issuedIn(entries.flatMap(versionsOf)), ...issuedIn(allVersions(before)), ...lingering]),
    ].sort();
  }

  /** A rename is a removal and an addition in one edit. The old webhook waits, briefly, for the new one. */
  private awaitsReplacements(
    run: Run,
    set: WebhookSet,
    record: SetRecord,
    verdicts: Map<string, Finding>,
    registrations: Registrations,
  ): boolean {
    if (record.entries.every(({ current }) => current)) return false;
    const unregistered = record.entries.some(
      ({ since, current }) =>
        since === record.generation && current && !current.disabled && registrations.of(current).length === 0,
    );
    const arriving = unregistered || [...verdicts.values()].some(({ reason }) => reason === 'Progressing');
    const compiling = record.entries.some(
      ({ since, current }) => since === record.generation && current?.policy,
    );
    return (arriving || compiling) && !run.lasted(`replacements ${set.metadata.generation}`, LONGEST_GRACE);
  }

  private async store(
    run: Run,
    set: WebhookSet,
    record: SetRecord,
    stored: ConfigMap | undefined,
  ): Promise<ConfigMap> {
    const { client, settings } = this.context;
    const owned = !allVersions(record).some(isConversion) && !set.metadata.deletionTimestamp;
    const metadata = metadataFor(this.target, {
      name: recordName(this.target.set),
      namespace: settings.namespace,
      owned,
    });
    if (!stored) {
      // It may be the garbage collector that took it, for a deletion that we have not heard of yet.
      if (this.lastRecord) await confirmUnchanged(client, webhookSets, set, 'generation');
      return this.creator.create(run, configMaps, { metadata, binaryData: encodeRecord(record) });
    }
    const found = decodeRecord(stored);
    const { ownerReferences = [] } = metadata;
    if (
      isDeepStrictEqual(found, record) &&
      hasOwners(stored, ownerReferences) &&
      hasMarks(stored.metadata, metadata)
    )
      return stored;
    if (found && (found.uid !== record.uid || found.generation > record.generation)) {
      await confirmUnchanged(client, webhookSets, set, 'generation');
    }
    return client.replace(configMaps, {
      metadata: { ...withMarks(stored.metadata, metadata), ownerReferences },
      binaryData: encodeRecord(record),
    });
  }

  /** Drops the finalizer once nothing is left without an owner: owned again, or in a deletion, deleted. */
  private async letGo(run: Run, set: WebhookSet, record: SetRecord, recordObject: ConfigMap): Promise<void> {
    const { client, settings } = this.context;
    const collections = [
      { resource: services, namespace: settings.namespace },
      ...[...new Set([settings.namespace, ...record.secretNamespaces])].map((namespace) =>
        labelled(secrets, namespace),
      ),
    ];
    for (const collection of collections) {
      const { value: objects = [] } = await attempt(run, () =>
        listOurs<KubeObject>(run, this.target, collection),
      );
      for (const object of objects.filter(({ metadata }) => !metadata.ownerReferences?.length)) {
        if (!set.metadata.deletionTimestamp) return;
        await client.delete(collection.resource, object);
      }
    }
    if (set.metadata.deletionTimestamp) await client.delete(configMaps, recordObject);
    await this.setFinalizer(set, false);
  }

  private async setFinalizer(set: WebhookSet, wanted: boolean): Promise<WebhookSet> {
    if (hasFinalizer(set) === wanted) return set;
    const others = (set.metadata.finalizers ?? []).filter((finalizer) => finalizer !== CONVERSION_FINALIZER);
    const value = wanted ? [...others, CONVERSION_FINALIZER] : others;
    return this.context.client.patch(webhookSets, set, [{ op: 'add', path: '/metadata/finalizers', value }]);
  }

  private report(set: WebhookSet, record: SetRecord, verdicts: Map<string, Finding>): void {
    const webhooks: Record<string, WebhookReport> = {};
    for (const { name, current, retiring } of record.entries) {
      const gone = !current && !retiring.some(isConversion);
      webhooks[name] = gone
        ? {
            fields: { route: undefined },
            conditions: { Accepted: null, Registered: null, BackendReady: null },
          }
        : { conditions: { Accepted: current ? SUSPENDED : null } };
    }
    for (const [name, Accepted] of verdicts) webhooks[name] = { conditions: { Accepted } };
    this.context.report({ generation: set.metadata.generation, webhooks, complete: true });
  }
}

const SUSPENDED = finding(
  'Suspended',
  'The set is suspended, so this edit is not applied. Set spec.suspend to false.',
);

const hasFinalizer = ({ metadata }: WebhookSet): boolean =>
  metadata.finalizers?.includes(CONVERSION_FINALIZER) ?? false;
