import { gunzipSync, gzipSync } from 'node:zlib';
import { type Webhook, webhook as webhookSchema } from '../api/webhook.js';
import type { CertificateSettings } from '../api/webhookset.js';
import { parseJson, printJson } from '../common/json.js';
import { memoize } from '../common/memo.js';
import type { ConfigMap } from '../kube/resources.js';

/** One webhook name, in every version that still matters. */
export interface Entry {
  name: string;
  /** The last version that passed every check. Absent once the webhook is removed. */
  current?: Webhook;
  /** The generation that added the webhook. */
  since: number;
  /** Earlier versions with another backend or trust, oldest first, kept while the API server may call them. */
  retiring: Webhook[];
  /** The webhook's new name after a rename. This entry stays until that webhook is registered. */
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
  /** A version retired while its API was off or forbidden, so its objects may still exist. */
  prunePending?: true;
  /**
   * The webhooks that a newer release accepted with a field or value that this one does not know. They are missing
   * from `entries`, so such a record may be served, but never acted on or stored.
   */
  newer?: string[];
}

export const versionsOf = ({ current, retiring }: Entry): Webhook[] =>
  current ? [...retiring, current] : retiring;

// Compressed, because a set may be larger than a ConfigMap.
const KEY = 'accepted.v1.json.gz';
// Release 18c42de may have written this key. It then holds the whole record, and KEY only a part.
const SECOND_KEY = 'accepted.v2.json.gz';

const ENTRY_KEYS = ['name', 'current', 'since', 'retiring', 'successor'];

/** Only an unknown field or value counts: a check that got stricter must not stop a version that was accepted. */
export const isSupported = (webhook: Webhook): boolean =>
  !webhookSchema
    .safeParse(webhook)
    .error?.issues.some(({ code }) => code === 'unrecognized_keys' || code === 'invalid_value');

const isKnown = (entry: Entry): boolean =>
  Object.keys(entry).every((key) => ENTRY_KEYS.includes(key)) && versionsOf(entry).every(isSupported);

/**
 * The code of modules is stored once, and a version with `plugin.module` has an index into `modules` as its `code`.
 * Inline code stays where it is, so that an earlier release can read a set that has no modules.
 */
type StoredRecord = SetRecord & { modules?: string[] };

function mapModuleCode(entries: Entry[], replace: (code: string) => string): Entry[] {
  const replaced = (version: Webhook): Webhook => {
    const { plugin } = version;
    if (plugin?.module === undefined || plugin.code === undefined) return version;
    return { ...version, plugin: { ...plugin, code: replace(plugin.code) } };
  };
  return entries.map((entry) => ({
    ...entry,
    ...(entry.current && { current: replaced(entry.current) }),
    retiring: entry.retiring.map(replaced),
  }));
}

function toStored(record: SetRecord): StoredRecord {
  const modules: string[] = [];
  const entries = mapModuleCode(record.entries, (code) => {
    if (!modules.includes(code)) modules.push(code);
    return String(modules.indexOf(code));
  });
  return modules.length > 0 ? { ...record, entries, modules } : record;
}

function fromStored({ modules = [], ...record }: StoredRecord): SetRecord {
  const entries = mapModuleCode(record.entries, (index) => {
    const code = modules[Number(index)];
    if (code === undefined) throw new Error(`the record has no module ${index}`);
    return code;
  });
  return { ...record, entries };
}

export const encodeRecord = (record: SetRecord): Record<string, string> => ({
  [KEY]: gzipSync(printJson(toStored(record))).toString('base64'),
});

/** Undefined if it is damaged. */
export const decodeRecord = ({ binaryData }: ConfigMap): SetRecord | undefined =>
  binaryData && unpack(binaryData);

const unpack = memoize((binaryData: Record<string, string>): SetRecord | undefined => {
  try {
    const packed = Buffer.from(binaryData[SECOND_KEY] ?? binaryData[KEY] ?? '', 'base64');
    const record = fromStored(parseJson(gunzipSync(packed).toString()) as StoredRecord);
    const newer = record.entries.filter((entry) => !isKnown(entry)).map(({ name }) => name);
    if (newer.length === 0) return record;
    return { ...record, entries: record.entries.filter(({ name }) => !newer.includes(name)), newer };
  } catch {
    return undefined;
  }
});
