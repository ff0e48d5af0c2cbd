// `/$pod`: the Pod itself, or the pod template of a workload.
import type { MatchRule } from '../matching.js';
import { reaches } from '../reach.js';
import { TEMPLATE, WORKLOAD_KINDS } from '../workloads.js';

export const POD = '$pod';

const HOLDERS = [{ group: '', kind: 'Pod', plural: 'pods', template: [] }, ...WORKLOAD_KINDS];

export const POD_KINDS = HOLDERS.map(({ kind }) => kind);

/** Undefined for a kind that holds no pod. Kinds with the same path share one array. */
export const podPathOf = ({ group, kind }: { group: string; kind: string }): string[] | undefined =>
  HOLDERS.find((holder) => holder.kind === kind && holder.group === group)?.template;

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
  const reached = HOLDERS.filter(({ group, plural }) => reaches(rules, [group, plural]));
  return reached.length > 0 ? [...new Set(reached.map(({ template }) => template))] : [TEMPLATE];
}
