import { type Diagnostic, isError, printDiagnostic } from '../../manifests/diagnostic.js';
import { printable } from '../../common/terminal.js';
import type { Case } from '../../tools/test/suite.js';

export interface Result extends Pick<Case, 'name' | 'position'> {
  /** Empty if the case passed. */
  diff: string[];
  seconds: number;
}

export interface Report {
  results: Result[];
  /** An error kept the cases from running, or casts doubt on them all. A warning fails nothing. */
  problems: Diagnostic[];
  /** The webhooks that no case reached, as SET/NAME. */
  unreached: string[];
}

export const notRun = (problems: Diagnostic[]): Report => ({ results: [], problems, unreached: [] });
export const problem = (message: string): Diagnostic => ({ severity: 'error', message });

export const failuresIn = ({ results }: Report): Result[] => results.filter(({ diff }) => diff.length > 0);
export const isPassing = (report: Report): boolean =>
  !report.problems.some(isError) && failuresIn(report).length === 0;

export const placeOf = ({ position: { file, line } }: Result): string => `${file}:${line}`;

const oneItem = (text: string): string => `${printable(text).replaceAll('\n', '\n        ')}\n`;

export function printReport(report: Report): string {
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
