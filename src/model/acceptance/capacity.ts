import { finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { printJson } from '../../common/json.js';
import { advance, type Edit } from '../advance.js';
import { revisionOf } from '../address.js';
import { encodeRecord, type SetRecord } from '../record-format.js';

// A ConfigMap holds 1 MiB. The rest is room for what the record gains without an edit.
const CAPACITY = 1008 * 1024;

export const RECORD_FULL = finding(
  'RecordFull',
  "With this version the set's accepted webhooks would not fit in their ConfigMap, which holds 1 MiB, compressed. Move it to another set, or make its code or config smaller.",
);

const sizeOf = (record: SetRecord): number =>
  Object.values(encodeRecord(record)).reduce((sum, packed) => sum + Buffer.byteLength(packed, 'base64'), 0);

/**
 * The webhooks whose edits do not fit in the record. The edit that adds most is left out first; of equal ones, the last
 * in the set.
 */
export function overflowing(before: SetRecord, edit: Edit): string[] {
  const current = new Map(before.entries.map((entry) => [entry.name, entry.current]));
  const isNew = (webhook: Webhook): boolean => {
    const accepted = current.get(webhook.name);
    return edit.accepted.has(webhook.name) && (!accepted || revisionOf(accepted) !== revisionOf(webhook));
  };
  const edits = edit.webhooks
    .filter(isNew)
    .reverse()
    .map((webhook) => ({
      name: webhook.name,
      growth: printJson(webhook).length - printJson(current.get(webhook.name) ?? null).length,
    }))
    .sort((a, b) => b.growth - a.growth);

  const accepted = new Set(edit.accepted);
  const refused: string[] = [];
  for (const { name } of edits) {
    if (sizeOf({ ...before, ...advance(before, { ...edit, accepted }) }) <= CAPACITY) break;
    accepted.delete(name);
    refused.push(name);
  }
  return refused;
}
