import type { WebhookSet } from '../../api/webhookset.js';
import type { Client } from '../../kube/client.js';
import { type ConfigMap, configMaps } from '../../kube/resources.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Settings, SetTarget } from '../context.js';
import { confirmSet } from '../objects/confirm.js';
import { Creator } from '../objects/creator.js';
import { decodeRecord, readRecordObject } from './record.js';

/**
 * One replica's copy of a set's record, which it writes back if the record is deleted or damaged. It needs no Lease:
 * the set's next holder may be a new replica, which never saw the last good versions. The record of a newer release is
 * left to that release's replicas, so that deleting it ends a downgrade.
 */
export class RecordCopy {
  private readonly creator: Creator;
  private copy?: ConfigMap;

  constructor(
    private readonly client: Client,
    private readonly target: SetTarget,
    private readonly settings: Settings,
  ) {
    this.creator = new Creator(client, target);
  }

  async reconcile(run: Run, set: WebhookSet): Promise<void> {
    const stored = await readRecordObject(run, this.target, this.settings);
    const record = stored && decodeRecord(stored);
    if (record) this.copy = record.uid === this.target.uid && !record.newer ? stored : undefined;
    if (record || !this.copy || set.metadata.deletionTimestamp) return;

    await confirmSet(this.client, set);
    const { metadata, binaryData } = this.copy;
    const { name, namespace, labels, annotations, ownerReferences } = metadata;
    await (stored
      ? this.client.replace(configMaps, { metadata: stored.metadata, binaryData })
      : this.creator.create(run, configMaps, {
          metadata: { name, namespace, labels, annotations, ownerReferences },
          binaryData,
        }));
  }
}
