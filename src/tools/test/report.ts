import { inTenantsNames } from '../../api/tenants/names.js';
import { type Diagnostic, isError } from '../../manifests/diagnostic.js';
import type { Case, Suite } from './suite.js';

export interface CaseResult extends Pick<Case, 'name' | 'position'> {
  /** Empty if the case passed. */
  diff: string[];
  seconds: number;
}

export interface TestReport {
  results: CaseResult[];
  /** An error kept the cases from running, or casts doubt on them all. A warning fails nothing. */
  problems: Diagnostic[];
  /** The webhooks that no case reached, as SET/NAME. */
  unreached: string[];
}

export const notRun = (problems: Diagnostic[]): TestReport => ({ results: [], problems, unreached: [] });
export const problem = (message: string): Diagnostic => ({ severity: 'error', message });

export const failuresIn = ({ results }: TestReport): CaseResult[] =>
  results.filter(({ diff }) => diff.length > 0);
export const isPassing = (report: TestReport): boolean =>
  !report.problems.some(isError) && failuresIn(report).length === 0;

/** It stays as the API server worded it, since a case may quote it. */
const DENIAL = /^[-+] denied: /;

/** Names each tenant's set as its author does, and says what was assumed about it. */
export function forTenants(
  { results, problems, unreached }: TestReport,
  { tenants = new Map(), notes = [] }: Suite,
): TestReport {
  const renamed = (text: string): string => inTenantsNames(text, tenants);
  return {
    results: results.map((result) => ({
      ...result,
      diff: result.diff.map((line) => (DENIAL.test(line) ? line : renamed(line))),
    })),
    problems: [...notes, ...problems.map((one) => ({ ...one, message: renamed(one.message) }))],
    unreached: unreached.map(renamed),
  };
}
