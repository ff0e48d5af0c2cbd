import { changeLines } from '../../common/diff.js';
import type { Effect } from './effect.js';

/** What a shadow would do is a note: it changes nothing and fails nothing. */
export function asShadow({ changes, failure, notes, ...effect }: Effect): Effect {
  const would = [...changes.flatMap(changeLines), ...(failure === undefined ? [] : [failure])];
  const outcome =
    would.length > 0 ? would.map((line) => `shadow, not applied: ${line}`) : ['shadow: no change'];
  return { ...effect, changes: [], notes: [...notes, ...outcome] };
}
