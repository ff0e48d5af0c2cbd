import type { Json, JsonObject } from '../common/json.js';
import { printPointer } from '../common/pointer.js';
import type { Schema } from '../schema/schema.js';
import type { Entry, KeptField } from './kept.js';

/** Makes the target's value and leaves the source's untouched. Undefined where the target cannot hold it. */
export type Convert = (value: Json, trail: Trail) => Json | undefined;

/** A converted list's items as the source version had them, and their schema there. */
export type Origin = [items: Json[], schema: Schema | undefined];

/** Fields that were absent although a constant would fill them: by their closest shared parent, as pointers. */
export type Absent = Map<Json, Set<string>>;

/** Where a conversion is in its source object, and what it has had to leave behind. */
export class Trail {
  /** From the root, or from the closest list item. */
  path: string[] = [];
  entries: Entry[] = [];
  /** Work that needs the finished object. */
  readonly finishers: (() => void)[] = [];
  /** Kept entries know a list's items by how they looked in the version that the object comes from. */
  readonly origins: [converted: Json[], origin: Origin][] = [];
  /** Places left empty for a value that someone set. An older value that was kept must not return there. */
  readonly vacant: [object: JsonObject, path: string[], value: Json][] = [];
  absent?: Absent;
  /** Entries that the finished object turned out not to need. */
  retracted?: Set<Entry>;

  /** `restores`: kept data will return to the result. */
  constructor(readonly restores = false) {}

  retract(entry: Entry): void {
    (this.retracted ??= new Set()).add(entry);
  }

  staysAbsent(parent: JsonObject, path: string[]): boolean {
    return this.absent?.get(parent)?.has(printPointer(path)) ?? false;
  }

  keep(entry: Omit<KeptField, 'path'>): void {
    this.entries.push({ path: this.path.slice(), ...entry });
  }

  /** Converts a field, and keeps all of it if the target cannot hold it. */
  field(key: string, value: Json, slot: Slot): Json | undefined {
    this.path.push(key);
    const converted = this.convert(value, slot);
    this.path.pop();
    return converted;
  }

  convert(value: Json, { convert, parents, fallback }: Slot): Json | undefined {
    const mark = this.entries.length;
    const converted = convert?.(value, this);
    if (converted !== undefined) return converted;
    if (this.entries.length > mark) this.entries.length = mark;
    const entry: KeptField = { path: this.path.slice(), value };
    if (fallback !== undefined) entry.default = fallback;
    if (parents) entry.parents = parents;
    this.entries.push(entry);
    return undefined;
  }
}

/** The place of a field in the target. */
export interface Slot {
  /** Absent where there is no such place. */
  convert?: Convert;
  /** How many of the field's closest parents the target lacks. */
  parents?: number;
  /** The target's default, as the source version would see it. */
  fallback?: Json;
  /** Whether a value that the target cannot hold replaces what the target had there before. */
  replaces?: (value: Json) => boolean;
}

export const unchanged: Convert = (value) => value;

/** A field's schemas in the two versions. */
export interface Sides {
  source: Schema;
  target: Schema;
}
