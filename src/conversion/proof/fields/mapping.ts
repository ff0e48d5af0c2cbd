import type { Json } from '../../../common/json.js';
import { EVERY, parsePointer } from '../../../common/pointer.js';
import type { Version } from '../../../schema/custom.js';
import { childrenOf } from '../../../schema/declared.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { otherFields, RESOURCE_FIELDS, schemaAt } from '../../../schema/structural.js';
import { collectionsOf, destination } from '../../rules.js';
import { carrier, shareType, UNKNOWN } from '../../shapes.js';
import { isBelow, samePath, startsWith } from '../../values.js';
import type { Spoke } from '../versions.js';

export interface Field {
  path: string[];
  schema: CrdSchema;
}

/** A rule, as far as it concerns paths. */
interface Link {
  from: string[];
  to: string[];
  /** It converts a value as one, whatever is in it. */
  whole?: boolean;
  /** It is read only when its successor is absent, and takes no field's place. */
  deprecated?: boolean;
}

const CONTAINER_SHAPES: unknown[] = [undefined, 'List', 'Scalar', 'Map', 'KeyedList'];

const flipped = (link: Link): Link => ({ ...link, from: link.to, to: link.from });

function linksOf({ fields }: Spoke): Link[] {
  return fields.flatMap(({ from, to, as, values, aliases, deprecated }): Link[] => {
    if (from === undefined || to === undefined) return [];
    const paths = { from: parsePointer(from), to: parsePointer(to) };
    const link = {
      from: as === 'Scalar' ? [...paths.from, EVERY] : paths.from,
      to: as === 'List' ? [...paths.to, EVERY] : paths.to,
      whole: Boolean(values ?? aliases) || !CONTAINER_SHAPES.includes(as),
      deprecated,
    };
    return [link, ...collectionsOf(paths).map(({ from, to }) => ({ from, to }))];
  });
}

/** Where the rules put the fields of one version in another. */
export class Mapping {
  private readonly links: Link[];
  private readonly backwards: Link[];
  private readonly fallbacks: Link[];

  private constructor(
    readonly source: Version,
    readonly target: Version,
    links: Link[],
    /** Fields of list items that are a map's keys in the other version. */
    private readonly keys: { source: string[][]; target: string[][] },
    /** Fields of the source that a `constant` fills. */
    private readonly constants: string[][],
  ) {
    this.links = links.filter(({ deprecated }) => !deprecated);
    this.backwards = this.links.map(flipped);
    this.fallbacks = links.filter(({ deprecated }) => deprecated);
  }

  static between(pair: Spoke): [toHub: Mapping, fromHub: Mapping] {
    const { spoke, hub, fields } = pair;
    const links = linksOf(pair);
    const keys = (side: 'from' | 'to', shape: string): string[][] =>
      fields.flatMap((rule) =>
        rule.as === shape ? [[...parsePointer(rule[side] ?? ''), EVERY, rule.key ?? '']] : [],
      );
    const constants = (side: 'from' | 'to'): string[][] =>
      fields.flatMap((rule) => (rule[side] && !(rule.from && rule.to) ? [parsePointer(rule[side])] : []));
    const [inSpoke, inHub] = [keys('from', 'Map'), keys('to', 'KeyedList')];
    return [
      new Mapping(spoke, hub, links, { source: inSpoke, target: inHub }, constants('from')),
      new Mapping(hub, spoke, links.map(flipped), { source: inHub, target: inSpoke }, constants('to')),
    ];
  }

  /** Where a path leads, whether or not the target has such a field. */
  destination(path: string[]): string[] {
    return destination(this.links, path);
  }

  /** The field of the target that holds this one. */
  counterpart({ path, schema }: Field): Field | undefined {
    const to = this.destination(path);
    const there = schemaAt(this.target.schema, to);
    const isOurs =
      samePath(destination(this.backwards, to), path) && !this.keys.target.some((key) => samePath(key, to));
    return there && isOurs && (this.isNamed(path) || shareValues(schema, there))
      ? { path: to, schema: there }
      : undefined;
  }

  /** The fields of the target that a rule with `deprecated` pairs with this one. */
  fallbacksOf(path: string[]): string[][] {
    return this.fallbacks.filter(({ from }) => samePath(from, path)).map(({ to }) => to);
  }

  isNamed(path: string[]): boolean {
    return this.links.some(({ from }) => samePath(from, path));
  }

  isWhole(path: string[]): boolean {
    return this.links.some(({ from, whole }) => whole && samePath(from, path));
  }

  isKey(path: string[]): boolean {
    return this.keys.source.some((key) => samePath(key, path));
  }

  /** The paths of the constants that give the field a value, or put one inside it. */
  constantsFor(path: string[]): string[][] {
    return this.constants.filter((other) => startsWith(other, path) || startsWith(path, other));
  }

  /** Where rules put the parts of a field. */
  partsOf(path: string[]): string[][] {
    return this.links.filter(({ from }) => isBelow(from, path)).map(({ to }) => to);
  }

  /** The declared fields in one, without those that every resource has. */
  children({ path, schema }: Field): Field[] {
    return childrenOf(schema)
      .filter(([key]) => path.length > 0 || !RESOURCE_FIELDS.includes(key))
      .map(([key, child]) => ({ path: [...path, key], schema: child }));
  }

  get root(): Field {
    return { path: [], schema: this.source.schema };
  }

  /** Sorts the source's fields into those that the target holds, and the outermost that it does not. */
  sort(): { held: [here: Field, there: Field][]; unheld: Field[] } {
    const held: [Field, Field][] = [];
    const unheld: Field[] = [];
    const visit = (field: Field): void => {
      const { path, schema } = field;
      if (this.isKey(path) || this.isWhole(path)) return;
      const there = this.counterpart(field);
      if (there) held.push([field, there]);
      else if (this.fallbacksOf(path).length > 0) return;
      else if (![...this.links, ...this.fallbacks].some(({ from }) => isBelow(from, path)))
        return void unheld.push(field);
      for (const child of this.children(field)) visit(child);
      if (there && schema['x-kubernetes-preserve-unknown-fields'] && there.schema.type === 'object')
        if (!otherFields(there.schema) && !schema.additionalProperties)
          unheld.push({ path: [...path, EVERY], schema: UNKNOWN });
    };
    visit(this.root);
    return { held, unheld };
  }
}

/** Two enums with no value in common are two fields of one name. */
function shareValues(here: CrdSchema, there: CrdSchema): boolean {
  const values = here.enum?.filter((value: Json) => value !== null);
  return shareType(here, there) && (!values || values.some(carrier(there)));
}
