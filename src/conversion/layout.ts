import type { Schema } from '../schema/schema.js';
import { canBe, schemaAt } from '../schema/structural.js';
import { destination, reverse, type Rule } from './rules.js';
import { shareType } from './shapes.js';
import type { Sides } from './trail.js';
import { samePath } from './values.js';

/** A field that a keyed list has on one side and that is the map's key on the other. */
export interface KeyField {
  inSource?: string;
  inTarget?: string;
}

/** Which place in the target each place in the source has. */
export class Layout {
  constructor(
    readonly sides: Sides,
    readonly moves: Rule[],
    /** The fields of either side that hold a map's key, and nothing else. */
    private readonly keys: { source?: string[]; target?: string[] } = {},
    private readonly backwards = moves.map(reverse),
  ) {}

  get reversed(): Layout {
    const { sides, keys } = this;
    return new Layout(
      { source: sides.target, target: sides.source },
      this.backwards,
      { source: keys.target, target: keys.source },
      this.moves,
    );
  }

  destination(path: string[]): string[] {
    return destination(this.moves, path);
  }

  /** The target's schema for a source path, unless it has none or the place belongs to another field. */
  counterpart(path: string[]): Schema | undefined {
    const to = this.destination(path);
    if (this.keys.target && samePath(to, this.keys.target)) return undefined;
    return samePath(destination(this.backwards, to), path) ? schemaAt(this.sides.target, to) : undefined;
  }

  /** The same field's path in the target. With no rule and no type in common, these are two fields of one name. */
  sameField(path: string[]): string[] | undefined {
    const [here, there] = [schemaAt(this.sides.source, path), this.counterpart(path)];
    const paired =
      here && there && (shareType(here, there) || this.moves.some(({ from }) => samePath(from, path)));
    return paired ? this.destination(path) : undefined;
  }

  /** How many of a source path's closest parents the target lacks, short of the first `shared` keys. */
  lackingParents(path: string[], shared = 0): number {
    let depth = path.length - 1;
    for (; depth > shared; depth--) {
      const there = this.counterpart(path.slice(0, depth));
      if (there && canBe(there, 'object')) break;
    }
    return Math.max(path.length - 1 - depth, 0);
  }
}

/** Of a deprecated rule's two paths, the one that has no counterpart while the other has: its successor's. */
export function deprecatedSide(layout: Layout, { from, to, deprecated }: Rule): keyof Sides | undefined {
  const [inTarget, inSource] = [layout.counterpart(from), layout.reversed.counterpart(to)];
  if (deprecated === 'from') return inSource && 'source';
  if (deprecated === 'to') return inTarget && 'target';
  if (Boolean(inTarget) === Boolean(inSource)) return undefined;
  return inSource ? 'source' : 'target';
}
