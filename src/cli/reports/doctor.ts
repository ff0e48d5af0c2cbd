import { isError, printDiagnostic } from '../../manifests/diagnostic.js';
import { count, printLines } from '../../common/terminal.js';
import type { DoctorFinding } from '../../tools/doctor/findings.js';
import type { DoctorReport } from '../../tools/doctor/index.js';

function table(findings: DoctorFinding[]): string[] {
  if (findings.length === 0) return [];
  const width = findings.reduce((widest, { check }) => Math.max(widest, check.length), 0);
  const row = (severity: string, check: string, object: string): string =>
    `${severity.padEnd(8)}  ${check.padEnd(width)}  ${object}`;
  return [
    row('SEVERITY', 'CHECK', 'OBJECT'),
    ...findings.flatMap(({ severity, check, kind, name, message, fix }) => [
      row(severity, check, `${kind}/${name}`),
      `  why: ${message}`,
      `  fix: ${fix}`,
    ]),
    '',
  ];
}

export function printReport({ source, examined, findings, diagnostics }: DoctorReport): string {
  const errors = findings.filter(isError).length;
  const gaps = diagnostics.filter(({ severity }) => severity !== 'note').length;
  const objects = `${count(examined.webhooks, 'webhook')}, ${count(examined.crds, 'CRD')} and ${count(examined.apiServices, 'APIService')}`;
  const summary = [
    `Examined ${objects} in ${source}: ${count(errors, 'error')}, ${count(findings.length - errors, 'warning')}.`,
    ...(examined.certificates > 0 ? [`Probed ${count(examined.certificates, 'served certificate')}.`] : []),
    ...(gaps > 0 ? ['The examination is incomplete: see above.'] : []),
  ];
  return (
    printLines(table(findings)) + diagnostics.map(printDiagnostic).join('') + printLines([summary.join(' ')])
  );
}
