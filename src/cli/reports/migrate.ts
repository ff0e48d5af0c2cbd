import { count, printLines } from '../../common/terminal.js';
import type { MigrationPlan } from '../../tools/migrate/plan.js';
import type { MigrationReport } from '../../tools/migrate/report.js';
import type { ObjectGroup } from '../../tools/migrate/tally.js';

function among({ count: amount, objects }: ObjectGroup): string {
  const shown = objects.slice(0, 5);
  return `${count(amount, 'object')}: ${shown.join(', ')}${amount > shown.length ? ', ...' : ''}`;
}

export function printReport(report: MigrationReport, { state, allowDataLoss }: MigrationPlan): string {
  const { retire, dryRun, rules, error, safeToRemove, storedVersions, nextSteps } = report;
  const severity = state === 'Unserved' ? 'error' : 'warning';
  const why = rules ? 'has no counterpart' : 'has no counterpart at the same path, and no rules are known';
  const verdict =
    state === 'Removed'
      ? safeToRemove && `No object names ${retire} any more.`
      : safeToRemove
        ? `${retire} is safe to remove.`
        : `Do not remove ${retire} yet.`;
  const lines = [
    ...report.failures.flatMap((group) => [`error: ${group.what}`, `  ${among(group)}`]),
    ...report.lostData.flatMap((group) => [`error: a rewrite loses ${group.what}`, `  ${among(group)}`]),
    ...report.keptData.flatMap((group) => [
      `${allowDataLoss ? 'warning' : severity}: kept data would be lost with ${retire}: ${group.what}`,
      `  ${among(group)}`,
    ]),
    ...report.invalid.flatMap((group) => [
      `${severity}: invalid in ${report.storageVersion}: ${group.what}`,
      `  ${among(group)}`,
    ]),
    ...report.unowned.flatMap((group) => [
      `warning: ${group.what} ${why}, so its manager no longer owns it`,
      `  ${among(group)}`,
    ]),
    ...(error ? [`error: ${error}`] : []),
    ...summary(report),
    `status.storedVersions is [${storedVersions.join(', ')}].`,
    ...(dryRun ? ['This was a dry run: nothing was changed.'] : []),
    ...(verdict ? [verdict] : []),
    ...(nextSteps.length > 0
      ? ['Left to do:', ...nextSteps.map((step, index) => `  ${index + 1}. ${step}`)]
      : []),
  ];
  return printLines(lines);
}

function summary({ crd, retire, storageVersion, dryRun, rules, objects }: MigrationReport): string[] {
  const outcomes = Object.entries({
    [`${dryRun ? 'would be ' : ''}rewritten as ${storageVersion}`]: objects.rewritten,
    'needed no change': objects.unchanged,
    'deleted meanwhile': objects.deleted,
    failed: objects.failed,
  }).flatMap(([outcome, amount], index) => (amount > 0 || index === 0 ? `${amount} ${outcome}` : []));
  const moved = `The managedFields of ${count(objects.managedFields, 'object')} ${dryRun ? 'would move' : 'moved'} off ${retire}`;
  return [
    `${count(objects.total, 'object')} of ${crd}: ${outcomes.join(', ')}.`,
    ...(objects.managedFields > 0 ? [`${moved}${rules ? `, by the rules of ${rules}` : ''}.`] : []),
  ];
}
