import { isDeepStrictEqual } from 'node:util';
import { specifiedWebhooks } from '../../api/modules.js';
import { recordName } from '../../api/names.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { type ConfigMap, configMaps } from '../../kube/resources.js';
import { metadataFor } from '../../model/metadata.js';
import { outlivesSet } from '../../model/removal.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { confirmSet } from '../objects/confirm.js';
import { Creator, hasMetadata, mergeMetadata } from '../objects/creator.js';
import { asRetiring } from '../registration/versions.js';
import {
  decodeRecord,
  encodeRecord,
  readRecordObject,
  refuseNewer,
  type SetRecord,
} from '../state/record.js';
import { hasOwners, recordOwnersFor } from './owners.js';
import type { Inventory } from './pruner.js';

const whole: Select<ConfigMap> = (object) => object;

// How long the other replicas get to write back their `RecordCopy`.
const WRITE_BACK_TIME = 2000;

/**
 * The record of an earlier set of this name, as after a restore from backup. Its versions stay accepted, because a
 * suspended or invalid spec cannot replace them. Only its generations mean nothing to the new set.
 */
function inherited(earlier: SetRecord, uid: string): SetRecord {
  const entries = earlier.entries.map((entry) => ({ ...entry, since: 0 }));
  return { ...earlier, uid, generation: 0, entries };
}

/** A restore skips what exists, so an empty record would keep out the one that holds the last good versions. */
const isPremature = (set: WebhookSet, { entries, secretNamespaces }: SetRecord): boolean =>
  !set.metadata.deletionTimestamp &&
  set.spec.webhooks.length > 0 &&
  entries.length + secretNamespaces.length === 0;

/** Reads and writes one set's record, and restores it from memory if someone deletes it. */
export class RecordStore {
  private readonly creator: Creator;
  private last?: SetRecord;

  constructor(
    private readonly context: Context,
    private readonly target: SetTarget,
  ) {
    this.creator = new Creator(context.client, target);
  }

  /** Undefined while another replica may still write a lost record back. */
  async read(
    run: Run,
    set: WebhookSet,
  ): Promise<{ record: SetRecord; stored: ConfigMap | undefined } | undefined> {
    const stored = await readRecordObject(run, this.target, this.context.settings, whole);
    const found = (stored && decodeRecord(stored)) ?? this.last;
    if (found?.newer) this.last = undefined;
    refuseNewer(found, this.target, this.context.settings);
    if (found?.uid === this.target.uid) return { record: found, stored };
    const lost =
      !found && !set.metadata.deletionTimestamp && set.status?.webhooks?.some(({ route }) => route);
    if (lost && !run.elapsed('record lost', WRITE_BACK_TIME)) return undefined;
    if (found) return { record: inherited(found, this.target.uid), stored };
    // What a deleted set may still convert is only there to be retired.
    const outliving = set.metadata.deletionTimestamp ? specifiedWebhooks(set.spec).filter(outlivesSet) : [];
    const record = {
      uid: this.target.uid,
      generation: 0,
      certificates: set.spec.certificates,
      entries: asRetiring(outliving),
      unaccepted: [],
      secretNamespaces: [],
    };
    return { record, stored };
  }

  /** Resolves to undefined while a set that has accepted nothing needs no record. */
  async write(run: Run, inventory: Omit<Inventory, 'holdRemovals'>): Promise<ConfigMap | undefined> {
    const { set, record, recordObject: stored } = inventory;
    if (!stored && !this.last && isPremature(set, record)) return undefined;
    const { client, settings } = this.context;
    const ownerReferences = recordOwnersFor(run, this.target, inventory);
    const placement = { name: recordName(this.target.set), namespace: settings.namespace };
    const metadata = { ...metadataFor(this.target, placement), ownerReferences };
    const found = stored && decodeRecord(stored);
    const inSync =
      stored &&
      isDeepStrictEqual(found, record) &&
      hasOwners(stored, ownerReferences) &&
      hasMetadata(stored.metadata, metadata);

    // Our copy of the set may be behind: another replica saw a later edit, or the garbage collector a deletion.
    const doubtful =
      !stored ||
      found?.uid !== record.uid ||
      found.generation > record.generation ||
      !hasOwners(stored, ownerReferences);
    if (doubtful) await confirmSet(client, set);
    this.last = record;
    if (inSync) return stored;
    const binaryData = encodeRecord(record);
    return stored
      ? client.replace(configMaps, {
          metadata: { ...mergeMetadata(stored.metadata, metadata), ownerReferences },
          binaryData,
        })
      : this.creator.create(run, configMaps, { metadata, binaryData });
  }
}
