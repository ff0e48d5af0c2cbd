import { isError, printDiagnostic } from '../../manifests/diagnostic.js';
import { count, printLines } from '../../common/terminal.js';
import { some } from '../../common/words.js';
import type { DoctorCause, DoctorFinding } from '../../tools/doctor/findings.js';
import type { DoctorReport } from '../../tools/doctor/index.js';

const MOST_ROWS = 5;

const objectOf = ({ kind, name }: DoctorFinding): string => `${kind}/${name}`;

function table(causes: DoctorCause[]): string[] {
  if (causes.length === 0) return [];
  const width = causes.reduce((widest, { check }) => Math.max(widest, check.length), 0);
  const row = (severity: string, check: string, object: string): string =>
    `${severity.padEnd(8)}  ${check.padEnd(width)}  ${object}`;

  function rows({ check, findings }: DoctorCause): string[] {
    const shown = findings.slice(0, MOST_ROWS).map((finding, at) => {
      const { severity, webhooks } = finding;
      const which = findings.length > 1 && webhooks.length > 0 ? ` (${some(webhooks, 2)})` : '';
      return row(
        severity === findings[at - 1]?.severity ? '' : severity,
        at === 0 ? check : '',
        objectOf(finding) + which,
      );
    });
    const more = findings.length - shown.length;
    return more > 0 ? [...shown, row('', '', `and ${more} more, which -o json lists`)] : shown;
  }

  return [
    row('SEVERITY', 'CHECK', 'OBJECT'),
    ...causes.flatMap((cause) => [
      ...rows(cause),
      `  why: ${cause.why}`,
      ...cause.fixes.map((fix) => `  fix: ${fix}`),
    ]),
    '',
  ];
}

export function printReport({ source, examined, diagnostics }: DoctorReport, causes: DoctorCause[]): string {
  const errors = causes.filter(isError).length;
  const gaps = diagnostics.filter(({ severity }) => severity !== 'note').length;
  const objects = `${count(examined.webhooks, 'webhook')}, ${count(examined.crds, 'CRD')} and ${count(examined.apiServices, 'APIService')}`;
  const summary = [
    `Examined ${objects} in ${source}: ${count(errors, 'error')}, ${count(causes.length - errors, 'warning')}.`,
    ...(examined.certificates > 0 ? [`Probed ${count(examined.certificates, 'served certificate')}.`] : []),
    ...(gaps > 0 ? ['The examination is incomplete: see above.'] : []),
  ];
  return (
    printLines(table(causes)) + diagnostics.map(printDiagnostic).join('') + printLines([summary.join(' ')])
  );
}
