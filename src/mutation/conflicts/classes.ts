// What the admission plugins Priority and RuntimeClass demand. The API server runs them again after a webhook.
import type { Surroundings } from '../surroundings.js';
import { isSet, type PodView, type Tell } from './pod-view.js';

export function classConflicts({ spec }: PodView, surroundings: Surroundings, tell: Tell): void {
  const { priorityClassName, priority, preemptionPolicy, runtimeClassName, nodeSelector, overhead } = spec;
  const priorities = surroundings.priorityClasses();
  if (priorities) {
    const found = priorityClassName
      ? priorities.get(priorityClassName)
      : priorities.list().find((one) => one.globalDefault);
    const policy = found?.preemptionPolicy ?? 'PreemptLowerPriority';
    if (priorityClassName && !found) tell(`there is no PriorityClass "${priorityClassName}"`);
    else if ((isSet(priority) && priority !== (found?.value ?? 0)) || (preemptionPolicy ?? policy) !== policy)
      tell("the Pod's priority or preemptionPolicy would differ from its PriorityClass");
  }
  const runtimes = surroundings.runtimeClasses();
  if (runtimes) {
    const found = runtimeClassName ? runtimes.get(runtimeClassName) : undefined;
    if (runtimeClassName && !found) tell(`there is no RuntimeClass "${runtimeClassName}"`);
    for (const [key, value] of Object.entries(found?.scheduling?.nodeSelector ?? {}))
      if ((nodeSelector?.[key] ?? value) !== value)
        tell(`the Pod and its RuntimeClass would select nodes by different values of ${key}`);
    const fixed = found?.overhead?.podFixed;
    if (overhead && Object.keys({ ...fixed, ...overhead }).some((name) => overhead[name] !== fixed?.[name]))
      tell("the Pod's overhead would differ from its RuntimeClass");
  }
}
