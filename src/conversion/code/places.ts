import { EVERY } from '../../common/pointer.js';
import type { Schema } from '../../schema/schema.js';
import { listKeys, membersOf, schemaAt } from '../../schema/structural.js';
import { MAX_KEYS } from '../kept.js';
import type { Layout } from '../layout.js';
import { samePath } from '../values.js';

/** What schemas and rules say of one place in a version. All members of a list or map share a place. */
export class Place {
  readonly schema: Schema | undefined;
  /** How many of its closest parents the other version lacks. */
  readonly lackingParents: number;
  /** For a list: the fields that identify an item. */
  readonly keys: string[] | undefined;
  /** For a list: the schema of the other version's items, whose defaults the API server adds. */
  readonly otherItems: Schema | undefined;
  private readonly children = new Map<string, Place>();

  constructor(
    private readonly layout: Layout,
    private readonly path: string[] = [],
  ) {
    const there = layout.counterpart(path);
    this.schema = schemaAt(layout.sides.source, path);
    this.lackingParents = layout.lackingParents(path, path.lastIndexOf(EVERY) + 1);
    this.otherItems = there && membersOf(there);
    const keys = (this.schema && listKeys(this.schema)) ?? this.keysInOther(there);
    this.keys = keys && keys.length <= MAX_KEYS ? keys : undefined;
  }

  field(name: string): Place {
    return this.child(Object.hasOwn(this.schema?.properties ?? {}, name) ? name : EVERY);
  }

  get item(): Place {
    return this.child(EVERY);
  }

  private child(key: string): Place {
    // Where no schema describes an object, all that is in it is alike.
    if (!this.schema?.type && this.path.at(-1) === EVERY && !this.schema?.properties) return this;
    let child = this.children.get(key);
    if (!child) this.children.set(key, (child = new Place(this.layout, [...this.path, key])));
    return child;
  }

  private keysInOther(there: Schema | undefined): string[] | undefined {
    const { layout, path } = this;
    const key = layout.moves.find(({ from, as }) => as === 'Map' && samePath(from, path))?.key;
    if (key !== undefined) return [key];
    const item = layout.destination([...path, EVERY]);
    return (there && listKeys(there))?.map(
      (name) => layout.reversed.destination([...item, name]).at(-1) as string,
    );
  }
}
