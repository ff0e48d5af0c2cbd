import type { Conversion } from '../../api/conversion.js';
import { groupBy } from '../../common/group.js';
import type { JsonObject } from '../../common/json.js';
import { EVERY, printPointer } from '../../common/pointer.js';
import type { FieldsV1, KubeObject, ManagedFieldsEntry } from '../../kube/resources.js';
import type { Schema } from '../../schema/schema.js';
import { childrenOf, type FieldPath, fieldsOf, isLeaf, pathsOf } from './field-set.js';
import { type Route, routesOf } from './route.js';
import { madeFields, translate } from './translate.js';

/** What moving entries needs to know of a CRD. */
export interface Versions {
  group: string;
  retiring: string;
  storage: string;
  /** The schema of each version that the CRD has. */
  schemas: Map<string, Schema>;
  conversion?: Conversion;
}

export interface Moved {
  entries: ManagedFieldsEntry[];
  /** The fields that had no counterpart, as `POINTER of VERSION`. */
  unowned: string[];
}

/** With no entry at all, the next apply would conflict with a manager `before-first-apply` that owns everything. */
const NOTHING_BUT_THE_NAME = fieldsOf([['f:metadata', 'f:name']]);

export const entriesOf = ({ metadata }: KubeObject): ManagedFieldsEntry[] => metadata.managedFields ?? [];
export const versionOf = ({ apiVersion = '' }: ManagedFieldsEntry): string =>
  apiVersion.slice(apiVersion.indexOf('/') + 1);

/** The API server cannot edit the entries while one of them names a version that is gone, so those move too. */
export function mustMove(entry: ManagedFieldsEntry, { retiring, schemas }: Versions): boolean {
  const version = versionOf(entry);
  return version === retiring || !schemas.has(version);
}

/** The object's entries with those of the retiring version moved to the storage version. */
export function moveEntries(listed: KubeObject, versions: Versions): Moved {
  const { group, storage, schemas, conversion } = versions;
  const apiVersion = `${group}/${storage}`;
  const before = entriesOf(listed);
  const object = {
    ...listed,
    metadata: { ...listed.metadata, managedFields: null },
  } as unknown as JsonObject;
  const carried = new Set<FieldsV1>();

  const moving = before
    .filter((entry) => mustMove(entry, versions))
    .map((entry) => {
      const sides = { object, source: schemas.get(versionOf(entry)), target: schemas.get(storage) ?? {} };
      const along = (route?: Route): FieldPath[] =>
        route ? translate(entry.fieldsV1 ?? {}, { ...sides, route }, carried) : [];
      const [usual, deprecated] = routesOf(conversion, versionOf(entry), storage);
      return {
        entry,
        paths: along(usual),
        ifFree: along(deprecated),
        translation: { ...sides, route: usual },
      };
    });
  const inStorage = before
    .filter((entry) => entry.apiVersion === apiVersion)
    .map((entry) => ({ entry, paths: pathsOf(entry.fieldsV1) }));
  const others = before.filter((entry) => entry.apiVersion !== apiVersion && !mustMove(entry, versions));

  // A deprecated field gave its successor the value only if nobody set the successor.
  const taken = new Set([...inStorage, ...moving].flatMap(({ paths }) => paths.map(pathKey)));
  for (const { paths, ifFree } of moving) paths.push(...ifFree.filter((path) => !taken.has(pathKey(path))));

  // A manager has an Update entry for each version. Of two that become equal, the API server would keep the last.
  const identity = ({ manager, operation, subresource }: ManagedFieldsEntry): string =>
    pathKey([manager, operation, subresource]);
  const merged = [...groupBy([...inStorage, ...moving], ({ entry }) => identity(entry)).values()].map(
    (alike): ManagedFieldsEntry => ({
      ...alike.map(({ entry }) => entry).reduce((a, b) => ((b.time ?? '') > (a.time ?? '') ? b : a)),
      apiVersion,
      fieldsV1: fieldsOf(alike.flatMap(({ paths }) => paths)),
    }),
  );
  const entries = [...merged.filter(({ fieldsV1 = {} }) => !isLeaf(fieldsV1)), ...others];
  const unowned = moving.flatMap(({ entry }) =>
    leftBehind(entry.fieldsV1 ?? {}, carried).map((path) => `${printPointer(path)} of ${versionOf(entry)}`),
  );
  // Every entry of one version gives the same answer.
  const { translation } = moving.find(({ entry }) => versionOf(entry) === versions.retiring) ?? {};
  const made = translation ? madeFields(translation) : [];
  const owned = new Set(
    made.length > 0 ? entries.flatMap(({ fieldsV1 }) => pathsOf(fieldsV1).map(pathKey)) : [],
  );
  for (const path of made) {
    const pointer = printPointer(path.map(nameOf));
    if (!owned.has(pathKey(path)) && !isConstant(pointer, conversion))
      unowned.push(`${pointer} of ${storage}`);
  }
  return {
    entries: entries.length > 0 ? entries : [{ ...merged[0], fieldsV1: NOTHING_BUT_THE_NAME }],
    unowned: [...new Set(unowned)],
  };
}

/** The entries with those of every other version moved too. To store these, the API server converts nothing. */
export const moveAllEntries = (
  object: KubeObject,
  entries: ManagedFieldsEntry[],
  versions: Versions,
): Moved =>
  [...new Set(entries.map(versionOf))]
    .filter((version) => version !== versions.storage)
    .reduce<Moved>(
      (last, retiring) => {
        const metadata = { ...object.metadata, managedFields: last.entries };
        const next = moveEntries({ ...object, metadata }, { ...versions, retiring });
        return { entries: next.entries, unowned: [...last.unowned, ...next.unowned] };
      },
      { entries, unowned: [] },
    );

const pathKey = (path: (string | undefined)[]): string => JSON.stringify(path);

const nameOf = (key: string): string => (key.startsWith('f:') ? key.slice(2) : EVERY);

const isConstant = (pointer: string, conversion: Conversion | undefined): boolean =>
  (conversion?.versions ?? []).some(({ fields = [] }) =>
    fields.some(({ from, to, constant }) => constant !== undefined && (to ?? from) === pointer),
  );

const leftBehind = (node: FieldsV1, carried: Set<FieldsV1>): string[][] =>
  childrenOf(node).flatMap(([key, child]) => {
    if (carried.has(child)) return [];
    const name = nameOf(key);
    return isLeaf(child) ? [[name]] : leftBehind(child, carried).map((path) => [name, ...path]);
  });
