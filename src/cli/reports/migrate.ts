import { count, printable } from '../../common/terminal.js';
import type { Counts, Migration } from '../../tools/migrate/migration.js';
import type { Plan } from '../../tools/migrate/plan.js';
import type { Group } from '../../tools/migrate/tally.js';

/** What `migrate -o json` prints. */
export interface Report {
  ok: boolean;
  crd: string;
  retire: string;
  storageVersion: string;
  dryRun: boolean;
  /** Whose rules told who owns what. */
  rules?: string;
  objects: Counts;
  storedVersions: string[];
  safeToRemove: boolean;
  failures: Group[];
  keptData: Group[];
  unowned: Group[];
  /** Why the run stopped early. */
  error?: string;
  nextSteps: string[];
}

export interface Circumstances {
  dryRun: boolean;
  strict: boolean;
  rules?: string;
  error?: string;
}

export function reportOf(
  plan: Plan,
  { crd, counts, ...tallies }: Pick<Migration, 'crd' | 'counts' | 'failures' | 'keptData' | 'unowned'>,
  { dryRun, strict, rules, error }: Circumstances,
): Report {
  const complete = error === undefined && counts.failed === 0;
  const [keptData, unowned] = [tallies.keptData.groups, tallies.unowned.groups];
  const warned = plan.state === 'Served' || keptData.length + unowned.length > 0;
  return {
    ok: complete && !(strict && warned),
    crd: crd.metadata.name,
    retire: plan.retiring,
    storageVersion: plan.storage,
    dryRun,
    rules,
    objects: counts,
    storedVersions: crd.status?.storedVersions ?? [],
    safeToRemove: complete && !dryRun && plan.state !== 'Served',
    failures: tallies.failures.groups,
    keptData,
    unowned,
    error,
    nextSteps: complete
      ? nextSteps(plan, dryRun, keptData.length > 0)
      : ['Mend the errors above, and run this command again.'],
  };
}

function nextSteps(
  { crd, retiring, storage, state, schemas, conversion }: Plan,
  dryRun: boolean,
  kept: boolean,
): string[] {
  const steps: [applies: boolean, step: string][] = [
    [kept && state !== 'Removed', `Copy what you need of the kept data. Only ${retiring} shows it.`],
    [state === 'Served', `Move every client off ${retiring}, and set served: false on it.`],
    [dryRun, 'Run this command without --dry-run.'],
    [
      !dryRun && state === 'Served',
      `Run this command again: any write through ${retiring} names it in managedFields anew.`,
    ],
  ];
  if (!dryRun && state === 'Unserved') {
    const others = schemas.size > 2;
    steps.push(
      [
        others && conversion?.hub === retiring,
        `Rewrite the conversion's rules with ${storage} as their hub.`,
      ],
      [true, `Remove ${retiring} from the CRD's spec.versions.`],
      [
        others && conversion !== undefined && conversion.hub !== retiring,
        `Remove ${retiring} from the conversion's versions.`,
      ],
      [
        !others && crd.spec.conversion?.strategy === 'Webhook',
        'Remove the conversion webhook: a single version needs none.',
      ],
    );
  }
  return steps.flatMap(([applies, step]) => (applies ? step : []));
}

function among({ count: amount, objects }: Group): string {
  const shown = objects.slice(0, 5);
  return `${count(amount, 'object')}: ${shown.join(', ')}${amount > shown.length ? ', ...' : ''}`;
}

export function printReport(report: Report, { state }: Plan): string {
  const { retire, dryRun, rules, error, safeToRemove, storedVersions, nextSteps } = report;
  const why = rules ? 'has no counterpart' : 'has no counterpart at the same path, and no rules are known';
  const verdict =
    state === 'Removed'
      ? safeToRemove && `No object names ${retire} any more.`
      : safeToRemove
        ? `${retire} is safe to remove.`
        : `Do not remove ${retire} yet.`;
  const lines = [
    ...report.failures.flatMap((group) => [`error: ${group.what}`, `  ${among(group)}`]),
    ...report.keptData.flatMap((group) => [
      `warning: kept data would be lost with ${retire}: ${group.what}`,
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
  return lines.map((line) => `${printable(line.replaceAll('\n', ' '))}\n`).join('');
}

function summary({ crd, retire, storageVersion, dryRun, rules, objects }: Report): string[] {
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
