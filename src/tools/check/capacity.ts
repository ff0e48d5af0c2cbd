import type { Webhook } from '../../api/webhook.js';
import { spec } from '../../api/webhookset.js';
import { budgetOf, MIB, moduleLimitsOf } from '../../common/budget.js';
import { isObject, type Json, printJson } from '../../common/json.js';
import { some } from '../../common/words.js';
import { LAST_APPLIED } from '../../kube/resources.js';
import { crowdedOut, threadsOf } from '../../model/acceptance/modules.js';
import { overflowing, RECORD_FULL } from '../../model/acceptance/capacity.js';
import type { Remark } from '../../manifests/diagnostic.js';
import { acknowledgeable } from './acknowledged.js';

/** Where a webhook of that name stands. `parsed` has undefined for each invalid webhook. */
const pathOf = (name: string, parsed: (Webhook | undefined)[]): Remark['path'] => [
  'spec',
  'webhooks',
  parsed.findIndex((webhook) => webhook?.name === name),
];

/** Names the webhooks that would not fit in a new set's record. */
export function capacityRemarks(parsed: (Webhook | undefined)[]): Remark[] {
  const webhooks = parsed.filter((webhook) => webhook !== undefined);
  const certificates = spec.shape.certificates.parse({});
  const empty = { uid: '', generation: 0, certificates, entries: [], unaccepted: [], secretNamespaces: [] };
  const accepted = new Set(webhooks.map(({ name }) => name));
  return overflowing(empty, { generation: 1, webhooks, accepted, suspended: false }).map((name) => ({
    path: pathOf(name, parsed),
    message: RECORD_FULL.message,
  }));
}

const ANNOTATIONS_LIMIT = 256 * 1024;

/** The size of an object's annotations once client-side apply has added its copy of the object. */
function appliedSize(set: Json): number {
  if (!isObject(set) || !isObject(set.metadata)) return 0;
  const { [LAST_APPLIED]: replaced, ...annotations } = isObject(set.metadata.annotations)
    ? set.metadata.annotations
    : {};
  const copy = printJson({ ...set, metadata: { ...set.metadata, annotations } });
  // Go writes each of these as an escape of six bytes.
  const escaped = copy.replace(/[<>&\u2028\u2029]/g, '\\u0000');
  return Buffer.byteLength(
    Object.entries({ ...annotations, [LAST_APPLIED]: `${escaped}\n` })
      .flat()
      .join(''),
  );
}

/** Warns of a set that `kubectl apply` would refuse for its size. */
export function sizeRemarks(set: Json, parsed: (Webhook | undefined)[]): Remark[] {
  const size = appliedSize(set);
  if (size <= ANNOTATIONS_LIMIT) return [];
  const inline = parsed.flatMap((one) => (one?.plugin?.code && !one.plugin.module ? one : []));
  const repeating = inline.filter((one) =>
    inline.some((other) => other !== one && other.plugin?.code === one.plugin?.code),
  );
  const advice =
    repeating.length > 0
      ? `Webhooks ${some(repeating.map(({ name }) => name))} repeat their code; webhookset build --into moves it to spec.modules`
      : 'Apply it with --server-side';
  const message = `kubectl apply refuses this set: the copy that it keeps in an annotation takes ${Math.ceil(size / 1024)} KiB, and the limit is ${ANNOTATIONS_LIMIT / 1024}. ${advice}`;
  return acknowledgeable('size', [{ path: ['spec'], severity: 'warning', id: 'size', message }]);
}

/** The operator's memory limit in `config/`. */
const DEFAULT_MEMORY_GIB = 1;

/** Predicts `ModulesFull` for sets that are applied one after another to a default install with no other sets. */
export class ThreadRoom {
  private readonly taken: string[] = [];
  private readonly limit: number;

  constructor(fileModules: number) {
    this.limit = moduleLimitsOf(budgetOf(DEFAULT_MEMORY_GIB * 1024 * MIB), fileModules).accepted;
  }

  admit(parsed: (Webhook | undefined)[]): Remark[] {
    const candidates = parsed.filter((webhook) => webhook !== undefined);
    const specified = new Set(candidates.map(({ name }) => name));
    const crowded = crowdedOut({ entries: [], specified, candidates, others: this.taken }, this.limit);
    this.taken.push(...candidates.filter(({ name }) => !crowded.includes(name)).flatMap(threadsOf));
    const message = `it would be ModulesFull: its code needs a further thread, and the default memory limit of ${DEFAULT_MEMORY_GIB} GiB allows ${this.limit} for all sets. Raise that limit, or build several plugins into one module`;
    return crowded.flatMap((name) =>
      acknowledgeable(name, [
        { path: [...pathOf(name, parsed), 'plugin'], severity: 'warning', id: 'ModulesFull', message },
      ]),
    );
  }
}
