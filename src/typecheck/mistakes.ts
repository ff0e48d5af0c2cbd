// The findings for which the operator refuses an edit. They are those that `check` calls errors.
import { fieldPath } from '../api/fields.js';
import type { Webhook } from '../api/webhook.js';
import type { Catalog } from '../schema/catalog.js';
import { checkWebhook } from './check.js';
import { isWarning, type TypeFinding } from './report.js';
import { some } from '../common/words.js';

/** The same for a mistake that an edit only moved. What follows a semicolon is advice, which may vary. */
const identitiesOf = ({ path, kinds, message }: TypeFinding): string[] =>
  (kinds.length > 0 ? kinds : ['']).map((kind) =>
    [kind, ...path.filter((part) => typeof part === 'string'), message.split(';')[0]].join(' '),
  );

/**
 * The mistakes that a webhook has, and its previous version has not under the same schemas.
 * Rejects if there is none and a schema could not be read, as that may hide one.
 */
export async function addedMistakes(
  webhook: Webhook,
  catalog: Catalog,
  previous?: Webhook,
): Promise<TypeFinding[]> {
  const { findings, unchecked } = await checkWebhook(webhook, catalog);
  const mistakes = findings.filter((found) => !isWarning(found));
  const known =
    previous && mistakes.length > 0 ? (await addedMistakes(previous, catalog)).flatMap(identitiesOf) : [];
  // Each known mistake excuses one, so that a copy of it counts as added.
  const excuse = (identity: string): boolean =>
    known.includes(identity) && known.splice(known.indexOf(identity), 1).length > 0;
  const added = mistakes.filter((found) => identitiesOf(found).map(excuse).includes(false));
  const failed = unchecked.find(({ error }) => error);
  if (failed && added.length === 0) throw new Error(`${failed.text}: ${failed.error}`);
  return added;
}

export const describeMistakes = (mistakes: TypeFinding[], count?: number): string =>
  some(
    mistakes.map(
      ({ path, kinds, message }) =>
        `${fieldPath(path)}${kinds.length > 0 ? ` (${some(kinds)})` : ''}: ${message}`,
    ),
    count,
  );
