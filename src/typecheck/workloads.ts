// The parts of a policy with `workloads` that a workload's template cannot answer.
import type { Webhook } from '../api/webhook.js';
import { some } from '../common/words.js';
import { type TypeFinding, warningAt } from './report.js';

export async function workloadFindings(webhook: Webhook): Promise<TypeFinding[]> {
  const { workloads, validations = [], auditAnnotations = [] } = webhook.policy ?? {};
  if (!workloads) return [];
  const parts = (await import('../admission/workloads/policy.js')).leftToPods(webhook);
  const inPolicy = parts.filter(({ path }) => path[0] === 'policy');
  const nothingLeft =
    inPolicy.filter(({ total }) => total).length === validations.length + auditAnnotations.length;
  return parts.flatMap(({ path, kinds, why, total }) => {
    const isCondition = path[0] !== 'policy';
    if (total && (isCondition || nothingLeft)) {
      const message = `policy.workloads would judge no workload, as ${why}; remove that field`;
      return { ...warningAt(path, message), severity: undefined };
    }
    // A condition on a controller's label is there to tell those kinds apart.
    if (isCondition) return [];
    return warningAt(path, `this judges only the Pods of a ${total ? 'workload' : some(kinds)}, as ${why}`);
  });
}
