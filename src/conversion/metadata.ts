import { checkedFields, type FieldSyntax } from '../api/syntax.js';
import { getOwn, isObject, type Json, type JsonObject, setOwn } from '../common/json.js';
import type { Schema } from '../schema/schema.js';
import { type Entry, KEPT_ANNOTATION } from './kept.js';
import type { Rule } from './rules.js';
import { LABEL_FORMAT } from './shapes.js';
import { startsWith } from './values.js';

// Of metadata, a conversion may change labels and annotations. One that is invalid fails a whole list.

export const METADATA_MAPS = ['labels', 'annotations'] as const;
export type MetadataMap = (typeof METADATA_MAPS)[number];

const SCHEMAS: Record<MetadataMap, Schema> = {
  labels: { type: 'string', format: LABEL_FORMAT },
  annotations: { type: 'string' },
};

/** Whether a path names one label or annotation. */
export const isMetadataEntry = (path: readonly string[]): path is ['metadata', MetadataMap, string] =>
  path.length === 3 && path[0] === 'metadata' && METADATA_MAPS.includes(path[1] as MetadataMap);

export const metadataSchema = (path: readonly string[]): Schema | undefined =>
  isMetadataEntry(path) ? SCHEMAS[path[1]] : undefined;

export const syntaxOf = (map: MetadataMap): FieldSyntax =>
  checkedFields().find(({ path }) => startsWith(path, ['metadata', map])) ?? {};

export const isValidKey = (map: MetadataMap, key: string): boolean =>
  key !== KEPT_ANNOTATION && syntaxOf(map).key?.allows(key) === true;

function validValue(map: MetadataMap): (value: unknown) => value is string {
  const { value: syntax } = syntaxOf(map);
  return (value): value is string => typeof value === 'string' && (!syntax || syntax.allows(value));
}

interface Lifted {
  path: ['metadata', MetadataMap, string];
  /** No object has a field of this name. */
  field: string;
  isValid: (value: unknown) => value is string;
}

/** The labels and annotations that rules name. While an object is converted they are fields at its top, like any other. */
export class MetadataFields {
  private readonly lifted: Lifted[];
  private readonly fields: Set<string>;

  constructor(rules: Rule[]) {
    const paths = rules.flatMap(({ from, to }) => [from, to]).filter(isMetadataEntry);
    const named = new Map(paths.map((path) => [`\0${path[1]}/${path[2]}`, path]));
    this.lifted = [...named]
      .filter(([, [, map, key]]) => isValidKey(map, key))
      .map(([field, path]) => ({ path, field, isValid: validValue(path[1]) }));
    this.fields = new Set(named.keys());
  }

  get hasAnnotations(): boolean {
    return this.lifted.some(({ path }) => path[1] === 'annotations');
  }

  /** With `full`, no annotation has room for a value. */
  schema(resource: Schema, full = false): Schema {
    if (this.lifted.length === 0) return resource;
    const fields = this.lifted.map(({ path: [, map], field }): [string, Schema] => [
      field,
      full && map === 'annotations' ? { ...SCHEMAS[map], enum: [] } : SCHEMAS[map],
    ]);
    return { ...resource, properties: { ...resource.properties, ...Object.fromEntries(fields) } };
  }

  /** Without the rules that reach into the rest of metadata. */
  rules(rules: Rule[]): Rule[] {
    return rules
      .map((rule) => ({ ...rule, from: this.liftPath(rule.from), to: this.liftPath(rule.to) }))
      .filter(({ from, to }) => from[0] !== 'metadata' && to[0] !== 'metadata');
  }

  liftEntries(entries: Entry[]): Entry[] {
    if (this.lifted.length === 0) return entries;
    return entries.map((entry) => ({ ...entry, path: this.liftPath(entry.path) }));
  }

  lowerEntries(entries: Entry[]): void {
    if (this.lifted.length > 0) for (const entry of entries) entry.path = this.lowerPath(entry.path);
  }

  lowerPath(path: string[]): string[] {
    const lifted = this.lifted.find(({ field }) => field === path[0]);
    return lifted ? [...lifted.path, ...path.slice(1)] : path;
  }

  private liftPath(path: string[]): string[] {
    const lifted = this.lifted.find((one) => startsWith(path, one.path));
    return lifted ? [lifted.field, ...path.slice(lifted.path.length)] : path;
  }

  lift(object: JsonObject): void {
    const { metadata } = object;
    if (!isObject(metadata)) return;
    for (const { path, field } of this.lifted) {
      const map = metadata[path[1]];
      const value = isObject(map) ? getOwn(map, path[2]) : undefined;
      if (value === undefined) continue;
      object[field] = value;
      delete (map as JsonObject)[path[2]];
      if (Object.keys(map as JsonObject).length === 0) delete metadata[path[1]];
    }
  }

  /** The annotations that an object would have once lowered. */
  annotationsOf(object: JsonObject): JsonObject {
    const annotations = { ...mapOf(object, 'annotations') };
    for (const { path, field } of this.lifted) {
      if (path[1] === 'annotations' && field in object) annotations[path[2]] = object[field] as Json;
    }
    return annotations;
  }

  lower(object: JsonObject): JsonObject {
    if (this.lifted.length === 0) return object;
    // Deleting a field would make the whole object slow to copy and to print.
    const lowered: JsonObject = {};
    for (const name in object) if (!this.fields.has(name)) setOwn(lowered, name, object[name] as Json);
    for (const { path, field, isValid } of this.lifted) {
      const value = object[field];
      // Rules give only valid values, but the kept data may be forged.
      if (!isValid(value)) continue;
      const metadata = (lowered.metadata ??= {}) as JsonObject;
      ((metadata[path[1]] ??= {}) as JsonObject)[path[2]] = value;
    }
    return lowered;
  }
}

/** Gives an object the valid labels and annotations of another. What it has already needs no check. */
export function takeMaps(object: JsonObject, donor: JsonObject): void {
  for (const map of METADATA_MAPS) {
    const [had = {}, isValid] = [mapOf(object, map), validValue(map)];
    const entries = Object.entries(mapOf(donor, map) ?? {}).filter(([key, value]) =>
      Object.hasOwn(had, key) ? had[key] === value || isValid(value) : isValid(value) && isValidKey(map, key),
    );
    if (entries.length > 0) ((object.metadata ??= {}) as JsonObject)[map] = Object.fromEntries(entries);
    else if (isObject(object.metadata)) delete object.metadata[map];
  }
}

export function mapOf({ metadata }: JsonObject, map: MetadataMap): JsonObject | undefined {
  const entries = isObject(metadata) ? metadata[map] : undefined;
  return isObject(entries) ? entries : undefined;
}
