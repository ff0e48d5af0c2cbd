// `/$pod`: the Pod itself, or the pod template of a workload.
import type { MatchRule } from '../matching.js';
import { reaches } from '../reach.js';

export const POD = '$pod';

const ITSELF: string[] = [];
const TEMPLATE = ['spec', 'template'];
const JOB_TEMPLATE = ['spec', 'jobTemplate', ...TEMPLATE];

const HOLDERS = [
  { group: '', kind: 'Pod', path: ITSELF },
  { group: 'apps', kind: 'Deployment', path: TEMPLATE },
  { group: 'apps', kind: 'StatefulSet', path: TEMPLATE },
  { group: 'apps', kind: 'DaemonSet', path: TEMPLATE },
  { group: 'apps', kind: 'ReplicaSet', path: TEMPLATE },
  { group: 'batch', kind: 'Job', path: TEMPLATE },
  { group: 'batch', kind: 'CronJob', path: JOB_TEMPLATE },
];

export const POD_KINDS = HOLDERS.map(({ kind }) => kind);
const POD_PATHS = [ITSELF, TEMPLATE, JOB_TEMPLATE];

/** One of `POD_PATHS`, or undefined for a kind that holds no pod. */
export const podPathOf = ({ group, kind }: { group: string; kind: string }): string[] | undefined =>
  HOLDERS.find((holder) => holder.kind === kind && holder.group === group)?.path;

const LIST_KEYS = new Map([
  ...['containers', 'initContainers', 'volumes', 'env'].map((list): [string, string[]] => [list, ['name']]),
  ['volumeMounts', ['mountPath']],
  ['tolerations', ['key', 'effect']],
]);

/** The keys of a pod's common lists. In other groups, a list of the same name may have any keys. */
export function podListKeys(rules: MatchRule[], path: string[]): string[] | undefined {
  const groups = rules.flatMap(({ apiGroups }) => apiGroups);
  const builtIn = groups.every((name) => HOLDERS.some(({ group }) => group === name));
  return builtIn ? LIST_KEYS.get(path.at(-1) ?? '') : undefined;
}

/** What `/$pod` can stand for under these rules. */
export function podPathsFor(rules: MatchRule[]): string[][] {
  const reached = HOLDERS.filter(({ group, kind }) => reaches(rules, [group, `${kind.toLowerCase()}s`]));
  return reached.length > 0 ? [...new Set(reached.map(({ path }) => path))] : [TEMPLATE];
}
