import { API_VERSION, KIND } from '../../api/webhookset.js';
import { groupBy } from '../../common/group.js';
import { some } from '../../common/words.js';
import { count, printLines } from '../../common/terminal.js';
import { printManifest } from '../../manifests/dialect.js';
import type { Proposal } from '../../tools/audit/exceptions.js';
import type { AuditFinding, WebhookTotals } from '../../tools/audit/findings.js';
import type { AuditReport } from '../../tools/audit/index.js';

const MOST_NAMES = 20;

function totals(findings: AuditFinding[]): string {
  const of = (verdict: string): number => findings.filter((one) => one.verdict === verdict).length;
  return `${of('Deny')} denied, ${of('Mutate')} changed, ${count(of('Error'), 'error')}`;
}

function namespaceLines(namespace: string, findings: AuditFinding[]): string[] {
  const alike = groupBy(findings, ({ verdict, kind, message }) => `${verdict} ${kind} ${message}`);
  const lines = [...alike.values()].map((group) => {
    const [{ verdict, kind, message }] = group;
    const names = group.map(({ name }) => name);
    return `    ${verdict.padEnd(6)}  ${kind} ${some(names, MOST_NAMES)}${message && `: ${message}`}`;
  });
  return [`  ${namespace ? `namespace ${namespace}` : 'cluster-scoped'}`, ...lines];
}

function webhookLines(
  { webhook, mode, passed, skipped, notes }: WebhookTotals,
  findings: AuditFinding[],
): string[] {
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
  return printLines(lines);
}

const setOf = ({ webhook }: Proposal): string => webhook.slice(0, webhook.indexOf('/'));

const whyCopyOnly = (set: string): string[] => [
  `${set} was applied without --server-side, so applying these exceptions alone would delete its other fields.`,
  'Copy them into your manifest. Or apply that with --server-side from now on, and audit again.',
];

/** The manifest often goes to a file, so what it leaves out is said beside the report too. */
export const printUncovered = (proposals: Proposal[]): string =>
  printLines([
    ...proposals.flatMap(({ webhook, uncovered }) =>
      uncovered.map((line) => `NOT covered for ${webhook}: ${line}`),
    ),
    ...[...new Set(proposals.filter(({ copyOnly }) => copyOnly).map(setOf))].flatMap(whyCopyOnly),
  ]);

/** A document for each set, with only these fields, as a server-side apply takes it. */
export function printProposals(proposals: Proposal[], findings: AuditFinding[]): string {
  const bySet = groupBy(proposals, setOf);
  const documents = [...bySet].map(([name, own]) => {
    const comments = own.flatMap(({ webhook, breadth, uncovered }) => [
      breadth.length > 0
        ? `What the new exceptions of ${webhook} let past:`
        : `${webhook} has no new exceptions. It is here so that an apply keeps its earlier ones.`,
      ...breadth.map((line) => `  ${line}`),
      ...uncovered.map((line) => `NOT covered: ${line}`),
    ]);
    const webhooks = own.map(({ webhook, exceptions }) => ({ name: webhook.split('/')[1], exceptions }));
    const [{ copyOnly }] = own;
    if (copyOnly) comments.push(...whyCopyOnly(name));
    // kubectl refuses a document without a kind.
    const header = copyOnly ? {} : { apiVersion: API_VERSION, kind: KIND };
    return (
      // The name of a role can hold a line break, which would end the comment.
      comments.map((line) => `# ${line.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ')}\n`).join('') +
      printManifest({ ...header, metadata: { name }, spec: { webhooks } })
    );
  });
  const errors = findings.filter(({ verdict }) => verdict === 'Error').length;
  const caveat = `# The audit is incomplete, with ${count(errors, 'error')}. What it could not judge has no exception.\n`;
  return (
    (errors > 0 ? caveat : '') +
    (documents.join('---\n') || '# Nothing was found to be denied or changed, so there is no exception.\n')
  );
}
