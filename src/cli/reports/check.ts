import { isError, printDiagnostic } from '../../manifests/diagnostic.js';
import { count, printable } from '../../common/terminal.js';
import type { ConversionReport } from '../../tools/check/sets.js';
import { changeLines } from '../../common/diff.js';
import type { Effect } from '../../tools/check/effect.js';
import type { CheckReport } from '../../tools/check/index.js';

function effectLines({ webhook, to, changes, notes, failure }: Effect): string[] {
  const lines = [
    ...notes,
    ...changes.flatMap(changeLines),
    ...(failure === undefined ? [] : [`error: ${failure}`]),
  ];
  return [
    `  ${webhook}${to ? ` to ${to}` : ''}`,
    ...(lines.length > 0 ? lines : ['no change']).map((line) => `    ${line}`),
  ];
}

const MOST_FIELDS = 40;

function section(title: string, items: string[]): string[] {
  const rest =
    items.length > MOST_FIELDS ? [`and ${items.length - MOST_FIELDS} more; -o json lists all`] : [];
  return items.length === 0
    ? []
    : [`  ${title}`, ...[...items.slice(0, MOST_FIELDS), ...rest].map((item) => `    ${item}`)];
}

function conversionLines(report: ConversionReport): string[] {
  const { webhook, crd, hub, versions, unexamined, roundTrips, seed } = report;
  const passed = roundTrips.filter(({ failure, objects }) => failure === undefined && objects > 0);
  const objects = passed.reduce((sum, trip) => sum + trip.objects, 0);
  return [
    `${webhook} converts ${crd}`,
    ...versions.flatMap(({ name, annotationOnly, hubAnnotationOnly, likelyRenames }) => [
      ...section(`Fields of ${name} that ${hub} gets only in an annotation:`, annotationOnly),
      ...section(`Fields of ${hub} that ${name} gets only in an annotation:`, hubAnnotationOnly),
      ...section(
        `Likely renames from ${name} to ${hub}:`,
        likelyRenames.map(({ from, to, reason }) => `${from} -> ${to} (${reason})`),
      ),
    ]),
    ...section(
      'Unexamined, because no schema says what they hold:',
      unexamined.map(({ version, path }) => `${path || 'the root'} of ${version}`),
    ),
    `  Round trips: ${passed.length} of ${roundTrips.length} passed${objects > 0 ? `, with ${count(objects, 'generated object')}` : ''} (seed ${seed})`,
  ];
}

export function printReport({ source, sets, grants, findings, objects, conversions }: CheckReport): string {
  const failures = objects.flatMap(({ effects }) => effects.filter(({ failure }) => failure !== undefined));
  const errors = findings.filter(isError).length + failures.length;
  const unchecked = findings.filter(({ severity }) => severity === 'unchecked').length;
  const warnings = findings.filter(({ severity }) => severity === 'warning').length;
  const totals = [
    count(errors, 'error'),
    ...(warnings > 0 ? [count(warnings, 'warning')] : []),
    ...(unchecked > 0 ? [`${unchecked} unchecked`] : []),
  ];
  // An error may be a file or a set that could not be read at all.
  const none = findings.some(isError) ? 'no webhook that could be read' : 'no webhook';
  const lines = [
    ...conversions.flatMap(conversionLines),
    ...objects.flatMap(({ object, effects }) => [
      object,
      ...(effects.length > 0 ? effects.flatMap(effectLines) : [`  ${none} matches its creation`]),
    ]),
    `Checked ${count(sets, 'set')}${grants ? ` and ${count(grants, 'grant')}` : ''} against ${source}: ${totals.join(', ')}.`,
  ];
  return `${findings.map(printDiagnostic).join('')}${printable(lines.join('\n'))}\n`;
}
