import { printDiagnostic } from '../../manifests/diagnostic.js';
import { printable } from '../../common/terminal.js';
import { failuresIn, type TestReport, type CaseResult } from '../../tools/test/report.js';

export const placeOf = ({ position: { file, line } }: CaseResult): string => `${file}:${line}`;

const oneItem = (text: string): string => `${printable(text).replaceAll('\n', '\n        ')}\n`;

export function printReport(report: TestReport): string {
  const { results, problems, unreached } = report;
  const failures = failuresIn(report).length;
  const lines = results.flatMap((result) =>
    result.diff.length === 0
      ? `ok    ${result.name}`
      : [`FAIL  ${placeOf(result)}: ${result.name}`, ...result.diff.map((line) => `      ${line}`)],
  );
  return [
    ...lines.map(oneItem),
    ...problems.map(printDiagnostic),
    ...unreached.map((webhook) => `warning: no case reached the webhook ${webhook}\n`),
    results.length > 0 ? `${results.length - failures} passed, ${failures} failed\n` : 'No case ran\n',
  ].join('');
}
