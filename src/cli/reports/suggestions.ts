import type { Node } from 'yaml';
import { printJson } from '../../common/json.js';
import { manifestDocument, printDocument } from '../../manifests/dialect.js';
import type { Suggestion } from '../../tools/check/suggest.js';
import type { Output } from '../options.js';

/** A field's name must not end the comment that it stands in. */
const comment = (lines: string[]): string | undefined =>
  lines.map((line) => ` ${line.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ')}`).join('\n') || undefined;

function printSuggestion({ set, above, beside }: Suggestion): string {
  const document = manifestDocument(set);
  document.commentBefore =
    comment(['A draft from the schemas alone. Confirm each rule that has a comment.']) ?? null;
  for (const [path, lines] of above) (document.getIn(path) as Node).commentBefore = comment(lines);
  for (const [path, reason] of beside) {
    const rule = document.getIn(path) as Node;
    Object.assign(rule, { flow: true, comment: reason ? comment([reason]) : undefined });
  }
  return printDocument(document);
}

export function printSuggestions(suggestions: Suggestion[], output: Output): string {
  if (output === 'text') return suggestions.map(printSuggestion).join('---\n');
  const items = suggestions.map(({ set }) => set);
  return `${printJson(items.length === 1 ? items[0] : { apiVersion: 'v1', kind: 'List', items })}\n`;
}
