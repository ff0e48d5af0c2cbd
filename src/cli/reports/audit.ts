import { groupBy } from '../../common/group.js';
import { some } from '../../common/words.js';
import { count, printable } from '../../common/terminal.js';
import type { Finding, Summary } from '../../tools/audit/findings.js';
import type { AuditReport } from '../../tools/audit/index.js';

const MOST_NAMES = 20;

function totals(findings: Finding[]): string {
  const of = (verdict: string): number => findings.filter((one) => one.verdict === verdict).length;
  return `${of('Deny')} denied, ${of('Mutate')} changed, ${count(of('Error'), 'error')}`;
}

function namespaceLines(namespace: string, findings: Finding[]): string[] {
  const alike = groupBy(findings, ({ verdict, kind, message }) => `${verdict} ${kind} ${message}`);
  const lines = [...alike.values()].map((group) => {
    const [{ verdict, kind, message }] = group;
    const names = group.map(({ name }) => name);
    return `    ${verdict.padEnd(6)}  ${kind} ${some(names, MOST_NAMES)}${message && `: ${message}`}`;
  });
  return [`  ${namespace ? `namespace ${namespace}` : 'cluster-scoped'}`, ...lines];
}

function webhookLines({ webhook, mode, passed, skipped, notes }: Summary, findings: Finding[]): string[] {
  const onObjects = findings.filter(({ name }) => name);
  return [
    `${webhook} (${mode}): ${totals(findings)}, ${passed} passed, ${skipped} skipped`,
    ...findings.filter(({ name }) => !name).map(({ message }) => `  Error: ${message}`),
    ...notes.map((note) => `  note: ${note}`),
    ...[...groupBy(onObjects, ({ namespace }) => namespace)].flatMap((group) => namespaceLines(...group)),
    '',
  ];
}

export function printReport({ identity, objects, webhooks, findings }: AuditReport): string {
  const byWebhook = groupBy(findings, ({ webhook }) => webhook);
  const who = identity
    ? `${identity.username} (groups: ${identity.groups.join(', ')})`
    : "your kubeconfig's user, whom the cluster did not name";
  const lines = [
    ...webhooks.flatMap((summary) => webhookLines(summary, byWebhook.get(summary.webhook) ?? [])),
    `Audited ${count(objects, 'object')} for ${count(webhooks.length, 'admission webhook')}: ${totals(findings)}.`,
    `The verdicts are for requests by ${who}.`,
    ...(findings.some(({ verdict }) => verdict === 'Error')
      ? ['The audit is incomplete: an Error is something that could not be judged.']
      : []),
  ];
  return lines.map((line) => `${printable(line.replaceAll('\n', ' '))}\n`).join('');
}
