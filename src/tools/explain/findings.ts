import { groupBy } from '../../common/group.js';
import type { Json } from '../../common/json.js';
import { some } from '../../common/words.js';
import { type Edit, valueByKeys } from './edits.js';
import type { ChainFinding } from './report.js';

/** What one step changed, and the object that it left. */
export interface Mutation {
  /** As `titleOf` names it. */
  by: string;
  edits: Edit[];
  after: Json;
}

const overlap = (a: string[], b: string[]): boolean => a.every((key, at) => at >= b.length || key === b[at]);

/** Where a step takes away or replaces what the request or an earlier step had put there. */
export function conflictsIn(request: Json, mutations: Mutation[]): ChainFinding[] {
  const writes: { by: string; keys: string[] }[] = [];
  return mutations.flatMap(({ by, edits, after }) => {
    const conflicts = edits.flatMap((edit) => {
      if (edit.before === undefined) return [];
      const writer = writes.findLast(({ keys }) => overlap(keys, edit.was))?.by;
      if (writer === by) return [];
      const whose = writer ? `which ${writer} set` : 'which the request has';
      if (edit.after !== undefined) return writer ? { verb: 'replaces', whose, path: edit.path } : [];
      // An item that moves leaves one place and comes to another.
      if (valueByKeys(after, edit.was) !== undefined) return [];
      if (!writer && valueByKeys(request, edit.was) === undefined) return [];
      return { verb: 'removes', whose, path: edit.path };
    });
    const moved = (edit: Edit): boolean =>
      edits.some((other) => other.after === undefined && other.was.join() === edit.is.join());
    for (const edit of edits)
      if (edit.after !== undefined && !moved(edit)) writes.push({ by, keys: edit.is });

    return [...groupBy(conflicts, ({ verb, whose }) => `${verb} ${whose}`).values()].map(
      (group): ChainFinding => ({
        check: group[0].verb === 'removes' ? 'FieldDropped' : 'Overwritten',
        message: `${by} ${group[0].verb} ${pathsOf(group)}, ${group[0].whose}`,
      }),
    );
  });
}

export const notIdempotent = (name: string, again: Edit[]): ChainFinding => ({
  check: 'NotIdempotent',
  message: `${name} changes its own result when it runs again: ${pathsOf(again)}`,
});

const pathsOf = (changes: { path: string }[]): string =>
  some(
    changes.map(({ path }) => path),
    5,
  );
