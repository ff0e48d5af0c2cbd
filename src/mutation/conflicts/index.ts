// Why the API server would refuse an object: the rules that relate one field to another, which no schema holds.
// They follow pkg/apis/*/validation and plugin/pkg/admission of Kubernetes. A template is judged as the Pod it makes.
import type { Surroundings } from '../surroundings.js';
import { classConflicts } from './classes.js';
import { containerConflicts } from './containers.js';
import { type PodView, type Tell } from './pod-view.js';
import { resourceConflicts } from './resources.js';
import { securityConflicts } from './security.js';
import { specConflicts } from './spec.js';

interface Setting {
  namespace: string;
  surroundings: Surroundings;
  /** Whether any step can change a container's own requests, limits or claims. */
  writesResources: boolean;
}

export function podConflicts(
  pod: PodView,
  { namespace, surroundings, writesResources }: Setting,
  tell: Tell,
): void {
  containerConflicts(pod, tell);
  const ranges = surroundings.limitsIn(namespace);
  // Reading quantities costs as much as all other rules.
  if (writesResources || ranges.length > 0 || pod.spec.resources) resourceConflicts(pod, ranges, tell);
  securityConflicts(pod, tell);
  specConflicts(pod, tell);
  classConflicts(pod, surroundings, tell);
}
