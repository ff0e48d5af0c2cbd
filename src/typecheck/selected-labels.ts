// Defaults and steps on a label that a workload selects by, which stays as it is.
import { overlap } from '../api/defaulting.js';
import type { Mutation } from '../api/mutations/schema.js';
import { expandPath } from '../api/mutations/pointers.js';
import { allows, inApiGroup, reaches } from '../api/reach.js';
import type { Webhook } from '../api/webhook.js';
import { printJson } from '../common/json.js';
import { type TypeFinding, warningAt } from './report.js';
import { quote } from '../common/words.js';

/** A selector may use any label. These are the ones that controllers and most charts use. */
const SELECTED = [
  'app',
  'k8s-app',
  'app.kubernetes.io/name',
  'app.kubernetes.io/instance',
  'app.kubernetes.io/component',
  'pod-template-hash',
  'controller-revision-hash',
  'controller-uid',
  'batch.kubernetes.io/controller-uid',
];

const HOLDERS = [
  {
    targets: inApiGroup('', 'pods'),
    podPath: [],
    isGuarded: ({ where = [] }: Mutation, conditions: string): boolean =>
      conditions.includes('ownerReferences') ||
      where.some(({ path, operator }) => path.includes('/metadata/ownerReferences') && operator !== 'Exists'),
    remedy: 'use another label, or leave out Pods that have ownerReferences',
  },
  {
    targets: inApiGroup('apps', 'deployments', 'statefulsets', 'daemonsets', 'replicasets'),
    podPath: ['spec', 'template'],
    isGuarded: (step: Mutation, conditions: string, steps: Mutation[]): boolean =>
      conditions.includes('selector') ||
      [...steps, ...(step.where ?? [])].some(({ path }) => path.startsWith('/spec/selector')),
    remedy: 'use another label, or change the selector too',
  },
];

/** A step is guarded if it, or a match condition, looks at a Pod's owners or a workload's selector. */
export function selectedLabelWarnings(webhook: Webhook): TypeFinding[] {
  const { rules = [], defaults = [], mutations, matchConditions } = webhook;
  const steps: Mutation[] = mutations ?? defaults;
  const writing = rules.filter(
    ({ operations }) => allows(operations, 'CREATE') || allows(operations, 'UPDATE'),
  );
  const conditions = printJson(matchConditions ?? []);
  const holders = HOLDERS.filter(({ targets }) => targets.some((target) => reaches(writing, target)));
  return steps.flatMap((step, index) =>
    (step.overwrite || step.remove ? holders : []).flatMap(({ podPath, isGuarded, remedy }) => {
      if (isGuarded(step, conditions, steps)) return [];
      const written = expandPath(step.path, podPath);
      const key = SELECTED.find((one) => overlap(written, [...podPath, 'metadata', 'labels', one]));
      if (key === undefined) return [];
      const message = `workloads often select their Pods by ${quote(key)}, and the step is then skipped; ${remedy}`;
      return warningAt([mutations ? 'mutations' : 'defaults', index, 'path'], message);
    }),
  );
}
