import { recordName } from '../../api/names.js';
import { finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { type ConfigMap, configMaps } from '../../kube/resources.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Settings, SetTarget } from '../context.js';
import { labelled, readOurs } from '../objects/ownership.js';
import { Problem } from '../objects/problem.js';
import { decodeRecord, type SetRecord, versionsOf } from '../../model/record-format.js';

export {
  decodeRecord,
  encodeRecord,
  type Entry,
  type SetRecord,
  versionsOf,
} from '../../model/record-format.js';

export const allVersions = (record: SetRecord): Webhook[] => record.entries.flatMap(versionsOf);

export const UNSUPPORTED = finding(
  'Unsupported',
  'It has a field or value that this release of the operator does not know, so it is left as it is. Finish the upgrade, or remove that field.',
);

/** Stops a controller at the record of a newer release, of which it sees only a part. */
export function refuseNewer(
  record: SetRecord | undefined,
  { set }: SetTarget,
  { namespace }: Settings,
): void {
  if (!record?.newer) return;
  throw new Problem(
    'Unsupported',
    `A newer release accepted webhook ${record.newer[0]} with a field or value that this one does not know, so the set is left as it is. Finish the upgrade. After a downgrade, check the spec and delete ConfigMap ${namespace}/${recordName(set)}.`,
  );
}

/** Only the set's controller looks after the record's owners. */
const contents: Select<ConfigMap> = ({ metadata, binaryData }) => [
  metadata.uid,
  metadata.annotations,
  binaryData,
];

export const readRecordObject = (
  run: Run,
  target: SetTarget,
  { namespace }: Settings,
  select = contents,
): Promise<ConfigMap | undefined> =>
  readOurs(run, target, labelled(configMaps, namespace), recordName(target.set), select);

/** Undefined until the set controller has written one for this very set, not for an earlier one of its name. */
export async function readRecord(
  run: Run,
  target: SetTarget,
  settings: Settings,
): Promise<{ record: SetRecord; object: ConfigMap } | undefined> {
  const object = await readRecordObject(run, target, settings);
  const record = object && decodeRecord(object);
  return object && record?.uid === target.uid ? { record, object } : undefined;
}
