import type { Change } from '../../common/diff.js';
import { isObject, type Json, printJson } from '../../common/json.js';
import { count, printable } from '../../common/terminal.js';
import { shorten, some } from '../../common/words.js';
import { printDiagnostic } from '../../manifests/diagnostic.js';
import {
  type ExplainedObject,
  type ExplainedStep,
  type ExplainReport,
  titleOf,
  WHOLE_OBJECT,
} from '../../tools/explain/report.js';

export interface ExplainStyle {
  all?: boolean;
  colour?: boolean;
}

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };
type Style = keyof typeof STYLES;
/** A part of a line. Its text may be anyone's. */
type Span = string | [Style, string];
type Line = Span[];

const MOST_CHANGES = 8;
const WIDEST_NAME = 64;
/** Below this, the slowest call is not worth a look. */
const NOTABLE_MS = 100;

function printLine(line: Line, colour = false): string {
  const spans = line.map((span) => {
    const [style, text] = typeof span === 'string' ? [undefined, span] : span;
    const safe = printable(text.replace(/\s*\n\s*/g, ' '));
    return colour && style ? `\x1b[${STYLES[style]}m${safe}\x1b[0m` : safe;
  });
  return `${spans.join('').trimEnd()}\n`;
}

function changeSpan({ path, before, after }: Change, all = false): Span {
  const shown = (value: Json): string => shorten(printJson(value), all ? 1000 : 60);
  const told = (value: Json): string =>
    !all && isObject(value) && typeof value.name === 'string'
      ? ` (${shorten(value.name)})`
      : `: ${shown(value)}`;
  if (before === undefined) return ['green', `+ ${path}${told(after ?? null)}`];
  if (after === undefined) return ['red', `- ${path}${told(before)}`];
  return ['yellow', `~ ${path}: ${shown(before)} -> ${shown(after)}`];
}

function effectsOf(
  { result, message, changes, ignored, warnings = [] }: ExplainedStep,
  all?: boolean,
): Span[] {
  const listed = all ? changes : changes.slice(0, MOST_CHANGES);
  const word = ignored ? 'failed, and ignored' : result.toLowerCase();
  const style =
    result === 'Unknown' || ignored ? 'yellow' : ['Denied', 'Failed'].includes(result) ? 'red' : 'dim';
  const spans: Span[] = listed.map((change) => changeSpan(change, all));
  if (result !== 'Changed') spans.push([style, message ? `${word}: ${message}` : word]);
  if (listed.length < changes.length)
    spans.push(['dim', `and ${changes.length - listed.length} more (use --all)`]);
  return [...spans, ...warnings.map((text): Span => ['yellow', `warns: ${text}`])];
}

function stepLines(object: ExplainedObject, all?: boolean): Line[] {
  const steps = object.steps.filter(({ result }) => all ?? result !== 'Skipped');
  const titles = steps.map((step) => titleOf(step, steps) + (step.round > 1 ? ', again' : ''));
  const width = Math.min(WIDEST_NAME, Math.max(0, ...titles.map(({ length }) => length)));
  const slowest = Math.max(0, ...steps.map(({ ms }) => ms));
  const digits = String(steps.length).length;
  let number = 0;
  return steps.flatMap((step, at) => {
    const label = step.result === 'Skipped' ? '' : `${++number}.`;
    const head = `  ${label.padStart(digits + 1)} ${(titles[at] ?? '').padEnd(width)}  `;
    const time = (step.ms > 0 ? `${step.ms} ms` : '').padStart(`${slowest} ms`.length);
    const isSlowest = step.ms === slowest && slowest >= NOTABLE_MS;
    const indent = ' '.repeat(digits + width + time.length + 8);
    const [first = '', ...rest] = effectsOf(step, all);
    const mark: Line = isSlowest ? [['bold', '  <- slowest']] : [];
    return [
      [head, [isSlowest ? 'bold' : 'dim', time], '  ', first, ...mark],
      ...rest.map((span) => [indent, span]),
    ];
  });
}

function objectLines(object: ExplainedObject, all?: boolean): Line[] {
  const { kind, namespace, name, of, verdict, message, steps, builtIn, findings, unexplained, notes } =
    object;
  const title = `${kind} ${of ? `of ${of.kind} ` : ''}${namespace ? `${namespace}/` : ''}${of?.name ?? name}`;
  const skipped = all ? 0 : steps.filter(({ result }) => result === 'Skipped').length;
  const paths = unexplained.filter((path) => path !== WHOLE_OBJECT);
  const lines: (Line | false)[] = [
    [
      ['bold', `${title}${object.operation === 'UPDATE' ? ' (update)' : ''}: `],
      [verdict === 'Allowed' ? 'green' : 'red', verdict.toLowerCase()],
    ],
    ...(all ? builtIn : []).map((change): Line => ['     Kubernetes  ', changeSpan(change)]),
    ...stepLines(object, all),
    skipped > 0 && [['dim', `     skipped: ${skipped} (use --all)`]],
    message !== undefined && ['     ', ['red', message]],
    ...findings.map((finding): Line => [['yellow', 'warning: '], `${finding.check}: ${finding.message}`]),
    paths.length > 0 && [
      ['red', 'unexplained: '],
      `the cluster's own dry run differs in ${some(paths, all ? Infinity : MOST_CHANGES)}`,
    ],
    unexplained.includes(WHOLE_OBJECT) && [
      ['red', 'unexplained: '],
      "the cluster's own dry run has another verdict",
    ],
    ...notes.map((note): Line => [['dim', `note: ${note}`]]),
  ];
  return lines.filter((line) => line !== false);
}

export function printExplanation(
  { objects, diagnostics }: ExplainReport,
  { all, colour }: ExplainStyle,
): string {
  const blocks = objects.map((object) =>
    objectLines(object, all)
      .map((line) => printLine(line, colour))
      .join(''),
  );
  const having = (verdict: string): number => objects.filter((one) => one.verdict === verdict).length;
  const summary = `${count(objects.length, 'object')}: ${having('Allowed')} allowed, ${having('Denied')} denied, ${having('Failed')} failed.\n`;
  return [...blocks, diagnostics.map(printDiagnostic).join(''), objects.length > 2 ? summary : '']
    .filter(Boolean)
    .join('\n');
}
