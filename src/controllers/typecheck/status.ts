import { fieldPath } from '../../api/fields.js';
import { type Finding, finding } from '../../api/reasons.js';
import { MAX_MESSAGE, MAX_TYPE_WARNINGS, type TypeWarning } from '../../api/status.js';
import type { Report, Unchecked } from '../../typecheck/index.js';
import { shorten, some } from '../../typecheck/suggest.js';
import type { WebhookReport } from '../status/report.js';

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
  for (const { path, text } of report.findings.slice(0, MAX_TYPE_WARNINGS)) {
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

function conditionOf({ findings, unchecked, kinds }: Report, shown: number): Finding {
  const gaps = unchecked.length > 0 ? ` Not checked: ${describeGaps(unchecked)}` : '';
  if (findings.length > 0) {
    const count = findings.length === 1 ? '1 likely mistake' : `${findings.length} likely mistakes`;
    const rest = shown < findings.length ? ` for the first ${shown}, or run "webhookset check"` : '';
    return finding('TypeMismatch', `Found ${count}; see typeWarnings${rest}.${gaps}`);
  }
  if (unchecked.some(({ inherent }) => !inherent))
    return finding('NotChecked', `No mistake was found in what could be checked.${gaps}`);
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
