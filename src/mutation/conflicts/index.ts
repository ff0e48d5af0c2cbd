// Why the API server would refuse an object: the rules that relate one field to another, which no schema holds.
// They follow pkg/apis/*/validation and plugin/pkg/admission of Kubernetes. A template is judged as the Pod it makes.
import type { Surroundings } from '../surroundings.js';
import { classConflicts } from './classes.js';
import { containerConflicts } from './containers.js';
import { type PodView, type Tell } from './pod-view.js';
import { resourceConflicts } from './resources.js';
import { securityConflicts } from './security.js';
import { specConflicts } from './spec.js';

export function podConflicts(pod: PodView, namespace: string, surroundings: Surroundings, tell: Tell): void {
  containerConflicts(pod, tell);
  resourceConflicts(pod, surroundings.limitsIn(namespace), tell);
  securityConflicts(pod, tell);
  specConflicts(pod, tell);
  classConflicts(pod, surroundings, tell);
}
