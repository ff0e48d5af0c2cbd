// The YAML library would print the whole file in its own style, so these edit the text itself.
import { isScalar, isSeq, type Pair, parse, type ParsedNode, type YAMLMap } from 'yaml';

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

/** A value as it is written. */
interface Notation {
  /** On one line, as JSON. */
  json: string;
  /** What follows the key in a block map, and the lines below it. Absent if it cannot be written so. */
  block?: { head: string; lines: string[] };
}

const at = (start: number, insert: string, end = start): Splice => ({ start, end, insert });
const newlineOf = (text: string): string => /\r\n|\r|\n/.exec(text)?.[0] ?? '\n';
const indentAt = (text: string, start: number): string =>
  ' '.repeat(start - 1 - Math.max(text.lastIndexOf('\n', start), text.lastIndexOf('\r', start)));

/** A name such as `on` or `1.0` needs quotes. */
const nameIn = (name: string): string =>
  /^[a-z][-.a-z0-9]*$/.test(name) && parse(name, { version: '1.1' }) === name ? name : quoted(name);

export function setCode(text: string, map: YAMLMap.Parsed, code: string, style: Style): Splice[] {
  const block = code.search(UNPRINTABLE) < 0 ? { head: '|', lines: code.trimEnd().split('\n') } : undefined;
  return setField(text, map, 'code', { json: quoted(code), block }, style);
}

/** Makes a plugin stanza name a module, in the place of any code. */
export function setModule(text: string, stanza: YAMLMap.Parsed, name: string, style: Style): Splice[] {
  const value = { json: quoted(name), block: { head: nameIn(name), lines: [] } };
  const key = pairOf(stanza, 'code')?.key;
  if (!key) return setField(text, stanza, 'module', value, style);
  const [start, end] = key.range;
  return [
    at(start, text.slice(start, end).replace('code', 'module'), end),
    ...setField(text, stanza, 'code', value, style),
  ];
}

/** Adds a module with no code at the start of `spec.modules`. */
export function addModule(text: string, spec: YAMLMap.Parsed, name: string, style: Style): Splice[] {
  const [json, line] = [`{"name": ${quoted(name)}}`, `- name: ${nameIn(name)}`];
  const list = pairOf(spec, 'modules')?.value;
  if (!isSeq(list) || list.items.length === 0)
    return setField(text, spec, 'modules', { json: `[${json}]`, block: { head: '', lines: [line] } }, style);
  const [start] = list.range;
  return [list.flow ? at(start + 1, `${json}, `) : at(start, line + newlineOf(text) + indentAt(text, start))];
}

/** Sets a field in a map of `text`. A flow map, as in JSON, can only take the value on one line. */
function setField(text: string, map: YAMLMap.Parsed, name: string, value: Notation, style: Style): Splice[] {
  const newline = newlineOf(text);
  const endOfLine = (offset: number): number => offset + text.slice(offset).search(/[\r\n]|$/);
  // The range of a block takes in the line break after it.
  const endOf = ({ range }: ParsedNode): number => text.slice(0, range[1]).trimEnd().length;

  const indent = indentAt(text, map.range[0]);
  const { head, lines } = (style === 'block' && !map.flow && value.block) || { head: value.json, lines: [] };
  const spaced = head && ` ${head}`;
  const bodyAt = (offset: number): string =>
    lines.map((line) => newline + (line && `${indent}  ${line}`)).join('') +
    (lines.length > 0 && offset === text.length ? newline : '');

  const old = pairOf(map, name)?.value;
  if (!old) {
    const last = map.items.at(-1) as Pair<ParsedNode, ParsedNode | null>;
    const end = endOf(last.value ?? last.key);
    if (map.flow) return [at(end, `, ${text[last.key.range[0]] === '"' ? quoted(name) : name}: ${head}`)];
    // The field goes below any blank lines and deeper comments, which a block above them would swallow.
    const deeper = new RegExp(`^(?:\\s*[\\r\\n]${indent} +(?:#.*)?(?=[\\r\\n]|$))*`);
    const below = endOfLine(end) + (deeper.exec(text.slice(endOfLine(end)))?.[0].length ?? 0);
    return [at(below, `${newline}${indent}${name}:${spaced}${bodyAt(below)}`)];
  }

  // A comment beside the old value stays on the key's line.
  const [from] = old.range;
  const end = endOf(old);
  if (end <= from) {
    const lineEnd = endOfLine(end);
    return [at(end, spaced), at(lineEnd, bodyAt(lineEnd))];
  }
  const [header] = /^[|>][-+\d]*/.exec(text.slice(from, end)) ?? [];
  const lineEnd = endOfLine(end);
  return header
    ? [at(from, head, from + header.length), at(endOfLine(from), bodyAt(lineEnd), lineEnd)]
    : [at(from, head, end), at(lineEnd, bodyAt(lineEnd))];
}
