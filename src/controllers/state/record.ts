import { gunzipSync, gzipSync } from 'node:zlib';
import { recordName } from '../../api/names.js';
import type { Webhook } from '../../api/webhook.js';
import type { CertificateSettings } from '../../api/webhookset.js';
import { isObject, parseJson, printJson } from '../../common/json.js';
import { memoize } from '../../common/memo.js';
import { type ConfigMap, configMaps } from '../../kube/resources.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Settings, SetTarget } from '../context.js';
import { labelled, readOurs } from '../objects/ownership.js';

/** One webhook name, in every version that still matters. */
export interface Entry {
  name: string;
  /** The last version that passed every check. Absent once the webhook is removed. */
  current?: Webhook;
  /** The generation that added the webhook. */
  since: number;
  /** Earlier versions with another backend or trust, oldest first, kept while the API server may call them. */
  retiring: Webhook[];
  /** It was renamed to this, and stays for as long as that has no accepted version. */
  successor?: string;
}

/**
 * The part of a set that was accepted. Everything runs from this and not from the spec, which is
 * why an invalid edit, or one to a suspended set, changes nothing, also across a restart.
 */
export interface SetRecord {
  uid: string;
  generation: number;
  certificates: CertificateSettings;
  entries: Entry[];
  /** The specified webhooks that have no accepted version. */
  unaccepted: string[];
  /** Where Secrets of ours may be, until they are pruned. */
  secretNamespaces: string[];
}

// Compressed, because a set may be larger than a ConfigMap. A new format gets a new key.
const KEY = 'accepted.v1.json.gz';

export const encodeRecord = (record: SetRecord): Record<string, string> => ({
  [KEY]: gzipSync(printJson(record)).toString('base64'),
});

export const decodeRecord = memoize((object: ConfigMap): SetRecord | undefined => {
  try {
    const record = parseJson(gunzipSync(Buffer.from(object.binaryData?.[KEY] ?? '', 'base64')).toString());
    return isObject(record) && Array.isArray(record.entries) ? (record as unknown as SetRecord) : undefined;
  } catch {
    return undefined;
  }
});

export const versionsOf = ({ current, retiring }: Entry): Webhook[] =>
  current ? [...retiring, current] : retiring;
export const allVersions = (record: SetRecord): Webhook[] => record.entries.flatMap(versionsOf);
export const isConversion = ({ type }: Webhook): boolean => type === 'Conversion';
export const hasConversion = (record: SetRecord): boolean => allVersions(record).some(isConversion);

export const readRecordObject = (
  run: Run,
  target: SetTarget,
  { namespace }: Settings,
): Promise<ConfigMap | undefined> =>
  readOurs(run, target, labelled(configMaps, namespace), recordName(target.set));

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
