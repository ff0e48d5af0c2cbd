// A controller that loses a Pod creates another, without end. So the labels that it selects by stay as they were sent.
import { type Labels, requirementsOf, selects } from '../admission/selectors.js';
import type { Selector } from '../api/matching.js';
import { getOwn, isObject, type JsonObject, valueAt } from '../common/json.js';
import type { OwnerReference } from '../kube/resources.js';
import { selectingWorkload } from '../manifests/foreign.js';
import { itemsOf } from './conflicts/pod-view.js';

/** Controllers tell their Pods apart by these, and replace a Pod that has the wrong value. */
const IDENTIFYING = [
  'pod-template-hash',
  'controller-revision-hash',
  'pod-template-generation',
  'statefulset.kubernetes.io/pod-name',
  'apps.kubernetes.io/pod-index',
  'batch.kubernetes.io/job-completion-index',
];

export const labelsPath = (podPath: string[]): string[] => [...podPath, 'metadata', 'labels'];

/** The labels that were sent, and that the steps have changed or removed. */
export function changedLabels(sent: JsonObject, changed: JsonObject, path: string[]): string[] {
  const [before, after] = [valueAt(sent, path), valueAt(changed, path)];
  if (before === after || !isObject(before)) return [];
  return Object.keys(before).filter((key) => !isObject(after) || getOwn(after, key) !== before[key]);
}

export const controllerOf = (pod: {
  metadata?: { ownerReferences?: OwnerReference[] };
}): OwnerReference | undefined => itemsOf(pod.metadata?.ownerReferences).find(({ controller }) => controller);

/** Says why a label stays, if it does. */
export type LabelHold = (key: string) => string | undefined;

/** `selected` is undefined if the owner was not read. */
export const heldByOwner =
  ({ kind, name }: OwnerReference, selected: string[] | undefined): LabelHold =>
  (key) => {
    if (selected?.includes(key) || IDENTIFYING.includes(key))
      return `${kind} "${name}" finds this Pod by the label ${key}`;
    return selected
      ? undefined
      : `${kind} "${name}" could not be read, and may find this Pod by the label ${key}`;
  };

const selectionOf = (workload: JsonObject): { selector: Selector; labels: Labels } | undefined => {
  const { spec } = selectingWorkload.safeParse(workload).data ?? {};
  return spec && { selector: spec.selector, labels: spec.template.metadata.labels };
};

export function selectsOwnTemplate(workload: JsonObject): boolean {
  const selection = selectionOf(workload);
  return selection !== undefined && selects(selection.selector, selection.labels);
}

/** Steps may change a template's label if they change the selector with it. */
export function heldBySelector(changed: JsonObject): LabelHold {
  const selector = selectingWorkload.shape.spec.shape.selector.safeParse(
    valueAt(changed, ['spec', 'selector']),
  ).data;
  const selected = selectsOwnTemplate(changed) ? [] : requirementsOf(selector).map(({ key }) => key);
  return (key) => (selected.includes(key) ? `the workload finds its Pods by the label ${key}` : undefined);
}
