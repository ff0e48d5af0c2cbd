import type { Json, JsonObject } from '../../common/json.js';
import { EVERY, isIndex, printPointer } from '../../common/pointer.js';
import { durationToSeconds } from '../../conversion/duration.js';
import { differences } from '../../conversion/proof/trips/differences.js';
import type { KubeObject } from '../../kube/resources.js';
import { quantityToNumber } from '../../schema/quantity.js';
import type { Schema } from '../../schema/schema.js';

/** Whether both spell one duration or quantity. One must have a unit: `1.10` and `1.1` may be versions. */
function isSameAmount(a: Json, b: Json): boolean {
  const hasUnit = (value: Json): boolean => typeof value === 'string' && /[a-z]$/i.test(value);
  return (
    (hasUnit(a) || hasUnit(b)) &&
    [durationToSeconds, quantityToNumber].some((read) => read(a) !== undefined && read(a) === read(b))
  );
}

/** The paths at which `after` no longer says what `before` did. An addition is no loss. */
export const lostPaths = (before: Json | undefined, after: Json | undefined, schema?: Schema): string[][] =>
  differences(before, after, schema)
    .filter(({ before = null, after = null }) => before !== null && !isSameAmount(before, after))
    .map(({ path }) => path);

/** One pointer for all the items of a list, so that objects with the same fault form one group. */
export const fieldAt = (path: string[]): string =>
  printPointer(path.map((step) => (isIndex(step) ? EVERY : step)));

/** The fields that an object had, and that did not come back from the storage version. */
export function lostFields(before: KubeObject, after: KubeObject, schema: Schema | undefined): string[] {
  // Conversions and mutating webhooks keep notes of their own in annotations, so only a missing one counts.
  const contentOf = ({ metadata: { labels = {}, annotations = {} }, ...body }: KubeObject): JsonObject => ({
    ...body,
    metadata: { labels, annotations: Object.fromEntries(Object.keys(annotations).map((key) => [key, true])) },
  });
  return [...new Set(lostPaths(contentOf(before), contentOf(after), schema).map(fieldAt))];
}
