// Server-side apply takes the annotation of kept data for a field like any other, and acts on that before admission.
import {
  getOwn,
  isObject,
  type Json,
  type JsonObject,
  parseJson,
  printJson,
  setOwn,
} from '../common/json.js';
import type { FieldsV1, KubeObject, ManagedFieldsEntry } from '../kube/resources.js';
import type { Schema } from '../schema/schema.js';
import { fieldOf } from '../schema/structural.js';
import { KEPT_ANNOTATION } from './kept.js';

export const KEPT_FIELD = `f:${KEPT_ANNOTATION}`;

const entriesOf = (object: JsonObject): ManagedFieldsEntry[] =>
  (object as unknown as KubeObject).metadata.managedFields ?? [];

/** Its owner would conflict with every edit of a kept field in another version, and could prune all of them. */
export function disownKeptData(object: JsonObject): void {
  for (const { fieldsV1 = {} } of entriesOf(object)) {
    const metadata = fieldsV1['f:metadata'] ?? {};
    const annotations = metadata['f:annotations'];
    if (!annotations?.[KEPT_FIELD]) continue;
    delete annotations[KEPT_FIELD];
    // An empty node would say that the whole map is owned.
    if (Object.keys(annotations).every((key) => key === '.')) delete metadata['f:annotations'];
    if (Object.keys(metadata).length === 0) delete fieldsV1['f:metadata'];
  }
}

export interface ManagerMove {
  /** The version of its last apply. */
  from: string;
  /** What it applies now. */
  fields: FieldsV1;
}

/**
 * Set if the request is an apply by a manager who last applied annotations in another version. The API server prunes in
 * that version, where it drops ours with the manager's last one, and so the fields that ours held.
 */
export function moveOfManager(object: JsonObject, oldObject: JsonObject): ManagerMove | undefined {
  const appliesOf = (one: JsonObject): ManagedFieldsEntry[] =>
    entriesOf(one).filter(({ operation, subresource }) => operation === 'Apply' && !subresource);
  for (const { manager, apiVersion, fieldsV1 = {} } of appliesOf(object)) {
    if (apiVersion !== object.apiVersion) continue;
    const last = appliesOf(oldObject).find((one) => one.manager === manager);
    if (last?.apiVersion !== apiVersion && last?.fieldsV1?.['f:metadata']?.['f:annotations'])
      return { from: last.apiVersion?.split('/').at(-1) ?? '', fields: fieldsV1 };
  }
  return undefined;
}

/** `whole`, with the values of `applied` in the fields that a manager applies. */
export function withApplied(
  whole: Json | undefined,
  applied: Json | undefined,
  fields: FieldsV1 | undefined,
  schema: Schema | undefined,
): Json | undefined {
  if (!fields) return whole;
  if (isObject(whole) && isObject(applied) && schema?.['x-kubernetes-map-type'] !== 'atomic') {
    const merged: JsonObject = {};
    for (const key of Object.keys({ ...whole, ...applied })) {
      const value = withApplied(
        getOwn(whole, key),
        getOwn(applied, key),
        fields[`f:${key}`],
        fieldOf(schema, key),
      );
      if (value !== undefined) setOwn(merged, key, value);
    }
    return merged;
  }
  const type = schema?.['x-kubernetes-list-type'] ?? 'atomic';
  if (!Array.isArray(whole) || !Array.isArray(applied) || type === 'atomic') return applied;

  const keys = schema?.['x-kubernetes-list-map-keys'];
  const idOf = (item: Json): string =>
    printJson(keys && isObject(item) ? keys.map((key) => getOwn(item, key)) : item);
  const owned = new Map(
    Object.entries(fields).flatMap(([name, inner]) =>
      name === '.' ? [] : [[idOf(parseJson(name.slice(2)) as Json), inner]],
    ),
  );
  const items = new Map<string, Json | undefined>(whole.map((item) => [idOf(item), item]));
  for (const item of applied) {
    const id = idOf(item);
    items.set(id, withApplied(items.get(id) ?? item, item, owned.get(id), schema?.items));
  }
  return [...items.values()] as Json[];
}
