import { createHash } from 'node:crypto';
import { isObject, type Json, valueAt } from '../../common/json.js';
import type { Remark } from '../../manifests/diagnostic.js';

// An acknowledgement is an annotation, which the operator never reads. So it cannot change what a webhook does.
const PREFIX = 'acknowledged.webhookset.dev/';

/** Gives each warning the key of the annotation that acknowledges it. */
export const acknowledgeable = (webhook: string, remarks: Remark[]): Remark[] =>
  remarks.map((remark) => {
    if (remark.severity !== 'warning') return remark;
    const hash = createHash('sha256').update(`${webhook} ${remark.id ?? remark.message}`);
    return {
      ...remark,
      acknowledgeWith: `${PREFIX}${webhook.slice(0, 50)}-${hash.digest('hex').slice(0, 10)}`,
    };
  });

/** Turns the warnings that a set acknowledges into notes, and adds what is wrong with its acknowledgements. */
export function withAcknowledgements(set: Json, remarks: Remark[]): Remark[] {
  const annotations = valueAt(set, ['metadata', 'annotations']);
  const reasons = new Map(
    Object.entries(isObject(annotations) ? annotations : {}).flatMap(([key, reason]) =>
      key.startsWith(PREFIX) && typeof reason === 'string' ? [[key, reason.trim()] as const] : [],
    ),
  );
  const used = new Set(remarks.map(({ acknowledgeWith }) => acknowledgeWith));
  return [
    ...[...reasons].flatMap(([key, reason]): Remark[] => {
      const path = ['metadata', 'annotations', key];
      if (!reason) return [{ path, message: 'give the reason why the warning is acceptable' }];
      const message = 'no warning of this run has this key; remove it if the cause is gone';
      return used.has(key) ? [] : [{ path, severity: 'note', message }];
    }),
    ...remarks.map((remark): Remark => {
      const reason = reasons.get(remark.acknowledgeWith ?? '');
      if (!reason) return remark;
      return { path: remark.path, severity: 'note', message: `${remark.message}\nAcknowledged: ${reason}` };
    }),
  ];
}
