import { isDeepStrictEqual } from 'node:util';
import { recordName } from '../../api/names.js';
import type { Webhook } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { type ConfigMap, configMaps } from '../../kube/resources.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { confirmSet } from '../objects/confirm.js';
import { Creator, hasMetadata, mergeMetadata } from '../objects/creator.js';
import { metadataFor } from '../objects/ownership.js';
import { needsFinalizer, outlivesSet } from '../registration/kinds/index.js';
import { asRetiring } from '../registration/versions.js';
import {
  allVersions,
  decodeRecord,
  encodeRecord,
  readRecordObject,
  type SetRecord,
} from '../state/record.js';
import { hasOwners } from './owners.js';

// How long the other replicas get to write back their `RecordCopy`.
const WRITE_BACK_TIME = 2000;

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
    const stored = await readRecordObject(run, this.target, this.context.settings);
    const found = (stored && decodeRecord(stored)) ?? this.last;
    if (found?.uid === this.target.uid) return { record: found, stored };
    const lost =
      !found && !set.metadata.deletionTimestamp && set.status?.webhooks?.some(({ route }) => route);
    if (lost && !run.elapsed('record lost', WRITE_BACK_TIME)) return undefined;
    // What an earlier set of this name left, or a deleted one may still convert, is only there to be retired.
    const outliving = set.metadata.deletionTimestamp ? set.spec.webhooks.filter(outlivesSet) : [];
    const leftOver: Webhook[] = found ? allVersions(found) : outliving;
    const record = {
      uid: this.target.uid,
      generation: 0,
      certificates: set.spec.certificates,
      entries: asRetiring(leftOver),
      unaccepted: [],
      secretNamespaces: found?.secretNamespaces ?? [],
    };
    return { record, stored };
  }

  async write(
    run: Run,
    set: WebhookSet,
    record: SetRecord,
    stored: ConfigMap | undefined,
  ): Promise<ConfigMap> {
    const { client, settings } = this.context;
    const owned = !needsFinalizer(record) && !set.metadata.deletionTimestamp;
    const metadata = metadataFor(this.target, {
      name: recordName(this.target.set),
      namespace: settings.namespace,
      owned,
    });
    const { ownerReferences = [] } = metadata;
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
