import type { MigrationCounts, Migration } from './migration.js';
import type { MigrationPlan } from './plan.js';
import type { ObjectGroup } from './tally.js';

/** What `migrate -o json` prints. */
export interface MigrationReport {
  ok: boolean;
  crd: string;
  retire: string;
  storageVersion: string;
  dryRun: boolean;
  /** The webhook or plugin whose rules moved the fields' owners. */
  rules?: string;
  objects: MigrationCounts;
  storedVersions: string[];
  safeToRemove: boolean;
  failures: ObjectGroup[];
  /** What a rewrite would lose, which stops the run before its first write. */
  lostData: ObjectGroup[];
  keptData: ObjectGroup[];
  /** The fields that the storage version's schema refuses. */
  invalid: ObjectGroup[];
  unowned: ObjectGroup[];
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
  plan: MigrationPlan,
  { crd, counts, wouldHarm, ...tallies }: Migration,
  { dryRun, strict, rules, error }: Circumstances,
): MigrationReport {
  const complete = error === undefined && counts.failed === 0;
  const [keptData, invalid, unowned] = [
    tallies.keptData.groups,
    tallies.invalid.groups,
    tallies.unowned.groups,
  ];
  const isHeld = plan.state === 'Unserved' && wouldHarm;
  const warned = plan.state === 'Served' || keptData.length + invalid.length + unowned.length > 0;
  return {
    ok: complete && !isHeld && !(strict && warned),
    crd: crd.metadata.name,
    retire: plan.retiring,
    storageVersion: plan.storage,
    dryRun,
    rules,
    objects: counts,
    storedVersions: crd.status?.storedVersions ?? [],
    safeToRemove: complete && !wouldHarm && !dryRun && plan.state !== 'Served',
    failures: tallies.failures.groups,
    lostData: tallies.lostData.groups,
    keptData,
    invalid,
    unowned,
    error,
    nextSteps: complete
      ? [
          ...remedies(plan, keptData.length > 0, invalid.length > 0),
          ...(isHeld ? [] : nextSteps(plan, dryRun)),
        ]
      : ['Mend the errors above, and run this command again.'],
  };
}

function remedies(
  { retiring, storage, state, allowDataLoss }: MigrationPlan,
  kept: boolean,
  invalid: boolean,
): string[] {
  const steps: [applies: boolean, step: string][] = [
    [invalid, `Mend or delete the objects that are invalid in ${storage}, and run this command again.`],
    [
      kept && state !== 'Removed' && !allowDataLoss,
      `Copy what you need of the kept data, which only a served ${retiring} shows. Then pass --allow-data-loss.`,
    ],
  ];
  return steps.flatMap(([applies, step]) => (applies ? step : []));
}

function nextSteps(
  { crd, retiring, storage, state, schemas, conversion }: MigrationPlan,
  dryRun: boolean,
): string[] {
  const steps: [applies: boolean, step: string][] = [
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
      // Rules that name a version which the CRD has lost stall their set, so they go first or in the same apply.
      [
        !others && crd.spec.conversion?.strategy === 'Webhook',
        'Remove the conversion webhook: a single version needs none.',
      ],
      [true, `Remove ${retiring} from the CRD's spec.versions.`],
      [
        others && conversion !== undefined && conversion.hub !== retiring,
        `In the same apply, remove ${retiring} from the conversion's versions.`,
      ],
    );
  }
  return steps.flatMap(([applies, step]) => (applies ? step : []));
}
