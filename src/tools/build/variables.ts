// Flux's post-build substitution reads `${` as a variable and `$$` as `$`, also in plugin.code. It parses the YAML first,
// so only JavaScript's own escapes keep them from it.
import { parse, tokTypes } from 'acorn';

/** Means `$` in a name, a string and a regular expression. */
const DOLLAR = '\\u0024';

/** A group's name, a character class, an escape, or the anchor `$`. */
const REGEXP_PART = /(?:\(\?|\\k)<[\w$]+>|\[(?:\\.|[^\]\\])*\]|\\.|\$/gs;

type Kind = 'comment' | 'regexp' | 'other';

/** `next` is the character after the token. */
function rewrite(token: string, next: string, kind: Kind): string {
  const isRead = (text: string, end: number, after: string): boolean => /[${]/.test(text[end] ?? after);
  const escaped = (text: string, after: string): string =>
    text.replace(/\\.|\$/gs, (part, at: number) =>
      part.endsWith('$') && isRead(text, at + part.length, after) ? DOLLAR : part,
    );
  if (kind === 'comment') return token.replace(/\$(?=[${])/g, '$ ');
  if (kind === 'other') return escaped(token, next);
  return token.replace(REGEXP_PART, (part, at: number) => {
    if (part !== '$') return escaped(part, token.charAt(at + part.length));
    return isRead(token, at + 1, next) ? '$(?:)' : part;
  });
}

/** The same module with no `${` or `$$` in its text. It must have no template literals. */
export function withoutVariables(code: string): string {
  const tokens: [start: number, end: number, Kind][] = [];
  parse(code, {
    ecmaVersion: 'latest',
    sourceType: 'module',
    onToken: ({ start, end, type }) =>
      tokens.push([start, end, type === tokTypes.regexp ? 'regexp' : 'other']),
    onComment: (_block, _text, start, end) => tokens.push([start, end, 'comment']),
  });
  return tokens
    .sort(([a], [b]) => a - b)
    .map(([start, end, kind], index) => {
      const space = code.slice(tokens[index - 1]?.[1] ?? 0, start);
      return space + rewrite(code.slice(start, end), code.charAt(end), kind);
    })
    .join('');
}
