import { isShadow } from '../../api/shadow.js';
import type { Webhook } from '../../api/webhook.js';
import { selects } from '../../admission/selectors.js';
import { changeLines } from '../../common/diff.js';
import type { Effect } from './effect.js';
import type { Creation } from './matching.js';

export function isShadowed(webhook: Webhook, { endpoint, namespaceLabels = {} }: Creation): boolean {
  const { enforceIn } = webhook;
  if (!enforceIn || !endpoint.namespaced) return isShadow(webhook);
  return !selects({ matchExpressions: [{ ...enforceIn, operator: 'In' }] }, namespaceLabels);
}

/** What a shadow would do is a note: it changes nothing and fails nothing. */
export function asShadow({ changes, failure, notes, ...effect }: Effect): Effect {
  const would = [...changes.flatMap(changeLines), ...(failure === undefined ? [] : [failure])];
  const outcome =
    would.length > 0 ? would.map((line) => `shadow, not applied: ${line}`) : ['shadow: no change'];
  return { ...effect, changes: [], notes: [...notes, ...outcome] };
}
