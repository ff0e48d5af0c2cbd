import type { Random } from './random.js';

// A schema's `pattern` is in Go's syntax, and Go matches it in linear time. As a JavaScript expression it may not
// compile, or may backtrack for hours. So only single characters are left to RegExp.

type Node =
  | { character: RegExp; examples: string[] }
  | { options: Node[][] }
  | { repeated: Node; least: number; most: number }
  | { anchor: 'start' | 'end' };

const LONGEST_PATTERN = 4096;
const MOST_DEPTH = 100;
const MOST_STEPS = 50_000;

const CLASS = String.raw`\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]`;
const ESCAPE = String.raw`\\(?:[pPx]\{\w+\}|[pP]\w|x\w\w|.)`;
const GROUP = String.raw`\((?:\?(?:P?<\w+>|[imsU-]*[:)]))?`;
const REPEAT = String.raw`(?:[*+?]|\{\d+(?:,\d*)?\})\??`;
const TOKEN = new RegExp([CLASS, ESCAPE, GROUP, REPEAT, '.'].join('|'), 'gsu');
const IS_REPEAT = new RegExp(`^${REPEAT}$`);

const ANCHORS: Record<string, 'start' | 'end'> = { '^': 'start', '\\A': 'start', $: 'end', '\\z': 'end' };
const POSIX_CLASSES: Record<string, string> = {
  '[:alnum:]': '0-9A-Za-z',
  '[:alpha:]': 'A-Za-z',
  '[:ascii:]': '\\x00-\\x7f',
  '[:blank:]': '\\t ',
  '[:cntrl:]': '\\x00-\\x1f\\x7f',
  '[:digit:]': '0-9',
  '[:graph:]': '!-~',
  '[:lower:]': 'a-z',
  '[:print:]': ' -~',
  '[:punct:]': '!-/:-@\\[-`{-~',
  '[:space:]': '\\s',
  '[:upper:]': 'A-Z',
  '[:word:]': '\\w',
  '[:xdigit:]': '0-9A-Fa-f',
};
const PRINTABLE = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index));

const unsupported = (what: string): never => {
  throw new SyntaxError(`${what} is not supported`);
};

function characterOf(token: string, ignoreCase: boolean): Node {
  if (/^\\[bBQC]$/.test(token)) unsupported(token);
  const source = token
    .replace(/^(\[\^?)\]/, '$1\\]')
    .replace(/\[:\w+:\]/g, (name) => POSIX_CLASSES[name] ?? unsupported(name))
    .replace(/\\([pP])(\w)/g, '\\$1{$2}')
    .replaceAll('\\x{', '\\u{');
  const character = new RegExp(source, `${ignoreCase ? 'i' : ''}${/\\[pPu]\{/.test(source) ? 'u' : ''}`);
  const examples = [...new Set([...PRINTABLE, ...token, 'é'])].filter((one) => character.test(one));
  return { character, examples };
}

function repeatOf(token: string, repeated: Node): Node {
  const [, least, comma, most] = /^\{(\d+)(,?)(\d*)/.exec(token) ?? [];
  if (least)
    return { repeated, least: Number(least), most: comma ? Number(most || Infinity) : Number(least) };
  return { repeated, least: token.startsWith('+') ? 1 : 0, most: token.startsWith('?') ? 1 : Infinity };
}

/** Takes tokens from the end of the list, up to the parenthesis that closes the group. */
function groupOf(tokens: string[], depth: number, ignoreCase: boolean): Node {
  if (depth > MOST_DEPTH) unsupported('such nesting');
  let sequence: Node[] = [];
  const options = [sequence];
  for (let token; (token = tokens.pop()) !== ')';) {
    if (token === undefined) return unsupported('an open group');
    const [, on, off] = /^\(\?([imsU]*)-?([imsU]*)[:)]$/.exec(token) ?? [];
    const folded: boolean = Boolean(on?.includes('i')) || (ignoreCase && !off?.includes('i'));
    const anchor = ANCHORS[token];
    if (token === '|') options.push((sequence = []));
    else if (anchor) sequence.push({ anchor });
    else if (on !== undefined && token.endsWith(')')) ignoreCase = folded;
    else if (token.startsWith('(')) sequence.push(groupOf(tokens, depth + 1, folded));
    else if (!IS_REPEAT.test(token)) sequence.push(characterOf(token, ignoreCase));
    else {
      const last = sequence.pop();
      sequence.push(
        last && !('repeated' in last) ? repeatOf(token, last) : unsupported('a stray repetition'),
      );
    }
  }
  return { options };
}

/** Makes and recognises the strings that a pattern allows, in bounded time. */
export class Pattern {
  private steps = 0;

  private constructor(private readonly root: Node) {}

  /** Undefined for a pattern that is invalid, very long, or uses `\b` or `\Q`. */
  static parse(source: string): Pattern | undefined {
    if (source.length > LONGEST_PATTERN) return undefined;
    const tokens = [...(source.match(TOKEN) ?? []), ')'].reverse();
    try {
      const root = groupOf(tokens, 0, false);
      return tokens.length === 0 ? new Pattern(root) : undefined;
    } catch (error) {
      if (error instanceof SyntaxError) return undefined;
      throw error;
    }
  }

  /** False also where finding out would take too long. */
  matches(text: string): boolean {
    this.steps = 0;
    const characters = [...text];
    return this.ends(this.root, characters, [...characters.keys(), characters.length]).length > 0;
  }

  /** False also where finding out would take too long. */
  refuses(text: string): boolean {
    return !this.matches(text) && this.steps <= MOST_STEPS;
  }

  /** Likely to match, but not certain to. An open repetition runs up to `extra` times more than it must. */
  example(random: Random, extra: number): string {
    this.steps = 0;
    const write = (node: Node): string => {
      if (++this.steps > MOST_STEPS || 'anchor' in node) return '';
      if ('character' in node) return random.pick(node.examples) ?? '';
      if ('options' in node) return (random.pick(node.options) ?? []).map(write).join('');
      let text = '';
      let count = random.between(node.least, Math.min(node.most, node.least + extra));
      while (count-- > 0 && this.steps <= MOST_STEPS) text += write(node.repeated);
      return text;
    };
    return write(this.root);
  }

  /** Where a match of the node can end, if it begins at one of `starts`. */
  private ends(node: Node, text: string[], starts: number[]): number[] {
    this.steps += starts.length;
    if (starts.length === 0 || this.steps > MOST_STEPS) return [];
    if ('anchor' in node) return starts.filter((at) => at === (node.anchor === 'start' ? 0 : text.length));
    if ('character' in node)
      return starts.filter((at) => node.character.test(text[at] ?? '')).map((at) => at + 1);
    if ('options' in node) {
      const follow = (sequence: Node[]): number[] =>
        sequence.reduce((reached, next) => this.ends(next, text, reached), starts);
      return [...new Set(node.options.flatMap(follow))];
    }
    const found = new Set<number>();
    let reached = starts;
    for (let count = 0; reached.length > 0; count++) {
      if (count >= node.least) {
        reached = reached.filter((at) => !found.has(at));
        for (const at of reached) found.add(at);
      }
      reached = count < node.most ? this.ends(node.repeated, text, reached) : [];
    }
    return [...found];
  }
}
