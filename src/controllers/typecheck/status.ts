import { fieldPath } from '../../api/fields.js';
import { type Finding, finding } from '../../api/reasons.js';
import { MAX_MESSAGE, MAX_TYPE_WARNINGS, type TypeWarning } from '../../api/status.js';
import { describeMistakes, isWarning, type Report, type Unchecked } from '../../typecheck/index.js';
import { shorten, some } from '../../common/words.js';
import type { WebhookReport } from '../../model/report.js';

// A hundred webhooks share one object, which etcd limits to 1.5 MiB.
const WARNING_BYTES = 4096;

export const NOTHING_TO_CHECK: WebhookReport = {
  fields: { typeWarnings: undefined },
  conditions: { TypeChecked: null },
};

/** A report as the status shows it. `index` is the webhook's place in the spec. */
export function statusOf(report: Report, index: number): WebhookReport {
  const warnings: TypeWarning[] = [];
  let bytes = 0;
  const errorsFirst = report.findings.toSorted((a, b) => Number(isWarning(a)) - Number(isWarning(b)));
  for (const { path, text } of errorsFirst.slice(0, MAX_TYPE_WARNINGS)) {
    const warning = shorten(text, MAX_MESSAGE);
    bytes += Buffer.byteLength(warning);
    if (bytes > WARNING_BYTES) break;
    warnings.push({ fieldRef: fieldPath(['spec', 'webhooks', index, ...path]), warning });
  }
  return {
    fields: { typeWarnings: warnings.length > 0 ? warnings : undefined },
    conditions: { TypeChecked: conditionOf(report, warnings.length) },
  };
}

const count = (amount: number, noun: string): string[] =>
  amount === 0 ? [] : [`${amount} ${noun}${amount === 1 ? '' : 's'}`];

function conditionOf({ findings, unchecked, kinds }: Report, shown: number): Finding {
  const gaps = unchecked.length > 0 ? ` Not checked: ${describeGaps(unchecked)}` : '';
  const incomplete = unchecked.some(({ inherent }) => !inherent);
  if (findings.length > 0) {
    const warnings = findings.filter(isWarning).length;
    const mistakes = findings.filter((one) => !isWarning(one));
    const errors = mistakes.length;
    const first = errors > 0 ? ` ${shorten(describeMistakes(mistakes, 1), 400)}` : '';
    const found = [...count(errors, 'mistake'), ...count(warnings, 'warning')].join(' and ');
    const rest = shown < findings.length ? ` for the first ${shown}, or run "webhookset check"` : '';
    const reason = errors > 0 ? 'TypeMismatch' : incomplete ? 'NotChecked' : 'TypeChecked';
    return finding(reason, `Found ${found}; see typeWarnings${rest}.${first}${gaps}`);
  }
  if (incomplete) return finding('NotChecked', `No mistake was found in what could be checked.${gaps}`);
  return finding(
    'TypeChecked',
    `No mistake was found${kinds.length > 0 ? ` for ${some(kinds)}` : ''}.${gaps}`,
  );
}

function describeGaps(unchecked: Unchecked[]): string {
  const curableFirst = unchecked.toSorted(
    (a, b) => Number(a.inherent ?? false) - Number(b.inherent ?? false),
  );
  return `${some(curableFirst.map(({ path, text }) => `${fieldPath(path)} (${shorten(text, 220)})`))}.`;
}
