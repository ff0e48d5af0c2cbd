// The YAML library would print the whole file in its own style, so these edit the text itself.
import { isScalar, type Pair, type ParsedNode, type YAMLMap } from 'yaml';

/** Puts `insert` in the place of the text from `start` to `end`. */
export interface Splice {
  start: number;
  end: number;
  insert: string;
}

/** The more readable style comes first. */
export const STYLES = ['block', 'quoted'] as const;
export type Style = (typeof STYLES)[number];

// What a YAML 1.1 reader refuses, or takes for a line break, unless it is escaped.
const UNPRINTABLE = /[^\P{Cc}\t\n]|[\u2028\u2029\ufeff\ufffe\uffff]/gu;

/** Both YAML and JSON. */
const quoted = (text: string): string =>
  JSON.stringify(text).replace(
    UNPRINTABLE,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

export const pairOf = (map: YAMLMap.Parsed, name: string): Pair<ParsedNode, ParsedNode | null> | undefined =>
  map.items.find(({ key }) => isScalar(key) && key.source === name);

/** Sets `code` in a map of `text`. A flow map, as in JSON, can only take it quoted. */
export function splicesFor(text: string, map: YAMLMap.Parsed, code: string, style: Style): Splice[] {
  const [newline = '\n'] = /\r\n|\r|\n/.exec(text) ?? [];
  const endOfLine = (offset: number): number => offset + text.slice(offset).search(/[\r\n]|$/);
  // The range of a block takes in the line break after it.
  const endOf = ({ range }: ParsedNode): number => text.slice(0, range[1]).trimEnd().length;
  const at = (start: number, insert: string, end = start): Splice => ({ start, end, insert });

  const [start] = map.range;
  const indent = ' '.repeat(
    start - 1 - Math.max(text.lastIndexOf('\n', start), text.lastIndexOf('\r', start)),
  );
  const asBlock = style === 'block' && !map.flow && code.search(UNPRINTABLE) < 0;
  const head = asBlock ? '|' : quoted(code);
  const lines = asBlock ? code.trimEnd().split('\n') : [];
  const bodyAt = (offset: number): string =>
    lines.map((line) => newline + (line && `${indent}  ${line}`)).join('') +
    (asBlock && offset === text.length ? newline : '');

  const old = pairOf(map, 'code')?.value;
  if (!old) {
    const last = map.items.at(-1) as Pair<ParsedNode, ParsedNode | null>;
    const end = endOf(last.value ?? last.key);
    if (map.flow) return [at(end, `, ${text[last.key.range[0]] === '"' ? '"code"' : 'code'}: ${head}`)];
    // `code` goes below any blank lines and deeper comments, which a block above them would swallow.
    const deeper = new RegExp(`^(?:\\s*[\\r\\n]${indent} +(?:#.*)?(?=[\\r\\n]|$))*`);
    const below = endOfLine(end) + (deeper.exec(text.slice(endOfLine(end)))?.[0].length ?? 0);
    return [at(below, `${newline}${indent}code: ${head}${bodyAt(below)}`)];
  }

  // A comment beside the old value stays on the key's line.
  const [from] = old.range;
  const end = endOf(old);
  if (end <= from) {
    const lineEnd = endOfLine(end);
    return [at(end, ` ${head}`), at(lineEnd, bodyAt(lineEnd))];
  }
  const [header] = /^[|>][-+\d]*/.exec(text.slice(from, end)) ?? [];
  const lineEnd = endOfLine(end);
  return header
    ? [at(from, head, from + header.length), at(endOfLine(from), bodyAt(lineEnd), lineEnd)]
    : [at(from, head, end), at(lineEnd, bodyAt(lineEnd))];
}
