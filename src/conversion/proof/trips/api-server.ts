import { LABEL_VALUE, QUALIFIED_NAME } from '../../../api/syntax.js';
import { cloneJson, isObject, type JsonObject, printJson } from '../../../common/json.js';
import type { Version } from '../../../schema/custom.js';
import { pruned } from '../../../schema/pruning.js';
import { ANNOTATIONS_LIMIT } from '../../kept.js';

// What the API server does around a call to a conversion webhook.

/** Sends one object to the webhook. Rejects if the webhook fails. */
export type Convert = (object: JsonObject, toVersion: string) => Promise<JsonObject>;

/** The webhook did not answer in time, so it is not called again. */
export class NoAnswer extends Error {}

/** The check has used up its own time, which says nothing of the object in hand. */
export class OutOfTime extends Error {}

export const metadataOf = ({ metadata }: JsonObject): JsonObject => (isObject(metadata) ? metadata : {});

function refusalOf(before: JsonObject, after: JsonObject): string | undefined {
  const changed = ['name', 'namespace', 'uid'].find((key) => before[key] !== after[key]);
  if (changed) return `it changes metadata.${changed}`;
  for (const field of ['labels', 'annotations']) {
    const map = after[field] ?? {};
    if (!isObject(map)) return `metadata.${field} is no map`;
    for (const [key, value] of Object.entries(map)) {
      const isLabel = field === 'labels';
      const isValid =
        QUALIFIED_NAME.allows(isLabel ? key : key.toLowerCase()) &&
        typeof value === 'string' &&
        (!isLabel || LABEL_VALUE.allows(value));
      if (!isValid) return `metadata.${field} cannot hold ${printJson(key)}: ${printJson(value)}`;
    }
  }
  const size = Buffer.byteLength(
    Object.entries(after.annotations ?? {})
      .flat()
      .join(''),
  );
  return size > ANNOTATIONS_LIMIT ? 'its annotations exceed 256 KiB' : undefined;
}

/** An object as a client of another version gets it. Of its metadata, only labels and annotations can change. */
export async function readAs(version: Version, object: JsonObject, convert: Convert): Promise<JsonObject> {
  const converted = await convert(cloneJson(object), version.name);
  const refusal = refusalOf(metadataOf(object), metadataOf(converted));
  if (refusal) throw new Error(`the API server would refuse the result in ${version.name}: ${refusal}`);
  const { labels, annotations, ...fixed } = metadataOf(object);
  const mutable = Object.entries(metadataOf(converted)).filter(
    ([key]) => key === 'labels' || key === 'annotations',
  );
  return {
    ...(pruned(converted, version.schema) as JsonObject),
    metadata: { ...fixed, ...Object.fromEntries(mutable) },
  };
}
